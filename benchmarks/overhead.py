"""What thinktap, the floor and mitmproxy each add between a client and the synthetic server."""

import asyncio
import shutil
import statistics
import subprocess
import sys
import time
import venv
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import httpx

from benchmarks.client import Client, Order, order
from benchmarks.inputs.agent_history import TOOLS, AgentHistory
from benchmarks.processes import Process, free_ports, listening, python_module, thinktap_serving
from benchmarks.report import BrokenRunError, Report, Table, at_most, below, rotations, say
from benchmarks.stored import check_recorded
from introspection.launcher.cache import cache_folder
from proxy.records import Json

THINKTAP, FLOOR, MITMPROXY = CONTENDERS = ("thinktap", "floor", "mitmproxy")
_FIRST_TOKEN = "Added time to first token, ms"
_CPU = "CPU per token, µs"
_MEMORY = "Resident after the streams, MB"
_LATER_MEMORY = "Resident after the agent requests, MB"
_AGENT_END = "1 MB agent request, {} history: added to the end, ms"
_READY = "From the start to the first answer, s"
_AGENT_BYTES = 1_000_000
_STARTS = 3

Figures = dict[str, float]


@dataclass(frozen=True)
class Contender:
    process: Process
    proxied: Client
    direct: Client
    fields: Json

    async def added_ms(self, orders: Iterable[Order], warm_up: int, pause_s: float = 0) -> tuple[float, float]:
        """The median time added to the first token and to the end, each request being sent both ways."""
        first, end = [], []
        for wanted in orders:
            proxied = await self.proxied.stream(wanted)
            await asyncio.sleep(pause_s)
            direct = await self.direct.stream(wanted)
            first.append(proxied.first_token_s - direct.first_token_s)
            end.append(proxied.end_s - direct.end_s)
        return statistics.median(first[warm_up:]) * 1e3, statistics.median(end[warm_up:]) * 1e3

    async def at_once(self, streams: int, tokens: int, gap_s: float) -> int:
        wanted = order(tokens, gap_s, self.fields)
        await asyncio.gather(*(self.proxied.stream(wanted) for _ in range(streams)))
        return streams * tokens


async def _first_token(contender: Contender) -> Figures:
    first, _ = await contender.added_ms([order(2, 0.005, contender.fields)] * 120, warm_up=20)
    return {_FIRST_TOKEN: first}


async def _paced(contender: Contender) -> Figures:
    before = contender.process.cpu_seconds()
    tokens = await contender.at_once(streams=16, tokens=400, gap_s=0.02)
    await asyncio.sleep(1)  # Work that is put off until after the reply counts too.
    return {_CPU: (contender.process.cpu_seconds() - before) / tokens * 1e6}


async def _burst(contender: Contender) -> Figures:
    start = time.perf_counter()
    tokens = await contender.at_once(streams=8, tokens=2000, gap_s=0)
    return {"Unpaced tokens a second": tokens / (time.perf_counter() - start), _MEMORY: contender.process.resident_mb()}


async def _agent(contender: Contender) -> Figures:
    known = AgentHistory(0, _AGENT_BYTES)
    cases = {
        "known": [known.step() for _ in range(12)],
        "new": [AgentHistory(seed, _AGENT_BYTES).step() for seed in range(1, 8)],
    }
    figures = {}
    for case, histories in cases.items():
        orders = [order(2, 0.005, contender.fields | {"tools": TOOLS}, history) for history in histories]
        # The pause keeps the proxy's deferred work from slowing the direct request.
        first, end = await contender.added_ms(orders, warm_up=2, pause_s=0.05)
        figures[f"1 MB agent request, {case} history: added to first token, ms"] = first
        figures[_AGENT_END.format(case)] = end
    return figures | {_LATER_MEMORY: contender.process.resident_mb()}


