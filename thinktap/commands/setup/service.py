"""`thinktap service`: systemd's user units, or launchd's agents on macOS."""

import json
import math
import os
import platform
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from introspection.launcher.programs import find_program
from proxy.errors import UserError
from thinktap.commands.options import (
    ServeOptions,
    json_option,
    serve_options,
    upstream_option,
)
from thinktap.runtime.sd_notify import STOP_MARGIN_S
from thinktap.supervisors.base import Supervisor
from thinktap.supervisors.launchd import Launchd
from thinktap.supervisors.systemd import Systemd


@click.group()
def service() -> None:
    """Keep thinktap running with systemd, or with launchd on macOS."""


@service.command()
@upstream_option
@click.option(
    "--model",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A GGUF file. Adds a unit that serves it with llama-server.",
)
@click.option("--model-port", type=click.IntRange(1, 65535), default=8080, show_default=True, help="Its port.")
@serve_options
@click.argument("server_arguments", nargs=-1, metavar="[-- LLAMA_SERVER_ARGUMENTS]")
def install(model: Path | None, model_port: int, server_arguments: tuple[str, ...], **given: Any) -> None:
    """Write the user units or launch agents, enable them and start them.

    Running it again replaces them.
    """
    if model and given["upstream"]:
        raise UserError("--model and --upstream both name the model server; give one of them")
    if server_arguments and not model:
        raise UserError(f"{shlex.join(server_arguments)} would go to llama-server, which needs --model")
    options = ServeOptions(**given)
    if model:
        options = replace(options, upstream=f"http://127.0.0.1:{model_port}")
    config = options.config_file().current()
    # -P: a unit starts in the home folder, where a folder named `proxy` or `thinktap` would be imported.
    serve = [sys.executable, "-P", "-m", "thinktap", "serve", *options.arguments()]
    supervisor = _supervisor()
    _require(supervisor, shlex.join(serve))

    command = None
    if model:
        program = find_program("llama-server", click.echo).absolute()
        command = [str(program), "--model", str(model.absolute()), "--jinja", "--ctx-size", "8192", *server_arguments]
        command += ["--host", "127.0.0.1", "--port", str(model_port)]
    supervisor.install(serve, command, math.ceil(config.proxy.shutdown_s + STOP_MARGIN_S))
    click.echo(f"{supervisor.started}\n{supervisor.lifetime}")
    for variable in sorted(os.environ.keys() - {"THINKTAP_CONFIG", "THINKTAP_DATA_DIR"}):
        if variable.startswith("THINKTAP_"):
            click.echo(f"{variable} does not reach the service; put that setting in the settings file.")
    key_variables = {config.upstream.api_key_env, *(each.api_key_env for each in config.upstreams.values())}
    for variable in sorted(key_variables - {""}):
        click.echo(f"{variable} does not reach the service; set it {supervisor.where_variables_go}")


@service.command()
def uninstall() -> None:
    """Stop and remove the units. Settings and records stay."""
    supervisor = _supervisor()
    if names := supervisor.installed():
        supervisor.remove(names)
    else:
        click.echo("The service is not installed.")


@service.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the units are installed and running."""
    supervisor = _supervisor()
    _require(supervisor, "thinktap serve")
    units = [supervisor.state(name) for name in supervisor.installed()]
    if as_json:
        click.echo(json.dumps({"units": units}))
        return
    for unit in units:
        click.echo("{name}: {active} ({detail}), {enabled}, restarts: {restarts}, in {path}".format_map(unit))
    click.echo(supervisor.lifetime if units else "The service is not installed. Run: thinktap service install")


def _supervisor() -> Supervisor:
    return Launchd() if platform.system() == "Darwin" else Systemd()


def _require(supervisor: Supervisor, command: str) -> None:
    try:
        supervisor.check()
    except UserError as error:
        raise UserError(
            f"there is no {supervisor.session} here ({error}). Instead, have Task Scheduler, "
            f"a container's restart policy or another supervisor run: {command}"
        ) from None
