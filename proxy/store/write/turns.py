"""Writes and deletes turns. The caller holds the transaction."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import orjson
from sqlite_utils import Database

from proxy.records import Flag, Json, Round, Turn, as_dismissed, to_json
from proxy.store import search, token_codec
from proxy.store.clock import in_order
from proxy.store.columns import DETAIL_COLUMNS, JSON_COLUMNS, MARK_COLUMNS, REVIEW_COLUMNS, ROUND_COLUMNS, TURN_COLUMNS
from proxy.store.contexts import ContextKeys, release_context, save_context
from proxy.store.database import NotStoredError, count_change
from proxy.store.prompt_keys import key_of
from proxy.store.write.costs import cost_columns
from proxy.store.write.derived_columns import flag_columns, measures


def seq_at(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)


def iso_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def seq_of(db: Database, turn_id: str) -> int | None:
    row = db.execute("SELECT seq FROM turns WHERE id = ?", [turn_id]).fetchone()
    return int(row[0]) if row else None


def known_seq(db: Database, turn_id: str) -> int:
    if (seq := seq_of(db, turn_id)) is None:
        raise NotStoredError(f"no turn has the id {turn_id!r}")
    return seq


def save_turn(
    db: Database,
    turn: Turn,
    fingerprints: Iterable[int] = (),
    *,
    rewrite: bool = False,
    index: bool = True,
    live: bool = False,
) -> None:
    """Adds a turn, or brings a stored one up to date without touching what its reader put on it.

    Stored rounds are taken to be final, unless `rewrite` is set. Without `index`, the caller indexes it for search.
    A `live` turn has just run, so it goes after the stored ones even if the clock was set back.
    """
    stored = next(db.query("SELECT * FROM turns WHERE id = ?", [turn.id]), {})
    if (seq := stored.get("seq")) is not None:
        # The reader may have dismissed a flag, or restored one, since the turn was loaded.
        earlier = stored_flags(db, seq)
        flags = as_dismissed(turn.flags, earlier)
        if not turn.reviewed:  # its review is still to come, and must find what was dismissed
            flags += [flag for flag in earlier if flag.dismissed and flag not in flags]
        turn = replace(turn, flags=flags)
    summary = _columns(turn, TURN_COLUMNS) | measures(turn, {} if rewrite else stored) | flag_columns(turn.flags)
    summary["changed"] = count_change(db)
    details = _columns(turn, DETAIL_COLUMNS)
    receipt = {"receipt": turn.receipt, "decided_at": turn.decided_at and iso_time(turn.decided_at)}
    if seq is None:
        seq = seq_at(turn.started_at)
        seq, stored_rounds = _free_seq(db, in_order(db, seq) if live else seq), 0
        marks = _columns(turn, MARK_COLUMNS) | {"noted": bool(turn.note)}
        first_write = {"seq": seq, "started_at": iso_time(turn.started_at), "ended": summary["changed"]}
        first_write["prompt_key"] = key_of(turn)
        _insert(db, "turns", summary | first_write | marks | receipt)
        _insert(db, "details", details | {"seq": seq, "note": turn.note})
        count_roots(db, turn.parent_id, 1)
    else:
        search.unindex(db, seq)
        stored_rounds = stored["round_count"]
        if rewrite:
            _delete_rounds(db, seq)
            stored_rounds = 0
        if (stored_rounds, stored["status"]) != (len(turn.rounds), turn.status):
            summary["ended"] = summary["changed"]
        update_row(db, "turns", seq, summary if stored["decided_at"] and not turn.decided_at else summary | receipt)
        update_row(db, "details", seq, details)
        if 0 < stored_rounds <= len(turn.rounds):
            _update_round(db, seq, stored_rounds - 1, turn.rounds[stored_rounds - 1])
    for number in range(stored_rounds, len(turn.rounds)):
        _insert_round(db, seq, number, turn.rounds[number])
    rows = [(fingerprint, seq, len(turn.rounds) - 1) for fingerprint in fingerprints]
    db.conn.executemany("INSERT OR REPLACE INTO anchors VALUES (?, ?, ?)", rows)
    if index:
        search.index(db, seq)


def save_review(db: Database, turn: Turn) -> None:
    """Stores what review found and nothing else, unless the turn has since been deleted or gained a round."""
    query = "SELECT seq, receipt FROM turns WHERE id = ? AND round_count = ?"
    for seq, receipt in db.execute(query, [turn.id, len(turn.rounds)]).fetchall():
        turn = replace(turn, flags=as_dismissed(turn.flags, stored_flags(db, seq)))
        # Review can only give a turn its first receipt. Any later one is a person's, or is waiting for one.
        summary = _columns(turn, REVIEW_COLUMNS) | {"receipt": receipt or turn.receipt}
        update_row(db, "turns", seq, summary | flag_columns(turn.flags) | {"changed": count_change(db)})
        update_row(db, "details", seq, _columns(turn, ("flags", "specifics", "names", "highlight", "risk_signals")))


def stored_flags(db: Database, seq: int) -> list[Flag]:
    (flags,) = db.execute("SELECT flags FROM details WHERE seq = ?", [seq]).fetchone()
    return [Flag(**flag) for flag in orjson.loads(flags)]


def family_of(db: Database, seq: int) -> list[tuple[int, bool]]:
    """A turn and all that descend from it, each with whether it is starred or annotated."""
    return db.execute(
        """WITH RECURSIVE family(seq, id, kept) AS (
             SELECT seq, id, starred OR noted FROM turns WHERE seq = ?
             UNION
             SELECT turns.seq, turns.id, starred OR noted FROM family JOIN turns ON parent_id = family.id)
           SELECT seq, kept FROM family""",
        [seq],
    ).fetchall()


def delete_turns(db: Database, seqs: Iterable[int]) -> None:
    for seq in seqs:
        search.unindex(db, seq)
        _delete_rounds(db, seq)
        db.execute("DELETE FROM anchors WHERE seq = ?", [seq])
        db.execute("DELETE FROM details WHERE seq = ?", [seq])
        [(parent_id,)] = db.execute("DELETE FROM turns WHERE seq = ? RETURNING parent_id", [seq]).fetchall()
        count_roots(db, parent_id, -1)
    count_change(db)


def _delete_rounds(db: Database, seq: int) -> None:
    db.execute("DELETE FROM costs WHERE seq = ?", [seq])
    contexts = db.execute("DELETE FROM rounds WHERE seq = ? RETURNING system, tools, history", [seq]).fetchall()
    for keys in contexts:
        release_context(db, ContextKeys(*keys))


def _insert_round(db: Database, seq: int, number: int, round_: Round) -> None:
    row = _columns(round_, ROUND_COLUMNS) | save_context(db, round_.context)._asdict()
    _insert(db, "rounds", row | {"seq": seq, "number": number, "tokens": token_codec.encode(round_.tokens)})
    _insert(db, "costs", cost_columns(round_) | {"seq": seq, "number": number})


def _update_round(db: Database, seq: int, number: int, round_: Round) -> None:
    """A call's result arrives with the round after it, and extra requests may follow a round that is stored."""
    values = [*_columns(round_, ("tool_calls", "time")).values(), seq, number]
    db.execute("UPDATE rounds SET tool_calls = ?, time = ? WHERE seq = ? AND number = ?", values)
    if time := round_.time:
        query = "UPDATE costs SET tools_s = ?, extra_s = ? WHERE seq = ? AND number = ?"
        db.execute(query, [time.tools_s, time.extra_s, seq, number])


def _free_seq(db: Database, seq: int) -> int:
    while db.execute("SELECT 1 FROM turns WHERE seq = ?", [seq]).fetchone():
        # Jumping keeps an import of many turns with one date from taking quadratic time.
        seq = db.execute("SELECT max(seq) + 1 FROM turns WHERE seq BETWEEN ? AND ?", [seq, seq + 999]).fetchone()[0]
    return seq


def count_roots(db: Database, parent_id: str | None, step: int) -> None:
    if parent_id is None:
        db.execute("UPDATE counters SET value = value + ? WHERE name = 'roots'", [step])


def _columns(record: Turn | Round, names: Sequence[str]) -> Json:
    values = ((name, getattr(record, name)) for name in names)
    return {name: to_json(value).decode() if name in JSON_COLUMNS else value for name, value in values}


# sqlite-utils' own insert and update read the schema on every call, which would double the cost of a turn.
def _insert(db: Database, table: str, row: Json) -> None:
    db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values()))


def update_row(db: Database, table: str, seq: int, row: Json) -> None:
    db.execute(f"UPDATE {table} SET {' = ?, '.join(row)} = ? WHERE seq = ?", [*row.values(), seq])
