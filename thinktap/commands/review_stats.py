"""`thinktap stats` and `thinktap review`."""

import logging
from pathlib import Path
from typing import Any, get_args

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from proxy.records import Json, to_json
from proxy.store.read.totals.stats import Grouping, flag_rates
from proxy.store.write.rereview import review_again
from thinktap.commands.filter_options import filter_options, open_store, turn_filter
from thinktap.commands.options import json_option, locations, open_config
from thinktap.output.terminal import one_line, progress_bar, share_with_interval

log = logging.getLogger(__name__)


@click.command()
@click.option("--by", type=click.Choice(get_args(Grouping), False), default="model", help="[default: model]")
@filter_options
@json_option
@locations
def stats(by: Grouping, as_json: bool, config_path: Path | None, data_dir: Path, **filters: Any) -> None:
    """Compare flag rates by model, agent, system prompt or day.

    A rate is a share of the reviewed turns, with its 95% interval. Where two intervals overlap much, the
    difference may be chance.
    """
    with open_store(data_dir) as db:
        rates = flag_rates(db, turn_filter(filters), by)
    if as_json:
        click.echo(to_json(rates))
        return
    table = Table(by.capitalize(), "Turns", "Reviewed", "Flagged", "Flag rate", "Guesses", "Warnings", box=None)
    for group in [*rates["groups"], rates | {"title": "all"}]:
        table.add_row(*map(Text, _cells(group)))
    Console().print(table)


def _cells(group: Json) -> list[str]:
    return [
        one_line(group["title"] or "(none)", 60),
        *(str(group[name]) for name in ("turns", "reviewed", "flagged")),
        share_with_interval(group["flag_rate"], group["interval"]),
        f"{group['guesses']} of {group['with_risk']}" if group["with_risk"] else "-",
        ", ".join(f"{code} {rate['count']}" for code, rate in group["flags"].items()),
    ]


@click.command()
@filter_options
@json_option
@locations
def review(as_json: bool, config_path: Path | None, data_dir: Path, **filters: Any) -> None:
    """Run the checks again on stored and imported turns.

    A finding whose evidence was not stored, such as a tool's result, is kept as it is.
    """
    config, wanted = open_config(config_path).current(), turn_filter(filters, origin="all")
    with open_store(data_dir) as db, progress_bar("Reviewing") as progress:
        result = review_again(db, wanted, config, progress, lambda step: log.exception("The step %s failed.", step))
    summary = f"Turns reviewed: {result.reviewed}. Flagged: {result.flagged}. Changed: {result.changed}."
    click.echo(to_json(result) if as_json else summary)
