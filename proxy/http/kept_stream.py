"""A streamed reply that is written to memory, where any number of connections can follow it from any byte."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from proxy.limits import LARGEST_KEPT_STREAM


class KeptStream(web.StreamResponse):
    """Stands in for the response to a client, so that whoever writes it never learns of a hang-up."""

    def __init__(self) -> None:
        super().__init__()
        self.started_at, self.completed_at = int(time.time()), 0
        self.has_begun = self.is_broken = False
        # The offset of the first byte that is still kept.
        self.start = 0
        self._kept = bytearray()
        self._changed = asyncio.Event()

    @property
    def end(self) -> int:
        return self.start + len(self._kept)

    @property
    def prepared(self) -> bool:
        return self.has_begun

    async def prepare(self, request: web.BaseRequest) -> None:
        self.has_begun = True
        self._wake()

    async def write(self, data: Any) -> None:
        if (excess := len(self._kept) - LARGEST_KEPT_STREAM) > 0:
            del self._kept[:excess]
            self.start += excess
        self._kept += data
        self._wake()

    def complete(self) -> None:
        self.completed_at = int(time.time())
        self._wake()

    async def begun_or_completed(self) -> None:
        while not (self.has_begun or self.completed_at):
            await self._changed.wait()

    async def read_from(self, offset: int) -> AsyncIterator[bytes]:
        """Until the stream is complete. Raises ConnectionError for a reader that has fallen behind what is kept."""
        while offset >= self.start:
            if offset < self.end:
                data, offset = bytes(self._kept[offset - self.start :]), self.end
                yield data
            elif self.completed_at:
                return
            else:
                await self._changed.wait()
        raise ConnectionError

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()
