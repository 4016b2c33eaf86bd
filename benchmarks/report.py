"""What every benchmark shares: repeated figures, tables, targets, and the exit status."""

import json
import math
import os
import platform
import re
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NoReturn, TypeVar

import click
import psutil  # type: ignore[import-untyped, unused-ignore]

from proxy.errors import UserError

Item = TypeVar("Item")


class BrokenRunError(click.ClickException):
    """The run measured nothing that can be trusted, which is not the same as missing a target."""

    exit_code = 2


@dataclass
class Table:
    """Samples by row and column. A cell stands for the median of its samples."""

    title: str
    rows: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    def add(self, row: str, column: str, sample: float) -> None:
        self.rows.setdefault(row, {}).setdefault(column, []).append(sample)

    def median(self, row: str, column: str) -> float:
        return statistics.median(self.rows[row][column])

    def markdown(self) -> str:
        columns = list(dict.fromkeys(column for cells in self.rows.values() for column in cells))
        lines = [[row, *(_cell(cells.get(column, [])) for column in columns)] for row, cells in self.rows.items()]
        return _markdown([self.title, *columns], lines)

    def as_json(self) -> dict[str, object]:
        return {
            row: {column: {"median": self.median(row, column), "samples": samples} for column, samples in cells.items()}
            for row, cells in self.rows.items()
        }


@dataclass(frozen=True)
class Target:
    name: str
    measured: float
    limit: float
    met: bool


def at_most(name: str, measured: float, limit: float) -> Target:
    return Target(name, measured, limit, measured <= limit)


def below(name: str, measured: float, limit: float) -> Target:
    return Target(name, measured, limit, measured < limit)


@dataclass
class Report:
    tables: list[Table] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        lines = [
            [target.name, _number(target.measured), _number(target.limit), "met" if target.met else "**missed**"]
            for target in self.targets
        ]
        targets = _markdown(["Target", "Measured", "Limit", "Result"], lines)
        return "\n\n".join([*(table.markdown() for table in self.tables), targets, "\n".join(self.notes)])

    def as_json(self) -> dict[str, object]:
        return {
            "tables": {table.title: table.as_json() for table in self.tables},
            "targets": [asdict(target) for target in self.targets],
            "notes": self.notes,
        }


def run(measure: Callable[[Report], None], as_json: bool) -> NoReturn:
    """Prints what `measure` puts into the report, and exits with 1 if a target was missed."""
    # Unwinds as Ctrl-C does, so that no server is left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report, start = Report(notes=[hardware()]), time.monotonic()
    try:
        measure(report)
    except UserError as error:
        raise BrokenRunError(str(error)) from None
    report.notes.append(f"The run took {time.monotonic() - start:.0f} s.")
    click.echo(json.dumps(report.as_json(), ensure_ascii=False) if as_json else report.markdown())
    sys.exit(0 if all(target.met for target in report.targets) else 1)


def say(progress: str) -> None:
    click.echo(progress, err=True)


def rotations(items: Sequence[Item], count: int) -> Iterator[list[Item]]:
    """`count` orders, each starting one item further on, so that none always goes first."""
    for number in range(count):
        start = number % len(items)
        yield [*items[start:], *items[:start]]


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)", cpuinfo.read_text(), re.M) if cpuinfo.exists() else None
    processor = named[1] if named else platform.processor() or platform.machine()
    memory_gb, busy = psutil.virtual_memory().total / 2**30, psutil.cpu_percent(interval=1)
    return (
        f"{processor}, {os.cpu_count()} logical cores ({busy:.0f}% busy before the run), {memory_gb:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}."
    )


def _cell(samples: Sequence[float]) -> str:
    if len(samples) < 2:
        return "".join(map(_number, samples))
    return f"{_number(statistics.median(samples))} ({_number(min(samples))} to {_number(max(samples))})"


def _number(value: float) -> str:
    """Three significant digits, but at most two decimals, and none for a count."""
    decimals = 0 if isinstance(value, int) else 2 - math.floor(math.log10(max(abs(value), 1)))
    return f"{value:,.{max(decimals, 0)}f}"


def _markdown(heading: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(heading) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (heading, rule, *lines))
