"""The schema, shown in `docs/reference/schema.md`. Released migrations never change; a new one is appended."""

import re

from sqlite_utils import Database, Migrations

from proxy.store.prompt_keys import prompt_key, stored_system
from proxy.store.search import spaced
from proxy.store.write.older_losses import count_older_losses

migrations = Migrations("thinktap")

_TALLIED = """flags, warnings, dismissed, own_flags, reviewed,
    model, agent, label, origin, kind, starred, read, tools, measured"""
_NEW, _OLD = (re.sub(r"\w+", rf"{row}.\g<0>", _TALLIED) for row in ("new", "old"))
_COUNT_NEW = f"""
  INSERT INTO tallies VALUES ({_NEW}, 1)
    ON CONFLICT DO UPDATE SET turns = turns + 1;"""
_DISCOUNT_OLD = f"""
  INSERT INTO tallies VALUES ({_OLD}, 0)
    ON CONFLICT DO UPDATE SET turns = turns - 1; DELETE FROM tallies WHERE turns = 0;"""

_FIRST_SCHEMA = f"""
CREATE TABLE turns (             -- What lists and statistics read. It holds no long text.
  seq INTEGER PRIMARY KEY,       -- started_at in Unix milliseconds, moved on if that is taken
  id TEXT NOT NULL UNIQUE,
  started_at TEXT NOT NULL,      -- ISO 8601, UTC
  agent TEXT NOT NULL,
  conversation TEXT NOT NULL,
  model TEXT NOT NULL,
  kind TEXT NOT NULL,            -- chat, agent, structured or background
  origin TEXT NOT NULL,          -- client, import, or what made the turn
  parent_id TEXT,                -- turns.id
  status TEXT NOT NULL,          -- complete, awaiting_tools, cancelled, interrupted or error
  label TEXT NOT NULL,
  prompt_hash TEXT,              -- start of the system prompt's SHA-256
  confidence REAL,
  fact_confidence REAL,
  duration_s REAL,
  round_count INTEGER NOT NULL,
  call_count INTEGER NOT NULL,
  tools INTEGER AS (call_count > 0),
  measured INTEGER AS (confidence IS NOT NULL),
  thinking_chars INTEGER,        -- NULL without thinking
  thinking_tokens INTEGER,       -- NULL without thinking, or if its tokens were not counted
  cut_off_by TEXT,               -- max_tokens, context, limit (one not known), filter or failure
  second_look TEXT,              -- the outcome of its vote or rethink
  reviewed INTEGER NOT NULL,
  flags INTEGER NOT NULL,        -- a bit for each built-in code in details.flags; bit 62 for the user's own
  warnings INTEGER NOT NULL,     -- the same, for warnings that stand; not 0 means flagged
  dismissed INTEGER NOT NULL,    -- the same, for flags that the reader called unfair
  own_flags TEXT NOT NULL,       -- JSON: code, label, warns, dismissed, for the flags behind bit 62
  starred INTEGER NOT NULL,
  read INTEGER NOT NULL DEFAULT 0,
  noted INTEGER NOT NULL,        -- 1 if details.note is not empty
  changed INTEGER NOT NULL       -- the changes counter when the turn was last written
);
CREATE INDEX turns_by_conversation ON turns (conversation);
CREATE INDEX turns_by_parent ON turns (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX turns_by_change ON turns (changed);
CREATE INDEX turns_waiting ON turns (seq) WHERE status = 'awaiting_tools';
CREATE INDEX turns_of_lab ON turns (seq) WHERE parent_id IS NULL AND origin NOT IN ('client', 'import');
CREATE INDEX turns_looked_at ON turns (seq) WHERE second_look IS NOT NULL;
CREATE INDEX turns_by_worth ON turns (warnings, read, kind, origin);
CREATE TABLE tallies (           -- How many turns have each combination of these columns. Triggers keep it.
  flags INTEGER, warnings INTEGER, dismissed INTEGER, own_flags TEXT, reviewed INTEGER,
  model TEXT, agent TEXT, label TEXT, origin TEXT, kind TEXT,
  starred INTEGER, read INTEGER, tools INTEGER, measured INTEGER,
  turns INTEGER NOT NULL,
  PRIMARY KEY ({_TALLIED})
) WITHOUT ROWID;
CREATE INDEX tallies_emptied ON tallies (turns) WHERE turns = 0;
CREATE TRIGGER tally_insert AFTER INSERT ON turns BEGIN {_COUNT_NEW} END;
CREATE TRIGGER tally_update AFTER UPDATE ON turns BEGIN {_COUNT_NEW} {_DISCOUNT_OLD} END;
CREATE TRIGGER tally_delete AFTER DELETE ON turns BEGIN {_DISCOUNT_OLD} END;
CREATE TABLE details (           -- The rest of a turn.
  seq INTEGER PRIMARY KEY,       -- turns.seq
  flags TEXT NOT NULL,           -- JSON
  meta TEXT NOT NULL,            -- JSON
  assists TEXT NOT NULL,         -- JSON
  highlight TEXT NOT NULL,
  upstream TEXT NOT NULL,
  model_file TEXT,
  context_size INTEGER,
  shortened INTEGER NOT NULL,    -- 1 if less is recorded than was relayed
  note TEXT NOT NULL,
  user_text TEXT NOT NULL,
  answer TEXT NOT NULL,
  delivered TEXT,                -- what the client got, if not the answer
  specifics TEXT NOT NULL,       -- JSON
  names TEXT NOT NULL            -- JSON
);
CREATE TABLE rounds (            -- One row for each run of the model.
  seq INTEGER NOT NULL,          -- turns.seq
  number INTEGER NOT NULL,       -- from 0
  api TEXT NOT NULL,
  upstream_id TEXT,
  finish_reason TEXT,
  error TEXT,
  first_token_s REAL,
  duration_s REAL,
  probs TEXT NOT NULL,           -- raw or post_sampling, or why there are none
  system INTEGER,                -- messages.hash
  tools INTEGER,                 -- messages.hash; NULL if no context was kept
  history INTEGER,               -- history.hash of the request's last message
  usage TEXT NOT NULL,           -- JSON
  timings TEXT NOT NULL,         -- JSON, as the server sent it
  settings TEXT NOT NULL,        -- JSON, as sent to the server
  tool_calls TEXT NOT NULL,      -- JSON
  reasoning TEXT NOT NULL,
  answer TEXT NOT NULL,
  tokens BLOB,                   -- zstd-compressed JSON columns
  PRIMARY KEY (seq, number)
);
CREATE INDEX rounds_by_system ON rounds (system) WHERE system IS NOT NULL;
CREATE INDEX rounds_by_tools ON rounds (tools) WHERE tools IS NOT NULL;
CREATE INDEX rounds_by_history ON rounds (history) WHERE history IS NOT NULL;
CREATE TABLE messages (          -- Each distinct message, system prompt and tool list, once.
  hash INTEGER PRIMARY KEY,
  body TEXT NOT NULL             -- JSON, in the API's own form
);
CREATE TABLE history (           -- Message lists as chains, so that requests share their common start.
  hash INTEGER PRIMARY KEY,      -- of parent and message
  parent INTEGER,                -- history.hash
  message INTEGER NOT NULL       -- messages.hash
);
CREATE INDEX history_by_parent ON history (parent);
CREATE INDEX history_by_message ON history (message);
CREATE TABLE anchors (           -- Hashes by which a later request is known to continue a round.
  hash INTEGER NOT NULL,
  seq INTEGER NOT NULL,          -- turns.seq
  number INTEGER NOT NULL,       -- rounds.number
  PRIMARY KEY (seq, hash)
) WITHOUT ROWID;
CREATE INDEX anchors_by_hash ON anchors (hash);
CREATE TABLE edits (             -- What the model is shown in place of a reply that thinktap changed.
  number INTEGER PRIMARY KEY,
  anchor INTEGER NOT NULL UNIQUE,-- a hash of the text that the client holds
  keep TEXT NOT NULL,            -- JSON: the model's own part of it, in characters that are not white space
  unsourced TEXT NOT NULL        -- JSON: the details in that part to remind the model of
);
CREATE TABLE counters (          -- changes: writes so far. roots: turns without a parent.
  name TEXT PRIMARY KEY,         -- erased, purging, purged: erasures asked for, being purged, and done.
  value INTEGER NOT NULL         -- indexed_from: the least turns.seq in search, 0 unless it is being rebuilt.
) WITHOUT ROWID;
INSERT INTO counters VALUES
  ('changes', 0), ('roots', 0), ('erased', 0), ('purging', 0), ('purged', 0), ('indexed_from', 0);
CREATE VIRTUAL TABLE search USING fts5(
  text,                          -- question, thinking, answer and note; rowid is turns.seq
  content='', columnsize=0, tokenize='unicode61 remove_diacritics 2'
);
"""


