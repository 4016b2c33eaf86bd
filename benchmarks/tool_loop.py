"""`python -m benchmarks.tool_loop`: what a turn of 300 rounds over a long history costs to store, load and export."""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import click

from benchmarks.inputs.agent_history import TOOLS, AgentHistory, coding_step
from benchmarks.report import BrokenRunError, Report, Table, at_most, below, run
from benchmarks.review import measured_round, prose
from benchmarks.stored import checkpointed_bytes
from proxy.analysis.agent.digests import note_result
from proxy.records import Alternative, Context, Turn, joined_answer
from proxy.store.database import FILE_NAME, transaction
from proxy.store.write.turns import save_turn
from thinktap.commands.filter_options import open_store
from thinktap.commands.options import json_option

_ROUNDS, _HISTORY_BYTES = 300, 400_000
_EARLY, _LATE, _LAST = "Rounds 20 to 39", "Rounds 280 to 299", "Round 300, which ends the turn"
_CPU, _MEMORY = "CPU, ms", "Peak above idle, MB"
_READERS = {
    "Load": "with open_store(Path(folder)) as db: assert load_turn(db, 'loop')",
    "Export": "export(['--data-dir', folder, '-o', folder + '/export.jsonl'], standalone_mode=False)",
}
# In a process of its own, because a peak never comes down. getrusage would count the peak of this one too.
_WEIGH = """
import re, sys
from pathlib import Path
from proxy.store.read.turns import load_turn
from thinktap.commands.filter_options import open_store
from thinktap.commands.setup.import_export import export
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
folder, idle = sys.argv[1], peak()
{}
print(peak() - idle)
"""


def _store_loop(folder: Path, table: Table) -> None:
    system, *messages = AgentHistory(0, _HISTORY_BYTES).step()
    turn = Turn(datetime.now(UTC), "Fix the tests.", [], id="loop", kind="agent")
    with open_store(folder) as db:
        for number in range(1, _ROUNDS + 1):
            round_ = measured_round(prose(400, number), prose(60, -number))
            for token in round_.tokens:
                token.alternatives = [Alternative(other.text, -3) for other in round_.tokens[:4]]
            call, result = coding_step(number)
            round_.tool_calls = [call]
            round_.context = Context([system], messages, TOOLS)
            turn = replace(turn, rounds=[*turn.rounds, round_])
            turn.answer, turn.status = joined_answer(turn.rounds), "awaiting_tools" if number < _ROUNDS else "complete"
            start = time.thread_time()
            with transaction(db):
                save_turn(db, turn)
            if row := _EARLY if 20 <= number < 40 else _LAST if number == _ROUNDS else number >= 280 and _LATE:
                table.add(row, _CPU, (time.thread_time() - start) * 1000)
            note_result(call, result)
            made = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            said = {"role": "assistant", "content": round_.answer, "tool_calls": [made]}
            messages = [*messages, said, {"role": "tool", "tool_call_id": call.id, "content": "[not stored]"}]


def measure_tool_loop(report: Report) -> None:
    table = Table(f"A turn of {_ROUNDS} rounds")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        _store_loop(folder, table)
        for name, code in _READERS.items():
            child = subprocess.run([sys.executable, "-c", _WEIGH.format(code), folder], capture_output=True, text=True)
            if child.returncode:
                raise BrokenRunError(f"{name} failed: {child.stderr}")
            table.add(name, _MEMORY, float(child.stdout))
        stored, exported = checkpointed_bytes(folder / FILE_NAME), (folder / "export.jsonl").stat().st_size
    report.tables.append(table)
    growth = table.median(_LATE, _CPU) / table.median(_EARLY, _CPU)
    report.targets.append(at_most("Round 300 against round 30, times", growth, 2))
    report.targets += [below(f"{name}, MB above idle", table.median(name, _MEMORY), 50) for name in _READERS]
    report.notes.append(f"The database has {stored / 1e6:.1f} MB, and the export {exported / 1e6:.0f} MB.")


@click.command()
@json_option
def main(as_json: bool) -> None:
    """Measure the cost of a long tool loop, on Linux. Exits with 1 if a target is missed."""
    run(measure_tool_loop, as_json)


if __name__ == "__main__":
    main()
