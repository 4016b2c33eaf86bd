"""The MCP servers that the settings name, and their tools as the model is offered them."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from proxy.config.loader import ConfigFile
from proxy.config.schema import McpServer
from proxy.records import Json, Turn
from proxy.tools.mcp.connection import ServerLink
from proxy.tools.own_tool import OwnTool
from proxy.wire.dialects.base import Tool

_WAIT_S = 2.0
_WATCH_S = 1.0
_LONGEST_NAME = 64


class McpServers:
    """Nothing is connected, and no tool is offered, before `start`."""

    def __init__(self, config_file: ConfigFile, logs: Path) -> None:
        self._config_file, self._logs = config_file, logs
        self._links: dict[str, ServerLink] = {}
        self._leaving: set[asyncio.Task[None]] = set()
        self._watching: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._watching = asyncio.create_task(self._watch())

    async def settle(self, seconds: float) -> None:
        await asyncio.gather(*(link.settle(seconds) for link in self._current()))

    async def tools_for(self, agent: str) -> list[OwnTool]:
        links = [link for link in self._current() if link.settings.is_for(agent)]
        await asyncio.gather(*(link.settle(_WAIT_S) for link in links))
        return [own for link in links for own in _offered(link)]

    def states(self) -> list[Json]:
        """For the user. An address, arguments and the environment may hold secrets, so none is among them."""
        links = {link.name: link for link in self._current()}
        states = []
        for name, settings in sorted(self._config_file.current().mcp.servers.items()):
            link = links.get(name)
            names = offered_names(name, link.tools) if link else {}
            absent = [each for each in settings.tools or () if each not in (*names, *names.values())]
            states.append(
                {
                    "name": name,
                    "state": link.state if link else "not started",
                    "reason": link.reason if link else "the proxy is not running",
                    "log": str(self._log_path(name)),
                    "agents": settings.agents,
                    "tools": [own.tool.name for own in _offered(link)] if link else [],
                    "missing": absent if link and link.state == "up" else [],
                }
            )
        return states

    async def aclose(self) -> None:
        if watching := self._watching:
            self._watching = None
            watching.cancel()
            with suppress(asyncio.CancelledError):
                await watching
        await asyncio.gather(*(link.aclose() for link in self._links.values()), *self._leaving)
        self._links.clear()

    async def _watch(self) -> None:
        while True:
            self._current()
            await asyncio.sleep(_WATCH_S)

    def _current(self) -> list[ServerLink]:
        if self._watching is None:
            return []
        wanted = self._config_file.current().mcp.servers
        for name, link in list(self._links.items()):
            if name not in wanted or _address(wanted[name]) != _address(link.settings):
                leaving = asyncio.create_task(self._links.pop(name).aclose())
                self._leaving.add(leaving)
                leaving.add_done_callback(self._leaving.discard)
        for name, settings in wanted.items():
            if name not in self._links:
                self._links[name] = ServerLink(name, settings, self._log_path(name))
            self._links[name].settings = settings
        return [self._links[name] for name in sorted(wanted)]

    def _log_path(self, name: str) -> Path:
        return self._logs / f"mcp-{name}.log"


def offered_names(server: str, tools: list[Tool]) -> dict[str, str]:
    """By each tool's own name. A name that has to change gets a hash of the original if it could be mistaken."""
    plain = {tool.name: f"{server}__{re.sub('[^A-Za-z0-9_-]', '_', tool.name)}" for tool in tools}
    taken = list(plain.values())
    return {
        own: name
        if len(name) <= _LONGEST_NAME and (name == f"{server}__{own}" or taken.count(name) == 1)
        else f"{name[: _LONGEST_NAME - 9]}_{sha256(own.encode()).hexdigest()[:8]}"
        for own, name in plain.items()
    }


def _offered(link: ServerLink) -> Iterator[OwnTool]:
    """Sorted, because another order would cost the prompt cache."""
    settings, tools = link.settings, {tool.name: tool for tool in link.tools}
    for own, name in sorted(offered_names(link.name, link.tools).items()):
        if settings.tools is None or not {own, name}.isdisjoint(settings.tools):

            async def run(arguments: Json, turn: Turn, own: str = own) -> str:
                return await link.call(own, arguments)

            asks = settings.approve and {own, name}.isdisjoint(settings.allow)
            yield OwnTool(replace(tools[own], name=name), run, link.name, asks)


def _address(settings: McpServer) -> object:
    return settings.command, settings.args, settings.env, settings.url
