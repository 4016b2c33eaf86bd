"""Changes one setting in the user's file, and leaves the rest of it as it was."""

import os
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from proxy.config.loader import ConfigFile, known_settings, typed_value, unknown_setting
from proxy.config.schema import AgentConfig, Config
from proxy.config.toml_lines import REMOVE, with_value
from proxy.errors import UserError


def setting_value(config: Config, setting: str) -> Any:
    *agent, table, key = _place(setting)
    return getattr(config.for_agent(agent[1]) if agent else config, table).model_dump(mode="json")[key]


def write_setting(config_file: ConfigFile, setting: str, value: Any) -> Any:
    """Returns the value as it was understood. Text is read as it would be on a command line."""
    place = _place(setting)
    if isinstance(value, str):
        try:
            value = typed_value(value, dict(known_settings())[".".join(place[-2:])])
        except tomllib.TOMLDecodeError:
            raise UserError(f'{setting} must be a TOML list, such as ["a", "b"]') from None
    with _editing(config_file, setting) as text:
        # Written a second time, as what it turned out to mean: `off` as false, and "3" as 3.
        value = setting_value(config_file.parse(_edited(text, place, value)), setting)
        _replace(config_file, _edited(text, place, value))
    return value


def remove_setting(config_file: ConfigFile, setting: str) -> None:
    """An agent then follows the setting for everyone again, and that one its default."""
    place = _place(setting)
    with _editing(config_file, setting) as text:
        if (edited := _edited(text, place, REMOVE)) != text:
            config_file.parse(edited)
            _replace(config_file, edited)


@contextmanager
def _editing(config_file: ConfigFile, setting: str) -> Iterator[str]:
    """Gives the file's text, which is valid, and keeps other writers out."""
    if setting in config_file.overrides:
        raise UserError(f"{setting} is set by a flag or an environment variable, which would win over the file")
    path = config_file.path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=5):
            text = config_file.read()
            config_file.parse(text)
            yield text
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None


def _place(setting: str) -> list[str]:
    place = setting.split(".")
    if place[0] == "agents" and len(place) >= 4:
        place = ["agents", ".".join(place[1:-2]), *place[-2:]]
    allowed = len(place) == 2 or (place[0] == "agents" and len(place) == 4 and place[2] in AgentConfig.model_fields)
    if not allowed or ".".join(place[-2:]) not in dict(known_settings()):
        raise UserError(unknown_setting(place))
    return place


def _edited(text: str, place: list[str], value: Any) -> str:
    if place[0] == "agents":  # names that differ only in case are one agent
        known = (name for name in tomllib.loads(text).get("agents", {}) if name.casefold() == place[1].casefold())
        place = ["agents", next(known, place[1]), *place[2:]]
    try:
        return with_value(text, tuple(place), value)
    except (TypeError, ValueError):
        raise UserError(f"{'.'.join(place)} cannot be {value!r}") from None


def _replace(config_file: ConfigFile, text: str) -> None:
    """By renaming, so that a request never meets half a file."""
    path = config_file.path.resolve()  # a link into the user's dotfiles stays a link
    newline = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    with os.fdopen(descriptor, "w", encoding="utf-8", newline=newline) as file:
        # An empty file is taken for one that an editor is still saving.
        file.write(text or "\n")
    if path.exists():
        Path(draft).chmod(path.stat().st_mode)
    Path(draft).replace(path)
