"""When each turn began, on a clock that nobody can set."""

import time
from datetime import UTC, datetime

from cachetools import LRUCache

from proxy.records import Turn

_MOST_TURNS = 2000


class TurnClock:
    """A tool loop is several requests, so its start is kept between them."""

    def __init__(self) -> None:
        self._began = LRUCache[str, float](_MOST_TURNS)

    def began(self, turn: Turn) -> float:
        """In the terms of `time.monotonic`."""
        if turn.id not in self._began:
            # Across a restart there is only the wall clock, and the time that is already counted.
            by_wall_clock = (datetime.now(UTC) - turn.started_at).total_seconds() if turn.rounds else 0
            self._began[turn.id] = time.monotonic() - max(by_wall_clock, turn.duration_s or 0, 0)
        return self._began[turn.id]
