"""`thinktap config`."""

from pathlib import Path

import click

from proxy.config.writer import setting_value, write_setting
from proxy.records import to_json
from thinktap.commands.options import json_option, locations_of_any_file, open_config


@click.group()
def config() -> None:
    """Read or change a setting."""


@config.command("get")
@click.argument("key")
@json_option
@locations_of_any_file
def get_(key: str, as_json: bool, config_path: Path | None, data_dir: Path) -> None:
    """Print the value in force of KEY, such as thoughts.enabled."""
    value = setting_value(open_config(config_path).current(), key)
    click.echo(value if isinstance(value, str) and not as_json else to_json(value))


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
@locations_of_any_file
def set_(key: str, value: str, config_path: Path | None, data_dir: Path) -> None:
    """Write KEY to the settings file, keeping its comments.

    A running thinktap follows from its next request. Lists are TOML: '["a", "b"]'. For one agent, KEY is
    agents.NAME.TABLE.KEY.
    """
    config_file = open_config(config_path)
    written = write_setting(config_file, key, value)
    click.echo(f"{key} = {to_json(written).decode()} in {config_file.path}")
