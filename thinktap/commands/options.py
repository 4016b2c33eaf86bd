"""The options that commands share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click
from platformdirs import user_config_path, user_data_path

from proxy.config.loader import ConfigFile

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _locations(config_must_exist: bool) -> Callable[[Command], Command]:
    return together(
        click.option(
            "--config",
            "config_path",
            type=click.Path(exists=config_must_exist, dir_okay=False, path_type=Path),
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


locations = _locations(config_must_exist=True)
locations_of_any_file = _locations(config_must_exist=False)
upstream_option = click.option("--upstream", metavar="URL", help="The model server.  [default: found on loopback]")
host_option = click.option("--host", help="Address to listen on.  [default: 127.0.0.1]")
viewer_port_option = click.option(
    "--viewer-port", type=click.IntRange(0, 65535), help="Port of the viewer.  [default: 8792]"
)
listeners = together(
    host_option,
    click.option("--port", type=click.IntRange(0, 65535), help="Port of the proxy.  [default: 8790]"),
    viewer_port_option,
)
assist_option = click.option("--assist", is_flag=True, help="Vote on shaky replies, follow through, and hedge.")
thinking_option = click.option(
    "--thinking",
    type=click.Choice(["on", "off"], False),
    callback=lambda context, option, value: value and value == "on",
    help="[default: as the server is set]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def open_config(
    config_path: Path | None, overrides: Mapping[str, object] | None = None, assist: bool = False
) -> ConfigFile:
    return ConfigFile(config_path or user_config_path("thinktap") / "config.toml", overrides, assist)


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
