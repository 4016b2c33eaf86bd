"""`thinktap demo` and `thinktap start`: a first turn on a machine with no model server."""

import shutil
import sys
from pathlib import Path
from typing import Any

import click

from introspection.launcher.demo_model import DemoModel, fetch_demo_model
from introspection.launcher.programs import fastest_server
from introspection.launcher.server import llama_server
from proxy.config.loader import ConfigFile
from proxy.upstream.discovery import find_servers_now
from thinktap.commands.options import (
    ServeOptions,
    serve_options,
    upstream_option,
)
from thinktap.runtime.app import rehearse, serve, with_upstream

HINT = "Open {proxy} for llama.cpp's chat page, and send a message."


@click.command()
@click.option(
    "--model",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A GGUF file of your own.  [default: a small model, downloaded]",
)
@click.option("--fetch-server", is_flag=True, help="Use the downloaded llama-server even if one is on PATH.")
@serve_options
def demo(model: Path | None, fetch_server: bool, **given: Any) -> None:
    """Run a small model and serve its chat page through the proxy."""
    options = ServeOptions(**given)
    _serve_demo(options.config_file(), options.data_dir, model, fetch_server)


@click.command()
@upstream_option
@serve_options
def start(**given: Any) -> None:
    """Serve, or run the demo if no model server is found."""
    options = ServeOptions(**given)
    config_file, data_dir = options.config_file(), options.data_dir
    wanted = config_file.current().upstream
    if wanted.url or config_file.current().upstreams or find_servers_now(wanted.ports):
        serve(config_file, data_dir)
        return
    click.echo(
        f"No model server was found on this machine (ports tried: {', '.join(map(str, wanted.ports)) or 'none'})."
    )
    question = "Run the demo? The first time, it downloads llama.cpp and a small model (up to 1 GB)"
    if sys.stdin.isatty() and not click.confirm(question, default=True):
        serve(config_file, data_dir)  # It notices a server that is started later.
    else:
        click.echo("Running the demo.")
        _serve_demo(config_file, data_dir)


def _confirm(question: str) -> bool:
    if sys.stdin.isatty():
        return click.confirm(question, default=True)
    click.echo(f"{question}. Run this on a terminal to say yes.")
    return False


def _serve_demo(config_file: ConfigFile, data_dir: Path, model: Path | None = None, fetch_server: bool = False) -> None:
    rehearse(config_file, data_dir)
    own = None if fetch_server else shutil.which("llama-server")
    program = Path(own) if own else fastest_server(click.echo)
    chosen = DemoModel(model) if model else fetch_demo_model(click.echo, _confirm)
    log = data_dir / "llama-server.log"
    click.echo(f"Starting {own or 'llama-server'} with {chosen.file.name}; its log is {log}")
    # Without an alias, some builds name the model by its whole path.
    with llama_server(program, chosen.file, [*chosen.arguments, "--alias", chosen.file.name], log=log) as url:
        serve(with_upstream(config_file, url), data_dir, hint=HINT)
