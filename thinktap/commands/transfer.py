"""`thinktap export` and `thinktap import`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import click

from proxy.errors import UserError
from proxy.records import to_json
from proxy.store.database import FILE_NAME
from proxy.store.importing import import_lines
from proxy.store.queries import each_turn
from thinktap.filter_options import filter_options, open_store, turn_filter
from thinktap.options import json_option, locations
from thinktap.terminal import one_line

_MOST_REPORTED = 50


@click.command()
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True), default="-", help="File to write.")
@filter_options
@json_option
@locations
def export(output: str, as_json: bool, config_path: Path | None, data_dir: Path, **filters: Any) -> None:
    """Write turns as JSON lines, oldest first.

    Without filters that is every turn, with its tokens and its context.
    """
    wanted = turn_filter(filters, kind="all", origin="all")
    if Path(output).resolve() == (data_dir / FILE_NAME).resolve():
        raise UserError(f"{output} is the database itself; choose another file")
    os.umask(0o077)
    try:
        with open_store(data_dir) as db, click.open_file(output, "wb") as file:
            for turn in each_turn(db, wanted):
                file.write(to_json(turn) + b"\n")
    except BrokenPipeError:
        raise  # click ends quietly on this
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}") from None


@click.command("import")
@click.argument("file", type=click.File("rb"))
@json_option
@locations
def import_(file: BinaryIO, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Add the turns in FILE that are not stored yet.

    FILE holds JSON lines, as `export` writes them; - is standard input. Bad lines are reported and
    skipped, and make the exit status 1.
    """
    reported = 0

    def report(line: int, problem: str) -> None:
        nonlocal reported
        reported += 1
        if reported <= _MOST_REPORTED:
            click.echo(f"line {line}: {one_line(problem, 300)}", err=True)

    with open_store(data_dir) as db:
        result = import_lines(db, file, report)
    summary = f"Imported {result.added} turns; {result.known} were already stored; {result.failed} lines were skipped."
    click.echo(to_json(asdict(result)) if as_json else summary)
    if result.failed:
        raise click.exceptions.Exit(1)
