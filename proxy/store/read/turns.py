"""Reads turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

import orjson
from pydantic import TypeAdapter
from sqlite_utils import Database

from proxy.analysis.checks.registry import flag_bits
from proxy.analysis.risk.headline import headline_fields
from proxy.errors import UserError
from proxy.received import Received, is_older, received
from proxy.records import (
    TURN,
    Assist,
    CacheLoss,
    Json,
    RiskSignals,
    Round,
    TimeSplit,
    ToolCall,
    Truncation,
    Turn,
    Usage,
)
from proxy.store import token_codec
from proxy.store.columns import JSON_COLUMNS, MARK_COLUMNS, ROUND_COLUMNS, TURN_COLUMNS
from proxy.store.contexts import ContextKeys, ContextLoader
from proxy.store.database import transaction
from proxy.store.fields import Fields, rows_of
from proxy.store.read.filters import TurnFilter
from proxy.store.search import match_in, search_terms

Order = Literal["newest", "oldest", "worth"]
CURSOR = r"^([0-9]{1,4}:)?-?[0-9]{1,18}$"
# Whether a turn has a risk, and the warning that a high one gives.
IS_GUESS = f"(t.risk IS NOT NULL AND t.warnings & {flag_bits(['low_confidence', 'overconfident', 'guessed'])} != 0)"
# A likely guess comes first. Then a reply that misleads, one that visibly broke, and any other warning.
_MISLEADING = flag_bits(["ungrounded", "overconfident", "promised_tool", "guessed"])
_BROKEN = flag_bits(["no_answer", "bad_tool_call", "tool_failed", "looped", "leaked", "cut_off"])
_GRAVITY = f"""CASE WHEN {IS_GUESS} THEN 8 ELSE 4 * (t.warnings & {_MISLEADING} != 0)
    + 2 * (t.warnings & {_BROKEN} != 0) + (t.warnings & ~{_MISLEADING | _BROKEN} != 0) END"""
_WORTH = f"""CASE t.warnings WHEN 0 THEN 0 ELSE 5000 * (NOT t.read) + 500 * {_GRAVITY} END
    + coalesce(CAST(499 * t.risk AS INTEGER), 0)"""
_SIGNALS = TypeAdapter[RiskSignals | None](RiskSignals | None)
_PREVIEW_LENGTH = 300
_CALLS = TypeAdapter(list[ToolCall])
_OF_TURN = ", ".join([*TURN_COLUMNS, "started_at", "prompt_key", *MARK_COLUMNS])
_SWITCHES = {"read", "reviewed", *(name for name, row in rows_of(Fields).items() if row.type is bool)}
_SUMMARY = f"""SELECT {_OF_TURN}, round_count, call_count, read, introspected,
    warnings != 0 AS flagged, details.flags, meta, note, highlight, assists, risk_signals,
    substr(user_text, 1, {_PREVIEW_LENGTH}) AS user_text, substr(answer, 1, {_PREVIEW_LENGTH}) AS answer
    FROM turns JOIN details USING (seq)"""
_WHOLE = f"SELECT details.*, {_OF_TURN}, decided_at FROM turns JOIN details USING (seq)"


class Page(NamedTuple):
    turns: list[Json]
    next: str | None
    terms: list[str]


class Link(NamedTuple):
    """The round that a fingerprint stands for."""

    turn_id: str
    conversation: str
    number: int


def list_turns(
    db: Database, wanted: TurnFilter, limit: int, cursor: str | None = None, order: Order = "newest"
) -> Page:
    sql, values, seq = wanted.select()
    keys = order_keys(order, seq)
    direction, beyond = ("ASC", ">") if order == "oldest" else ("DESC", "<")
    if cursor is not None:
        last = cursor_key(cursor, keys)
        sql, values = f"{sql} AND ({', '.join(keys)}) {beyond} ({', '.join('?' * len(keys))})", [*values, *last]
    ordering = ", ".join(f"{key} {direction}" for key in keys)
    rows = db.execute(f"SELECT {', '.join(keys)} {sql} ORDER BY {ordering} LIMIT ?", [*values, limit + 1]).fetchall()
    following = ":".join(map(str, rows[limit - 1])) if len(rows) > limit else None
    terms = search_terms(wanted.q)
    return Page(summaries(db, [row[-1] for row in rows[:limit]], terms), following, terms)


def order_keys(order: Order, seq: str) -> list[str]:
    return [_WORTH, seq] if order == "worth" else [seq]


def cursor_key(cursor: str, keys: list[str]) -> list[int]:
    last = [int(part) for part in cursor.split(":")]
    if len(last) != len(keys):
        raise UserError("cursor: it belongs to another order")
    return last


def matching_ids(db: Database, wanted: TurnFilter) -> list[str]:
    """Oldest first."""
    sql, values, seq = wanted.select()
    return [turn_id for (turn_id,) in db.execute(f"SELECT t.id {sql} ORDER BY {seq}", values)]


def count_turns(db: Database, wanted: TurnFilter) -> int:
    sql, values, _ = wanted.select()
    return int(db.execute(f"SELECT count(*) {sql}", values).fetchone()[0])


def changed_since(db: Database, wanted: TurnFilter, after: int, up_to: int) -> list[Json]:
    sql, values, _ = wanted.select()
    rows = db.execute(f"SELECT t.seq {sql} AND changed > ? AND changed <= ? ORDER BY changed", [*values, after, up_to])
    return summaries(db, [row[0] for row in rows])


def summaries(db: Database, seqs: Sequence[int], terms: Sequence[str] = ()) -> list[Json]:
    return [
        _decoded(row)
        | headline_fields(row["risk"], _SIGNALS.validate_json(row["risk_signals"]))
        | {"received": _preview(received_by(db, seq))}
        | ({"match": match_in(db, seq, list(terms))} if terms else {})
        for seq in seqs
        for row in db.query(f"{_SUMMARY} WHERE seq = ?", [seq])
    ]


def received_by(db: Database, seq: int) -> Received:
    """Rounds are read only where they have to be, so `withheld_calls` may lack the calls that are marked as such."""
    query = """SELECT started_at, status, receipt, duration_s, answer, delivered, undelivered, assists
               FROM turns JOIN details USING (seq) WHERE seq = ?"""
    row = next(db.query(query, [seq]), None)
    if row is None:  # it has just been deleted
        return Received("", False, "", None)
    row["assists"] = [Assist(**assist) for assist in orjson.loads(row["assists"])]
    turn = Turn(datetime.fromisoformat(row.pop("started_at")), "", [], **row)
    if is_older(turn) or turn.receipt == "pending":
        query = "SELECT tool_calls, settings FROM rounds WHERE seq = ? ORDER BY number"
        turn.rounds = [
            Round(tool_calls=_CALLS.validate_json(calls), settings=orjson.loads(settings))
            for calls, settings in db.execute(query, [seq])
        ]
    return received(turn)


def _preview(got: Received) -> Json:
    shown = replace(got, text=got.text[:_PREVIEW_LENGTH]).as_json()
    return {name: value for name, value in shown.items() if name != "withheld_calls"}


def load_turn(db: Database, turn_id: str, *, tokens: bool = True, context: bool = True) -> Turn | None:
    turn, blobs = load_packed(db, turn_id, context=context)
    if turn and tokens:
        for round_, blob in zip(turn.rounds, blobs, strict=True):
            round_.tokens = token_codec.decode(blob)
    return turn


def load_packed(db: Database, turn_id: str, *, context: bool = True) -> tuple[Turn | None, list[bytes | None]]:
    """A turn without its tokens, and each round's tokens as they are stored."""
    contexts = ContextLoader(db) if context else None
    with transaction(db, "DEFERRED"):
        for row in list(db.query(f"{_WHOLE} WHERE id = ?", [turn_id])):
            rows = list(db.query("SELECT * FROM rounds WHERE seq = ? ORDER BY number", [row.pop("seq")]))
            turn = TURN.validate_python(_decoded(row) | {"rounds": [_round(each, contexts) for each in rows]})
            return turn, [each["tokens"] for each in rows]
    return None, []