@migrations()
def m001_turns(db: Database) -> None:
    for statement in _FIRST_SCHEMA.split(";\n"):
        db.execute(statement)


_SECOND_SCHEMA = """
ALTER TABLE turns ADD COLUMN rating TEXT /* good or bad, as the reader marked it */;
ALTER TABLE turns ADD COLUMN receipt TEXT /* tainted, pending, approved or rejected */;
ALTER TABLE turns ADD COLUMN decided_at TEXT /* when a person approved or rejected it */;
ALTER TABLE turns ADD COLUMN introspected INTEGER NOT NULL DEFAULT 0 /* 1 if the model looked at itself */;
ALTER TABLE turns ADD COLUMN ended INTEGER /* the changes counter when it last gained a round or ended */;
UPDATE turns SET ended = changed;
CREATE INDEX turns_by_ending ON turns (ended);
CREATE INDEX turns_rated ON turns (seq) WHERE rating IS NOT NULL;
CREATE INDEX turns_with_receipt ON turns (seq) WHERE receipt IS NOT NULL;
CREATE INDEX turns_introspected ON turns (seq) WHERE introspected;
ALTER TABLE edits ADD COLUMN added TEXT NOT NULL DEFAULT '' /* text that the client does not hold */;
ALTER TABLE edits ADD COLUMN turn_id TEXT /* turns.id of the turn that it was added for */;
CREATE INDEX edits_by_turn ON edits (turn_id) WHERE turn_id IS NOT NULL;
CREATE TRIGGER edits_delete AFTER DELETE ON turns BEGIN DELETE FROM edits WHERE turn_id = old.id; END;
CREATE TABLE omissions (         -- Exchanges that `thinktap repair` keeps from the model.
  anchor INTEGER PRIMARY KEY     -- a hash of the agent, the question and the reply
);
CREATE TABLE jobs (              -- Long lab work. Its steps are turns.
  id TEXT PRIMARY KEY,
  kind TEXT NOT NULL,
  title TEXT NOT NULL,
  started_at TEXT NOT NULL,      -- ISO 8601, UTC
  status TEXT NOT NULL,          -- running, done, cancelled, error or interrupted
  error TEXT,
  done INTEGER NOT NULL,
  total INTEGER,
  doing TEXT NOT NULL,
  calls INTEGER NOT NULL,
  seconds REAL NOT NULL,
  turn_id TEXT,                  -- turns.id of its subject or first step, with which it is deleted
  alive_at REAL NOT NULL,        -- its last sign of life, in Unix seconds
  cancel_asked INTEGER NOT NULL DEFAULT 0,
  params TEXT NOT NULL,          -- JSON
  state TEXT NOT NULL            -- JSON: what it has finished
);
CREATE INDEX jobs_by_turn ON jobs (turn_id);
CREATE TABLE scopes (            -- What the scope keeps beside a turn.
  turn_id TEXT PRIMARY KEY,      -- turns.id
  bookmarks TEXT NOT NULL DEFAULT '[]', -- JSON
  imported BLOB,                 -- zstd-compressed JSON: what an imported run holds that a turn cannot
  embedded_by TEXT,              -- the model that made the vectors
  vectors BLOB
);
CREATE TRIGGER lab_delete AFTER DELETE ON turns BEGIN
  DELETE FROM jobs WHERE turn_id = old.id; DELETE FROM scopes WHERE turn_id = old.id; END;
CREATE TABLE cursors (           -- How far each named reader of thoughts has got.
  name TEXT PRIMARY KEY,
  ended INTEGER NOT NULL         -- turns.ended of the last turn read
) WITHOUT ROWID;
"""


