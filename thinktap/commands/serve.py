"""`thinktap serve`."""

from typing import Any

import click

from thinktap.commands.options import (
    ServeOptions,
    serve_options,
    upstream_option,
)
from thinktap.runtime import app


@click.command()
@upstream_option
@serve_options
def serve(**given: Any) -> None:
    """Relay to a model server and record every turn."""
    options = ServeOptions(**given)
    app.serve(options.config_file(), options.data_dir)
