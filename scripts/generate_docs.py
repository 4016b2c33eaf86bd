"""Rewrites the generated parts of commands.md and schema.md in docs/reference. With --check, fails if one is stale."""

import sys
from pathlib import Path

import click
from sqlite_utils import Database

from proxy.store.migrations import migrations
from thinktap.cli import main

DOCS = Path(__file__).parent.parent / "docs" / "reference"
MARK = "<!-- scripts/generate_docs.py writes everything below this line. -->\n"


def commands(command: click.Command, parent: click.Context | None = None) -> str:
    context = click.Context(command, parent, command.name if parent else "thinktap", terminal_width=110)
    text = f"\n## {context.command_path}\n\n```\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        members = (command.get_command(context, name) for name in command.list_commands(context))
        text += "".join(commands(member, context) for member in members if member)
    return text


def schema() -> str:
    db = Database(memory=True)
    migrations.apply(db)
    own = "sql IS NOT NULL AND tbl_name NOT GLOB '_sqlite*' AND name NOT GLOB 'search_*'"
    return (
        "\n```sql\n"
        + "".join(f"{sql};\n" for (sql,) in db.execute(f"SELECT sql FROM sqlite_master WHERE {own}"))
        + "```\n"
    )


for name, generated in (("commands.md", commands(main)), ("schema.md", schema())):
    current = (DOCS / name).read_text(encoding="utf-8")
    wanted = current.partition(MARK)[0] + MARK + generated
    if "--check" not in sys.argv:
        (DOCS / name).write_text(wanted, encoding="utf-8")
    elif current != wanted:
        sys.exit(f"docs/reference/{name} is out of date; run scripts/generate_docs.py")
