"""Changes one setting in the user's file, and leaves the rest of it as it was."""

import os
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from proxy.config.loader import ConfigFile, known_settings, typed_value, unknown_setting
from proxy.config.schema import AgentConfig, Config
from proxy.errors import UserError


def setting_value(config: Config, setting: str) -> Any:
    *agent, table, key = _place(setting)
    return getattr(config.for_agent(agent[1]) if agent else config, table).model_dump(mode="json")[key]


def write_setting(config_file: ConfigFile, setting: str, value: Any) -> Any:
    """Returns the value as it was understood. Text is read as it would be on a command line."""
    place = _place(setting)
    if setting in config_file.overrides:
        raise UserError(f"{setting} is set by a flag or an environment variable, which would win over the file")
    if isinstance(value, str):
        try:
            value = typed_value(value, dict(known_settings())[".".join(place[-2:])])
        except tomllib.TOMLDecodeError:
            raise UserError(f'{setting} must be a TOML list, such as ["a", "b"]') from None
    path = config_file.path.resolve()  # a link into the user's dotfiles stays a link
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=5):
            text = config_file.read()
            config_file.parse(text)
            # Written a second time, as what it turned out to mean: `off` as false, and "3" as 3.
            value = setting_value(config_file.parse(_edited(text, place, value)), setting)
            _replace(path, _edited(text, place, value))
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None
    return value


def _place(setting: str) -> list[str]:
    place = setting.split(".")
    if place[0] == "agents" and len(place) >= 4:
        place = ["agents", ".".join(place[1:-2]), *place[-2:]]
    allowed = len(place) == 2 or (place[0] == "agents" and len(place) == 4 and place[2] in AgentConfig.model_fields)
    if not allowed or ".".join(place[-2:]) not in dict(known_settings()):
        raise UserError(unknown_setting(place))
    return place


def _edited(text: str, place: list[str], value: Any) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    for depth, name in enumerate(place[:-1], 2):
        if name not in table:
            table[name] = tomlkit.table(is_super_table=depth < len(place))
        table = table[name]
    try:
        table[place[-1]] = value
    except (TypeError, ValueError):
        raise UserError(f"{'.'.join(place)} cannot be {value!r}") from None
    return tomlkit.dumps(document)


def _replace(path: Path, text: str) -> None:
    """By renaming, so that a request never meets half a file."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(text)
    if path.exists():
        Path(draft).chmod(path.stat().st_mode)
    Path(draft).replace(path)
