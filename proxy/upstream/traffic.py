"""Whether clients are using the model, for work that can wait."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Traffic:
    def __init__(self) -> None:
        self._requests = 0
        self._ended_at: float | None = None

    @property
    def quiet_s(self) -> float | None:
        """The time since a client's request was last under way. None before the first."""
        if self._requests:
            return 0
        return None if self._ended_at is None else time.monotonic() - self._ended_at

    @contextmanager
    def request(self) -> Iterator[None]:
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1
            self._ended_at = time.monotonic()
