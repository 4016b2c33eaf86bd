"""`thinktap audit`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from proxy.records import to_json
from proxy.store.read.audit import Audited, audit
from thinktap.commands.filter_options import filter_options, open_store, turn_filter
from thinktap.commands.options import json_option, locations
from thinktap.output.terminal import one_line

_STYLES = {"tainted": "red", "pending": "yellow", "unchecked": "dim", "accepted": "green"}


@click.command("audit")
@filter_options
@json_option
@locations
def audit_command(as_json: bool, config_path: Path | None, data_dir: Path, **filters: Any) -> None:
    """List each agent's conversations with traces and verdict.

    Exits with 1 while any is tainted or pending, so a script can wait for a person's approval.
    """
    with open_store(data_dir) as db:
        conversations = audit(db, turn_filter(filters))
    verdicts = Counter(each.verdict for each in conversations)
    is_clear = not verdicts["tainted"] and not verdicts["pending"]
    if as_json:
        click.echo(to_json({"clear": is_clear, "conversations": conversations}))
    elif not conversations:
        click.echo("There are no such turns.")
    else:
        _print(conversations)
        click.echo(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()) + ".")
        if not is_clear:
            click.echo("Decide on the viewer's Approvals page.")
        if verdicts["unchecked"]:
            click.echo("Unchecked: no reasoning, while receipts were off. Set receipts.mode and run `thinktap review`.")
    raise SystemExit(0 if is_clear else 1)


def _print(conversations: list[Audited]) -> None:
    table = Table("Agent", Column("Conversation", overflow="fold"), "Status", "Traces", "Verdict", box=None)
    for each in conversations:
        verdict = each.verdict + (f" ({each.rejected} rejected)" if each.rejected else "")
        cells = (
            one_line(each.agent, 30),
            one_line(each.conversation, 60),
            each.status,
            f"{each.traces} of {each.turns}",
        )
        table.add_row(*map(Text, cells), Text(verdict, _STYLES[each.verdict]))
    Console().print(table)
