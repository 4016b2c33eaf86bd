"""Finds the caches that a clock or a stamp cost, in rounds that were stored before losses were recorded."""

from sqlite_utils import Database

from proxy.analysis.text.stamps import changes, masked
from proxy.store.prompt_keys import stored_system

_LEAST_TOKENS, _LEAST_SECONDS, _LONGEST_LINE = 128, 0.5, 240
_AFTER_A_NEW_STAMP = """
    SELECT seq, earlier, prompt_key, lost, prompt_s * lost / (prompt_tokens - cached_tokens) AS seconds FROM (
      SELECT seq, prompt_key, prompt_s, prompt_tokens, cached_tokens, lag(seq) OVER chat AS earlier,
        prompt_hash != lag(prompt_hash) OVER chat AND cause IS NULL AS is_new,
        min(prompt_tokens, lag(prompt_tokens) OVER chat) - cached_tokens AS lost
      FROM turns JOIN costs USING (seq) WHERE number = 0 AND prompt_key IS NOT NULL AND origin = 'client'
      WINDOW chat AS (PARTITION BY conversation, model, prompt_key ORDER BY seq))
    WHERE is_new AND lost >= ? AND seconds >= ?"""


def count_older_losses(db: Database) -> None:
    lines: dict[str, str] = {}
    for seq, earlier, key, tokens, seconds in db.execute(
        _AFTER_A_NEW_STAMP, [_LEAST_TOKENS, _LEAST_SECONDS]
    ).fetchall():
        if not lines.get(key):
            old, new = stored_system(db, earlier), stored_system(db, seq)
            found = changes(old, new) if old and new else []
            lines[key] = masked(found[0].line)[:_LONGEST_LINE] if found else ""
        db.execute(
            """UPDATE costs SET cause = 'system_line', line = ?, lost_tokens = ?, lost_s = ?
               WHERE seq = ? AND number = 0""",
            [lines[key], tokens, seconds, seq],
        )
