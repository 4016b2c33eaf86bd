"""`thinktap session`."""

from dataclasses import asdict
from pathlib import Path

import click
from rich.console import Console
from sqlite_utils import Database

from proxy.analysis.agent.summary.build import summarise
from proxy.errors import UserError
from proxy.records import Turn
from proxy.store.read.conversations import conversation_turns
from proxy.store.read.feed import ids_starting_with, latest_turns
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import find_turn
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import json_option, locations
from thinktap.output.session_text import session_lines
from thinktap.output.thought_text import as_json_line


@click.command()
@click.argument("name", metavar="ID|last", default="last")
@json_option
@locations
def session(name: str, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Print what an agent did: files, commands, tests and each step.

    ID is a conversation's name, or a turn's id (its start is enough) for that turn alone.
    `last` is the conversation of the latest agent's turn.
    """
    with open_store(data_dir) as db:
        summary = summarise(_turns(db, name.encode(errors="replace").decode()))
    if as_json:
        click.echo(as_json_line(asdict(summary)), nl=False)
        return
    console = Console(highlight=False, soft_wrap=True)
    for line in session_lines(summary):
        console.print(line)


def _turns(db: Database, name: str) -> list[Turn]:
    if name == "last":
        latest = latest_turns(db, TurnFilter(kind="agent"), 1) or [find_turn(db, "last")]
        return conversation_turns(db, latest[0].conversation) or latest
    if turns := conversation_turns(db, name):
        return turns
    if not name.strip() or not ids_starting_with(db, TurnFilter(kind="all", origin="all"), name):
        raise UserError(f"no turn or conversation is called {name!r}; `thinktap log` lists the turns")
    return [find_turn(db, name)]
