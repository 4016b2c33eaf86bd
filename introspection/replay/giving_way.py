"""Lets clients go first, whether they use this process or a `serve` on the same data folder."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx

from proxy.config.addresses import noted_address
from proxy.runtime import Runtime
from proxy.upstream.http_client import NETWORK_ERRORS, Client
from proxy.wire.loose_json import load_object

Result = TypeVar("Result")
# An agent's next request often follows within this time, and would find its prompt gone from the cache.
QUIET_S = 3.0
_WATCH_S = 0.2
_ANSWER_S = 2


class Clients:
    def __init__(self, runtime: Runtime, data_dir: Path) -> None:
        self._runtime, self._data_dir = runtime, data_dir
        self._http = Client()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def between(
        self, work: Callable[[], Coroutine[Any, Any, Result]], waiting: Callable[[], Awaitable[None]]
    ) -> Result:
        """Runs `work` while no client is about. If one comes, it is broken off and later begun again."""
        while True:
            if await self._are_about():
                await waiting()
                while await self._are_about():  # noqa: ASYNC110 (they may be another process's)
                    await asyncio.sleep(_WATCH_S)
            task = asyncio.create_task(work())
            try:
                while not task.done():
                    await asyncio.wait([task], timeout=_WATCH_S)
                    if not task.done() and await self._are_about():
                        break
            finally:
                task.cancel()
                await asyncio.wait([task])
            if not task.cancelled():
                return task.result()

    async def _are_about(self) -> bool:
        quiet_s = self._runtime.traffic.quiet_s if self._runtime.viewer_url else await self._quiet_elsewhere()
        return quiet_s is not None and quiet_s < QUIET_S

    async def _quiet_elsewhere(self) -> float | None:
        if url := noted_address(self._data_dir, "serve"):
            token = self._runtime.config_file.current().viewer.token
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            with suppress(TimeoutError, httpx.InvalidURL, *NETWORK_ERRORS):
                async with asyncio.timeout(_ANSWER_S):
                    response = await self._http.send(httpx.Request("GET", f"{url}/healthz", headers=headers))
                quiet_s = (load_object(response.content) or {}).get("quiet_s")
                return quiet_s if isinstance(quiet_s, int | float) else None
        return None
