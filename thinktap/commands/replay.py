"""`thinktap replay`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError
from rich.console import Console
from sqlite_utils import Database

from introspection.replay.comparison import comparison
from introspection.replay.judging import replay_result
from introspection.replay.pairs import each_pair, left_out, load_pair
from introspection.replay.params import (
    DEFAULT_SCORED,
    DEFAULT_TURNS,
    LONGEST_SYSTEM,
    MOST_SCORED,
    MOST_TURNS,
    Change,
    ReplayParams,
)
from introspection.replay.result import Result
from introspection.replay.selecting import preview
from proxy.errors import UserError, first_problem
from proxy.records import Json, to_json
from proxy.store.lab.jobs import JobRecord, find_job, last_alive
from proxy.store.read.filters import TurnFilter
from thinktap.commands.filter_options import filter_options, open_store, turn_filter
from thinktap.commands.options import open_config
from thinktap.output.parting_text import cost_lines
from thinktap.output.replay_text import preview_lines, result_lines
from thinktap.runtime.links import viewer_url
from thinktap.runtime.run_job import end_with, job_options, start_or_resume

_KIND = "replay"
_WORSE, _UNTESTED = 3, 4
_SIGN_OF_LIFE_S = 1.5


@click.command()
@filter_options
@click.option(
    "-n", "limit", type=click.IntRange(1, MOST_TURNS), help=f"The newest N turns.  [default: {DEFAULT_TURNS}]"
)
@click.option("--with-model", metavar="NAME", help="Try this model.")
@click.option(
    "--with-upstream", metavar="URL", help="Try this server: an address, a port, or its name in the settings."
)
@click.option(
    "--with-system",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Try the system prompt in this file.",
)
@click.option("--temperature", type=float, help="Try this temperature.")
@click.option("--top-p", type=float)
@click.option("--top-k", type=int)
@click.option("--min-p", type=float)
@click.option("--seed", type=int)
@click.option("--max-tokens", type=int, help="Try this limit, thinking included.")
@click.option("--thinking", type=click.Choice(["on", "off"], False), help="Try it with thinking on, or off.")
@click.option("--thinking-budget", metavar="TOKENS", type=int, help="Try this limit on the thinking.")
@click.option(
    "--score-tokens",
    metavar="N",
    type=click.IntRange(0, MOST_SCORED),
    help=f"Have another file of the model score each reply's first N tokens; 0 for none.  [default: {DEFAULT_SCORED}]",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be sent, and what would be left out.")
@click.option("--show", metavar="JOB|last", help="Print an earlier replay's result.")
@click.option(
    "--fail-if-worse", is_flag=True, help=f"Exit with {_WORSE} if B is worse, and {_UNTESTED} if that cannot be tested."
)
@job_options
def replay(dry_run: bool, show: str | None, fail_if_worse: bool, as_json: bool, **options: Any) -> None:
    """Send your recorded turns again with one change, and compare.

    With no change, it measures how much the model differs from itself. No tool is ever run.
    """
    data_dir, config_file, resume = options["data_dir"], open_config(options["config_path"]), options["resume"]
    running = {name: options.pop(name) for name in ("resume", "upstream", "config_path", "data_dir")}
    given = {name: value for name, value in options.items() if value is not None}
    if show is not None and (given or resume or dry_run):
        raise click.UsageError("--show prints a replay as it was made, so give no filter or change with it")
    if dry_run:
        if resume or fail_if_worse:
            raise click.UsageError("--dry-run goes with neither --resume nor --fail-if-worse")
        with open_store(data_dir) as db:
            found = preview(db, params := _params(given))
        lines = [*preview_lines(found), *cost_lines(params, found.rounds)]
        return click.echo(to_json(found) if as_json else "\n".join(lines))
    if resume and not given:
        _outwait(data_dir, resume)
    ran = None if show is not None else start_or_resume(_KIND, running | given, _params_as_json)
    with open_store(data_dir) as db:
        job = ran or find_job(db, show or "", _KIND)
        if job.kind != _KIND:
            raise UserError(f"the job {job.id} is of the kind {job.kind}, not {_KIND}")
        if ran and ran.status != "done" and not ran.done:
            return end_with(ran)
        result = replay_result(db, job.id, with_pairs=as_json)
        link = f"{viewer_url(config_file, data_dir)}/compare/?job={job.id}"
        (_print_json if as_json else _print)(db, job, result, link)
    if ran:
        end_with(ran)
    if fail_if_worse:
        _guard(job, result)
    return None


def _params(given: Json) -> ReplayParams:
    change = {
        name.removeprefix("with_"): value
        for name, value in given.items()
        if name not in TurnFilter.model_fields and name not in ("limit", "score_tokens")
    }
    if "system" in change:
        change["system"] = _read_prompt(change["system"])
    if "thinking" in change:
        change["thinking"] = change["thinking"] == "on"
    try:
        checked = Change.model_validate(change)
    except ValidationError as error:
        name, colon, problem = first_problem(error).partition(":")
        flag = f"with-{name}" if f"with_{name}" in given else name.replace("_", "-")
        raise UserError(f"--{flag}{colon}{problem}") from None
    wanted = turn_filter({name: value for name, value in given.items() if name in TurnFilter.model_fields})
    limit, scored = given.get("limit", DEFAULT_TURNS), given.get("score_tokens", DEFAULT_SCORED)
    return ReplayParams(filter=wanted, limit=limit, change=checked, score_tokens=scored)


def _params_as_json(given: Json) -> Json:
    return _params(given).model_dump(mode="json")


def _read_prompt(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LONGEST_SYSTEM + 1)
    except UnicodeDecodeError:
        raise UserError(f"{click.format_filename(path)} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {click.format_filename(path)}: {error.strerror}") from None
    if len(text) > LONGEST_SYSTEM:
        raise UserError(f"{click.format_filename(path)} has more than {LONGEST_SYSTEM:,} characters")
    return text.strip()


def _outwait(data_dir: Path, typed: str) -> None:
    """A job whose process was killed counts as running until it has been silent for a while."""
    with open_store(data_dir) as db:
        job, said = find_job(db, typed, _KIND), False
        alive_at = last_alive(db, job.id)
        while find_job(db, job.id).status == "running":
            time.sleep(_SIGN_OF_LIFE_S)
            if last_alive(db, job.id) != alive_at:
                return
            if not said:
                click.echo("Waiting a few seconds, to be sure that no other process is running it.", err=True)
                said = True


def _print(db: Database, job: JobRecord, result: Result, link: str) -> None:
    console = Console(highlight=False)
    for line in result_lines(job, result, left_out(db, job.id), lambda pair: load_pair(db, job.id, pair.position)):
        console.print(line)
    click.echo(f"Side by side, and blind voting, while the viewer runs: {link}")


def _print_json(db: Database, job: JobRecord, result: Result, link: str) -> None:
    """The pairs' texts are written one at a time, since there may be very many."""
    judged, result.pairs = {pair.b: pair for pair in result.pairs}, []
    head = {name: value for name, value in asdict(result).items() if name != "pairs"}
    head |= {"status": job.status, "left_out": left_out(db, job.id), "link": link}
    click.echo(to_json(head)[:-1] + b',"pairs":[', nl=False)
    pairs = (pair for pair in each_pair(db, job.id, tokens=False) if pair.b.id in judged)
    for number, pair in enumerate(pairs):
        sides = comparison(pair.a, pair.b)
        whole = asdict(judged[pair.b.id]) | {"prompt": sides.prompt, "a": sides.a, "b": sides.b}
        click.echo(b"," * bool(number) + to_json(whole), nl=False)
    click.echo(b"]}")


def _guard(job: JobRecord, result: Result) -> None:
    if result.worse:
        click.echo("Failed: B is worse.", err=True)
        raise SystemExit(_WORSE)
    if result.outcome == "untested" or job.status != "done":
        why = "these turns cannot show whether B is worse" if job.status == "done" else "the replay is not finished"
        click.echo(f"Failed: {why}.", err=True)
        raise SystemExit(_UNTESTED)
