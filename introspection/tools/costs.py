"""What each agent's tools cost, and the switch that leaves one out."""

import asyncio
import threading
import time
from collections import defaultdict

from introspection.tools.builtin import builtin_tools
from introspection.tools.token_counts import ToolTokens
from proxy.config.loader import ConfigFile
from proxy.config.schema import Config
from proxy.config.writer import remove_setting, write_setting
from proxy.events import EventBus
from proxy.records import Json
from proxy.store.pool import Readers
from proxy.store.read.tool_usage import MOST_AGENTS, SCANNED_TURNS, TURNS_PER_AGENT, ToolUsage, tool_usage
from proxy.tools.mcp.servers import McpServers
from proxy.tools.own_tool import OwnTool
from proxy.tools.toolbox import Toolbox
from proxy.upstream.pool import Upstreams

# Stands for every agent that has no settings of its own.
ANYONE = "*"
_SCOPE = (
    f"From each agent's last {TURNS_PER_AGENT:,} turns among the last {SCANNED_TURNS:,}, "
    f"for the {MOST_AGENTS} agents that spoke last."
)


class ToolCosts:
    def __init__(self) -> None:
        self._tokens = ToolTokens()
        self._writing = threading.Lock()
        # A tool that was switched on after an agent's latest request is expected in its next one.
        self._switched_on: dict[tuple[str, str], float] = {}

    def switch(self, config_file: ConfigFile, agent: str, tool: str, enabled: bool) -> None:
        with self._writing:
            config = config_file.parse(config_file.read())
            setting = "tools.disabled" if agent == ANYONE else f"agents.{agent}.tools.disabled"
            before = config.for_agent(agent).tools.disabled
            after = [name for name in before if name != tool] + ([] if enabled else [tool])
            # An agent's own list replaces everyone's, so a mere copy would keep later changes from reaching it.
            if set(after) == set(() if agent == ANYONE else config.tools.disabled):
                remove_setting(config_file, setting)
            else:
                write_setting(config_file, setting, after)
            if enabled and tool in before:
                self._switched_on[agent.casefold(), tool] = time.time() * 1000

    async def report(
        self, config: Config, readers: Readers, toolbox: Toolbox, upstreams: Upstreams, only: str | None = None
    ) -> Json:
        switched_on = list(self._switched_on)

        def sought(agent: str) -> list[str]:
            back = (tool for owner, tool in switched_on if owner in (agent.casefold(), ANYONE))
            return [*config.for_agent(agent).tools.disabled, *back]

        usages = {usage.agent.casefold(): usage for usage in await readers.run(tool_usage, sought, only)}
        named = [*config.agents, *(name for server in config.mcp.servers.values() for name in server.agents)]
        for name in [*named, *([ANYONE] if config.tools.builtin else [])] if only is None else [only]:
            usages.setdefault(name.casefold(), ToolUsage(name))
        agents = await asyncio.gather(*(self._agent(usage, config, toolbox, upstreams) for usage in usages.values()))
        return {"agents": [each for each in agents if each], "servers": toolbox.servers.states(), "scope": _SCOPE}

    async def report_alone(
        self, config_file: ConfigFile, readers: Readers, only: str | None = None, connect_s: float = 0
    ) -> Json:
        """Outside the proxy. With `connect_s`, the MCP servers are started for the occasion, and get that long."""
        toolbox = Toolbox(McpServers(config_file, readers.path.parent / "logs"))
        for own in builtin_tools(readers):
            toolbox.register(own)
        upstreams = Upstreams(config_file, EventBus())
        try:
            if connect_s:
                toolbox.servers.start()
                await toolbox.servers.settle(connect_s)
            return await self.report(config_file.current(), readers, toolbox, upstreams, only)
        finally:
            await asyncio.gather(toolbox.servers.aclose(), upstreams.close())

    async def _agent(self, usage: ToolUsage, config: Config, toolbox: Toolbox, upstreams: Upstreams) -> Json | None:
        config = config.for_agent(usage.agent)
        own, disabled = await toolbox.for_agent(usage.agent, config), config.tools.disabled
        tools = usage.tools | {name: each.tool for name, each in own.items()}
        if not tools and not disabled:
            return None
        absences = {name: self._absence(name, usage, config) for name in {*tools, *disabled} - own.keys()}
        sent = [tool for name, tool in sorted(tools.items()) if name not in disabled and not absences.get(name)]
        upstream = await upstreams.for_model(usage.model)
        server = await upstream.ready()
        counts = await self._tokens.count(upstream, list(tools.values()), sent)
        groups: dict[str, list[Json]] = defaultdict(list)
        for name in sorted({*tools, *disabled}, key=lambda name: (-counts.each.get(name, 0), name)):
            groups[_group(name, own.get(name), config)].append(
                {
                    "name": name,
                    "description": tools[name].description[:300] if name in tools else "",
                    "tokens": counts.each.get(name),
                    "calls": usage.calls[name],
                    "failures": usage.failures[name],
                    "enabled": name not in disabled,
                    "sent": name not in disabled and not absences.get(name),
                    "note": absences.get(name, ""),
                    "needs_approval": name in own and own[name].needs_approval,
                }
            )
        listed: list[Json] = [
            {"name": name, "tokens": sum(row["tokens"] for row in rows if row["sent"]), "tools": rows}
            | {key: sum(row[key] for row in rows) for key in ("calls", "failures")}
            for name, rows in groups.items()
        ]
        return {
            "agent": usage.agent,
            "turns": usage.turns,
            "tokens": counts.total,
            "template_tokens": counts.total - sum(group["tokens"] for group in listed),
            "estimated": counts.estimated,
            "method": counts.method,
            "context_size": server.context_size or usage.context_size,
            "groups": sorted(listed, key=lambda group: -group["tokens"]),
        }

    def _absence(self, name: str, usage: ToolUsage, config: Config) -> str:
        """Why a tool that thinktap does not offer now is not expected from the client either."""
        if _server_of(name, config):
            return "not on offer now"
        if name not in usage.tools:
            return "in no stored request"
        on_since = max(self._switched_on.get((owner, name), 0) for owner in (usage.agent.casefold(), ANYONE))
        expected = name in usage.latest or name in config.tools.disabled or on_since > usage.latest_at
        return "" if expected else "not in the latest request"


def _server_of(name: str, config: Config) -> str:
    server, mark, _ = name.partition("__")
    return server if mark and server in config.mcp.servers else ""


def _group(name: str, own: OwnTool | None, config: Config) -> str:
    if server := _server_of(name, config):
        return f"MCP: {server}"
    if own:
        return "Built in"
    # Clients name the tools of their own MCP servers like mcp__files__read.
    family, mark, _ = name.removeprefix("mcp__").partition("__")
    return f"Client: {family}" if mark and family else "Client"
