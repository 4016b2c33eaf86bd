"""Reads turns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson
from sqlite_utils import Database

from proxy.errors import UserError
from proxy.records import TURN, Json, Round, ToolCall, Turn, Usage
from proxy.store import token_codec
from proxy.store.columns import JSON_COLUMNS, ROUND_COLUMNS, TURN_COLUMNS
from proxy.store.contexts import ContextKeys, load_context
from proxy.store.database import transaction
from proxy.store.filters import TurnFilter

_PREVIEW_LENGTH = 300
_SUMMARY = f"""SELECT {", ".join(TURN_COLUMNS)}, started_at, round_count, call_count, starred, warnings != 0 AS flagged,
    details.flags, meta, note, highlight,
    substr(user_text, 1, {_PREVIEW_LENGTH}) AS user_text, substr(answer, 1, {_PREVIEW_LENGTH}) AS answer
    FROM turns JOIN details USING (seq)"""
_WHOLE = f"""SELECT details.*, {", ".join(TURN_COLUMNS)}, started_at, starred
    FROM turns JOIN details USING (seq)"""


class Page(NamedTuple):
    turns: list[Json]
    next: str | None


class Link(NamedTuple):
    """The round that an anchor stands for."""

    turn_id: str
    conversation: str
    number: int


def list_turns(db: Database, wanted: TurnFilter, limit: int, cursor: str | None = None) -> Page:
    sql, values, seq = wanted.select()
    if cursor is not None:
        sql, values = f"{sql} AND {seq} < ?", [*values, int(cursor)]
    seqs = [row[0] for row in db.execute(f"SELECT {seq} {sql} ORDER BY {seq} DESC LIMIT ?", [*values, limit + 1])]
    return Page(summaries(db, seqs[:limit]), str(seqs[limit - 1]) if len(seqs) > limit else None)


def count_turns(db: Database, wanted: TurnFilter) -> int:
    sql, values, _ = wanted.select()
    return int(db.execute(f"SELECT count(*) {sql}", values).fetchone()[0])


def changed_since(db: Database, wanted: TurnFilter, after: int, up_to: int) -> list[Json]:
    sql, values, _ = wanted.select()
    rows = db.execute(f"SELECT t.seq {sql} AND changed > ? AND changed <= ? ORDER BY changed", [*values, after, up_to])
    return summaries(db, [row[0] for row in rows])


def summaries(db: Database, seqs: Sequence[int]) -> list[Json]:
    return [_decoded(row) for seq in seqs for row in db.query(f"{_SUMMARY} WHERE seq = ?", [seq])]


def load_turn(db: Database, turn_id: str, *, tokens: bool = True, context: bool = True) -> Turn | None:
    with transaction(db, "DEFERRED"):
        for row in list(db.query(f"{_WHOLE} WHERE id = ?", [turn_id])):
            rounds = db.query("SELECT * FROM rounds WHERE seq = ? ORDER BY number", [row.pop("seq")])
            return TURN.validate_python(
                _decoded(row) | {"rounds": [_round(db, r, tokens, context) for r in list(rounds)]}
            )
    return None


def each_turn(db: Database, wanted: TurnFilter, *, tokens: bool = True, context: bool = True) -> Iterator[Turn]:
    """Oldest first, in short reads, so that a slow consumer does not hold up the write-ahead log."""
    sql, values, seq = wanted.select()
    query, after = f"SELECT {seq}, t.id {sql} AND {seq} > ? ORDER BY {seq} LIMIT 500", -(2**63)
    while rows := db.execute(query, [*values, after]).fetchall():
        after = rows[-1][0]
        yield from filter(None, (load_turn(db, turn_id, tokens=tokens, context=context) for _, turn_id in rows))


def find_turn(db: Database, typed: str) -> Turn:
    """By its id, the start of its id, or `last`."""
    if typed == "last":
        ids = [summary["id"] for summary in list_turns(db, TurnFilter(), 1).turns]
    else:
        query = "SELECT id FROM turns WHERE id >= :start AND id < :start || char(0x10ffff) ORDER BY id LIMIT 2"
        ids = [row[0] for row in db.execute(query, {"start": typed.encode(errors="replace").decode()})]
    if len(ids) > 1 and ids[0] != typed:
        raise UserError(f"several turns start with {typed!r}; give more of the id")
    if not ids or (turn := load_turn(db, ids[0])) is None:
        raise UserError("no turn has been recorded yet" if typed == "last" else f"no turn has the id {typed!r}")
    return turn


def find_links(db: Database, anchors: Sequence[int]) -> dict[int, Link]:
    """The newest round for each anchor that is known."""
    query = """SELECT id, conversation, number FROM anchors JOIN turns USING (seq)
               WHERE hash = ? ORDER BY anchors.seq DESC LIMIT 1"""
    return {anchor: Link(*row) for anchor in anchors for row in db.execute(query, [anchor])}


def waiting_since(db: Database, before_seq: int) -> list[str]:
    query = """SELECT id FROM turns WHERE status = 'awaiting_tools' AND origin = 'client'
               AND seq + 1000 * coalesce(duration_s, 0) < ?"""
    return [row[0] for row in db.execute(query, [before_seq])]


def _decoded(row: Json) -> Json:
    row |= {name: bool(row[name]) for name in ("starred", "reviewed", "flagged") if name in row}
    return {name: orjson.loads(value) if name in JSON_COLUMNS else value for name, value in row.items()}


def _round(db: Database, row: Json, tokens: bool, context: bool) -> Round:
    fields = _decoded({name: row[name] for name in ROUND_COLUMNS})
    fields |= {"usage": Usage(**fields["usage"]), "tool_calls": [ToolCall(**call) for call in fields["tool_calls"]]}
    return Round(
        **fields,
        tokens=token_codec.decode(row["tokens"]) if tokens else [],
        context=load_context(db, ContextKeys(row["system"], row["tools"], row["history"])) if context else None,
    )
