"""`thinktap usage`."""

from pathlib import Path
from typing import Any, get_args

import click

from proxy.records import to_json
from proxy.store.read.usage import totals
from thinktap.commands.filter_options import filter_options, open_store, turn_filter
from thinktap.commands.options import json_option, locations
from thinktap.output.usage_text import print_usage


@click.command()
@click.option("--by", type=click.Choice(get_args(totals.UsageGrouping), False), default="day", help="[default: day]")
@filter_options
@json_option
@locations
def usage(by: totals.UsageGrouping, as_json: bool, config_path: Path | None, data_dir: Path, **filters: Any) -> None:
    """Show where the time went, and how to win it back.

    Totals tokens, speeds and the split of time by day, model or agent, and ranks what was avoidable: a lost prompt
    cache, unused tools, background requests and loops.
    """
    with open_store(data_dir) as db:
        report = totals.usage(db, turn_filter(filters), by)
    if as_json:
        click.echo(to_json(report))
    else:
        print_usage(report)
