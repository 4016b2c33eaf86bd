"""Finds a stored request, and the one before it."""

from sqlite_utils import Database

from proxy.records import LISTED_ORIGINS, Json
from proxy.store.database import NotStoredError, transaction
from proxy.store.read.request_diff import Earlier, describe_request
from proxy.store.read.turns import load_round
from proxy.store.write.turns import known_seq
from proxy.wire.stored_request import stored_request


def request_view(db: Database, turn_id: str, number: int) -> Json:
    with transaction(db, "DEFERRED"):
        seq = known_seq(db, turn_id)
        if (round_ := load_round(db, seq, number)) is None:
            raise NotStoredError(f"the turn has no round {number}; they count from 0")
        if (request := stored_request(round_)) is None:
            raise NotStoredError(
                "this request was not stored: thoughts.keep_context was off, or the turn was imported without it"
            )
        upstream, server = db.execute("SELECT upstream, server FROM details WHERE seq = ?", [seq]).fetchone()
        (model,) = db.execute("SELECT model FROM turns WHERE seq = ?", [seq]).fetchone()
        place = (turn_id, seq, number - 1) if number else _end_of_previous_turn(db, seq)
        earlier = Earlier(place[0], before) if place and (before := load_round(db, *place[1:])) else None
    return describe_request(round_, request, upstream, server, model, earlier)


def _end_of_previous_turn(db: Database, seq: int) -> tuple[str, int, int] | None:
    """A child is an alternative to its parent, so it follows what the parent followed."""
    row: tuple[str, int, int] | None = db.execute(
        """SELECT t.id, t.seq, t.round_count - 1 FROM turns own JOIN turns t USING (conversation)
           WHERE own.seq = ? AND t.seq < own.seq AND t.id IS NOT own.parent_id AND t.parent_id IS NULL
           AND t.kind != 'background' AND t.origin IN (?, ?) AND t.round_count ORDER BY t.seq DESC LIMIT 1""",
        [seq, *LISTED_ORIGINS],
    ).fetchone()
    return row
