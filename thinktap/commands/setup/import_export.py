"""`thinktap export` and `thinktap import`."""

import logging
import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import click

from introspection.reflection.importing import LoopStorer
from introspection.reflection.template_files import Templates
from introspection.scope.run_files import RunFile
from introspection.scope.telemetry_files import TelemetryFile
from proxy.errors import UserError
from proxy.records import to_json
from proxy.store.database import FILE_NAME
from proxy.store.read.turns import matching_ids
from proxy.transfer.dpo_export import PreferenceSet
from proxy.transfer.export import examples_for, export_line
from proxy.transfer.formats import FORMATS
from proxy.transfer.importer import Importer
from proxy.transfer.storing import Imported
from thinktap.commands.filter_options import filter_options, open_store, turn_filter
from thinktap.commands.options import json_option, locations, open_config
from thinktap.output.terminal import one_line

log = logging.getLogger(__name__)
_MOST_REPORTED = 50
_POLL_S = 0.5


@click.command()
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True), default="-", help="File to write.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "sft", "dpo"], False),
    default="jsonl",
    help="jsonl: whole turns. sft: chat examples for fine-tuning. dpo: preference pairs.",
)
@filter_options
@json_option
@locations
def export(output: str, form: str, as_json: bool, config_path: Path | None, data_dir: Path, **filters: Any) -> None:
    """Write turns as JSON lines, oldest first.

    Without filters that is every turn, with its tokens and its context. With --format sft it is the
    listed turns that are fit to train on, and with --format dpo their blind votes and corrected replies.
    Standard error says what was left out.
    """
    wanted = turn_filter(filters, kind="all", origin="all") if form == "jsonl" else turn_filter(filters)
    examples = examples_for(form, wanted)
    if Path(output).resolve() == (data_dir / FILE_NAME).resolve():
        raise UserError(f"{output} is the database itself; choose another file")
    os.umask(0o077)
    try:
        with open_store(data_dir) as db, click.open_file(output, "wb") as file:
            for turn_id in matching_ids(db, wanted):
                file.writelines(export_line(db, turn_id, examples))
    except BrokenPipeError:
        raise  # click ends quietly on this
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}") from None
    if isinstance(examples, PreferenceSet) and not examples.found:
        click.echo("These turns have no votes and no corrected replies. Vote on a replay in the viewer.", err=True)
    if examples:
        noun = "pair" if form == "dpo" else "turn"
        for done, reasons in (("Left out", examples.left_out), ("Shortened", examples.shortened)):
            for reason, count in reasons.most_common():
                click.echo(f"{done} {count} {noun}{'s' * (count != 1)}: {reason}.", err=True)


@click.command("import")
@click.argument("path", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option("--no-review", is_flag=True, help="Store the turns without running the checks.")
@click.option("-f", "--follow", is_flag=True, help="Keep importing as the file or folder grows, until Ctrl-C.")
@json_option
@locations
def import_(path: Path, no_review: bool, follow: bool, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Add the turns in PATH that are not stored yet.

    PATH is a file or a folder of Claude Code or Antigravity transcripts, Luna's thoughts,
    agent-open-mind extracts, runs in schema 2.0, legacy telemetry, LLM Reflection Lab's saves and
    templates, or what `export` writes; - is standard input. Bad lines are reported and skipped,
    and make the exit status 1.
    """
    config_file, reported = open_config(config_path), 0
    with _rereadable(path, follow) as source, open_store(data_dir) as db:

        def report(file: Path, place: str, problem: str) -> None:
            nonlocal reported
            reported += 1
            if reported <= _MOST_REPORTED or follow:
                parts = ("" if file == source else str(file), place, problem)
                click.echo(": ".join(one_line(part, 300) for part in parts if part), err=True)

        def on_failure(step: str) -> None:
            log.exception("The step %s failed.", step)

        storer = LoopStorer(db, config_file.current(), not no_review, on_failure, Templates(config_file.path))
        importer = Importer(storer, (*FORMATS, RunFile, TelemetryFile, *storer.formats), report, follow)
        try:
            if follow:
                _follow(importer, source, storer.result)
            else:
                importer.read(source)
        except UserError as error:
            raise UserError(f"cannot import {click.format_filename(path)}: {error}") from None
    result = storer.result
    counts = {name: count for name, count in asdict(result).items() if count or name != "updated"}
    lab = {name: sum(met.values()) for name, met in (("loops", storer.loops), ("templates", storer.templates)) if met}
    summary = " ".join([_summary(result), *(f"New reflection {name}: {count}." for name, count in lab.items())])
    click.echo(to_json(counts | lab) if as_json else summary)
    if result.failed:
        raise click.exceptions.Exit(1)


@contextmanager
def _rereadable(path: Path, follow: bool) -> Iterator[Path]:
    """A pipe is saved to a file first, because telling its format takes more than one reading."""
    if str(path) != "-" and (path.is_file() or path.is_dir()):
        yield path
        return
    if follow:
        raise UserError("--follow needs a file or a folder, not a pipe")
    with click.open_file(path, "rb") as pipe, NamedTemporaryFile() as copy:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Path(copy.name)


def _follow(importer: Importer, path: Path, result: Imported) -> None:
    earlier, told = signal.signal(signal.SIGTERM, signal.default_int_handler), None
    with suppress(KeyboardInterrupt):
        while True:
            importer.read(path)
            if told != (told := (result.added, result.updated)):
                click.echo(f"Following. Turns imported so far: {result.added}. Updates: {result.updated}.", err=True)
            time.sleep(_POLL_S)
    signal.signal(signal.SIGTERM, earlier)


def _summary(result: Imported) -> str:
    summary = f"Turns imported: {result.added}. Already stored: {result.known}. Lines skipped: {result.failed}."
    return f"{summary} {result.updated} stored turns had grown, and were updated." if result.updated else summary
