"""One connection to an MCP server. Importing the SDK is slow, so import this module late."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from importlib.metadata import version

import anyio
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.shared.exceptions import ConnectionClosedError

from proxy.config.schema import McpServer
from proxy.records import Json, to_json
from proxy.tools.mcp.log import ServerLog
from proxy.tools.own_tool import ToolFailedError
from proxy.wire.dialects.base import Tool

_MOST_PAGES = 100
_current_log: ContextVar[ServerLog | None] = ContextVar("server_log", default=None)


class _ToServerLog(logging.Handler):
    """The SDK's complaints quote a server's address and output, which must not reach the console."""

    def emit(self, record: logging.LogRecord) -> None:
        if log := _current_log.get():
            log.write(record.getMessage())
        else:
            logging.getLogger().handle(record)


for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(_ToServerLog(logging.WARNING))
    logging.getLogger(_name).propagate = False


class Session:
    """The SDK must be entered and left by one task, which is `task`. `on_doubt` is told when it may have ended."""

    def __init__(self, settings: McpServer, log: ServerLog, on_doubt: Callable[[], object]) -> None:
        self._settings, self._log, self._on_doubt = settings, log, on_doubt
        self._client: Client | None = None
        self._problem = "the connection closed"
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        # Cancelling the task itself would cut short the SDK's ending of the process.
        self._connecting = anyio.CancelScope()
        self.task = asyncio.create_task(self._keep_open())

    def close(self) -> None:
        self._closing.set()
        if not self._settled.is_set():
            self._connecting.cancel()

    async def tools(self) -> list[Tool]:
        """Doubles as the ping, which newer versions of the protocol lack."""
        client, cursor, found = await self._connected(), None, []
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            found += [Tool(tool.name, tool.description or "", tool.input_schema) for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
        return found

    async def call(self, name: str, arguments: Json) -> str:
        result = await (await self._connected()).call_tool(name, arguments)
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = to_json(result.structured_content).decode()
        if result.is_error:
            raise ToolFailedError(self._log.discreet(text) or "the tool failed, and gave no reason")
        return text

    def describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError):
            return "it cannot be reached" if self._settings.url else "its process ended"
        if isinstance(error, OSError) and error.strerror and self._settings.command:
            return f"cannot run {self._settings.command}: {error.strerror}"
        return " ".join(self._log.discreet(str(error) or type(error).__name__).split())[:300]

    async def _connected(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise ConnectionError(self._problem)
        return self._client

    async def _keep_open(self) -> None:
        _current_log.set(self._log)
        try:
            with self._connecting:
                async with AsyncExitStack() as stack:
                    self._client = await self._connect(stack)
                    self._settled.set()
                    await self._closing.wait()
        except Exception as error:
            self._problem = self.describe(error)
        finally:
            self._client = None
            self._settled.set()
            self._doubt()

    async def _connect(self, stack: AsyncExitStack) -> Client:
        settings, loop = self._settings, asyncio.get_running_loop()
        us = types.Implementation(name="thinktap", version=version("thinktap"))
        if settings.url:
            return await stack.enter_async_context(Client(settings.url, client_info=us, cache=None))
        process = StdioServerParameters(command=settings.command, args=list(settings.args), env=settings.env)
        with self._log.pipe(lambda: loop.call_soon_threadsafe(self._doubt)) as errors:
            return await stack.enter_async_context(Client(stdio_client(process, errors), client_info=us, cache=None))

    def _doubt(self) -> None:
        if not self._closing.is_set():
            self._on_doubt()


def _as_text(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"[link: {part.uri}]"
    if isinstance(part, types.EmbeddedResource):
        if isinstance(part.resource, types.TextResourceContents):
            return part.resource.text
        return f"[left out: the file {part.resource.uri}]"
    return f"[left out: {part.type}, {part.mime_type}]"
