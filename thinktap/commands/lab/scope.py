"""`thinktap scope`, `generate`, `branch` and `diff`."""

import asyncio
import os
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from introspection.scope import diffing
from introspection.scope.runs import in_words, run_of
from introspection.scope.subject import LONGEST_LABEL, Bookmark, Subject, find_subject, set_bookmarks
from proxy.errors import UserError
from proxy.records import Json, Token, to_json
from proxy.store import database
from proxy.store.pool import Readers
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import json_option, locations, open_config, thinking_option
from thinktap.output.terminal import one_line, printable
from thinktap.runtime.run_job import end_with, job_options, start_or_resume

_MOST_ALERTS = 10
_path_option = click.option("--path", "with_path", is_flag=True, help="Add the path through the embeddings' space.")
_max_tokens_option = click.option("--max-tokens", type=click.IntRange(1), help="The most tokens to generate.")


def _read_bookmarks(_context: click.Context, _option: click.Parameter, typed: tuple[str, ...]) -> list[Bookmark]:
    try:
        parts = (printable(each.encode(errors="replace").decode()).partition("=") for each in typed)
        return [Bookmark(index=int(index), label=label) for index, _, label in parts]
    except ValueError:
        raise click.BadParameter(f"expected N or N=LABEL, with {LONGEST_LABEL} characters at most") from None


@click.command()
@click.argument("turn_id", metavar="ID")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the run to this file.")
@click.option("--bookmark", metavar="N[=LABEL]", multiple=True, callback=_read_bookmarks, help="Bookmark token N.")
@click.option("--unbookmark", metavar="N", type=int, multiple=True, help="Remove the bookmark of token N.")
@click.option("--at", metavar="N", type=click.IntRange(0), help="List the runners-up of token N.")
@_path_option
@json_option
@locations
def scope(
    turn_id: str,
    output: Path | None,
    bookmark: list[Bookmark],
    unbookmark: tuple[int, ...],
    at: int | None,
    with_path: bool,
    as_json: bool,
    config_path: Path | None,
    data_dir: Path,
) -> None:
    """Show where the model wavered in a turn.

    ID is a turn's id, its start, or `last`. Tokens count from 0. With --json or --output the turn
    is given as a run in schema 2.0, which `import` reads.
    """
    if output and output.resolve() == (data_dir / database.FILE_NAME).resolve():
        raise UserError(f"{output} is the database itself; choose another file")
    with open_store(data_dir) as db:
        subject = find_subject(db, turn_id)
        turn_id = subject.turn.id
        if at is not None:
            _token_at(subject, at)
        if bookmark or unbookmark:
            marks = [*map(Bookmark.model_validate, subject.kept.bookmarks), *bookmark]
            set_bookmarks(db, turn_id, [mark for mark in marks if mark.index not in unbookmark])
        path = _path(config_path, data_dir, turn_id) if with_path else {}
        run = run_of(find_subject(db, turn_id), embeddings=True) | path
    if output:
        os.umask(0o077)
        try:
            output.write_bytes(to_json(run) + b"\n")
        except OSError as error:
            raise UserError(f"cannot write {output}: {error.strerror}") from None
    else:
        click.echo(to_json(run) if as_json else _run_text(run, at))


@click.command()
@click.argument("prompt", required=False)
@click.option("--raw", is_flag=True, default=None, help="Continue the prompt as it is, without the chat template.")
@click.option("--system", metavar="TEXT", help="A system message.")
@click.option("--model", help="The model to ask.")
@_max_tokens_option
@click.option("--temperature", type=float, help="Sampling temperature.")
@click.option("--top-p", type=float, help="Nucleus sampling's share.")
@click.option("--seed", type=int, help="Sampling seed.")
@thinking_option
@click.option("--top-n", type=int, help="How many of the likeliest tokens to keep at each step.  [default: 6]")
@job_options
def generate(as_json: bool, **options: Any) -> None:
    """Generate a run from PROMPT, and show where the model wavered."""
    if options["prompt"] is None and not options["resume"]:
        raise click.UsageError("Missing argument 'PROMPT'.")
    _show_job("generate", options, as_json)


@click.command()
@click.argument("turn_id", metavar="ID", required=False)
@click.option("--at", metavar="N", type=click.IntRange(0), help="The token to fork at, counted from 0.")
@click.option("--pick", metavar="K", type=click.IntRange(1), help="Take its Kth runner-up, counted from 1.")
@click.option("--text", help="Put this text in its place.")
@_max_tokens_option
@job_options
def branch(at: int | None, pick: int | None, as_json: bool, **options: Any) -> None:
    """Continue a turn from another token.

    `scope ID --at N` lists a token's runners-up. With neither --pick nor --text the token stays, which
    shows how far a rerun drifts by itself.
    """
    if not options["resume"]:
        if options["turn_id"] is None or at is None:
            raise click.UsageError("Give a turn's ID and --at N.")
        if pick and options["text"] is not None:
            raise click.UsageError("Give --pick or --text, not both.")
        with open_store(options["data_dir"]) as db:
            token = _token_at(find_subject(db, options["turn_id"]), at)
        if pick and pick > len(token.alternatives):
            raise UserError(f"--pick: token {at} has no runner-up {pick}; it has {len(token.alternatives)}")
    _show_job("branch", options | {"index": at, "alternative": pick and pick - 1}, as_json)


