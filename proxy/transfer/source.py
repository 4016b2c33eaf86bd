"""A file that is being imported, and what a format makes of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import ClassVar

import orjson
from pydantic import ValidationError

from proxy.errors import UserError, first_problem
from proxy.records import Json, Turn, to_json
from proxy.wire.dialects.base import Message

_FIRST_LINES = 100
_LARGEST_DOCUMENT = 256 * 2**20
# The line or row, if there is one, what is wrong, and whether something is lost by it.
Report = Callable[[str, str, bool], None]


class UnknownFormatError(UserError):
    """The file is of none of the formats."""


@dataclass
class Found:
    turn: Turn
    # What the model had seen before the turn's rounds. None if the source does not keep that, or the tools' results.
    seen: Sequence[Message] | None = None
    # The names under which its sub-agents will come, and those by which its own parent knows it, the surest first.
    spawned: Sequence[str] = ()
    spawned_as: Sequence[str] = ()
    # A turn in our own form is stored as it is, and never replaces a stored one.
    verbatim: bool = False


class Source:
    """Remembers how far its lines were read, so that a growing file is read once."""

    def __init__(self, path: Path, report: Report) -> None:
        self.path, self.report = path, report
        self._offset, self._ended_lines, self._last_line = 0, 0, b""

    @cached_property
    def start(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(4096)

    @cached_property
    def first_rows(self) -> list[Json]:
        """The JSON objects among the first lines."""
        rows = []
        with self.path.open("rb") as file:
            for line in islice(file, _FIRST_LINES):
                with suppress(ValueError):
                    rows.append(read_object(line))
        return rows

    @cached_property
    def document(self) -> Json:
        """The whole file as one JSON object, or an empty one if it is not that."""
        if self.path.stat().st_size <= _LARGEST_DOCUMENT:
            with suppress(ValueError):
                return read_object(self.path.read_bytes())
        return {}

    def each_row(self, read: Callable[[Json], Iterable[Found]]) -> Iterator[Found]:
        """Gives `read` each line that is new. A line that it refuses with a ValueError is reported and skipped."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                place = f"line {self._ended_lines + 1}"
                if is_half_written(line):
                    self.report(place, "not written to its end, so it is left for the next import", False)
                    return
                self._offset, self._last_line = self._offset + len(line), line
                self._ended_lines += line.endswith(b"\n")
                with self.reporting(place):
                    if line.decode("utf-8-sig").strip():
                        yield from read(read_object(line))

    @contextmanager
    def reporting(self, place: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OverflowError, orjson.JSONEncodeError) as error:
            self.report(place, explain(error), True)

    def only_grew(self) -> bool:
        """Whether the last line read still stands where it stood."""
        with self.path.open("rb") as file:
            file.seek(self._offset - len(self._last_line))
            return self._offset > 0 and file.read(len(self._last_line)) == self._last_line


class Format(ABC):
    """One instance reads one file."""

    title: ClassVar[str]

    def __init__(self, source: Source) -> None:
        self.source = source

    @abstractmethod
    def fits(self) -> bool: ...

    @abstractmethod
    def turns(self) -> Iterator[Found]:
        """Called again when lines were added. A turn may come again, longer, under the same id."""

    def companions(self) -> list[Path]:
        """Other files and folders that belong to this file, if they exist."""
        return []


def read_object(data: bytes) -> Json:
    row = orjson.loads(data.decode("utf-8-sig"))
    if not isinstance(row, dict):
        raise ValueError("expected one JSON object on each line")
    return row


def is_half_written(line: bytes) -> bool:
    if line.endswith(b"\n") or b"\r" in line or not line.startswith(b"{"):
        return False
    try:
        read_object(line)
    except ValueError:
        return True
    return False


def explain(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return first_problem(error)
    if isinstance(error, UnicodeDecodeError):
        return "not UTF-8 text; save the file as UTF-8"
    if isinstance(error, orjson.JSONDecodeError):
        return f"not JSON ({error.msg}, at column {error.colno}); each record must be one line of UTF-8"
    return str(error)


def stable_id(*parts: object) -> str:
    """The same for the same parts, so that importing twice adds nothing."""
    return sha256(to_json(parts)).hexdigest()[:16]


def time_at(row: Json, name: str) -> datetime:
    """A time without a zone is local time."""
    try:
        moment = datetime.fromisoformat(row[name])
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"{name}: expected an ISO date and time, not {row.get(name)!r}") from None
    return in_utc(moment, name)


def in_utc(moment: datetime, name: str) -> datetime:
    if not 1970 <= moment.year < 9000:
        raise ValueError(f"{name}: the year must be from 1970 to 8999")
    return moment.astimezone(UTC)
