"""Whether the memory of `thinktap replay` grows with the number of turns. The server is scripted."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.processes import free_ports, listening, python_module
from benchmarks.report import BrokenRunError, Report, Table, at_most, run, say
from proxy.records import Context, Round, Turn, new_id
from proxy.store import database
from proxy.store.write.turns import save_turn
from thinktap.commands.options import json_option

_FEW, _MANY = 250, 1000
_TOKENS = 100
_MEMORY = "Peak resident, MB"


def _record(data_dir: Path) -> None:
    """Each turn has 20 kB of history of its own, so that keeping the requests in memory would show."""
    with database.opened(database.prepare(data_dir)) as db, database.transaction(db):
        for number in range(_MANY):
            texts = (f"Read page {number}. " * 1250, "I have.", json.dumps([_TOKENS, 0]))
            messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
            answer = f"The page is number {number}."
            round_ = Round(answer=answer, finish_reason="stop", context=Context(messages=messages))
            started = datetime.now(UTC) - timedelta(seconds=_MANY - number)
            save_turn(db, Turn(started, texts[-1], [round_], new_id(), model="bench", answer=answer, reviewed=True))


def _replay(folder: Path, upstream: str, turns: int, table: Table) -> None:
    data_dir, config = folder / f"data{turns}", folder / "config.toml"
    config.touch()
    _record(data_dir)
    options = ("-n", turns, "--temperature", 0, "--upstream", upstream, "--data-dir", data_dir, "--config", config)
    command, start = list(map(str, python_module("thinktap", "replay", "--json", *options))), time.monotonic()
    with (folder / "result.json").open("w+b") as printed:
        with subprocess.Popen(command, stdout=printed) as process:
            _, status, used = os.wait4(process.pid, 0)
        took = time.monotonic() - start
        printed.seek(0)
        if status or sum(pair["b"]["status"] == "complete" for pair in json.load(printed)["pairs"]) != turns:
            raise BrokenRunError(f"the replay of {turns} turns failed")
    row = f"{turns:,} turns"
    table.add(row, "Time, s", took)
    table.add(row, "CPU time for each turn, ms", 1000 * (used.ru_utime + used.ru_stime) / turns)
    table.add(row, _MEMORY, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def measure_replay(report: Report) -> None:
    table, [port] = Table("Replay"), free_ports(1)
    scripted = python_module("benchmarks.servers.synthetic_server", port)
    with TemporaryDirectory() as folder, listening(scripted, port, Path(folder) / "server.log") as server:
        for turns in (_FEW, _MANY):
            say(f"Replaying {turns:,} turns")
            _replay(Path(folder), server.url, turns, table)
    few, many = table.rows
    report.tables.append(table)
    growth = table.median(many, _MEMORY) / table.median(few, _MEMORY)
    report.targets.append(at_most("Memory for 4 times the turns", growth, 1.1))


@click.command()
@json_option
def main(as_json: bool) -> None:
    """Measure a replay and its result. Exits with 1 if a target is missed."""
    run(measure_replay, as_json)


if __name__ == "__main__":
    main()