@migrations()
def m002_traces(db: Database) -> None:
    for statement in _SECOND_SCHEMA.split(";\n"):
        db.execute(statement)


@migrations()
def m003_long_loops(db: Database) -> None:
    db.execute(
        "ALTER TABLE turns ADD COLUMN unindexed INTEGER NOT NULL DEFAULT 0"
        " /* 1 while a long tool loop runs: its text joins search when it ends */"
    )


@migrations()
def m004_delivery(db: Database) -> None:
    db.execute("ALTER TABLE details ADD COLUMN undelivered TEXT /* why the client got no whole reply */")
    db.execute("ALTER TABLE turns ADD COLUMN paused_at INTEGER /* Unix milliseconds: since when it awaits tools */")
    # What was delivered joins the index. An entry is deleted by repeating the text that it was made of.
    changed = """SELECT seq FROM details JOIN turns USING (seq) WHERE delivered != '' AND NOT unindexed
                 AND max(seq, 0) >= (SELECT value FROM counters WHERE name = 'indexed_from')"""
    for (seq,) in db.execute(changed).fetchall():
        texts = db.execute("SELECT delivered, user_text, answer, note FROM details WHERE seq = ?", [seq]).fetchone()
        thoughts = db.execute("SELECT reasoning FROM rounds WHERE seq = ? ORDER BY number", [seq]).fetchall()
        delivered, question, answer, note = texts
        rest = [answer, note, *(reasoning for (reasoning,) in thoughts)]
        old, new = spaced("\n".join([question, *rest])), spaced("\n".join([question, delivered, *rest]))
        db.execute("INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)", [seq, old])
        db.execute("INSERT INTO search (rowid, text) VALUES (?, ?)", [seq, new])


