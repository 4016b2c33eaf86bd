"""The options that commands share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click
from platformdirs import user_config_path, user_data_path

from proxy.config_file import ConfigFile

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


locations = together(
    click.option(
        "--config",
        "config_path",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar="THINKTAP_CONFIG",
        help="Settings file.  [default: ~/.config/thinktap/config.toml]",
    ),
    click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default=lambda: user_data_path("thinktap"),
        envvar="THINKTAP_DATA_DIR",
        help="Folder of the database.  [default: ~/.local/share/thinktap]",
    ),
)
upstream_option = click.option("--upstream", metavar="URL", help="The model server.  [default: found on loopback]")
listeners = together(
    click.option("--host", help="Address to listen on.  [default: 127.0.0.1]"),
    click.option("--port", type=click.IntRange(0, 65535), help="Port of the proxy.  [default: 8790]"),
    click.option("--viewer-port", type=click.IntRange(0, 65535), help="Port of the viewer.  [default: 8792]"),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def open_config(config_path: Path | None, overrides: Mapping[str, object] | None = None) -> ConfigFile:
    return ConfigFile(config_path or user_config_path("thinktap") / "config.toml", overrides)


def address_overrides(
    upstream: str | None, host: str | None, port: int | None, viewer_port: int | None
) -> dict[str, object]:
    return {
        "upstream.url": upstream,
        "proxy.host": host,
        "viewer.host": host,
        "proxy.port": port,
        "viewer.port": viewer_port,
    }
