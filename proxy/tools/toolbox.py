"""Which of thinktap's own tools an agent is offered."""

from proxy.config.schema import Config
from proxy.tools.mcp.servers import McpServers
from proxy.tools.own_tool import OwnTool


class Toolbox:
    def __init__(self, servers: McpServers) -> None:
        self.servers = servers
        self.builtin: dict[str, OwnTool] = {}

    def register(self, own: OwnTool) -> None:
        self.builtin[own.tool.name] = own

    async def for_agent(self, agent: str, config: Config) -> dict[str, OwnTool]:
        """Those in `tools.disabled` are among them."""
        chosen = [self.builtin[name] for name in config.tools.builtin if name in self.builtin]
        outside = await self.servers.tools_for(agent) if config.mcp.servers else []
        return {own.tool.name: own for own in (*chosen, *outside)}
