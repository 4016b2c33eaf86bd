"""`thinktap mcp`."""

from contextlib import closing, suppress
from pathlib import Path

import click

from proxy.errors import UserError
from proxy.http.request_info import read_caller
from proxy.store import database
from proxy.store.pool import Readers
from thinktap.commands.options import locations


@click.command()
@click.option("--agent", metavar="NAME", help="Show only this agent's turns.")
@locations
def mcp(agent: str | None, config_path: Path | None, data_dir: Path) -> None:
    """Let a model read its own turns, over MCP.

    An MCP client starts this command and talks to it on standard input and output.
    A running thinktap offers the same tools at /mcp on the viewer's port.
    """
    if agent is not None and not agent.strip():
        raise UserError("--agent: the name is empty")
    from introspection.mcp_server.server import make_server

    with closing(Readers(database.prepare(data_dir), 1)) as readers, suppress(KeyboardInterrupt):
        make_server(readers, agent and read_caller(agent, {}).agent).run("stdio")
