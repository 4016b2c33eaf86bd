"""An agent's very long turn, in the real process: it stays one turn, and leaves room for other clients."""

import asyncio

from tests.support.messages import assistant, result, user
from tests.support.script import Call, Raw, Reply, delta, entry, eventually, finish

QUIET = "review.enabled = false"
AGENT, OTHER = {"X-Thinktap-Agent": "builder"}, {"X-Thinktap-Agent": "chat"}
TOKENS_A_CHUNK = 100


class Loop:
    def __init__(self, tap, upstream, task="Build it"):
        self.tap, self.upstream = tap, upstream
        self.messages = [user(task)]
        self.turn_ids = set()

    async def round(self, tokens):
        call = Call("step", id=f"call_{len(self.messages)}")
        thinking = delta([entry(" so")] * TOKENS_A_CHUNK, reasoning_content=" so" * TOKENS_A_CHUNK)
        calling = delta(tool_calls=[{"index": 0} | assistant("", call)["tool_calls"][0]])
        await self._ask(Raw(thinking * (tokens // TOKENS_A_CHUNK), calling, finish("tool_calls")))
        self.messages += [assistant("", call), result(call, "Done")]

    async def end(self):
        await self._ask(Reply("Built."))

    async def tokens_by_round(self):
        (turn_id,) = self.turn_ids
        return [len(round_["tokens"]) for round_ in (await self.tap.turn(turn_id, "complete"))["rounds"]]

    async def _ask(self, reply):
        self.upstream.queue(reply)
        response = await self.tap.ask(self.messages, tools=["step"], headers=AGENT)
        self.turn_ids.add(response.raise_for_status().headers["X-Thinktap-Turn"])


async def drained(tap):
    async def is_empty():
        return not (await tap.get("/healthz")).json()["recording"]["waiting"]

    await eventually(is_empty)


async def test_a_restart_does_not_split_a_loop_of_150000_tokens(start_tap, upstream):
    tap = await start_tap(upstream.url, config=QUIET, process=True)
    loop = Loop(tap, upstream)
    for _ in range(10):
        await loop.round(15_000)
    await tap.restart()
    await loop.round(100)
    await drained(tap)
    await tap.kill()
    await tap.start()
    await loop.end()
    assert await loop.tokens_by_round() == [15_000] * 10 + [100, 1]
    assert len(await tap.turns()) == 1


async def test_loops_that_go_on_together_after_a_restart_are_not_split(start_tap, upstream):
    tap = await start_tap(upstream.url, config=QUIET, process=True)
    loops = [Loop(tap, upstream, f"Build part {number}") for number in range(4)]
    for loop in loops:
        for _ in range(5):
            await loop.round(30_000)
    await tap.restart()
    await tap.record()

    async def end(loop, delay_s):
        await asyncio.sleep(delay_s)  # so that it comes while another loop is being read back
        await loop.end()

    await asyncio.gather(*map(end, loops, (0, 0, 0, 0.15)))
    assert [len(loop.turn_ids) for loop in loops] == [1] * 4


async def test_a_turn_of_300000_tokens_leaves_room_for_another_client(start_tap, upstream):
    tap = await start_tap(upstream.url, config=QUIET, process=True)
    loop = Loop(tap, upstream)
    with tap.database() as db:
        # The lock makes sure that saves are still in the queue when the next ones come.
        db.execute("BEGIN IMMEDIATE")
        for _ in range(9):
            await loop.round(30_000)
        for number in range(10):
            await tap.ask(f"Beside a full queue {number}", headers=OTHER)
        db.execute("ROLLBACK")
        await drained(tap)
        await loop.round(30_000)
        await drained(tap)
        db.execute("BEGIN IMMEDIATE")
        for number in range(11):
            await loop.round(100)
            await tap.ask(f"Beside small rounds {number}", headers=OTHER)
        await loop.end()
        db.execute("ROLLBACK")
    await drained(tap)
    assert await tap.metric("thinktap_recording_failures_total", reason="overflow") == 0
    assert len(await tap.turns(agent="chat")) == 21
    assert await loop.tokens_by_round() == [30_000] * 10 + [100] * 11 + [1]