@click.command()
@click.argument("a")
@click.argument("b")
@_path_option
@json_option
@locations
def diff(a: str, b: str, with_path: bool, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Align two turns by their text, and compare their instability.

    Text that only A has stands as [-text-], and text that only B has as {+text+}.
    """
    path = _path(config_path, data_dir, a, b) if with_path else {}
    with open_store(data_dir) as db:
        first, second = find_subject(db, a), find_subject(db, b)
    result = diffing.diff(first, second) | path
    click.echo(to_json(result) if as_json else _diff_text(result, first, second))


def _path(config_path: Path | None, data_dir: Path, *typed: str) -> Json:
    from introspection.scope.paths import paths

    with closing(Readers(database.prepare(data_dir), 1)) as readers:
        return {"path": asyncio.run(paths(readers, open_config(config_path).current().embeddings, typed))}


def _token_at(subject: Subject, at: int) -> Token:
    if at >= len(subject.tokens):
        raise UserError(f"--at: no token {at}; the run has {len(subject.tokens)}, counted from 0")
    return subject.tokens[at]


def _show_job(kind: str, options: Json, as_json: bool) -> None:
    record = start_or_resume(kind, options)
    if turn_id := record.state.get("turn_id"):
        with open_store(options["data_dir"]) as db:
            run = run_of(find_subject(db, turn_id))
        click.echo(to_json(run) if as_json else _run_text(run))
    end_with(record)


def _run_text(run: Json, at: int | None = None) -> str:
    meta, tokens, peak = run["meta"], run["tokens"], run["summary"]["peak"]
    lines = [f"Run {run['run_id']}  {meta['model'] or ''}  {meta['status']}", " ".join(meta["provenance"])]
    if fork := meta["branch"]:
        kind = "An approximate branch" if fork.get("approximate") else "A branch"
        lines.append(f"{kind} of {fork.get('parent_run_id')} at token {fork.get('fork_index')}.")
        lines += fork.get("why") or []
    for part in ("thinking", "answer"):
        if text := "".join(token["text"] for token in tokens if token["part"] == part).strip():
            lines += ["", f"{part.capitalize()}: {text}"]
    lines += ["", f"Peak instability {peak['risk']:.2f}. {peak['words']}" if peak else "Instability was not measured."]
    if alerts := sorted(run["analysis"]["decoder_alerts"], key=lambda alert: -alert["risk"]):
        lines.append(f"Alerts, least steady first ({min(len(alerts), _MOST_ALERTS)} of {len(alerts)}):")
    for alert in alerts[:_MOST_ALERTS]:
        index = alert["index"]
        lines.append(f"{index:>6}  {alert['risk']:.2f}  {tokens[index]['text']!r}: {in_words(alert['reasons'])}")
    lines += (f"Bookmark at {mark['index']}: {one_line(mark['label'], LONGEST_LABEL)}" for mark in run["bookmarks"])
    if at is not None:
        lines += ["", f"Token {at}, {tokens[at]['text']!r}:" + ("" if tokens[at]["topN"] else " not measured")]
        for each in tokens[at]["topN"]:
            choice = "chosen" if each["alternative"] is None else f"--pick {each['alternative'] + 1}"
            lines.append(f"  {choice:<10}{each['prob']:>7.1%}  {each['token_text']!r}")
    return printable("\n".join([*lines, *_path_text(run.get("path"))]))


def _diff_text(result: Json, a: Subject, b: Subject) -> str:
    text = ""
    for block in result["blocks"]:
        old, new = ("".join(t.text for t in side.tokens[slice(*block[name])]) for name, side in (("a", a), ("b", b)))
        text += old if block["op"] == "equal" else (old and f"[-{old}-]") + (new and f"{{+{new}+}}")
    first, largest = result["first_divergence"], result["largest_difference"]
    lines = [text, "", f"They part at token {first['a']} of A and {first['b']} of B." if first else "The same text."]
    if largest:
        where = f"at token {largest['a']} of A and {largest['b']} of B"
        mean = result["mean_difference"]
        lines.append(f"Instability differs by {mean:.3f} on average, and most {where}: {largest['value']:+.3f} in B.")
    else:
        lines.append("No two aligned tokens both have a measured instability.")
    if (distance := result["embedding_distance"]) and distance["largest"]:
        lines.append(f"Embedding distance: mean {distance['mean']:.3f}, largest {distance['largest']['value']:.3f}.")
    return printable("\n".join([*lines, *_path_text(result.get("path"))]))


def _path_text(path: Json | None) -> list[str]:
    if not path or not path["available"]:
        return [f"No path. {path['how']}"] if path else []
    lines = [f"Path by {path['model']}: three axes hold {sum(path['explained']):.0%} of the variance."]
    for run in path["runs"]:
        spikes = ", ".join(str(marker["index"]) for marker in run["markers"]) or "none"
        lines.append(f"  {run['id']}: {len(run['indices'])} positions; velocity spikes: {spikes}")
    return lines
