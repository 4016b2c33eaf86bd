"""Settings as the user gave them: the TOML file, then the environment, then the command line."""

import logging
import os
import re
import threading
import time
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError
from rapidfuzz import fuzz, process

from proxy.config.schema import ASSIST, AgentConfig, Config, Table
from proxy.errors import UserError, first_problem

log = logging.getLogger(__name__)
_SAVING_S = 2
_HEADING = re.compile(r"\s*\[+([^\]]*)\]")


def known_settings() -> Iterator[tuple[str, Any]]:
    """Each `table.key` with its type."""
    for table, values in Config():
        if isinstance(values, Table) and table != "mcp":  # it holds only tables
            for key, field in type(values).model_fields.items():
                yield f"{table}.{key}", field.annotation


class ConfigFile:
    """Gives the current settings, reading the file again whenever it has changed."""

    def __init__(self, path: Path, overrides: Mapping[str, object] | None = None, assist: bool = False) -> None:
        self.path, self.assist = path, assist
        given = {key: value for key, value in (overrides or {}).items() if value is not None}
        self.overrides = _from_environment() | given
        self._lock = threading.Lock()
        self._stamp = self._read_stamp()
        self._config = self.parse(self.read())

    def current(self) -> Config:
        stamp = self._read_stamp()
        # Editors that save by renaming leave no file for a moment, which must not switch the defaults back on.
        if stamp is not None and stamp != self._stamp:
            self._reload(stamp)
        return self._config

    def _reload(self, stamp: tuple[int, int, int]) -> None:
        with self._lock:
            try:
                if stamp != self._stamp:
                    text = self.read()
                    if not text and self._may_be_saving():
                        return
                    self._config = self.parse(text)
            except UserError as error:
                log.warning("%s. The last good settings stay in force.", error)
            self._stamp = stamp

    def _may_be_saving(self) -> bool:
        """Editors that save in place empty the file first."""
        stamp = self._read_stamp()
        return stamp is None or abs(time.time() - stamp[0] / 1e9) < _SAVING_S

    def read(self) -> str:
        try:
            return self.path.read_text(encoding="utf-8-sig")
        except FileNotFoundError:
            return ""
        except UnicodeDecodeError:
            raise UserError(f"{self.path} is not UTF-8 text; save it as UTF-8") from None
        except OSError as error:
            raise UserError(f"cannot read {self.path}: {error.strerror}") from None

    def parse(self, text: str) -> Config:
        try:
            tables = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            last_line = f"line {len(text.splitlines())}"
            raise UserError(f"{self.path}: {str(error).replace('end of document', last_line)}") from None
        for setting, value in ((ASSIST if self.assist else {}) | self.overrides).items():
            table, key = setting.split(".")
            if isinstance(tables.setdefault(table, {}), dict) and (
                setting in self.overrides or key not in tables[table]
            ):
                tables[table][key] = value
        try:
            return Config.model_validate(tables)
        except ValidationError as error:
            problem = error.errors()[0]
            place = [str(step) for step in problem["loc"]]
            message = unknown_setting(place) if problem["type"] == "extra_forbidden" else first_problem(error)
            if ".".join(place[:2]) in self.overrides:
                raise UserError(message) from None
            raise UserError(f"{self.path}, line {_line_of(place, text)}: {message}") from None

    def _read_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_ino


def unknown_setting(place: Sequence[str]) -> str:
    agent, typed = (place[:2], place[2:]) if place[0] == "agents" and len(place) > 2 else ([], place)
    tables = list((AgentConfig if agent else Config).model_fields)
    names = tables + [name for name, _ in known_settings() if name.split(".")[0] in tables]
    # The last word alone is compared, so that a right key in the wrong table finds its place.
    last_words = {name: name.split(".")[-1] for name in sorted(names, key=lambda name: not name.startswith(typed[0]))}
    nearest = process.extractOne(typed[-1].lower(), last_words, scorer=fuzz.ratio, score_cutoff=60)
    hint = f" (did you mean {'.'.join([*agent, nearest[2]])}?)" if nearest else ""
    return f"unknown setting {'.'.join(place)}{hint}"


def typed_value(text: str, annotation: Any) -> object:
    """A value typed outside the file. Lists are TOML; pydantic reads numbers and switches from their text."""
    return tomllib.loads(f"value = {text}")["value"] if get_origin(annotation) is tuple else text


def _from_environment() -> dict[str, object]:
    values = {}
    for setting, annotation in known_settings():
        variable = "THINKTAP_" + setting.replace(".", "_").upper()
        if variable in os.environ:
            try:
                values[setting] = typed_value(os.environ[variable], annotation)
            except tomllib.TOMLDecodeError:
                raise UserError(f'{variable} must be a TOML list, such as [1, 2] or ["a"]') from None
    return values


def _line_of(place: Sequence[str], text: str) -> int:
    """The first line that names the most of `place`. tomllib keeps no positions."""
    table: list[str] = []
    depths = [0]
    for line in text.split("\n"):
        heading = _HEADING.match(line)
        names = [name.strip(" \t\"'") for name in (heading[1] if heading else line.partition("=")[0]).split(".")]
        if heading:
            table = names
        path = names if heading else table + names
        depths.append(next((i for i, (a, b) in enumerate(zip(path, place, strict=False)) if a != b), len(path)))
    depths = [min(depth, len(place)) for depth in depths]
    return max(1, depths.index(max(depths)))
