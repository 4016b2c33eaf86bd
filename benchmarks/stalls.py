"""`python -m benchmarks.stalls`: what the review of a costly reply does to the replies beside it."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import click
import orjson
import psutil  # type: ignore[import-untyped, unused-ignore]

from benchmarks.inputs.costly_replies import CASES, Reply
from benchmarks.processes import ROOT, Thinktap, free_ports, listening, python_module, thinktap_serving
from benchmarks.report import BrokenRunError, Report, Table, at_most, run, say
from benchmarks.servers.stalls_server import PAUSE_BEFORE_END_S
from proxy.records import Json
from thinktap.commands.options import json_option

_LONGEST_GAP_MS = 50
_LONGEST_WAIT_MS = 100
_TICK_S = 0.005
# 20,000 tokens a second between the costly replies: far more than a model gives, and less than the proxy can read.
_TOKENS_A_TICK = 100
_AFTERMATH_S = 0.3
_ON, _OFF = "review on", "review off"
_GAP, _OTHER, _OWN = (
    "Longest gap in the quiet stream",
    "Longest wait of another reply's ending",
    "Wait of its own ending",
)


async def _request(session: aiohttp.ClientSession, upstream: str, reply: Reply, **script: object) -> bytes:
    """The server is told the reply beforehand, since a larger request would change what the proxy does."""
    script = {"tokens": reply.tokens, "per_event": 1, "gap_s": _TICK_S} | script
    async with session.post(f"{upstream}/scripts", json=script, raise_for_status=True) as response:
        number = await response.json()
    messages = [{"role": "user", "content": reply.question}]
    return orjson.dumps({"model": "bench", "stream": True, "messages": messages, "script": number})


@dataclass
class Stream:
    """One reply as its client sees it. What is still under way counts up to now, so a stall never looks short."""

    session: aiohttp.ClientSession
    url: str
    body: bytes
    label: str = ""
    all_said: asyncio.Event = field(default_factory=asyncio.Event)
    _heard_at: float = field(default_factory=time.monotonic)
    _longest_gap_s: float = 0
    _wait_s: float | None = None

    async def read(self) -> None:
        headers, tail = {"Content-Type": "application/json", "X-Thinktap-Label": self.label}, b""
        async with self.session.post(f"{self.url}/v1/chat/completions", data=self.body, headers=headers) as response:
            async for data in response.content.iter_any():
                self._longest_gap_s, self._heard_at, tail = self.longest_gap_s(), time.monotonic(), (tail + data)[-500:]
                if b"is_last" in tail:
                    self.all_said.set()
        if not (sent_at := re.search(rb'"sent_at": ?([\d.]+).*\[DONE]', tail, re.S)):
            raise BrokenRunError(f"a stream was incomplete, and ended in {tail[-200:]!r}")
        self._wait_s = time.monotonic() - float(sent_at[1])

    def start_afresh(self) -> None:
        self._longest_gap_s = 0

    def longest_gap_s(self) -> float:
        return max(self._longest_gap_s, time.monotonic() - self._heard_at)

    def wait_s(self) -> float:
        """From the server's sending the ending to the client's having it."""
        return max(0, time.monotonic() - self._heard_at - PAUSE_BEFORE_END_S) if self._wait_s is None else self._wait_s


@dataclass(frozen=True)
class Outcome:
    waits_ms: dict[str, float]
    direct_gap_ms: float
    # From the last costly token until every such turn is stored, and reviewed if review is on. None if they never were.
    done_s: float | None


async def _stored(session: aiohttp.ClientSession, tap: Thinktap, count: int, reviewed: bool) -> list[Json]:
    while True:
        async with session.get(f"{tap.viewer_url}/api/turns?label=costly", raise_for_status=True) as response:
            turns: list[Json] = (await response.json())["turns"]
        if sum(turn["status"] == "complete" and turn["reviewed"] == reviewed for turn in turns) == count:
            return turns
        await asyncio.sleep(0.1)


async def _beside_others(
    tap: Thinktap, upstream: str, replies: list[Reply], reviewed: bool, patience: float
) -> Outcome:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session, asyncio.TaskGroup() as group:
        request = partial(_request, session, upstream)
        bodies = [await request(reply, per_event=_TOKENS_A_TICK // len(replies)) for reply in replies]
        hum = await request(Reply("Hum.", [" hum"]), endless=True)
        yes = await request(Reply("Are you there?", ["Yes."]))
        await Stream(session, tap.url, yes).read()
        quiet, direct, short = Stream(session, tap.url, hum), Stream(session, upstream, hum), list[Stream]()

        async def keep_asking() -> None:
            while True:
                short.append(Stream(session, tap.url, yes))
                await short[-1].read()

        tasks = [group.create_task(each) for each in (quiet.read(), direct.read(), keep_asking())]
        await asyncio.sleep(_AFTERMATH_S)
        quiet.start_afresh()
        direct.start_afresh()
        costly, done_s = [Stream(session, tap.url, body, "costly") for body in bodies], None
        reading = [group.create_task(stream.read()) for stream in costly]
        sending_s = sum(len(reply.tokens) for reply in replies) / _TOKENS_A_TICK * _TICK_S
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * sending_s + patience):
                await asyncio.gather(*(stream.all_said.wait() for stream in costly))
                said_at = time.monotonic()
                await asyncio.wait(reading)
                turns = await _stored(session, tap, len(replies), reviewed)
                done_s = time.monotonic() - said_at
        if done_s is not None:
            if not all(turn["confidence"] and bool(turn["flags"]) == reviewed for turn in turns):
                raise BrokenRunError("a costly reply was stored without its probabilities, or review found nothing")
            await asyncio.sleep(_AFTERMATH_S)
        waits = {
            _GAP: quiet.longest_gap_s(),
            _OTHER: max(map(Stream.wait_s, short)),
            _OWN: max(map(Stream.wait_s, costly)),
        }
        for task in tasks + reading:
            task.cancel()
        return Outcome({name: 1e3 * wait for name, wait in waits.items()}, 1e3 * direct.longest_gap_s(), done_s)


async def _seconds_to_stop(tap: Thinktap, upstream: str, reply: Reply, patience: float) -> float | None:
    """SIGTERM comes just after the server's ending, when review has begun."""
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
        stream = Stream(session, tap.url, await _request(session, upstream, reply, per_event=_TOKENS_A_TICK))
        reading = asyncio.create_task(stream.read())
        await asyncio.wait_for(stream.all_said.wait(), 60 + patience)
        await asyncio.sleep(2 * PAUSE_BEFORE_END_S)
        process, start = psutil.Process(tap.pid), time.monotonic()
        process.terminate()
        try:
            await asyncio.to_thread(process.wait, patience)
        except psutil.TimeoutExpired:
            reading.cancel()
            return None
        stopped_s = time.monotonic() - start
        await reading
        return stopped_s


