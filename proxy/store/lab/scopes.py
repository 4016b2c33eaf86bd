"""What the scope keeps beside a turn, and the turn's relatives."""

from typing import NamedTuple

import orjson
import zstandard
from sqlite_utils import Database

from proxy.errors import UserError
from proxy.records import LISTED_ORIGINS, Json, Turn, to_json
from proxy.store.database import NotStoredError, transaction
from proxy.store.read.turns import find_turn
from proxy.store.write.turns import known_seq


class Kept(NamedTuple):
    bookmarks: list[Json]
    imported: Json
    embedded_by: str | None = None
    vectors: bytes | None = None


def find_run(db: Database, typed: str) -> Turn:
    """As `find_turn`, but `last` may be a generated run, or any step of the lab if there is nothing else."""
    if typed == "last":
        newest = "SELECT id FROM turns WHERE kind != 'background' {} ORDER BY seq DESC LIMIT 1"
        row = db.execute(newest.format("AND origin IN (?, ?, 'generate')"), LISTED_ORIGINS).fetchone()
        typed = (row or db.execute(newest.format("")).fetchone() or [typed])[0]
    try:
        return find_turn(db, typed)
    except UserError as error:
        raise NotStoredError(str(error)) from None


def load_kept(db: Database, turn_id: str) -> Kept:
    query = "SELECT bookmarks, imported, embedded_by, vectors FROM scopes WHERE turn_id = ?"
    for bookmarks, imported, embedded_by, vectors in db.execute(query, [turn_id]).fetchall():
        unpacked = orjson.loads(zstandard.decompress(imported)) if imported else {}
        return Kept(orjson.loads(bookmarks), unpacked, embedded_by, vectors)
    return Kept([], {})


def save_bookmarks(db: Database, turn_id: str, bookmarks: list[Json]) -> None:
    _save(db, turn_id, bookmarks=to_json(bookmarks).decode())


def save_imported(db: Database, turn_id: str, imported: Json) -> None:
    _save(db, turn_id, imported=zstandard.compress(to_json(imported)))


def save_vectors(db: Database, turn_id: str, model: str, vectors: bytes) -> None:
    _save(db, turn_id, embedded_by=model, vectors=vectors)


def root_of(db: Database, turn_id: str) -> str:
    """The oldest ancestor that is stored."""
    query = "SELECT parent.id FROM turns child JOIN turns parent ON parent.id = child.parent_id WHERE child.id = ?"
    seen = {turn_id}
    while (row := db.execute(query, [turn_id]).fetchone()) and row[0] not in seen:
        seen.add(turn_id := row[0])
    return turn_id


def descendants(db: Database, turn_id: str) -> list[str]:
    """With the turn itself, oldest first. A probe answers another question, so it is no branch."""
    query = """WITH RECURSIVE family(seq, id) AS (
                 SELECT seq, id FROM turns WHERE id = ?
                 UNION SELECT turns.seq, turns.id FROM family JOIN turns ON parent_id = family.id
                 WHERE origin != 'probe')
               SELECT id FROM family ORDER BY seq"""
    return [member for (member,) in db.execute(query, [turn_id])]


def job_that_made(db: Database, turn_id: str) -> str | None:
    query = "SELECT id FROM jobs WHERE kind IN ('generate', 'branch') AND json_extract(state, '$.turn_id') = ?"
    return next((job for (job,) in db.execute(query, [turn_id]).fetchall()), None)


def has_earlier_turn(db: Database, turn_id: str) -> bool:
    """In its conversation."""
    query = """SELECT 1 FROM turns own JOIN turns other ON other.conversation = own.conversation AND other.seq < own.seq
               WHERE own.id = ? AND other.kind != 'background' AND other.origin IN (?, ?) LIMIT 1"""
    return bool(db.execute(query, [turn_id, *LISTED_ORIGINS]).fetchall())


def _save(db: Database, turn_id: str, **columns: str | bytes) -> None:
    with transaction(db):
        known_seq(db, turn_id)
        db.execute("INSERT OR IGNORE INTO scopes (turn_id) VALUES (?)", [turn_id])
        db.execute(f"UPDATE scopes SET {' = ?, '.join(columns)} = ? WHERE turn_id = ?", [*columns.values(), turn_id])
