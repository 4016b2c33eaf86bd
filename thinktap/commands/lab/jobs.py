"""`thinktap jobs`."""

from pathlib import Path

import click
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from proxy.records import to_json
from proxy.store.lab.jobs import ask_to_cancel, list_jobs
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import json_option, locations
from thinktap.output.terminal import one_line


@click.command()
@click.option("--cancel", metavar="JOB", help="Stop this job, whichever process runs it.")
@json_option
@locations
def jobs(cancel: str | None, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """List the lab's latest jobs.

    The command that started a job goes on with it when given --resume JOB.
    """
    with open_store(data_dir) as db:
        if cancel:
            job = ask_to_cancel(db, cancel)
            click.echo(f"Asked {job.id} to stop." if job.status == "running" else f"{job.id} is not running.", err=True)
        rows = list_jobs(db, [])
    if as_json:
        click.echo(to_json({"jobs": rows}))
    elif not cancel:
        table = Table(Column("Job", no_wrap=True), "Kind", "Status", "Calls", "About", box=None)
        for row in rows:
            cells = (row["id"], row["kind"], row["status"], str(row["calls"]), one_line(row["title"], 60))
            table.add_row(*map(Text, cells))
        Console().print(table if rows else "The lab has run no job yet.")
