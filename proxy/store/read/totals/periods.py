"""Remembers totals for each period of about six days, so that asking again reads only the periods that have changed."""

import time
from collections.abc import Callable, Hashable, Iterable
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache
from sqlite_utils import Database

from proxy.store.migrations import PERIOD_BITS
from proxy.store.read.filters import Selection

Item = TypeVar("Item")
_MOST_QUESTIONS = 40
# For each question, what each period gave, by the period's number and stamp.
_known = LRUCache[Hashable, dict[tuple[int, int], list[Any]]](_MOST_QUESTIONS)
_lock = Lock()


def by_period(db: Database, selection: Selection, read: Callable[..., Iterable[Item]], *args: Hashable) -> list[Item]:
    """What `read(db, part, *args)` gives for each period's part of the selection, oldest first.

    That must depend on those turns alone, and must not be changed afterwards. The caller holds a transaction.
    """
    if selection.seq != "t.seq":  # a search costs nearly as much for one period as for all
        return list(read(db, selection, *args))
    question = (read, args, selection.sql, *selection.values, time.tzname, time.timezone)
    with _lock:
        before = _known.get(question, {})
    now = {}
    for period in db.execute("SELECT number, stamp FROM periods ORDER BY number").fetchall():
        first, last = period[0] << PERIOD_BITS, ((period[0] + 1) << PERIOD_BITS) - 1
        part = selection._replace(
            sql=selection.sql.replace(" WHERE ", f" WHERE t.seq BETWEEN {first} AND {last} AND ", 1)
        )
        now[period] = before[period] if period in before else list(read(db, part, *args))
    with _lock:
        _known[question] = now
    return [item for items in now.values() for item in items]


def selected(db: Database, selection: Selection, columns: str, ending: str, *values: object) -> list[Any]:
    """A plain query for `by_period`. `ending` follows the selection's conditions, and `values` are its own."""
    return db.execute(f"SELECT {columns} {selection.sql} {ending}", [*selection.values, *values]).fetchall()
