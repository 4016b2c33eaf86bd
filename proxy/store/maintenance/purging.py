"""Takes what a reader erased out of the search index and the write-ahead log, a short step at a time.

The index deletes a word by adding it once more with a mark, and both stay until all of its segments are merged.
How far the work has come is kept in the database, so any process can carry it on.
"""

import time
from collections.abc import Iterator
from itertools import islice

from sqlite_utils import Database

from proxy.store import search
from proxy.store.database import STEP_S, counter, set_counter, transaction
from proxy.store.maintenance.retention import used_bytes

_PAGES_AT_ONCE = 100
# In SQLite 3.40 each full merge adds levels for good, and an index with over 2,000 cannot be opened.
_MOST_LEVELS = 1900
_QUICK_TO_REWRITE = 8_000_000
_ABOVE_ALL = 2**62


def count_erasure(db: Database) -> None:
    set_counter(db, "erased", counter(db, "erased") + 1)


def purge(db: Database) -> bool:
    """Does one step, and says whether the next can follow at once."""
    if counter(db, "purged") == counter(db, "erased"):
        return False
    with transaction(db):
        if counter(db, "purging") == counter(db, "purged"):
            _begin(db)
        purging = counter(db, "purging")
        if _rebuild(db) if counter(db, "indexed_from") else _merge(db, _PAGES_AT_ONCE):
            return True
    if not _empty_log(db):
        return False
    # SQLite zeroes a deleted row, but not a copy that it left in a page's free space when it once moved that row.
    if used_bytes(db) <= _QUICK_TO_REWRITE:
        db.execute("VACUUM")
        if not _empty_log(db):
            return False
    db.execute("UPDATE counters SET value = max(value, ?) WHERE name = 'purged'", [purging])
    return True


def _begin(db: Database) -> None:
    set_counter(db, "purging", counter(db, "erased"))
    if _merging_will_do(db):
        _merge(db, -1)  # a negative size makes every segment part of the merge
    else:
        db.execute("INSERT INTO search (search) VALUES ('delete-all')")
        set_counter(db, "indexed_from", _ABOVE_ALL)


def _merge(db: Database, pages: int) -> bool:
    before = db.conn.total_changes
    db.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", [pages])
    return db.conn.total_changes - before > 1


def _rebuild(db: Database) -> bool:
    deadline = time.monotonic() + STEP_S
    while time.monotonic() < deadline:
        (seq,) = db.execute("SELECT max(seq) FROM turns WHERE seq < ?", [counter(db, "indexed_from")]).fetchone()
        if seq is None or seq <= 0:
            set_counter(db, "indexed_from", 0)
            for (earliest,) in db.execute("SELECT seq FROM turns WHERE seq <= 0").fetchall():
                search.index(db, earliest)
            return False
        set_counter(db, "indexed_from", seq)
        search.index(db, seq)
    return True


def _merging_will_do(db: Database) -> bool:
    """Segments that share one level, as in a small index, are merged with their marks left in.

    The record is read as "Structure Record Format" in FTS5's manual describes it.
    """
    (record,) = db.execute("SELECT block FROM search_data WHERE id = 10").fetchone()
    numbers = _varints(record[4:])
    levels, segments, _ = islice(numbers, 3)
    for _ in range(levels):
        merging, on_level = islice(numbers, 2)
        if on_level == segments or merging == segments - 1:
            return False
        list(islice(numbers, 3 * on_level))
    return 0 < levels < _MOST_LEVELS


def _varints(data: bytes) -> Iterator[int]:
    value = 0
    for byte in data:
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            yield value
            value = 0


def _empty_log(db: Database) -> bool:
    """Truncating holds the write lock, so the copying is done first, and readers are hardly waited for."""
    db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    (patience,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {STEP_S * 1000:.0f}")
    try:
        return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience}")
