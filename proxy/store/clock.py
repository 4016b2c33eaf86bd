"""Keeps the record in order when the system clock is changed."""

import sys
import time

from sqlite_utils import Database

# A wrong time zone is at most this far off. Following a date any further ahead would spoil every later turn's.
_MOST_AHEAD_S = 26 * 3600
_JITTER_S = 1


def horizon() -> int:
    """The `seq` past which a turn's date says nothing about its order."""
    return int((time.time() + _MOST_AHEAD_S) * 1000)


def in_order(db: Database, seq: int) -> int:
    """The `seq` for a turn that has just run: its own, or the next one if stored turns are dated later than now."""
    ahead = [int((time.time() + _JITTER_S) * 1000), horizon()]
    (newest,) = db.execute("SELECT max(seq) FROM turns WHERE seq BETWEEN ? AND ?", ahead).fetchone()
    return seq if newest is None else max(seq, int(newest) + 1)


class CautiousClock:
    """For deciding that something has expired: it follows a jump forward only once that has lasted."""

    def __init__(self) -> None:
        self._offset = time.time() - _uptime()
        # When each earlier setting of the clock ended, and its offset.
        self._earlier: list[tuple[float, float]] = []

    def now(self, doubt_s: float) -> float:
        wall, uptime = time.time(), _uptime()
        if abs(wall - uptime - self._offset) > _JITTER_S:
            self._earlier.append((uptime, self._offset))
        self._offset = wall - uptime
        self._earlier = [(ended, offset) for ended, offset in self._earlier if uptime - ended < doubt_s]
        return min([wall, *(uptime + offset for _, offset in self._earlier)])


def _uptime() -> float:
    # Linux's monotonic clock stands still during sleep, which would look like a jump.
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()
