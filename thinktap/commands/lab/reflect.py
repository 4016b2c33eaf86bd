"""`thinktap reflect`."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

import click

from introspection.reflection.loop import ITERATIONS, KIND, MOST_ITERATIONS, Loop, load_loop, loop_of
from introspection.reflection.stopping import THRESHOLD, reasoning_of
from introspection.reflection.template_files import Templates, read_template
from proxy.analysis.risk.headline import headline
from proxy.config.loader import ConfigFile
from proxy.errors import UserError
from proxy.events import EventBus
from proxy.records import Json, to_json
from proxy.upstream.pool import Upstreams
from proxy.wire.loose_json import as_text
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import thinking_option
from thinktap.output.terminal import one_line, printable
from thinktap.runtime.run_job import end_with, job_options, lab_config, start_or_resume

_WHERE = ("upstream", "config_path", "data_dir")
_AGREEMENTS = {"same": "agrees", "different": "disagrees", "unclear": "may not agree"}


@click.command()
@click.argument("question", required=False)
@click.option("--turn", "turn_id", metavar="ID", help="Start from this recorded turn, or from `last`.")
@click.option(
    "--iterations",
    type=click.IntRange(1, MOST_ITERATIONS),
    help=f"How many, the first answer included.  [default: {ITERATIONS}]",
)
@click.option(
    "--until-converged",
    is_flag=True,
    default=None,
    help=f"Stop when an answer repeats, or after --iterations, or else after {MOST_ITERATIONS}.",
)
@click.option("--threshold", type=click.FloatRange(0, 1), help=f"Least similarity of a repeat.  [default: {THRESHOLD}]")
@click.option("--compare", type=click.Choice(["answer", "all"], False), help="all: reasoning too.  [default: answer]")
@click.option("--template", metavar="NAME|FILE", help="The prompts.  [default: default]")
@click.option("--model", help="[default: the turn's, or the first that the server lists]")
@click.option("--max-tokens", type=click.IntRange(1), help="For each iteration.  [default: the server's]")
@click.option("--temperature", type=click.FloatRange(0), help="[default: the server's]")
@click.option("--seed", type=click.IntRange(0), help="Of the first iteration; each later one adds 1.")
@thinking_option
@click.option("--api-key-env", metavar="NAME", help="The environment variable that holds the server's key.")
@click.option("--list-templates", is_flag=True, help="List the templates, and ask nothing.")
@click.option("--list-models", is_flag=True, help="List the server's models, and ask nothing.")
@click.option("--show", metavar="JOB", help="Print a stored loop, and ask nothing.")
@click.option("--report", type=click.Path(path_type=Path), help="Write a report: FILE.html, FILE.pdf or a folder.")
@job_options
def reflect(
    api_key_env: str | None,
    list_templates: bool,
    list_models: bool,
    show: str | None,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Let a model reconsider its answer, again and again.

    Each iteration sees QUESTION and the iteration before it, and is stored as a turn. A loop has converged when
    two answers in a row are similar and agree. Ctrl-C stops it, and --resume goes on.
    """
    key = {"upstream.api_key_env": api_key_env, "upstream.api_key": ""} if api_key_env else {}
    config_file = lab_config(options["config_path"], options["upstream"], key)
    if list_templates:
        return _list_templates(Templates(config_file.path), as_json)
    if list_models:
        models = asyncio.run(_models(config_file))
        return click.echo(to_json({"models": models}) if as_json else printable("\n".join(models)))
    if show and any(value is not None for name, value in options.items() if name not in _WHERE):
        raise UserError("a stored loop keeps its question and settings, so give --show without them")
    if report and not report.is_dir() and report.suffix.lower() not in (".html", ".pdf"):
        raise UserError(f"--report takes a .html or .pdf file, or a folder that exists, and {report} is neither")
    # The record in hand knows how the job ended even if the database was locked then.
    record = None if show else start_or_resume(KIND, options, partial(_with_template, config_file), key)
    with open_store(options["data_dir"]) as db:
        loop = loop_of(db, record) if record else load_loop(db, show or "")
    click.echo(to_json(_result(loop)) if as_json else printable(_text(loop)))
    if report and (loop.turns or show):
        from viewer.lab.reflection.report import write_report

        click.echo(f"Wrote {click.format_filename(write_report(loop, report))}", err=True)
    return None if show else end_with(loop.job)


def _with_template(config_file: ConfigFile, params: Json) -> Json:
    if (typed := params.get("template")) is None:
        return params
    path = Path(typed)
    is_file = path.name != typed or path.suffix.lower() in (".toml", ".json")
    template = read_template(path) if is_file else Templates(config_file.path).find(typed)
    return params | {"template": template.model_dump()}


def _list_templates(templates: Templates, as_json: bool) -> None:
    listing = templates.listing()
    rows = [f"{each['name']:<24} {one_line(each['title'], 60)}" for each in listing["templates"]]
    text = "\n".join([*rows, "", f"Your own go in {listing['folder']}", *listing["problems"]])
    click.echo(to_json(listing) if as_json else printable(text))


async def _models(config_file: ConfigFile) -> list[str]:
    upstreams = Upstreams(config_file, EventBus())
    try:
        await upstreams.start()
        listed = await upstreams.models([])
    finally:
        await upstreams.close()
    if listed is None:
        raise UserError("no server gave a list of models; check --upstream, and --api-key-env if it needs a key")
    return [name for model in listed if (name := as_text(model.get("id")))]


def _result(loop: Loop) -> Json:
    job, state = loop.job, loop.job.state
    iterations = [
        entry
        | {"answer": turn.answer, "reasoning": reasoning_of(turn), "confidence": turn.confidence, "flags": turn.flags}
        | {"risk": turn.risk}
        | ({"deleted": True} if turn.meta.get("deleted") else {})
        for entry, turn in zip(state["iterations"], loop.turns, strict=True)
    ]
    settings = {name: state[name] for name in ("question", "model", "template", "threshold", "compare", "cycle")}
    return {"id": job.id} | settings | {"iterations": iterations, "stopped": loop.stopped, "error": job.error}


def _text(loop: Loop) -> str:
    parts = []
    for entry, turn in zip(loop.job.state["iterations"], loop.turns, strict=True):
        notes = [
            "" if entry["similarity"] is None else f"{entry['similarity']:.0%} similar",
            _AGREEMENTS.get(entry["agreement"], ""),
            headline(turn),
            *dict.fromkeys(flag.code for flag in turn.flags if not flag.dismissed),
            f"turn {turn.id}",
        ]
        answer = turn.answer.strip() or ("(deleted)" if turn.meta.get("deleted") else "(no answer)")
        parts.append(f"Iteration {entry['number']} ({', '.join(filter(None, notes))})\n{answer}")
    return "\n\n".join([*parts, f"The loop {loop.job.id} {_ending(loop)}."])


def _ending(loop: Loop) -> str:
    count = f"{len(loop.turns)} iteration{'' if len(loop.turns) == 1 else 's'}"
    if loop.stopped == "cycle":
        return "went in a circle: iteration {1} repeats iteration {0}".format(*loop.job.state["cycle"])
    endings = {"converged": "converged", "limit": "reached its limit", "cancelled": "was stopped", "error": "failed"}
    return f"{endings.get(loop.stopped or '', 'is still running')} after {count}"
