"""`thinktap eval`."""

import asyncio
import random
from contextlib import aclosing
from pathlib import Path

import click

from introspection.evaluation import confidence, grounding
from introspection.evaluation.questions import Question
from introspection.evaluation.rows import read_rows
from proxy.recorder import Recorder
from proxy.records import Json, to_json
from proxy.runtime import Runtime
from proxy.store import database
from thinktap.options import json_option, locations, open_config, upstream_option
from thinktap.terminal import progress_bar, share_with_interval

_DATA_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_GROUNDING_SCORES = {
    "precision": "Flagged specifics that lie in a labelled span",
    "recall": "Labelled spans with a digit that were hit",
    "clean_flagged": "Clean replies that were flagged",
}


@click.group("eval")
def eval_() -> None:
    """Measure the checks, or a model, against known answers."""


@eval_.command("grounding")
@click.argument("file", type=_DATA_FILE)
@click.option("--rows", "by_row", is_flag=True, help="Print each row's flagged spans. Needs no labels.")
@json_option
@locations
def eval_grounding(file: Path, by_row: bool, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Score the grounding check.

    FILE holds JSON lines with id, prompt, source, reply and spans, a list of {"start", "end"} that marks
    what the reply made up.
    """
    config = open_config(config_path).current()
    if by_row:
        for row in read_rows(file, grounding.Reply):
            click.echo(to_json({"id": row.id, "spans": grounding.flagged_spans(row, config)}))
        return
    rows = read_rows(file, grounding.LabelledReply)
    scores = grounding.score((row, grounding.flagged_spans(row, config)) for row in rows)
    if as_json:
        click.echo(to_json({"rows": len(rows)} | scores))
        return
    for name, meaning in _GROUNDING_SCORES.items():
        score = scores[name]
        share = share_with_interval(score["share"], score["interval"])
        click.echo(f"{meaning:<46} {score['count']:>5} of {score['of']:<5} {share}")


@eval_.command("confidence")
@click.argument("questions", type=_DATA_FILE)
@click.option("-n", "--limit", type=click.IntRange(1), help="Ask a fixed random sample of this many.  [default: all]")
@click.option("--thinking", type=click.Choice(["on", "off"], False), help="[default: as the server is set]")
@click.option("--budget", type=click.IntRange(0), help="Most thinking tokens, on llama-server.")
@click.option("--max-tokens", type=click.IntRange(1), default=2048, show_default=True, help="Thinking included.")
@click.option("--temperature", type=click.FloatRange(0), help="[default: the server's]")
@click.option("--model", help="[default: the first that the server lists]")
@click.option("--parallel", type=click.IntRange(1, 64), default=1, show_default=True, help="Questions at a time.")
@upstream_option
@json_option
@locations
def eval_confidence(
    questions: Path,
    limit: int | None,
    thinking: str | None,
    budget: int | None,
    max_tokens: int,
    temperature: float | None,
    model: str | None,
    parallel: int,
    upstream: str | None,
    as_json: bool,
    config_path: Path | None,
    data_dir: Path,
) -> None:
    """Ask the model, and see which signal tells when it is right.

    QUESTIONS holds JSON lines with question and answers, a list of the accepted ones. An AUROC of 0.5 is
    chance, and 1 is perfect. Each reply is stored as a turn with the origin eval.
    """
    rows = read_rows(questions, Question)
    rows = random.Random(0).sample(rows, limit) if limit and limit < len(rows) else rows
    config_file = open_config(config_path, {"upstream.url": upstream, "thoughts.token_probs": True})
    settings = {
        "model": model,
        "max_tokens": max_tokens,
        "temperature": temperature,
        "thinking_budget_tokens": budget,
        "chat_template_kwargs": {"enable_thinking": thinking == "on"} if thinking else None,
    }
    given = {name: value for name, value in settings.items() if value is not None}

    async def run() -> Json:
        async with aclosing(Runtime(config_file, database.prepare(data_dir))) as runtime:
            with progress_bar("Asking") as progress:
                return await confidence.evaluate(Recorder(runtime), rows, given, parallel, progress)

    result = asyncio.run(run())
    if as_json:
        click.echo(to_json(result))
        return
    click.echo(f"{result['right']} of {result['questions']} answers were right.\n")
    click.echo(f"{'Signal':<18} {'Answers':>7}  AUROC (95% interval)")
    for name, score in result["signals"].items():
        area = "too few right or wrong answers to tell"
        if score["auroc"] is not None:
            area = "{:.2f} ({:.2f} to {:.2f})".format(score["auroc"], *score["interval"])
        click.echo(f"{name:<18} {score['right'] + score['wrong']:>7}  {area}")