def measure_overhead(report: Report, repeats: int, *, with_mitmproxy: bool) -> None:
    mitmdump = _mitmdump() if with_mitmproxy else None
    table = Table("Synthetic server")
    for number, names in enumerate(rotations(CONTENDERS if mitmdump else (THINKTAP, FLOOR), repeats), 1):
        say(f"Synthetic server, repetition {number} of {repeats}")
        with TemporaryDirectory(prefix="thinktap-bench-") as folder:
            _repetition(table, names, mitmdump, Path(folder))
    peer = f"mitmproxy {_version(mitmdump)}. " if mitmdump else ""
    report.notes.append(f"{peer}Repetitions: {repeats}; a cell gives their median and range.")
    report.tables.append(table)
    for row, factor in ((_CPU, 0.95), (_FIRST_TOKEN, 2.2)):
        ours = table.median(row, THINKTAP)
        limit = factor * table.median(row, FLOOR)
        report.targets.append(at_most(f"{row}: at most {factor} times the floor's", ours, limit))
        if mitmdump:
            report.targets.append(below(f"{row}: below mitmproxy's", ours, table.median(row, MITMPROXY)))
    memory = max(table.median(row, THINKTAP) for row in (_MEMORY, _LATER_MEMORY))
    report.targets.append(at_most("Resident, MB", memory, 95))
    for row, limit in ((_AGENT_END.format("known"), 25), (_AGENT_END.format("new"), 25), (_READY, 0.8)):
        report.targets.append(at_most(row, table.median(row, THINKTAP), limit))


def _mitmdump() -> Path:
    """mitmproxy pins its libraries tightly, so if it is not on PATH it gets an environment of its own."""
    if found := shutil.which("mitmdump"):
        return Path(found).absolute()
    folder = cache_folder() / "mitmproxy"
    with suppress(OSError, subprocess.CalledProcessError):
        _version(folder / "bin/mitmdump")
        return folder / "bin/mitmdump"
    say(f"Installing mitmproxy into {folder}")
    venv.create(folder, clear=True, symlinks=True, with_pip=True)
    install = (folder / "bin/python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "mitmproxy")
    if subprocess.run(install, stdout=sys.stderr).returncode:
        raise BrokenRunError("mitmproxy could not be installed; --quick does without it")
    return folder / "bin/mitmdump"


def _version(mitmdump: Path) -> str:
    return subprocess.run([mitmdump, "--version"], capture_output=True, text=True, check=True).stdout.split()[1]


def _ready_s(upstream: str, folder: Path) -> float:
    """Until both ports have answered, since a port may be open before anything reads it."""
    with httpx.Client(trust_env=False, timeout=60) as client:
        start = time.perf_counter()
        with thinktap_serving(upstream, folder) as thinktap:
            try:
                for url in (f"{thinktap.url}/v1/models", f"{thinktap.viewer_url}/healthz"):
                    client.get(url).raise_for_status()
            except httpx.HTTPError as error:
                raise BrokenRunError(f"thinktap started, but did not answer: {error}") from None
            return time.perf_counter() - start


def _repetition(table: Table, names: list[str], mitmdump: Path | None, folder: Path) -> None:
    with ExitStack() as running:
        [port] = free_ports(1)
        server = python_module("benchmarks.servers.synthetic_server", port)
        upstream = running.enter_context(listening(server, port, folder / "synthetic_server.log")).url
        # The first start also makes the database, and may compile the source.
        for seconds in [_ready_s(upstream, folder) for _ in range(1 + _STARTS)][1:]:
            table.add(_READY, THINKTAP, seconds)
        thinktap = running.enter_context(thinktap_serving(upstream, folder))
        floor_port, peer_port = free_ports(2)
        floor = python_module("benchmarks.servers.floor_tee", upstream, floor_port)
        processes = {
            THINKTAP: thinktap,
            FLOOR: running.enter_context(listening(floor, floor_port, folder / "floor.log")),
        }
        if mitmdump:
            peer = [
                *(mitmdump, "-q", "--set", f"confdir={folder}", "--listen-host", "127.0.0.1", "-p", peer_port),
                *("--mode", f"reverse:{upstream}", "--set", "stream_large_bodies=1", "-w", folder / "flows"),
            ]
            processes[MITMPROXY] = running.enter_context(listening(peer, peer_port, folder / "mitmproxy.log"))
        contenders = asyncio.run(_take_turns(table, {name: processes[name] for name in names}, upstream))
    check_recorded(thinktap.database, contenders[THINKTAP].proxied.replies)


async def _take_turns(table: Table, processes: dict[str, Process], upstream: str) -> dict[str, Contender]:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=120)) as session:
        direct = Client(session, "the synthetic server", upstream)
        contenders = {}
        for name, process in processes.items():
            # mitmproxy does not ask for probabilities, so its client does, and all three read the same bytes.
            fields = {"logprobs": True, "top_logprobs": 3} if name == MITMPROXY else {}
            contenders[name] = Contender(process, Client(session, name, process.url), direct, fields)
        for phase in (_first_token, _paced, _burst, _agent):
            for name, contender in contenders.items():
                for row, figure in (await phase(contender)).items():
                    table.add(row, name, figure)
        return contenders
