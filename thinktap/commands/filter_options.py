"""The options that choose turns, and the database that they are chosen from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError
from sqlite_utils import Database

from proxy.errors import UserError, first_problem
from proxy.store import database
from proxy.store.fields import Row, rows_of
from proxy.store.read.filters import TurnFilter
from thinktap.commands.options import together


def option_for(name: str, row: Row) -> Any:
    takes: dict[str, Any] = {"metavar": row.metavar}
    if row.type is bool:
        takes = {"is_flag": True, "default": None}
    elif row.choices and not row.metavar:
        takes = {"type": click.Choice(row.choices, False)}
    return click.option(f"--{name.replace('_', '-')}", help=row.help, **takes)


filter_options = together(
    click.option("-q", "--search", "q", metavar="TEXT", help="Words in the question, thinking, answer or note."),
    *(option_for(name, row) for name, row in rows_of(TurnFilter).items() if row.help),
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
