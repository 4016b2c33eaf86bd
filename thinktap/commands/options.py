"""The options that commands share."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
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
serve_options = together(
    listeners,
    click.option("--assist", is_flag=True, help="Turn on assist: warn in the chat, ask again, follow through."),
    locations,
)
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


@dataclass(frozen=True)
class ServeOptions:
    """What `serve_options` gave a command, or the part of them that it takes."""

    config_path: Path | None
    data_dir: Path
    upstream: str | None = None
    host: str | None = None
    port: int | None = None
    viewer_port: int | None = None
    assist: bool = False

    def config_file(self) -> ConfigFile:
        proxy = {"upstream.url": self.upstream, "proxy.host": self.host, "proxy.port": self.port}
        viewer = {"viewer.host": self.host, "viewer.port": self.viewer_port}
        return open_config(self.config_path, proxy | viewer, self.assist)

    def arguments(self) -> list[str]:
        """The same for a `serve` that starts in another folder."""
        words = ["--assist"] if self.assist else []
        for name, value in asdict(self).items():
            if value is not None and not isinstance(value, bool):
                flag = "--" + name.removesuffix("_path").replace("_", "-")
                words += [flag, str(value.absolute() if isinstance(value, Path) else value)]
        return words