@migrations()
def m005_unrecorded(db: Database) -> None:
    db.execute(
        """CREATE TABLE unrecorded (        -- What was deleted or said off the record, so that it stays out.
  number INTEGER PRIMARY KEY,
  hash INTEGER NOT NULL UNIQUE,  -- of a question, a line of one, a turn's id or a conversation's name
  at REAL NOT NULL               -- Unix seconds
)"""
    )


@migrations()
def m006_servers(db: Database) -> None:
    db.execute("ALTER TABLE details ADD COLUMN server TEXT /* its kind, such as Ollama */")
    db.execute(
        "ALTER TABLE rounds ADD COLUMN truncation TEXT NOT NULL DEFAULT 'null'"
        " /* JSON: how much of the prompt the server left out */"
    )


_COSTS = """
ALTER TABLE rounds ADD COLUMN time TEXT NOT NULL DEFAULT 'null' /* JSON: where its time went */;
ALTER TABLE rounds ADD COLUMN cache_loss TEXT NOT NULL DEFAULT 'null' /* JSON: why the prompt was read again */;
CREATE TABLE costs (             -- Each round's tokens and seconds, for totals.
  seq INTEGER NOT NULL,          -- turns.seq
  number INTEGER NOT NULL,       -- rounds.number
  prompt_tokens INTEGER,         -- with the cached ones
  cached_tokens INTEGER,
  completion_tokens INTEGER,
  waiting_s REAL NOT NULL DEFAULT 0,
  loading_s REAL NOT NULL DEFAULT 0,
  prompt_s REAL NOT NULL DEFAULT 0,
  thinking_s REAL NOT NULL DEFAULT 0,
  answer_s REAL NOT NULL DEFAULT 0,
  tools_s REAL NOT NULL DEFAULT 0,
  extra_s REAL NOT NULL DEFAULT 0,
  other_s REAL NOT NULL DEFAULT 0,
  inferred INTEGER NOT NULL,     -- a bit for each of those eight that was worked out, from 1 for waiting_s
  cause TEXT,                    -- why the cache was lost; NULL if it was not
  line TEXT,                     -- the line that changes, without the part that does
  lost_tokens INTEGER,
  lost_s REAL,                   -- a part of prompt_s
  PRIMARY KEY (seq, number)
) WITHOUT ROWID;
CREATE INDEX costs_of_losses ON costs (seq) WHERE cause IS NOT NULL;
INSERT INTO costs (seq, number, prompt_tokens, cached_tokens, completion_tokens,
                   loading_s, prompt_s, thinking_s, answer_s, other_s, inferred)
  SELECT seq, number, json_extract(usage, '$.prompt_tokens'), json_extract(usage, '$.cached_tokens'),
    json_extract(usage, '$.completion_tokens'), loading, prompt, writing * share, writing * (1 - share),
    max(0, whole - loading - prompt - writing), 4 * guessed + 24 * (share > 0)
  FROM (SELECT seq, number, usage, coalesce(duration_s, 0) AS whole,
    coalesce(json_extract(timings, '$.load_ms') / 1000.0, 0) AS loading,
    json_extract(timings, '$.prompt_ms') IS NULL AS guessed,
    coalesce(json_extract(timings, '$.prompt_ms') / 1000.0,
      max(0, first_token_s - coalesce(json_extract(timings, '$.load_ms') / 1000.0, 0)), 0) AS prompt,
    coalesce(json_extract(timings, '$.predicted_ms') / 1000.0, max(0, duration_s - first_token_s), 0) AS writing,
    length(reasoning) / max(1.0, length(reasoning) + length(answer) + 0.0) AS share FROM rounds)
"""


