"""A stream that names its conversation outlives its connection, if the server's own would."""

import asyncio

import httpx
import pytest

from tests.support.script import DONE, DROP, Gate, Raw, Reply, eventually, raw_json
from tests.support.tap import payloads

NAMED = {"X-Conversation-Id": "talk::tiny"}


@pytest.fixture(autouse=True)
def _can_resume(upstream):
    upstream.pages["/v1/streams/lookup"] = raw_json([])


async def hang_up_midway(tap, upstream, rest=(" two",), headers=None):
    gate = Gate()
    upstream.queue(Reply(["One", gate, *rest]))
    async with tap.asking(headers=NAMED | (headers or {})) as live:
        await live.sees(b"One")
    await look_up(tap)  # by its answer, the hang-up has been noticed
    return live, gate


async def look_up(tap, **options):
    asked = {"conversation_ids": ["talk", {}]}
    return (await tap.http.post(f"{tap.proxy_url}/v1/streams/lookup", json=asked, **options)).json()


def stream(tap, method="GET", offset=0, **options):
    query = {"conv_id": "talk::tiny", "from": offset}
    return tap.http.request(method, f"{tap.proxy_url}/v1/stream", params=query, **options)


@pytest.mark.parametrize("record", ["on", "off"])
async def test_it_resumes_at_the_clients_own_offset(tap, upstream, record):
    live, gate = await hang_up_midway(tap, upstream, headers={"X-Thinktap-Record": record})
    (found,) = await look_up(tap)
    assert (found["conversation_id"], found["is_done"], found["total_bytes"]) == ("talk::tiny", False, len(live.body))
    readers = asyncio.gather(stream(tap, offset=len(live.body)), stream(tap))
    await look_up(tap)
    gate.open()
    rest, whole = await readers
    assert live.body + rest.content == whole.content == (await stream(tap)).content
    assert (
        "".join(each["choices"][0]["delta"].get("content") or "" for each in payloads(whole.content)[:-1]) == "One two"
    )
    assert b"logprobs" not in whole.content
    assert (await look_up(tap))[0]["is_done"]
    assert [(turn["status"], turn["answer"]) for turn in await tap.turns()] == [("complete", "One two")][
        : record == "on"
    ]


async def test_a_withheld_reply_cannot_be_had_by_resuming(tap, upstream):
    tap.configure("receipts = { mode = 'hold', wait_s = 0.05 }")
    upstream.queue(Reply(["Canberra", gate := Gate()]))
    async with tap.asking(headers=NAMED):
        await gate.reached()
    gate.open()
    resumed = (await stream(tap)).text
    assert "nobody decided" in resumed
    assert "Canberra" not in resumed


async def test_stop_hangs_up_on_the_server(tap, upstream):
    live, _ = await hang_up_midway(tap, upstream)
    assert (await stream(tap, "DELETE")).status_code == 204
    await eventually(lambda: upstream.asked[0].hung_up)
    assert (await tap.turn(live.response, "cancelled"))["answer"] == "One"
    assert (await look_up(tap), (await stream(tap)).status_code) == ([], 404)


async def test_stop_works_before_the_first_byte(tap, upstream):
    upstream.queue(Raw(gate := Gate()))
    async with tap.asking(headers=NAMED) as live:
        await gate.reached()
        await stream(tap, "DELETE")
        await live.task
    assert (await tap.only_turn())["status"] == "cancelled"


async def test_a_new_reply_ends_the_conversations_last(tap, upstream):
    live, _ = await hang_up_midway(tap, upstream)
    second = await tap.ask("And now?", headers=NAMED)
    await tap.turn(live.response, "cancelled")
    assert (await stream(tap)).content == second.content


async def test_with_an_older_server_a_hang_up_still_stops_it(tap, upstream):
    upstream.pages.clear()
    live, _ = await hang_up_midway(tap, upstream)
    await eventually(lambda: upstream.asked[0].hung_up)
    await tap.turn(live.response, "cancelled")


async def test_only_the_same_key_finds_reads_or_stops_it(tap, upstream):
    key = {"Authorization": "Bearer mine"}
    await hang_up_midway(tap, upstream, headers=key)
    for other in ({}, {"Authorization": "Bearer other"}):
        assert await look_up(tap, headers=other) == []
        assert [(await stream(tap, method, headers=other)).status_code for method in ("GET", "DELETE")] == [404, 404]
    assert len(await look_up(tap, headers=key)) == 1


async def test_the_servers_failures_stay_failures(tap, upstream):
    upstream.queue(raw_json({"error": {"message": "busy"}}, 503))
    refused = await tap.ask(headers=NAMED)
    assert (refused.status_code, refused.content, await look_up(tap)) == (503, upstream.asked[0].sent, [])
    live, gate = await hang_up_midway(tap, upstream, [DROP])
    gate.open()
    with pytest.raises(httpx.RemoteProtocolError):
        await stream(tap)
    await tap.turn(live.response, "interrupted")


async def test_what_is_kept_is_bounded(tap, monkeypatch):
    monkeypatch.setattr("proxy.http.kept_stream.LARGEST_KEPT_STREAM", 1500)
    monkeypatch.setattr("proxy.http.resuming.MOST_KEPT_BYTES", 30_000)
    whole = (await tap.ask(headers=NAMED)).content
    assert [(await stream(tap, offset=offset)).status_code for offset in (0, -1, "x")] == [400] * 3
    assert (await stream(tap, offset=len(whole) - len(DONE))).content == DONE
    monkeypatch.setattr("proxy.http.resuming.KEPT_STREAM_S", 0)
    await tap.ask(headers={"X-Conversation-Id": "talk"})

    async def is_forgotten():
        return not await look_up(tap)

    await eventually(is_forgotten)


@pytest.mark.parametrize(("finishes", "status"), [(True, "complete"), (False, "interrupted")])
async def test_stopping_thinktap_waits_for_it_as_for_any_reply(tap, upstream, finishes, status):
    if finishes:
        tap.shutdown_s = 30
        await tap.restart()
    live, gate = await hang_up_midway(tap, upstream)
    if finishes:
        asyncio.get_running_loop().call_later(0.1, gate.open)
    await tap.restart()
    assert (await tap.turn(live.response))["status"] == status
