"""`thinktap log` and `thinktap show`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from proxy.records import Json, to_json
from proxy.store.database import counter
from proxy.store.read.turns import changed_since, find_turn, list_turns
from thinktap.commands.filter_options import filter_options, open_store, turn_filter
from thinktap.commands.options import json_option, locations
from thinktap.output.turn_text import summary_line, turn_lines

_FOLLOW_S = 0.3


@click.command()
@click.argument("words", nargs=-1)
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=20, show_default=True, help="How many turns.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing turns as they end.")
@filter_options
@json_option
@locations
def log(
    words: tuple[str, ...],
    limit: int,
    follow: bool,
    as_json: bool,
    config_path: Path | None,
    data_dir: Path,
    **filters: Any,
) -> None:
    """List recent turns, or those that hold WORDS.

    The newest is at the bottom. Background requests are left out unless --kind asks for them.
    With --json, each turn is one line.
    """
    wanted = turn_filter(filters | {"q": " ".join([filters["q"] or "", *words]).strip()})
    console = Console(highlight=False, soft_wrap=True)

    def emit(summary: Json) -> None:
        if as_json:
            click.echo(to_json(summary))
        else:
            console.print(summary_line(summary, console.width if console.is_terminal else 200))

    with open_store(data_dir) as db, suppress(KeyboardInterrupt):
        seen = counter(db, "changes")
        turns = list_turns(db, wanted, limit).turns
        for summary in reversed(turns):
            emit(summary)
        if not turns and not as_json and not follow:
            click.echo("No turns match." if wanted.model_fields_set else "No turn has been recorded yet.", err=True)
        while follow:
            time.sleep(_FOLLOW_S)
            before, seen = seen, counter(db, "changes")
            for summary in changed_since(db, wanted, before, seen) if seen != before else ():
                if summary["status"] != "awaiting_tools" and summary not in turns:
                    emit(summary)


@click.command()
@click.argument("turn_id", metavar="ID|last", default="last")
@json_option
@locations
def show(turn_id: str, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Print a turn: its thinking, and its answer shaded by confidence.

    The start of an id is enough.
    """
    with open_store(data_dir) as db:
        turn = find_turn(db, turn_id)
    if as_json:
        click.echo(to_json(turn))
        return
    console = Console(highlight=False, soft_wrap=True)
    for line in turn_lines(turn):
        console.print(line)