@migrations()
def m007_costs(db: Database) -> None:
    for statement in _COSTS.split(";\n"):
        db.execute(statement)


@migrations()
def m008_prompt_keys(db: Database) -> None:
    db.execute("ALTER TABLE turns ADD COLUMN prompt_key TEXT /* prompt_hash with its stamps masked, if it has any */")
    kept = """SELECT prompt_hash, max(seq) FROM turns JOIN rounds USING (seq)
              WHERE number = 0 AND system IS NOT NULL AND prompt_hash IS NOT NULL GROUP BY 1"""
    keys = {prompt: prompt_key(stored_system(db, seq)) for prompt, seq in db.execute(kept).fetchall()}
    turns = db.execute("SELECT seq, prompt_hash FROM turns").fetchall()
    stamped = [(keys[prompt], seq) for seq, prompt in turns if keys.get(prompt)]
    db.conn.executemany("UPDATE turns SET prompt_key = ? WHERE seq = ?", stamped)
    count_older_losses(db)


@migrations()
def m009_risk(db: Database) -> None:
    db.execute("ALTER TABLE turns ADD COLUMN risk REAL /* from 0 to 1; NULL if the answer states no facts */")
    db.execute("ALTER TABLE details ADD COLUMN risk_signals TEXT NOT NULL DEFAULT 'null' /* JSON: what it rests on */")


@migrations()
def m010_worth_by_risk(db: Database) -> None:
    db.execute("DROP INDEX turns_by_worth")
    db.execute("CREATE INDEX turns_by_worth ON turns (warnings, read, kind, origin, risk)")


_REPLAYS = """
CREATE TABLE pairs (             -- The rounds that a replay chose, and what became of each.
  job_id TEXT NOT NULL,          -- jobs.id
  position INTEGER NOT NULL,     -- from 0, in the order of sending
  turn_id TEXT NOT NULL,         -- turns.id of the recorded turn
  round INTEGER NOT NULL,        -- rounds.number
  replay_id TEXT,                -- turns.id of the new turn; NULL until it is stored
  left_out TEXT,                 -- why it is not replayed
  vote TEXT,                     -- a, b or tie
  voted_at TEXT,                 -- ISO 8601, UTC
  rescored TEXT,                 -- JSON: the recorded reply's tokens, scored by the other model file
  PRIMARY KEY (job_id, position)
) WITHOUT ROWID;
CREATE INDEX pairs_by_turn ON pairs (turn_id);
CREATE INDEX pairs_by_replay ON pairs (replay_id) WHERE replay_id IS NOT NULL;
CREATE TRIGGER pairs_of_turn AFTER DELETE ON turns BEGIN
  UPDATE pairs SET turn_id = '', replay_id = NULL, vote = NULL, voted_at = NULL, rescored = NULL,
    left_out = 'deleted' WHERE turn_id = old.id OR replay_id = old.id; END;
CREATE TRIGGER pairs_of_job AFTER DELETE ON jobs BEGIN DELETE FROM pairs WHERE job_id = old.id; END
"""


