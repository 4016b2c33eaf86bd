"""Whether thinktap can be left running: `python -m benchmarks.soak`.

Conversations, tool loops and hang-ups go through one process, which is weighed after each tenth of them.
"""

import asyncio
import random
import statistics
import tempfile
from collections import Counter
from pathlib import Path
from string import ascii_lowercase

import aiohttp
import click
import orjson
import psutil  # type: ignore[import-untyped, unused-ignore]
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import Thinktap, free_ports, listening, python_module, thinktap_serving
from benchmarks.report import BrokenRunError, Report, Table, at_most, run, say
from proxy.records import Json
from proxy.store.database import opened

_STAGES = 10
_CLIENTS = 4
_PATIENCE_S = 60
_WORDS = "the bridge is about a mile long and I think it was built in spring so we can check that maybe".split()  # noqa: SIM905
_TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]
_MEMORY, _HANDLES, _DATABASE, _LOG, _STORED = "Resident MB", "Open files", "Database MB", "Its log MB", "Turns stored"


class Users:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session, self._url = session, url
        self._rng = random.Random(0)
        self._due = 0
        self.done: Counter[str] = Counter()

    async def take_turns(self, count: int) -> None:
        self._due = count
        await asyncio.gather(*(self._converse() for _ in range(_CLIENTS)))

    async def _converse(self) -> None:
        rng = self._rng
        while self._due:
            agent, messages = f"agent{rng.randrange(40)}", [{"role": "system", "content": self._text(40)}]
            for _ in range(rng.randint(1, 8)):
                if self._due:
                    self._due -= 1
                    await self._turn(agent, messages)

    async def _turn(self, agent: str, messages: list[Json]) -> None:
        rng = self._rng
        (kind,) = rng.choices(("streamed", "blocking", "tool loop", "hung up"), (68, 15, 15, 2))
        messages.append({"role": "user", "content": self._text(15)})
        body = {"messages": messages, "stream": kind != "blocking", "tools": _TOOLS if kind == "tool loop" else []}
        for _ in range(rng.randint(1, 3) if kind == "tool loop" else 0):
            function = {"name": "look_up", "arguments": orjson.dumps({"what": self._text(3)}).decode()}
            call = {"id": rng.randbytes(8).hex(), "type": "function", "function": function}
            await self._ask(agent, body, {"reasoning": self._text(10), "answer": "", "call": call})
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": self._text(60)})
        answer = self._text(25)
        await self._ask(agent, body, {"reasoning": self._text(25), "answer": answer, "stall": kind == "hung up"})
        messages.append({"role": "assistant", "content": answer})
        self.done[kind] += 1

    async def _ask(self, agent: str, body: Json, script: Json) -> None:
        url, data = f"{self._url}/agent/{agent}/v1/chat/completions", orjson.dumps(body | {"script": script})
        async with self._session.post(url, data=data, raise_for_status=True) as response:
            if script.get("stall"):
                await response.content.readline()
                response.close()
            elif b'"finish_reason"' not in await response.read():
                raise BrokenRunError("thinktap gave an incomplete reply")

    def _text(self, usual_words: int) -> str:
        """With words and numbers that never come again, so that a cache without a bound would show."""
        rng = self._rng
        words = rng.choices(_WORDS, k=rng.randint(1, 2 * usual_words))
        words += ["".join(rng.choices(ascii_lowercase, k=7)).title(), str(rng.randrange(10**6))]
        rng.shuffle(words)
        return " ".join(words) + "."


async def _settled_metrics(session: aiohttp.ClientSession, tap: Thinktap, turns: int) -> Counter[str]:
    """Once every turn has been counted and written. A proxy that drops its record would otherwise look lean."""
    for _ in range(_PATIENCE_S * 2):
        await asyncio.sleep(0.5)
        async with session.get(f"{tap.viewer_url}/metrics", raise_for_status=True) as response:
            totals = Counter[str]()
            for family in text_string_to_metric_families(await response.text()):
                for sample in family.samples:
                    totals[sample.name] += int(sample.value)
        if totals["thinktap_turns_total"] == turns and not totals["thinktap_recording_queue_length"]:
            return totals
    raise BrokenRunError(f"thinktap counted {totals['thinktap_turns_total']} of {turns} turns")


def _weigh(tap: Thinktap) -> dict[str, float]:
    with opened(tap.database) as db:
        (stored,) = db.execute("SELECT count(*) FROM turns").fetchone()
    return {
        _MEMORY: tap.resident_mb(),
        _HANDLES: psutil.Process(tap.pid).num_fds(),
        _DATABASE: tap.database.stat().st_size / 2**20,
        _LOG: Path(f"{tap.database}-wal").stat().st_size / 2**20,
        _STORED: stored,
    }


async def _soak(report: Report, tap: Thinktap, turns: int, max_records: int) -> None:
    table, readings = Table("After turns"), []
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_PATIENCE_S)) as session:
        users = Users(session, tap.url)
        for _ in range(_STAGES):
            await users.take_turns(turns // _STAGES)
            totals = await _settled_metrics(session, tap, users.done.total())
            readings.append(_weigh(tap))
            say(f"{users.done.total():,} turns: {readings[-1]}")
            for column, value in readings[-1].items():
                table.add(f"{users.done.total():,}", column, value)

    def growth(column: str) -> float:
        """Bounded caches and the database fill up during the first half."""
        values = [reading[column] for reading in readings]
        return statistics.median(values[-3:]) - statistics.median(values[4:7])

    failures = totals["thinktap_recording_failures_total"] + totals["thinktap_middleware_failures_total"]
    report.tables.append(table)
    report.targets += [
        at_most("Late growth of memory, MB", growth(_MEMORY), 3),
        at_most("Late growth of open files", growth(_HANDLES), 2),
        at_most("Late growth of the database, %", 100 * growth(_DATABASE) / readings[-1][_DATABASE], 5),
        at_most("Largest write-ahead log, MB", max(reading[_LOG] for reading in readings), 16),
        at_most("Turns stored at the end", readings[-1][_STORED], max_records),
        at_most("Failures of recording or middleware", failures, 0),
    ]
    mix = ", ".join(f"{count:,} {kind}" for kind, count in users.done.most_common())
    report.notes += [
        f"A scripted server and {_CLIENTS} clients, with max_records = {max_records:,}. Turns: {mix}.",
        "Late growth is the median of the last three readings, less that of the fifth to seventh.",
    ]


@click.command()
@click.option("--turns", type=click.IntRange(_STAGES), default=20_000, show_default=True)
@click.option("--max-records", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of Markdown.")
def main(turns: int, max_records: int, as_json: bool) -> None:
    """Runs many turns through one thinktap, and checks that nothing keeps growing."""

    def measure(report: Report) -> None:
        (port,) = free_ports(1)
        with (
            tempfile.TemporaryDirectory() as folder,
            listening(
                python_module("benchmarks.servers.soak_server", port), port, Path(folder, "server.log")
            ) as server,
            thinktap_serving(server.url, Path(folder), f"[thoughts]\nmax_records = {max_records}") as tap,
        ):
            try:
                asyncio.run(_soak(report, tap, turns, max_records))
            except (aiohttp.ClientError, TimeoutError) as error:
                raise BrokenRunError(f"a request failed: {str(error) or 'timed out'}") from None

    run(measure, as_json)


if __name__ == "__main__":
    main()
