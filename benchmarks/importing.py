"""How long `thinktap import` takes for a long transcript, and whether its memory grows with the length."""

import json
import os
import random
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.report import BrokenRunError, Report, Table, at_most, below, run, say
from proxy.records import Json, to_json
from proxy.store.database import FILE_NAME, opened
from thinktap.commands.options import json_option

_FEW, _MANY = 5000, 20_000
_TIME, _CPU, _MEMORY = "Time, s", "CPU time, s", "Peak resident, MB"


def write_transcript(path: Path, turns: int) -> None:
    """In Claude Code's form. Each turn thinks, calls a tool, thinks again and answers."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(5000)]

    def text(count: int) -> str:
        return " ".join(chance.choices(words, k=count))

    with path.open("wb") as file:
        for number in range(turns):
            moment, call = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number), f"call{number}"
            steps: list[tuple[str, str, Json]] = [
                ("user", "", {"type": "text", "text": text(20)}),
                ("assistant", "a", {"type": "thinking", "thinking": text(80)}),
                ("assistant", "a", {"type": "tool_use", "id": call, "name": "Grep", "input": {"pattern": text(3)}}),
                ("user", "", {"type": "tool_result", "tool_use_id": call, "content": text(150)}),
                ("assistant", "b", {"type": "thinking", "thinking": text(40)}),
                ("assistant", "b", {"type": "text", "text": text(60)}),
            ]
            for step, (role, reply, block) in enumerate(steps):
                message = {"role": role, "id": f"{reply}{number}", "model": "generated", "content": [block]}
                row = {"type": role, "sessionId": "s", "uuid": f"{number}.{step}", "timestamp": moment}
                file.write(to_json(row | {"message": message}) + b"\n")


def _import(folder: Path, turns: int, table: Table) -> None:
    transcript, data_dir, config = folder / "session.jsonl", folder / f"data{turns}", folder / "config.toml"
    config.touch()
    write_transcript(transcript, turns)
    options = ["--no-review", "--json", "--data-dir", str(data_dir), "--config", str(config)]
    start = time.monotonic()
    command = [sys.executable, "-m", "thinktap", "import", str(transcript), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        _, status, used = os.wait4(process.pid, 0)
        took, printed = time.monotonic() - start, process.communicate()[0]
    if status or json.loads(printed)["added"] != turns:
        raise BrokenRunError(f"the import of {turns} turns failed: {printed!r}")
    with opened(data_dir / FILE_NAME) as db:
        if db.execute("SELECT count(*) FROM turns WHERE round_count = 2 AND call_count = 1").fetchone()[0] != turns:
            raise BrokenRunError("some turns were not stored with their rounds and calls")
    row = f"{turns:,} turns"
    table.add(row, "File, MB", transcript.stat().st_size / 2**20)
    table.add(row, _TIME, took)
    table.add(row, _CPU, used.ru_utime + used.ru_stime)
    table.add(row, _MEMORY, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def measure_import(report: Report) -> None:
    table = Table("Import")
    with TemporaryDirectory() as folder:
        for turns in (_FEW, _MANY):
            say(f"Importing {turns:,} turns")
            _import(Path(folder), turns, table)
    few, many = table.rows
    report.tables.append(table)
    report.targets += [
        below(f"{many}, s", table.median(many, _TIME), 30),
        at_most("Memory for 4 times the turns", table.median(many, _MEMORY) / table.median(few, _MEMORY), 1.1),
    ]


@click.command()
@json_option
def main(as_json: bool) -> None:
    """Measure an import before review. Exits with 1 if a target is missed."""
    run(measure_import, as_json)


if __name__ == "__main__":
    main()