@dataclass(frozen=True)
class Bench:
    upstream: str
    checkout: Path
    patience: float

    @contextmanager
    def _serving(self, mode: str) -> Iterator[Thinktap]:
        """A process for each figure, so that none inherits a backlog."""
        settings = f"review.enabled = {str(mode == _ON).lower()}"
        with (
            TemporaryDirectory(prefix="thinktap-bench-") as folder,
            thinktap_serving(self.upstream, Path(folder), settings, self.checkout) as tap,
        ):
            yield tap

    def stalls(self, report: Report, cases: dict[str, list[Reply]]) -> None:
        tables = {name: Table(f"{name}, ms") for name in (_GAP, _OTHER, _OWN)}
        done = Table("From the last token until it is stored with its flags, s")
        report.tables += [*tables.values(), done]
        for case, replies in cases.items():
            for mode in (_ON, _OFF):
                say(f"{case}, {mode}")
                with self._serving(mode) as tap:
                    outcome = asyncio.run(_beside_others(tap, self.upstream, replies, mode == _ON, self.patience))
                for name, table in tables.items():
                    table.add(case, mode, outcome.waits_ms[name])
                if mode == _ON:
                    tables[_GAP].add(case, "without thinktap, meanwhile", outcome.direct_gap_ms)
                if outcome.done_s is None:
                    report.notes.append(f"{case}, {mode}: not done in time, so its figures are the least possible.")
                else:
                    done.add(case, mode, outcome.done_s)
            shares = [tables[name].median(case, _ON) - tables[name].median(case, _OFF) for name in (_OTHER, _OWN)]
            report.targets += [
                at_most(f"{case}: longest gap, ms", tables[_GAP].median(case, _ON), _LONGEST_GAP_MS),
                at_most(f"{case}: an ending's wait for review, ms", max(0.0, *shares), _LONGEST_WAIT_MS),
            ]
        unfinished = sum(_ON not in done.rows.get(case, {}) for case in cases)
        report.targets.append(at_most("Cases whose review did not finish in time", unfinished, 0))

    def stopping(self, report: Report, case: str, reply: Reply) -> None:
        table = Table("From SIGTERM to the exit, s")
        report.tables.append(table)
        for mode in (_ON, _OFF):
            say(f"SIGTERM, {mode}")
            with self._serving(mode) as tap:
                seconds = asyncio.run(_seconds_to_stop(tap, self.upstream, reply, self.patience))
            table.add(case, mode, self.patience if seconds is None else seconds)
            if seconds is None:
                report.notes.append(f"SIGTERM, {mode}: it was still running after {self.patience:g} s.")


@click.command()
@click.option("--times", type=click.IntRange(1, 10), multiple=True, default=(1, 10), help="Sizes.  [default: 1 and 10]")
@click.option("--only", default="", metavar="TEXT", help="Only the cases with this in their name, such as table.")
@click.option("--patience", default=30.0, show_default=True, help="Seconds to wait for a review, or for the exit.")
@click.option(
    "--checkout",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT,
    help="Measure the thinktap in this folder.",
)
@json_option
def main(times: tuple[int, ...], only: str, patience: float, checkout: Path, as_json: bool) -> None:
    """Measure how review delays other replies. Exits with 1 if a target is missed, and 2 if the run broke."""
    if not (checkout / "thinktap" / "__main__.py").exists():
        raise click.UsageError(f"{checkout} is not a checkout of thinktap")
    if not (names := [name for name in CASES if only.lower() in name.lower()]):
        raise click.UsageError(f"the cases are: {'; '.join(CASES)}")

    def measure(report: Report) -> None:
        cases = {name + (f", times {each}" if each > 1 else ""): CASES[name](each) for each in times for name in names}
        largest = max(cases, key=lambda case: len(cases[case][0].tokens))
        [port] = free_ports(1)
        with (
            TemporaryDirectory(prefix="thinktap-bench-") as folder,
            listening(
                python_module("benchmarks.servers.stalls_server", port), port, Path(folder, "server.log")
            ) as server,
        ):
            bench = Bench(server.url, checkout, patience)
            try:
                bench.stalls(report, cases)
                bench.stopping(report, largest, cases[largest][0])
            except* (BrokenRunError, aiohttp.ClientError, TimeoutError) as errors:
                raise BrokenRunError(f"a request failed: {errors.exceptions[0]!r}") from None

    run(measure, as_json)


if __name__ == "__main__":
    main()
