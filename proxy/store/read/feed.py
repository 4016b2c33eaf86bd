"""Reads turns in the order in which they ended, and keeps readers' places in that order."""

from typing import NamedTuple

from sqlite_utils import Database

from proxy.records import Turn, to_json
from proxy.store.database import transaction
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import load_turn

FINISHED = "t.status != 'awaiting_tools'"
THOUGHT = "t.thinking_chars IS NOT NULL"
_END_MS = "t.seq + 1000 * coalesce(t.duration_s, 0)"


class Bookmark(NamedTuple):
    """A place named by the turn that stands there. Unlike `turns.ended`, it says nothing about other turns."""

    seq: int = 0
    rounds: int = 0


class News(NamedTuple):
    """`ended` and `bookmark` both stand for the last of `turns`. `more` turns come after it."""

    turns: list[Turn]
    ended: int
    bookmark: Bookmark | None
    more: int


def latest_turns(db: Database, wanted: TurnFilter, limit: int, only: str = "1", skip: int = 0) -> list[Turn]:
    """Oldest first, without tokens. `only` is FINISHED or THOUGHT."""
    sql, values, seq = wanted.select()
    query = f"SELECT t.id {sql} AND {only} ORDER BY {seq} DESC LIMIT ? OFFSET ?"
    return _loaded(db, [row[0] for row in db.execute(query, [*values, limit, skip])][::-1])


def last_finished_ids(db: Database, wanted: TurnFilter, among: int = 50) -> list[str]:
    """The turns that began last, with the one that finished last in front."""
    sql, values, seq = wanted.select()
    query = f"SELECT {_END_MS}, t.id {sql} AND {FINISHED} ORDER BY {seq} DESC LIMIT ?"
    return [turn_id for _, turn_id in sorted(db.execute(query, [*values, among]), reverse=True)]


def ids_starting_with(db: Database, wanted: TurnFilter, start: str) -> list[str]:
    """At most two."""
    sql, values, _ = wanted.select()
    query = f"SELECT t.id {sql} AND t.id >= ? AND t.id < ? || char(0x10ffff) ORDER BY t.id LIMIT 2"
    return [row[0] for row in db.execute(query, [*values, start, start])]


def finished_after(db: Database, wanted: TurnFilter, ended: int, limit: int) -> News:
    sql, values, _ = wanted.select()
    later = f"{sql} AND {FINISHED} AND t.ended > ?"
    # Turns from before `ended` existed can share a value, and a limit must not part those.
    last = f"SELECT max(ended) FROM (SELECT t.ended {later} ORDER BY t.ended LIMIT ?)"
    with transaction(db, "DEFERRED"):
        up_to = db.execute(last, [*values, ended, limit]).fetchone()[0] or ended
        query = f"SELECT t.id, t.seq, t.round_count {later} AND t.ended <= ? ORDER BY t.ended"
        rows = db.execute(query, [*values, ended, up_to]).fetchall()
        (more,) = db.execute(f"SELECT count(*) {later}", [*values, up_to]).fetchone()
    return News(_loaded(db, [row[0] for row in rows]), up_to, Bookmark(*rows[-1][1:]) if rows else None, more)


def place_before_last(db: Database, wanted: TurnFilter, count: int) -> int:
    """The place after which only the last `count` turns ended."""
    sql, values, _ = wanted.select()
    query = f"SELECT t.ended {sql} AND {FINISHED} ORDER BY t.ended DESC LIMIT 1 OFFSET ?"
    return int((db.execute(query, [*values, count]).fetchone() or [0])[0])


def place_of(db: Database, wanted: TurnFilter, bookmark: Bookmark) -> int:
    """If its turn has gone or grown, the place is before every turn that ran at the same time or later."""
    sql, values, _ = wanted.select()
    exact = f"SELECT t.ended {sql} AND t.seq = ? AND t.round_count = ?"
    if row := db.execute(exact, [*values, *bookmark]).fetchone():
        return int(row[0])
    query = f"SELECT coalesce(min(t.ended) FILTER (WHERE {_END_MS} >= ?) - 1, max(t.ended), 0) {sql}"
    return int(db.execute(query, [bookmark.seq, *values]).fetchone()[0])


def read_cursor(db: Database, name: str, wanted: TurnFilter) -> int:
    row = db.execute("SELECT ended FROM cursors WHERE name = ?", [_cursor_key(name, wanted)]).fetchone()
    return int(row[0]) if row else 0


def advance_cursor(db: Database, name: str, wanted: TurnFilter, ended: int) -> None:
    query = "INSERT INTO cursors VALUES (?, ?) ON CONFLICT DO UPDATE SET ended = max(ended, excluded.ended)"
    with transaction(db):
        db.execute(query, [_cursor_key(name, wanted), ended])


def _cursor_key(name: str, wanted: TurnFilter) -> str:
    """Reading one agent must not mark another's turns as read."""
    return to_json([name, wanted.model_dump(exclude_defaults=True)]).decode()


def _loaded(db: Database, ids: list[str]) -> list[Turn]:
    return [turn for turn_id in ids if (turn := load_turn(db, turn_id, tokens=False, context=False))]
