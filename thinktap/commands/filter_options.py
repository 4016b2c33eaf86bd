"""The options that choose turns, and the database that they are chosen from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import click
from pydantic import ValidationError
from sqlite_utils import Database

from proxy.errors import UserError, first_problem
from proxy.records import Kind, Rating, Receipt, Status
from proxy.store import database
from proxy.store.read.filters import TurnFilter
from thinktap.commands.options import together

filter_options = together(
    click.option("-q", "--search", "q", metavar="TEXT", help="Words in the question, thinking, answer or note."),
    click.option("--agent", metavar="NAME", help="Only this agent's turns."),
    click.option("--model", metavar="NAME", help="Only this model's turns."),
    click.option("--conversation", metavar="ID", help="Only this conversation."),
    click.option("--label", metavar="TEXT", help="Only turns with this label."),
    click.option("--flag", metavar="CODE", help="Only turns with this flag."),
    click.option("--flagged", is_flag=True, default=None, help="Only turns with a warning."),
    click.option("--second-look", metavar="OUTCOME", help="Only turns whose vote or rethink ended so, or any."),
    click.option("--kind", type=click.Choice([*get_args(Kind), "all"], False), help="Only turns of this kind."),
    click.option("--origin", metavar="NAME", help="client, import, what else made the turn, or all."),
    click.option("--status", type=click.Choice(get_args(Status), False), help="Only turns that ended like this."),
    click.option("--starred", is_flag=True, default=None, help="Only starred turns."),
    click.option("--rating", type=click.Choice(get_args(Rating), False), help="Only turns marked good, or bad."),
    click.option("--receipt", type=click.Choice(get_args(Receipt), False), help="Only turns with this receipt."),
    click.option("--introspected", is_flag=True, default=None, help="Only turns where the model looked at itself."),
    click.option("--since", metavar="TIME", help="From this ISO date or time."),
    click.option("--until", metavar="TIME", help="Before this ISO date or time."),
)


def turn_filter(options: dict[str, Any], **defaults: str) -> TurnFilter:
    try:
        return TurnFilter.model_validate(defaults | {name: value for name, value in options.items() if value})
    except ValidationError as error:
        raise UserError(f"--{first_problem(error)}") from None


@contextmanager
def open_store(data_dir: Path) -> Iterator[Database]:
    with database.opened(database.prepare(data_dir)) as db:
        yield db
