"""`thinktap serve`."""

from pathlib import Path

import click

from thinktap import service
from thinktap.options import address_overrides, listeners, locations, open_config, upstream_option


@click.command()
@upstream_option
@listeners
@locations
def serve(
    upstream: str | None,
    host: str | None,
    port: int | None,
    viewer_port: int | None,
    config_path: Path | None,
    data_dir: Path,
) -> None:
    """Relay to a model server and record every turn."""
    service.serve(open_config(config_path, address_overrides(upstream, host, port, viewer_port)), data_dir)
