"""Faults against the real process. Afterwards no finished turn is missing, no reply altered, and memory bounded."""

import asyncio
import itertools
import re
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
import pytest

from proxy.limits import LARGEST_STREAM, LONGEST_TEXT
from tests.support.messages import request_body
from tests.support.render import render
from tests.support.script import Gate, Raw, Reply, content, data, eventually, finish
from tests.support.tap import payloads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets another process's limits")
MB = 2**20
SHAPES = [("chat", True), ("messages", True), ("responses", True), ("chat", False)]


class Traffic:
    """Numbered questions, each with an answer of its own. Every reply that finishes is checked."""

    def __init__(self, tap, upstream):
        self.tap, self.upstream = tap, upstream
        self.finished = {}  # the answer, by turn id
        self.gate = None  # where replies wait, half way
        self.shapes = SHAPES
        self._numbers = itertools.count()
        self._memory_before = self.peak_mb()

    def answer(self, number):
        return [f" {word}{number}" for word in ("one", "two", "three", "four", "five", "six")]

    def reply(self, received):
        words = self.answer(int(re.search(rb"Question (\d+)", received.body)[1]))
        return Reply([*words[:3], *filter(None, [self.gate]), *words[3:]], "Let me count.")

    async def ask(self):
        number = next(self._numbers)
        (api, stream), question = self.shapes[number % len(self.shapes)], f"Question {number}"
        self.upstream.queue(self.reply)
        response = (await self.tap.ask(question, api=api, stream=stream)).raise_for_status()
        reply = Reply(self.answer(number), "Let me count.")
        direct = render(reply, api, request_body(api, question, stream=stream), self.upstream.personality)
        assert payloads(response.content) == payloads(b"".join(direct.pieces))
        self.finished[response.headers["X-Thinktap-Turn"]] = reply.text("answer")

    @asynccontextmanager
    async def flowing(self, clients=4, pause_s=0.0, tolerating=()):
        async def client():
            with suppress(*tolerating):
                while not stop.is_set():
                    await self.ask()
                    await asyncio.sleep(pause_s)

        stop = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            for _ in range(clients):
                group.create_task(client())
            yield
            stop.set()

    async def finishes(self, count):
        goal = len(self.finished) + count
        await eventually(lambda: len(self.finished) >= goal)

    def stored(self, status="complete"):
        with self.tap.database() as database:
            query = "SELECT id, answer FROM turns JOIN details USING (seq) WHERE status = ?"
            return dict(database.execute(query, [status]))

    def peak_mb(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.tap.process.pid}/status").read_text())[1]) / 1024

    async def check(self, more_mb=40):
        await self.ask()
        await eventually(lambda: self.finished.keys() <= self.stored().keys())
        assert self.finished.items() <= self.stored().items()
        with self.tap.database() as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert [path.name for path in self.tap.data_dir.iterdir() if "damaged" in path.name] == []
        assert self.peak_mb() - self._memory_before < more_mb
        assert await self.tap.metric("thinktap_recording_failures_total", reason="error") == 0
        await eventually(self._is_idle)

    async def _is_idle(self):
        return await self.tap.metric("thinktap_requests_in_flight") == 0


@pytest.fixture
def traffic(tap_process, upstream):
    return Traffic(tap_process, upstream)


async def test_a_kill_under_load(traffic, tap_process):
    async with traffic.flowing(clients=8, tolerating=[httpx.TransportError]):
        await traffic.finishes(60)
        await tap_process.kill()
    await tap_process.start()
    await traffic.check()


@pytest.mark.parametrize("room", [0, 100_000], ids=["for the log too", "in the middle of a write"])
async def test_a_full_disk(traffic, tap_process, room):
    from resource import RLIMIT_FSIZE, prlimit

    await traffic.ask()
    limit = room and room + (tap_process.data_dir / "thinktap.db-wal").stat().st_size
    usual = prlimit(tap_process.process.pid, RLIMIT_FSIZE)
    async with traffic.flowing():
        prlimit(tap_process.process.pid, RLIMIT_FSIZE, (limit, usual[1]))
        await eventually(lambda: tap_process.metric("thinktap_recording_failures_total", reason="retry"))
        await traffic.finishes(30)
        assert await tap_process.metric("thinktap_recording_queue_length") >= 30
        assert await tap_process.turns()
        prlimit(tap_process.process.pid, RLIMIT_FSIZE, usual)
        await traffic.finishes(10)
    await traffic.check()
    await tap_process.prints("can be written again")


async def test_a_database_locked_for_ten_seconds(traffic, tap_process):
    async with traffic.flowing(pause_s=0.2):
        await traffic.finishes(4)
        with tap_process.database() as database:
            database.execute("BEGIN IMMEDIATE")
            await asyncio.gather(asyncio.sleep(10), traffic.finishes(30))
            assert await tap_process.metric("thinktap_recording_queue_length") >= 26
    await traffic.check()


async def test_the_server_dies_in_mid_stream_and_comes_back(traffic, tap_process, upstream):
    await traffic.ask()
    upstream.queue(*[Reply(["Half", Gate()])] * 2)
    async with tap_process.asking() as first, tap_process.asking(api="messages") as second:
        await asyncio.gather(first.sees(b"Half"), second.sees(b"Half"))
        await upstream.stop()
        endings = await asyncio.gather(first.task, second.task, return_exceptions=True)
    assert all(isinstance(ending, httpx.TransportError) for ending in endings)
    assert (await tap_process.ask()).status_code == 502
    await upstream.start()
    await traffic.check()
    assert list(traffic.stored("interrupted").values()) == ["Half", "Half"]


async def test_a_client_that_stops_reading(traffic, tap_process, upstream):
    pieces = [content(" more") + data({"padding": "x" * MB})] * 60
    upstream.queue(Raw(*pieces, finish()))
    response = await tap_process.http.send(tap_process.request(), stream=True)
    async with traffic.flowing():
        await asyncio.gather(asyncio.sleep(2), traffic.finishes(20))
    # The server is made to wait, as it would be without a proxy.
    assert len(upstream.asked[0].sent) < 40 * MB
    assert (await response.aread() == b"".join(pieces) + finish()) is True
    traffic.finished[response.headers["X-Thinktap-Turn"]] = " more" * 60
    await traffic.check()


async def test_200_streams_at_once(traffic, tap_process, upstream):
    traffic.gate, traffic.shapes = Gate(), [shape for shape in SHAPES if shape[1]]
    async with asyncio.TaskGroup() as group:
        for _ in range(200):
            group.create_task(traffic.ask())
        await eventually(lambda: len(upstream.asked) == 200)
        assert await tap_process.metric("thinktap_requests_in_flight") == 200
        traffic.gate.open()
    assert len(traffic.finished) == 200
    await traffic.check(more_mb=60)


async def test_a_stream_far_past_every_limit(traffic, tap_process, upstream):
    piece, count = content("word " * 2000) * 800, 18
    upstream.queue(Raw(*[piece] * count, finish()))
    tap_process.configure("[review]\nenabled = false")
    response = await tap_process.http.send(tap_process.request(), stream=True)
    received, peaks = 0, {}
    async for chunk in response.aiter_raw():
        received += len(chunk)
        if received // LARGEST_STREAM not in peaks:
            peaks[received // LARGEST_STREAM] = traffic.peak_mb()
    assert received == len(piece) * count + len(finish())
    assert peaks[2] - peaks[1] < 10
    turn = await tap_process.turn(response)
    assert (turn["status"], turn["shortened"], len(turn["answer"])) == ("complete", True, LONGEST_TEXT)
    await traffic.check(more_mb=4 * LARGEST_STREAM / MB)
