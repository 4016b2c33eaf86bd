"""`thinktap serve`."""

from pathlib import Path

import click

from thinktap.commands.options import (
    address_overrides,
    assist_option,
    listeners,
    locations,
    open_config,
    upstream_option,
)
from thinktap.runtime import app


@click.command()
@upstream_option
@listeners
@assist_option
@locations
def serve(
    upstream: str | None,
    host: str | None,
    port: int | None,
    viewer_port: int | None,
    assist: bool,
    config_path: Path | None,
    data_dir: Path,
) -> None:
    """Relay to a model server and record every turn."""
    app.serve(open_config(config_path, address_overrides(upstream, host, port, viewer_port), assist), data_dir)
