"""`thinktap tools`."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click

from introspection.tools.costs import ANYONE, ToolCosts
from proxy.records import Json, to_json
from proxy.store import database
from proxy.store.pool import Readers
from thinktap.commands.options import json_option, locations, open_config, upstream_option
from thinktap.output.terminal import one_line, printable

_CONNECT_S = 20
_NAME_WIDTH = 44


@click.command()
@click.option("--agent", metavar="NAME", help="Only this agent.")
@click.option("--disable", metavar="TOOL", multiple=True, help="Leave it out of the agent's requests, or everyone's.")
@click.option("--enable", metavar="TOOL", multiple=True, help="Undo --disable.")
@upstream_option
@json_option
@locations
def tools(
    agent: str | None,
    disable: tuple[str, ...],
    enable: tuple[str, ...],
    upstream: str | None,
    as_json: bool,
    config_path: Path | None,
    data_dir: Path,
) -> None:
    """List each agent's tools with what they cost, and switch them.

    The MCP servers in the settings are started to ask for their tools, and stopped again.
    """
    if not all((*disable, *enable)) or set(disable) & set(enable):
        raise click.UsageError("give each tool by its name, to either --disable or --enable")
    try:
        "".join((agent or "", *disable, *enable)).encode()
    except UnicodeEncodeError:
        raise click.UsageError("names must be UTF-8") from None
    config_file, costs = open_config(config_path, {"upstream.url": upstream}), ToolCosts()
    for name in (*disable, *enable):
        costs.switch(config_file, ANYONE if agent is None else agent, name, name in enable)
    with closing(Readers(database.prepare(data_dir), 1)) as readers:
        report = asyncio.run(costs.report_alone(config_file, readers, agent, _CONNECT_S))
    click.echo(to_json(report) if as_json else printable("\n".join(_lines(report))))


def _lines(report: Json) -> Iterator[str]:
    for agent in report["agents"]:
        yield from _agent_lines(agent)
    for server in report["servers"]:
        offered = f"offered to {', '.join(server['agents'])}" if server["agents"] else "offered to no agent: set agents"
        reason = server["reason"] and f" ({server['reason']})"
        yield f"MCP server {server['name']}: {server['state']}{reason}, {offered}"
        if server["tools"]:
            yield f"  Tools: {', '.join(server['tools'])}"
        if server["missing"]:
            yield f"  It has no tool named {', '.join(server['missing'])}."
        yield f"  Log: {server['log']}"
    yield report["scope"] if report["agents"] else "No tools have been recorded, and thinktap offers none."


def _agent_lines(agent: Json) -> Iterator[str]:
    about, size = "~" if agent["estimated"] else "", agent["context_size"]
    share = f", {agent['tokens'] / size:.1%} of a context of {size:,}" if size else " (the context size is not known)"
    name = "Any other agent" if agent["agent"] == ANYONE else one_line(agent["agent"], 80) or "(no name)"
    yield f"{name}: {about}{agent['tokens']:,} tokens in every prompt{share}"
    yield agent["method"]
    yield f"{'':{_NAME_WIDTH}} {'tokens':>8} {'calls':>7} {'failures':>9}"

    def row(label: str, item: Json, note: str = "") -> str:
        tokens = "-" if item["tokens"] is None else f"{about}{item['tokens']:,}"
        return f"{label:{_NAME_WIDTH}} {tokens:>8} {item['calls']:>7,} {item['failures']:>9,}  {note}".rstrip()

    for group in agent["groups"]:
        yield row(f"  {one_line(group['name'], 80)}", group)
        for tool in group["tools"]:
            yield row(f"    {'on ' if tool['enabled'] else 'off'} {one_line(tool['name'], 80)}", tool, tool["note"])
    if agent["template_tokens"]:
        label = "  The template's own words on tools"
        yield f"{label:{_NAME_WIDTH}} {agent['template_tokens']:>8,}"
    yield ""
