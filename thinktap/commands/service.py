"""`thinktap service`: the systemd user units."""

import json
import math
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from platformdirs import user_config_path

from introspection.launcher.programs import find_program
from proxy.errors import UserError
from thinktap.commands.options import (
    ServeOptions,
    json_option,
    serve_options,
    upstream_option,
)
from thinktap.runtime.sd_notify import STOP_MARGIN_S

PROXY_UNIT = "thinktap.service"
SERVER_UNIT = "thinktap-llama-server.service"
_PACKAGE = Path(__file__).parents[1]
_LINGERING = "It runs while you are logged in. To run it from boot, turn on lingering: loginctl enable-linger"


@click.group()
def service() -> None:
    """Keep thinktap running with systemd."""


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
    """Write the user units, enable them and start them.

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
    _require_systemd(shlex.join(serve))

    units = {}
    if model:
        program = find_program("llama-server", click.echo).absolute()
        command = [str(program), "--model", str(model.absolute()), "--jinja", "--ctx-size", "8192", *server_arguments]
        command += ["--host", "127.0.0.1", "--port", str(model_port)]
        units[SERVER_UNIT] = _unit(SERVER_UNIT, ExecStart=_command_line(command))
    stop_s = math.ceil(config.proxy.shutdown_s + STOP_MARGIN_S)
    units[PROXY_UNIT] = _unit(PROXY_UNIT, ExecStart=_command_line(serve), TimeoutStopSec=str(stop_s))

    for name, text in units.items():
        _write(_path(name), text)
    _remove([name for name in _installed() if name not in units])
    _systemctl("daemon-reload")
    _systemctl("enable", *units)
    _systemctl("restart", *units)
    click.echo(f"thinktap is running. For its addresses and its log: journalctl --user -u thinktap\n{_LINGERING}")
    for variable in sorted(os.environ.keys() - {"THINKTAP_CONFIG", "THINKTAP_DATA_DIR"}):
        if variable.startswith("THINKTAP_"):
            click.echo(f"{variable} does not reach the service; put that setting in the settings file.")
    key_variables = {config.upstream.api_key_env, *(each.api_key_env for each in config.upstreams.values())}
    for variable in sorted(key_variables - {""}):
        click.echo(f"{variable} does not reach the service; set it in a drop-in: systemctl --user edit thinktap")


@service.command()
def uninstall() -> None:
    """Stop and remove the units. Settings and records stay."""
    if names := _installed():
        _remove(names)
        _systemctl("daemon-reload")
    else:
        click.echo("The service is not installed.")


@service.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the units are installed and running."""
    _require_systemd("thinktap serve")
    units = [_state(name) for name in _installed()]
    if as_json:
        click.echo(json.dumps({"units": units}))
        return
    for unit in units:
        click.echo("{name}: {active} ({detail}), {enabled}, restarts: {restarts}, in {path}".format_map(unit))
    click.echo(_LINGERING if units else "The service is not installed. Run: thinktap service install")


def _state(name: str) -> dict[str, object]:
    shown = _systemctl("show", "--property=ActiveState,SubState,UnitFileState,NRestarts", name)
    facts = dict(line.split("=", 1) for line in shown.splitlines())
    return {
        "name": name,
        "path": str(_path(name)),
        "active": facts["ActiveState"],
        "detail": facts["SubState"],
        "enabled": facts["UnitFileState"],
        "restarts": int(facts["NRestarts"]),
    }


def _unit(name: str, **settings: str) -> str:
    # A wheel has the folder inside the package, and a checkout has it beside the package.
    folder = _PACKAGE / "systemd" if (_PACKAGE / "systemd").is_dir() else _PACKAGE.with_name("systemd")
    lines = (folder / name).read_text(encoding="utf-8").splitlines()
    return "".join(
        f"{key}={settings[key]}\n" if (key := line.partition("=")[0]) in settings else f"{line}\n" for line in lines
    )


def _command_line(words: Sequence[str]) -> str:
    if re.search(r"""["'\\\x00-\x1f\x7f]""", words[0]):
        raise UserError(f"systemd cannot run {words[0]!r}: its path holds a quote, a backslash or a control character")
    # The colon keeps systemd from expanding $NAME.
    return ":" + " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.:=-]+", word, re.ASCII):
        return word
    return '"' + "".join(map(_escaped, word)) + '"'


def _escaped(character: str) -> str:
    if character.isprintable():
        return {"%": "%%", '"': '\\"', "\\": "\\\\"}.get(character, character)
    return "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))


def _path(name: str) -> Path:
    return user_config_path("systemd") / "user" / name


def _installed() -> list[str]:
    return [name for name in (PROXY_UNIT, SERVER_UNIT) if _path(name).exists()]


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    click.echo(f"Wrote {path}")


def _remove(names: Sequence[str]) -> None:
    for name in names:
        _systemctl("disable", "--now", name)
        try:
            _path(name).unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"cannot remove {_path(name)}: {error.strerror}") from None
        click.echo(f"Removed {_path(name)}")


def _require_systemd(command: str) -> None:
    try:
        _systemctl("show", "--property=Version")
    except UserError as error:
        raise UserError(
            f"there is no systemd user session here ({error}). Instead, have launchd, Task Scheduler, "
            f"a container's restart policy or another supervisor run: {command}"
        ) from None


def _systemctl(*arguments: str) -> str:
    try:
        done = subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise UserError(f"cannot run systemctl: {error.strerror}") from None
    if done.returncode:
        raise UserError(f"systemctl --user {arguments[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout
