"""Keeps the database within the user's limits, oldest turns first."""

from collections.abc import Iterator

from sqlite_utils import Database

from proxy.config.schema import ThoughtsConfig
from proxy.store.clock import CautiousClock, horizon
from proxy.store.database import counter, transaction
from proxy.store.write.turns import delete_turns, family_of

_MOST_AT_ONCE = 50
# What is deleted by age cannot be brought back, so there is a day in which to put a wrong clock right.
_DOUBT_S = 86_400
_clock = CautiousClock()
_OF_LAB = "origin NOT IN ('client', 'import')"
# These are children of clients' turns, and would otherwise take their parents with them.
_REPLAYED = "id IN (SELECT replay_id FROM pairs WHERE replay_id IS NOT NULL)"
_OF_CLIENTS = "origin IN ('client', 'import')"


def trim(db: Database, limits: ThoughtsConfig) -> bool:
    """Deletes a few families, so that the lock is short, and says whether more may be due."""
    if not _due(db, limits):
        return False
    with transaction(db):
        deleted = 0
        while deleted < _MOST_AT_ONCE and (family := _due(db, limits)):
            delete_turns(db, family)
            deleted += 1
    if limits.max_size_gb and file_bytes(db) > limits.max_size_gb * 1e9:
        db.conn.executescript("PRAGMA incremental_vacuum(2000)")
    return deleted == _MOST_AT_ONCE


def file_bytes(db: Database) -> int:
    return _bytes_in(db, "page_count")


def used_bytes(db: Database) -> int:
    return file_bytes(db) - _bytes_in(db, "freelist_count")


def _bytes_in(db: Database, pages: str) -> int:
    return int(db.execute(f"PRAGMA {pages}").fetchone()[0] * db.execute("PRAGMA page_size").fetchone()[0])


def _due(db: Database, limits: ThoughtsConfig) -> list[int] | None:
    for condition in _excess(db, limits):
        # A turn that is dated far ahead was recorded before the clock was set back, so it is older than it looks.
        if family := _oldest(db, f"{condition} AND seq > {horizon()}") or _oldest(db, condition):
            return family
    return None


def _excess(db: Database, limits: ThoughtsConfig) -> Iterator[str]:
    """Conditions for the turns that there are too many of. The lab's are counted apart, and go first."""
    now = _clock.now(_DOUBT_S)
    if limits.max_age_days:
        yield f"seq < {int((now - limits.max_age_days * 86_400) * 1000)}"
    # The newest turn stays, even when starred ones have taken all the room.
    last = "SELECT max(seq) FROM turns WHERE parent_id IS NULL"
    (newest,) = db.execute(f"SELECT coalesce(({last} AND seq <= ?), ({last}), 0)", [horizon()]).fetchone()
    not_newest = f"seq NOT BETWEEN {newest} AND {max(newest, horizon())}"
    if 0 < limits.max_records < (roots := counter(db, "roots")):
        (of_lab,) = db.execute(f"SELECT count(*) FROM turns WHERE parent_id IS NULL AND {_OF_LAB}").fetchone()
        if of_lab > limits.max_records:
            yield f"{_OF_LAB} AND {not_newest}"
        if roots - of_lab > limits.max_records:
            yield f"{_OF_CLIENTS} AND {not_newest}"
    if limits.max_size_gb and used_bytes(db) > limits.max_size_gb * 1e9:
        yield _REPLAYED
        yield _OF_LAB
        yield not_newest


def _oldest(db: Database, condition: str) -> list[int] | None:
    # A child whose parent was never imported is a family of its own.
    is_root = "parent_id IS NULL"
    if _REPLAYED in condition:
        is_root = "1"
    elif _OF_LAB not in condition:
        is_root = "(parent_id IS NULL OR NOT EXISTS (SELECT 1 FROM turns p WHERE p.id = t.parent_id))"
    query = f"SELECT seq FROM turns t WHERE {condition} AND NOT starred AND NOT noted AND {is_root} ORDER BY seq"
    for (seq,) in db.execute(query):
        family = family_of(db, seq)
        if not any(kept for _, kept in family):
            return [member for member, _ in family]
    return None
