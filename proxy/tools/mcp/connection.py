"""Keeps one MCP server connected."""

import asyncio
import logging
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from proxy.config.schema import McpServer
from proxy.records import Json
from proxy.tools.mcp.log import ServerLog
from proxy.tools.own_tool import ToolFailedError
from proxy.wire.dialects.base import Tool

if TYPE_CHECKING:
    from proxy.tools.mcp.session import Session

log = logging.getLogger(__name__)
State = Literal["connecting", "up", "restarting", "down"]
# A first start may download the server.
_CONNECT_S = 120.0
_RESTART_S = 15.0
_PING_S, _ROUTINE_PING_S, _PING_EVERY_S = 2.0, 10.0, 30.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0
# A server that ends sooner than this, uncalled, would be restarted in a tight loop.
_STEADY_S = 10.0


class ServerLink:
    def __init__(self, name: str, settings: McpServer, log_path: Path) -> None:
        self.name, self.settings = name, settings
        self.log = ServerLog(log_path, settings)
        self.state: State = "connecting"
        self.reason = ""
        # They stay on offer during a restart, which a call waits for.
        self.tools: list[Tool] = []
        self._session: Session | None = None
        self._sessions: set[asyncio.Task[None]] = set()
        self._settled, self._doubted = asyncio.Event(), asyncio.Event()
        self._wait_until: float | None = None
        self._calls = 0
        self._was_called = False
        self._task = asyncio.create_task(self._keep_connected())

    async def settle(self, seconds: float) -> None:
        """Waits while it is open whether the server is up. Callers share the time, so a slow start is paid for once."""
        if not self._settled.is_set():
            self._wait_until = self._wait_until or time.monotonic() + seconds
            with suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), self._wait_until - time.monotonic())

    async def call(self, tool: str, arguments: Json) -> str:
        """Never repeated, since the server may have acted before it failed."""
        while not self._settled.is_set():
            await self._settled.wait()
        if (session := self._session) is None:
            raise ToolFailedError(f"the server {self.name} is down: {self.reason}")
        self._calls += 1
        self._was_called = True
        try:
            return await session.call(tool, arguments)
        except ToolFailedError:
            raise
        except BaseException as error:
            if session is self._session:
                self._doubt()
            if isinstance(error, Exception):
                raise ToolFailedError(f"the server {self.name} failed: {session.describe(error)}") from None
            raise
        finally:
            self._calls -= 1

    async def aclose(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task, *self._sessions])
        self._become("down", "it was stopped")

    def _doubt(self) -> None:
        if self.state == "up":
            self._settled.clear()
            self._doubted.set()

    def _become(self, state: State, reason: str = "") -> None:
        if (state, reason) != (self.state, self.reason):
            self.log.write(f"thinktap: {state}{reason and ': '}{reason}")
        self.state, self.reason = state, reason
        if state == "down":
            self.tools = []
        if state == "restarting":
            self._settled.clear()
        else:
            self._wait_until = None
            self._settled.set()

    async def _keep_connected(self) -> None:
        sdk = await asyncio.to_thread(import_module, "proxy.tools.mcp.session")
        pause = _FIRST_PAUSE_S
        while True:
            began, self._was_called = time.monotonic(), False
            reason = await self._use(sdk.Session(self.settings, self.log, self._doubt))
            if self.state == "up" and (self._was_called or time.monotonic() - began > _STEADY_S):
                pause = _FIRST_PAUSE_S
                self._become("restarting", reason)
                continue
            if pause == _FIRST_PAUSE_S:
                log.warning("The MCP server %s is down: %s. Its log is %s.", self.name, reason, self.log.path)
            self._become("down", reason)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_S)

    async def _use(self, session: "Session") -> str:
        """For as long as it answers. Gives the reason why it no longer does."""
        self._sessions.add(session.task)
        session.task.add_done_callback(self._sessions.discard)
        patience = _RESTART_S if self.state == "restarting" else _CONNECT_S
        try:
            while True:
                self._doubted.clear()
                try:
                    async with asyncio.timeout(patience):
                        self.tools = await session.tools()
                except TimeoutError:
                    # A call that began during a routine ping may be what keeps the server busy.
                    if not (self._calls and self._settled.is_set()):
                        return f"it did not answer within {patience:g} s"
                self._session = session
                if not self._doubted.is_set():
                    self._become("up")
                patience = await self._next_ping()
        except Exception as error:
            return session.describe(error)
        finally:
            self._session = None
            session.close()

    async def _next_ping(self) -> float:
        """Returns when one is due, with how long the answer may take."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PING_EVERY_S):
                    await self._doubted.wait()
                return _PING_S
            if not self._calls:
                return _ROUTINE_PING_S
