"""What a server sends after a finish reason is still part of the turn."""

import asyncio

import pytest

from tests.support.script import DONE, Gate, Raw, content, data


async def record_with_pause(tap, upstream, early, late, **options):
    gate = Gate()
    upstream.queue(Raw(*early, gate, *late))
    async with tap.asking(**options) as live:
        await gate.reached()
        await asyncio.sleep(0.4)
        gate.open()
        await live.task
    return await tap.turn(live.response)


async def test_late_usage_is_recorded(tap, upstream):
    early = [content("Hi"), data({"choices": [{"delta": {}, "finish_reason": "stop"}]})]
    turn = await record_with_pause(tap, upstream, early, [data({"choices": [], "usage": {"prompt_tokens": 3}}), DONE])
    assert turn["rounds"][0]["usage"]["prompt_tokens"] == 3


@pytest.mark.parametrize(
    ("fields", "count"),
    [({"prompt": ["a", "b"]}, 2), ({"n_cmpl": 2}, 2), ({"prompt": ["a", [1]], "n": 2}, 4), ({"prompt": [1, "a"]}, 1)],
)
async def test_every_choice_of_every_prompt_is_awaited(tap, upstream, monkeypatch, fields, count):
    monkeypatch.setattr("proxy.http.relay.CLOSING_WAIT_S", 0.01)
    events = [data({"index": index, "content": "x", "stop": True}) for index in range(count)]
    turn = await record_with_pause(tap, upstream, events[:-1], events[-1:], api="native", **fields)
    assert (turn["status"], len(await tap.turns(origin="choice"))) == ("complete", count - 1)
