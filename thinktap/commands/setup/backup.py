"""`thinktap backup`."""

from pathlib import Path

import click

from proxy.records import to_json
from proxy.store.database import FILE_NAME
from proxy.store.maintenance.backup import back_up
from thinktap.commands.options import json_option, locations


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
@locations
def backup(file: Path, force: bool, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Copy the database to FILE, even while serving.

    The copy is checked before it gets its name, and only you can read it.
    """
    turns = back_up(data_dir / FILE_NAME, file, force)
    size = file.stat().st_size
    name = click.format_filename(file)
    summary = f"Copied {turns:,} turn{'s' * (turns != 1)} to {name} ({size / 1e6:.1f} MB), and checked the copy."
    click.echo(to_json({"file": name, "turns": turns, "bytes": size}) if as_json else summary)
