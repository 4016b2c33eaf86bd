"""A replay's pairs: a recorded round, the turn that replayed it, and the reader's vote."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from sqlite_utils import Database

from proxy.store.database import NotStoredError
from proxy.store.write.turns import iso_time

Vote = Literal["a", "b", "tie"]
_AT_ONCE = 200


class PairRow(NamedTuple):
    job_id: str
    position: int
    turn_id: str
    round: int
    replay_id: str | None = None
    left_out: str | None = None
    vote: Vote | None = None
    voted_at: str | None = None


_SELECT = f"SELECT {', '.join(PairRow._fields)} FROM pairs"


def add_pairs(db: Database, rows: Iterable[PairRow]) -> None:
    db.conn.executemany(f"INSERT OR REPLACE INTO pairs VALUES ({', '.join('?' * len(PairRow._fields))})", rows)


def pair_rows(db: Database, job_id: str) -> Iterator[PairRow]:
    """Those that were replayed, in order and in short reads."""
    query, last = f"{_SELECT} WHERE job_id = ? AND position > ? AND replay_id IS NOT NULL ORDER BY position LIMIT ?", -1
    while rows := [PairRow(*row) for row in db.execute(query, [job_id, last, _AT_ONCE])]:
        yield from rows
        last = rows[-1].position


def pair_row(db: Database, job_id: str, position: int) -> PairRow:
    query = f"{_SELECT} WHERE job_id = ? AND position = ? AND replay_id IS NOT NULL"
    if (row := db.execute(query, [job_id, position]).fetchone()) is None:
        raise NotStoredError(f"the replay has no pair {position}")
    return PairRow(*row)


def left_out_counts(db: Database, job_id: str) -> dict[str, int]:
    """Rounds by reason, the commonest first."""
    query = "SELECT left_out, count(*) FROM pairs WHERE job_id = ? AND left_out IS NOT NULL GROUP BY 1 ORDER BY 2 DESC"
    return dict(db.execute(query, [job_id]).fetchall())


def set_vote(db: Database, job_id: str, position: int, vote: Vote | None) -> None:
    """None takes a vote back."""
    pair_row(db, job_id, position)
    query = "UPDATE pairs SET vote = ?, voted_at = ? WHERE job_id = ? AND position = ?"
    db.execute(query, [vote, vote and iso_time(datetime.now(UTC)), job_id, position])


def vote_counts(db: Database, job_id: str) -> dict[Vote, int]:
    query = "SELECT vote, count(*) FROM pairs WHERE job_id = ? AND vote IS NOT NULL GROUP BY 1"
    return {"a": 0, "b": 0, "tie": 0} | dict(db.execute(query, [job_id]).fetchall())


def voted_rows(db: Database) -> Iterator[PairRow]:
    """Of every replay."""
    return map(PairRow._make, db.execute(f"{_SELECT} WHERE vote IS NOT NULL ORDER BY voted_at").fetchall())
