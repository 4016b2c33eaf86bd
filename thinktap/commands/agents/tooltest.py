"""`thinktap tooltest`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click
from sqlite_utils import Database

from introspection.tooltest import probes as sources
from introspection.tooltest.bisecting import TurnReport, bisect
from introspection.tooltest.layers import plan_for
from introspection.tooltest.trials import Bench, ProbeReport, open_bench, run_probes
from introspection.tooltest.verdicts import Attempt, rate_of
from proxy.errors import UserError
from proxy.recorder import Recorder
from proxy.records import to_json
from proxy.runtime import Runtime
from proxy.store import database
from proxy.store.read.turns import find_turn
from proxy.wire.dialects.base import Tool
from thinktap.commands.options import json_option, locations, open_config, upstream_option
from thinktap.output.terminal import one_line, printable, progress_bar

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PROBE_REPEATS, _LAYER_REPEATS = 3, 8


@click.command()
@click.option("--agent", metavar="NAME", help="Use this agent's tools, and its recorded calls as probes.")
@click.option("--tools", "tools_path", type=_FILE, help="A JSON list of tools, or a request that has one.")
@click.option("--probes", "probes_path", type=_FILE, help='JSON objects, each with a "prompt" and an "expect".')
@click.option("--turn", "turn_id", metavar="ID", help="Find the layer that broke this turn's call. `last` works too.")
@click.option("--expect", metavar="NAME", help="The tool that --turn should have called.  [default: inferred]")
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    help=f"Runs of each request.  [default: {_PROBE_REPEATS}, or {_LAYER_REPEATS} with --turn]",
)
@click.option("--max-tokens", type=click.IntRange(1, 2**31), default=1024, show_default=True, help="Thinking included.")
@click.option("--model", metavar="NAME", default="", help="[default: the recorded one, or the server's first]")
@upstream_option
@json_option
@locations
def tooltest(
    agent: str | None,
    tools_path: Path | None,
    probes_path: Path | None,
    turn_id: str | None,
    expect: str | None,
    repeats: int | None,
    max_tokens: int,
    model: str,
    upstream: str | None,
    as_json: bool,
    config_path: Path | None,
    data_dir: Path,
) -> None:
    """Test whether the model calls its tools, and say why not. No tool is run."""
    if turn_id is not None and (agent or tools_path or probes_path):
        raise click.UsageError("--turn brings its own tools and probe; leave out --agent, --tools and --probes")
    if expect and turn_id is None:
        raise click.UsageError("--expect needs --turn")
    config_file, path = open_config(config_path, {"upstream.url": upstream}), database.prepare(data_dir)
    test: Callable[[Bench], Awaitable[ProbeReport | TurnReport]]
    with database.opened(path) as db:
        if turn_id is not None:
            turn = find_turn(db, turn_id)
            plan = plan_for(turn, expect, max_tokens, config_file.current().for_agent(turn.agent))
            test, recorded = partial(bisect, plan=plan, repeats=repeats or _LAYER_REPEATS), plan.model
        else:
            tools, probes, recorded = _material(db, agent, tools_path, probes_path)
            repeats = repeats or _PROBE_REPEATS
            test = partial(run_probes, tools=tools, probes=probes, repeats=repeats, max_tokens=max_tokens)

    async def run() -> tuple[Bench, ProbeReport | TurnReport]:
        async with aclosing(Runtime(config_file, path)) as runtime:
            with progress_bar("Asking") as progress:
                bench = await open_bench(Recorder(runtime), model, recorded, progress)
                return bench, await test(bench)

    bench, report = asyncio.run(run())
    if as_json:
        click.echo(to_json({"model": bench.model, "upstream": bench.upstream.url} | asdict(report)))
        return
    lines = _probe_lines(report) if isinstance(report, ProbeReport) else _turn_lines(report)
    heading = f"{one_line(bench.model, 200)} at {bench.upstream.url}. Ranges are 95% intervals."
    click.echo(printable("\n".join([heading, "", *lines, "", one_line(report.diagnosis.text, 2000)])))


def _material(
    db: Database, agent: str | None, tools_path: Path | None, probes_path: Path | None
) -> tuple[list[Tool], list[sources.Probe], str]:
    tools, model = sources.BUILT_IN_TOOLS, ""
    if tools_path:
        tools = sources.tools_in(tools_path)
    elif agent:
        tools, model = sources.recorded_tools(db, agent)
    if probes_path:
        probes = sources.probes_in(probes_path)
    elif agent or tools_path:
        probes = (sources.recorded_probes(db, agent, tools) if agent else []) or sources.by_name(tools)
    else:
        probes = sources.BUILT_IN_PROBES
    names = [tool.name for tool in tools]
    if unknown := next((probe.expect for probe in probes if probe.expect not in names), None):
        raise UserError(f"a probe expects {unknown!r}, but the tools are {one_line(', '.join(names), 300)}")
    return tools, probes, model


def _outcomes(attempts: Sequence[Attempt]) -> str:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in rate_of(attempts).verdicts.items())
    example = next((attempt for attempt in attempts if attempt.verdict != "ok"), attempts[0])
    return f"{counts}  | {one_line(example.detail, 60)}"


def _probe_lines(report: ProbeReport) -> Iterator[str]:
    for trial in report.probes:
        yield f'"{one_line(trial.prompt, 80)}", expecting {one_line(trial.expect, 80)}'
        yield f"  streamed  {_outcomes(trial.streamed)}"
        yield f"  blocking  {_outcomes(trial.blocking)}"
    yield f"\nstreamed {report.streamed}   blocking {report.blocking}"


def _turn_lines(report: TurnReport) -> Iterator[str]:
    transport = "streamed" if report.streamed else "blocking"
    yield f'"{one_line(report.prompt, 80)}", {transport}, expecting {one_line(report.expect, 80)}'
    for number, layer in enumerate(report.layers):
        yield f"  {'+ ' * bool(number) + layer.name:<17}{layer.rate!s:<21}{_outcomes(layer.attempts)}"
    if cleaned := report.without_claims:
        yield f"  {'- the claims':<17}{cleaned.rate!s:<21}{_outcomes(cleaned.attempts)}"
    if report.claims:
        yield "\nIn the history, these claim an action with no call:"
    for claim in report.claims:
        yield f'  message {claim.message}: "{one_line(claim.quote, 80)}", after "{one_line(claim.question, 60)}"'
    yield from report.caveats