def load_round(db: Database, seq: int, number: int) -> Round | None:
    """With its context and without its tokens. The caller holds the transaction."""
    rows = list(db.query("SELECT * FROM rounds WHERE seq = ? AND number = ?", [seq, number]))
    return _round(rows[0], ContextLoader(db)) if rows else None


def token_columns(db: Database, turn_id: str) -> list[bytes]:
    """Each round's tokens as JSON, in the form in which they are stored."""
    blobs = db.execute("SELECT tokens FROM rounds JOIN turns USING (seq) WHERE id = ? ORDER BY number", [turn_id])
    return [token_codec.columns_json(blob) if blob else b"null" for (blob,) in blobs]


def each_turn(db: Database, wanted: TurnFilter, *, tokens: bool = True, context: bool = True) -> Iterator[Turn]:
    """Oldest first, in short reads, so that a slow consumer does not hold up the write-ahead log."""
    for turn_id in matching_ids(db, wanted):
        if turn := load_turn(db, turn_id, tokens=tokens, context=context):
            yield turn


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


def find_links(db: Database, fingerprints: Sequence[int]) -> dict[int, Link]:
    """The newest round for each fingerprint that is known."""
    query = """SELECT id, conversation, number FROM anchors JOIN turns USING (seq)
               WHERE hash = ? ORDER BY anchors.seq DESC LIMIT 1"""
    return {fingerprint: Link(*row) for fingerprint in fingerprints for row in db.execute(query, [fingerprint])}


def recent_risks(db: Database, model: str, limit: int) -> list[tuple[float | None, float | None]]:
    """The risk and the confidence of a model's latest chat turns, oldest first."""
    query = """SELECT risk, confidence FROM turns WHERE model = ? AND origin = 'client' AND kind = 'chat'
               AND coalesce(risk, confidence) IS NOT NULL ORDER BY seq DESC LIMIT ?"""
    return db.execute(query, [model, limit]).fetchall()[::-1]


def waiting_since(db: Database, before_seq: int) -> list[str]:
    query = """SELECT id FROM turns WHERE status = 'awaiting_tools' AND origin = 'client'
               AND coalesce(paused_at, seq + 1000 * coalesce(duration_s, 0)) < ?"""
    return [row[0] for row in db.execute(query, [before_seq])]


def _decoded(row: Json) -> Json:
    row |= {name: bool(row[name]) for name in _SWITCHES & row.keys()}
    return {name: orjson.loads(value) if name in JSON_COLUMNS else value for name, value in row.items()}


def _round(row: Json, contexts: ContextLoader | None) -> Round:
    fields = _decoded({name: row[name] for name in ROUND_COLUMNS})
    fields |= {"usage": Usage(**fields["usage"]), "tool_calls": _CALLS.validate_python(fields["tool_calls"])}
    for name, record in (("truncation", Truncation), ("time", TimeSplit), ("cache_loss", CacheLoss)):
        fields[name] = fields[name] and record(**fields[name])
    keys = ContextKeys(row["system"], row["tools"], row["history"])
    return Round(**fields, context=contexts.load(keys) if contexts else None)
