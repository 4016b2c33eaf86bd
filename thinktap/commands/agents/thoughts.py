"""`thinktap thoughts`."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import click
from sqlite_utils import Database

from introspection.mcp_server import digests
from proxy.errors import UserError
from proxy.records import Json, Turn
from proxy.store.database import FILE_NAME, SIDE_FILES, counter
from proxy.store.read import feed as store
from proxy.store.read.filters import TurnFilter
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import json_option, locations, together
from thinktap.output import thought_text

_WATCH_S = 0.3
_AT_ONCE = 100


def _text(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """An unset shell variable must not quietly select every turn."""
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty")
    return value and value.encode(errors="replace").decode()


_shared = together(
    click.option("--agent", metavar="NAME", callback=_text, help="Only this agent's turns."),
    click.option("--conversation", metavar="ID", callback=_text, help="Only this conversation."),
    click.option("--format", "form", type=click.Choice(["text", "markdown", "json"], False), help="[default: text]"),
    json_option,
    click.option(
        "-o", "--output", type=click.Path(dir_okay=False, allow_dash=True), default="-", help="File to write."
    ),
    locations,
)


def _limit(default: int) -> Callable[[Any], Any]:
    kind = click.IntRange(1, 10**9)
    return click.option("-n", "--limit", type=kind, default=default, show_default=True, help="How many turns.")


@dataclass
class Reading:
    db: Database
    wanted: TurnFilter
    form: str
    file: IO[bytes]

    def write(self, value: Json, sections: Iterator[thought_text.Section]) -> None:
        render = thought_text.as_markdown if self.form == "markdown" else thought_text.as_text
        self.file.write((thought_text.as_json_line(value) if self.form == "json" else render(sections)).encode())
        self.file.flush()

    def write_turns(self, turns: list[Turn]) -> None:
        for thought in map(digests.thought, turns):
            self.write(thought, thought_text.thought_sections(thought))

    def latest(self, limit: int, only: str = "1") -> list[Turn]:
        if not (turns := store.latest_turns(self.db, self.wanted, limit, only)):
            click.echo("No turns with thinking match." if only == store.THOUGHT else "No turns match.", err=True)
        return turns

    def write_after(self, place: int, limit: int, cursor: str | None) -> store.News:
        """The cursor moves only when the turns have been written, so a failed write loses none."""
        news = store.finished_after(self.db, self.wanted, place, limit)
        self.write_turns(news.turns)
        if cursor and news.turns:
            store.advance_cursor(self.db, cursor, self.wanted, news.ended)
        return news


@contextmanager
def _reading(options: dict[str, Any], mode: str = "wb") -> Iterator[Reading]:
    output, data_dir, form = options["output"], options["data_dir"], options["form"]
    if options["as_json"] and form not in (None, "json"):
        raise UserError(f"--json and --format {form} contradict each other")
    if Path(output).resolve() in [(data_dir / (FILE_NAME + end)).resolve() for end in ("", *SIDE_FILES)]:
        raise UserError(f"{output} is the database itself; choose another file")
    wanted = TurnFilter(agent=options["agent"], conversation=options["conversation"])
    os.umask(0o077)
    try:
        with open_store(data_dir) as db, click.open_file(output, mode) as file:
            yield Reading(db, wanted, "json" if options["as_json"] else form or "text", file)
    except BrokenPipeError:
        raise  # click ends quietly on this
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}") from None


@click.group()
def thoughts() -> None:
    """Read what an agent thought, or pass it on."""


@thoughts.command()
@_limit(5)
@_shared
def read(limit: int, **options: Any) -> None:
    """Print the thinking of the latest turns, and what it left unsaid."""
    with _reading(options) as reading:
        reading.write_turns(reading.latest(limit))


@thoughts.command()
@click.option("--cursor", metavar="NAME", default="default", callback=_text, show_default=True, help="Who is reading.")
@_limit(20)
@_shared
def new(cursor: str, limit: int, **options: Any) -> None:
    """Print the turns that have finished since the last call.

    A cursor starts at the oldest turn, and is kept for each name, agent and conversation. --output appends.
    """
    with _reading(options, "ab") as reading:
        news = reading.write_after(store.read_cursor(reading.db, cursor, reading.wanted), limit, cursor)
    if news.more or not news.turns:
        click.echo(f"{news.more} more to read; run this again." if news.more else "Nothing new.", err=True)


@thoughts.command()
@click.option("--cursor", metavar="NAME", callback=_text, help="Start at this cursor of `new`, and move it on.")
@_shared
def watch(cursor: str | None, **options: Any) -> None:
    """Print turns as they finish, until Ctrl-C.

    --output appends.
    """
    with _reading(options, "ab") as reading, suppress(KeyboardInterrupt):
        place = store.read_cursor(reading.db, cursor, reading.wanted) if cursor else counter(reading.db, "changes")
        click.echo("Watching for turns. Ctrl-C stops.", err=True)
        while True:
            changes = counter(reading.db, "changes")
            news = reading.write_after(place, _AT_ONCE, cursor)
            place = news.ended
            while not news.more and counter(reading.db, "changes") == changes:
                time.sleep(_WATCH_S)


@thoughts.command()
@_limit(5)
@_shared
def reflect(limit: int, **options: Any) -> None:
    """Print the latest conclusions, as a block for the next prompt."""
    with _reading(options) as reading:
        conclusions = digests.conclusions(reading.latest(limit, store.THOUGHT))
        reading.write({"conclusions": conclusions}, thought_text.reflection_sections(conclusions))


@thoughts.command()
@_limit(10)
@_shared
def handoff(limit: int, **options: Any) -> None:
    """Print the decisions and open questions to resume from."""
    with _reading(options) as reading:
        summary = digests.handoff(reading.latest(limit))
        reading.write(summary, thought_text.handoff_sections(summary))