@migrations()
def m011_replays(db: Database) -> None:
    for statement in _REPLAYS.split(";\n"):
        db.execute(statement)


# A period is the turns whose seq differs only in this many last bits.
PERIOD_BITS = 29
_COUNTED = f"{_TALLIED},\n    introspected, rating, receipt, second_look"
_COUNTED_NEW = re.sub(r"\w+", r"new.\g<0>", _COUNTED)
_JOIN_TALLY = f"""
  INSERT INTO tallies VALUES (NULL, {_COUNTED_NEW}, 1,
    json_array({_COUNTED_NEW}))
    ON CONFLICT (combination) DO UPDATE SET turns = turns + 1;
  UPDATE turns SET tally = (SELECT id FROM tallies WHERE combination =
    json_array({_COUNTED_NEW})) WHERE seq = new.seq;"""
_LEAVE_TALLY = """
  UPDATE tallies SET turns = turns - 1 WHERE id = old.tally;
  DELETE FROM tallies WHERE id = old.tally AND turns = 0;"""
_STAMP = f"""
  INSERT INTO periods VALUES ({{}}.seq >> {PERIOD_BITS}, random())
    ON CONFLICT (number) DO UPDATE SET stamp = random();"""
_QUICK_COUNTS = f"""
DROP TRIGGER tally_insert;

DROP TRIGGER tally_update;

DROP TRIGGER tally_delete;

DROP TABLE tallies;

CREATE TABLE tallies (           -- How many turns have each combination of these columns. Triggers keep it.
  id INTEGER PRIMARY KEY,
  flags INTEGER, warnings INTEGER, dismissed INTEGER, own_flags TEXT, reviewed INTEGER,
  model TEXT, agent TEXT, label TEXT, origin TEXT, kind TEXT,
  starred INTEGER, read INTEGER, tools INTEGER, measured INTEGER,
  introspected INTEGER, rating TEXT, receipt TEXT, second_look TEXT,
  turns INTEGER NOT NULL,
  combination TEXT NOT NULL UNIQUE -- JSON: those columns, since an index takes no two NULLs for equal
);

INSERT INTO tallies SELECT NULL, {_COUNTED}, count(*), json_array({_COUNTED}) AS key FROM turns GROUP BY key;

ALTER TABLE turns ADD COLUMN tally INTEGER /* tallies.id */;

UPDATE turns SET tally = (SELECT id FROM tallies WHERE combination =
  json_array({_COUNTED_NEW.replace("new.", "turns.")}));

CREATE TRIGGER tally_insert AFTER INSERT ON turns BEGIN {_JOIN_TALLY} END;

CREATE TRIGGER tally_update AFTER UPDATE OF {_COUNTED.replace("tools, measured", "call_count, confidence")}
  ON turns BEGIN {_JOIN_TALLY} {_LEAVE_TALLY} END;

CREATE TRIGGER tally_delete AFTER DELETE ON turns BEGIN {_LEAVE_TALLY} END;

CREATE TABLE periods (           -- Stretches of about six days, for which readers remember totals.
  number INTEGER PRIMARY KEY,    -- turns.seq >> {PERIOD_BITS}
  stamp INTEGER NOT NULL         -- drawn anew at each change to its turns, so that no other file has the same
);

INSERT INTO periods SELECT seq >> {PERIOD_BITS}, random() FROM turns GROUP BY 1;

CREATE TRIGGER period_insert AFTER INSERT ON turns BEGIN {_STAMP.format("new")} END;

CREATE TRIGGER period_update AFTER UPDATE ON turns BEGIN {_STAMP.format("old")} {_STAMP.format("new")} END;

CREATE TRIGGER period_delete AFTER DELETE ON turns BEGIN {_STAMP.format("old")} END
"""


@migrations()
def m012_quick_counts(db: Database) -> None:
    for statement in _QUICK_COUNTS.split(";\n\n"):
        db.execute(statement)
