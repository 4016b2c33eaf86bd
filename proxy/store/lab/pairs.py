"""A replay's pairs: a recorded round, the turn that replayed it, and the reader's vote."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from sqlite_utils import Database

from proxy.records import Turn
from proxy.store.database import NotStoredError
from proxy.store.write.turns import iso_time, save_turn, seq_of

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
    rescored: str | None = None


_SELECT = f"SELECT {', '.join(PairRow._fields)} FROM pairs"
_UNSENT = "replay_id IS NULL AND left_out IS NULL"


def add_pairs(db: Database, rows: Iterable[PairRow]) -> None:
    db.conn.executemany(f"INSERT OR REPLACE INTO pairs VALUES ({', '.join('?' * len(PairRow._fields))})", rows)


def forget_pairs(db: Database, job_id: str) -> None:
    db.execute("DELETE FROM pairs WHERE job_id = ?", [job_id])


def close_choice(db: Database, job_id: str) -> None:
    """Rounds are chosen newest first, with positions from -1 downwards. This makes the oldest 0."""
    (least,) = db.execute("SELECT min(position) FROM pairs WHERE job_id = ?", [job_id]).fetchone()
    db.execute("UPDATE pairs SET position = position - ? WHERE job_id = ?", [least, job_id])
    db.execute("DELETE FROM pairs WHERE job_id = ?1 AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = ?1)", [job_id])


def are_chosen(db: Database, job_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM pairs WHERE job_id = ? AND position = 0", [job_id]).fetchall())


def progress(db: Database, job_id: str) -> tuple[int, int]:
    """How many have been replayed, and of how many."""
    query = "SELECT count(replay_id), count(*) FROM pairs WHERE job_id = ? AND left_out IS NULL"
    done, total = db.execute(query, [job_id]).fetchone()
    return done, total


def next_to_send(db: Database, job_id: str, after: int) -> PairRow | None:
    query = f"{_SELECT} WHERE job_id = ? AND position > ? AND {_UNSENT} ORDER BY position LIMIT 1"
    return next(map(PairRow._make, db.execute(query, [job_id, after]).fetchall()), None)


def leave_out(db: Database, row: PairRow, reason: str) -> None:
    query = "UPDATE pairs SET left_out = ? WHERE job_id = ? AND position = ?"
    db.execute(query, [reason, row.job_id, row.position])


def save_replay(db: Database, row: PairRow, turn: Turn) -> None:
    """Stores nothing if the recorded turn or the job has been deleted meanwhile. The caller holds the transaction."""
    query = f"UPDATE pairs SET replay_id = ?, rescored = ? WHERE job_id = ? AND position = ? AND {_UNSENT}"
    values = [turn.id, row.rescored, row.job_id, row.position]
    if seq_of(db, row.turn_id) is not None and db.execute(query, values).rowcount:
        save_turn(db, turn, live=True)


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


def voted_rows(db: Database) -> Iterator[PairRow]:
    """Of every replay."""
    return map(PairRow._make, db.execute(f"{_SELECT} WHERE vote IS NOT NULL ORDER BY voted_at").fetchall())
