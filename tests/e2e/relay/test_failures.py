"""Servers that fail, clients that leave, and input that is wrong."""

import asyncio
import json

import httpx
import pytest

from tests.support.messages import PATHS
from tests.support.script import (
    DONE,
    DROP,
    PATIENCE,
    Gate,
    Raw,
    Reply,
    content,
    data,
    event,
    eventually,
    finish,
    raw_json,
)

every_api = pytest.mark.parametrize("api", PATHS)

REPORTED = {
    "an error field": ("chat", [b'error: {"code":400,"message":"too long"}\n\n', DONE]),
    "an error frame": ("chat", [data({"error": {"message": "too long"}})]),
    "an error frame after text": ("chat", [content("Hi"), data({"error": {"message": "too long"}})]),
    "an error as a string": ("chat", [data({"error": "too long"}), DONE]),
    "an error event": ("chat", [b'event: error\ndata: {"error":{"message":"too long"}}\n\n']),
    "native": ("native", [data({"error": {"message": "too long"}})]),
    "messages": ("messages", [event("error", error={"type": "api_error", "message": "too long"})]),
    "responses": ("responses", [event("error", message="too long")]),
    "a failed response": (
        "responses",
        [event("response.failed", response={"status": "failed", "error": {"message": "too long"}})],
    ),
}


@pytest.mark.parametrize("name", REPORTED)
async def test_an_error_under_status_200_is_relayed_and_recorded(tap, upstream, name):
    api, pieces = REPORTED[name]
    upstream.queue(Raw(*pieces))
    response = await tap.ask(api=api)
    assert (response.status_code, response.content) == (200, b"".join(pieces))
    turn = await tap.turn(response)
    assert turn["status"] == "error"
    assert "too long" in turn["rounds"][0]["error"]


UNUSABLE = {
    "an empty stream": Raw(b""),
    "LM Studio's unknown route": raw_json({"error": "Unexpected endpoint or method."}),
    "a page": Raw(b"<h1>Sign in</h1>", content_type="text/html"),
    "a gateway's page": Raw(b"<h1>Bad \xff gateway</h1>", status=502, content_type="text/html"),
}


@pytest.mark.parametrize("name", UNUSABLE)
async def test_a_reply_without_a_reply_is_relayed_and_recorded_as_an_error(tap, upstream, name):
    upstream.queue(UNUSABLE[name])
    response = await tap.ask()
    assert (response.status_code, response.content) == (UNUSABLE[name].status, upstream.asked[0].sent)
    turn = await tap.turn(response)
    assert turn["status"] == "error"
    assert turn["rounds"][0]["error"]


@every_api
async def test_a_stream_that_breaks_breaks_for_the_client_too(tap, upstream, api):
    gate = Gate()
    upstream.queue(Reply(["Half", gate, DROP]))
    async with tap.asking(api=api) as live:
        await live.sees(b"Half")
        gate.open()
        await eventually(live.task.done)
    assert isinstance(live.task.exception(), httpx.TransportError)
    assert (await tap.turn(live.response, "interrupted"))["answer"] == "Half"


async def test_a_stream_that_ends_without_finishing_is_not_complete(tap, upstream):
    upstream.queue(Raw(content("Half")))
    async with tap.asking() as live:
        await eventually(live.task.done)
    turn = await tap.only_turn()
    assert (turn["status"], turn["answer"]) == ("interrupted", "Half")


@every_api
async def test_a_dead_server_gives_a_502_in_the_apis_shape(tap, upstream, api):
    await upstream.stop()
    response = await tap.ask(api=api)
    assert response.status_code == 502
    assert upstream.url in response.json()["error"]["message"]
    assert response.json().get("type") == ("error" if api == "messages" else None)
    assert (await tap.turn(response))["status"] == "error"


async def test_a_dead_server_gives_a_502_on_other_routes(tap, upstream):
    await upstream.stop()
    response = await tap.http.get(tap.proxy_url + "/v1/models")
    assert response.status_code == 502
    assert upstream.url in response.json()["error"]["message"]


@pytest.mark.parametrize("reply", [Raw(DROP), Raw(b'{"choi', DROP, b"ces", content_type="application/json")])
async def test_a_server_that_dies_with_a_blocking_request_is_not_asked_twice(tap, upstream, reply):
    upstream.queue(reply)
    assert (await tap.ask(stream=False)).status_code == 502
    assert len(upstream.asked) == 1


@pytest.mark.parametrize(
    ("stream", "pieces", "kept"),
    [(False, [], ""), (True, [], ""), (True, [b""], ""), (True, [content("Half")], "Half")],
    ids=["blocking", "before the headers", "before the first token", "in mid-stream"],
)
async def test_hanging_up_frees_the_server_and_keeps_the_partial_turn(tap, upstream, stream, pieces, kept):
    never = Gate()
    upstream.queue(Raw(*pieces, never))
    async with tap.asking("Long story?", stream=stream) as live:
        await never.reached()
        await live.sees(kept.encode())
    await eventually(lambda: upstream.asked[0].hung_up)
    turn = await tap.only_turn()
    assert (turn["status"], turn["user_text"], turn["answer"]) == ("cancelled", "Long story?", kept)
    assert await tap.metric("thinktap_requests_in_flight") == 0


async def test_hanging_up_after_the_last_event_is_no_cancellation(tap, upstream):
    upstream.queue(Raw(content("Hi"), finish(), Gate()))
    async with tap.asking() as live:
        await live.sees(b"[DONE]")
    await eventually(lambda: upstream.asked[0].hung_up)
    await tap.restart()
    assert (await tap.only_turn())["status"] == "complete"


@pytest.mark.parametrize(
    "body",
    [b'{"messages": [', b"", b"[1]", b"null", b"\xff\xfe", b"[" * 5000],
    ids=["cut short", "empty", "a list", "null", "not UTF-8", "deeply nested"],
)
async def test_invalid_json_goes_to_the_server_untouched(tap, upstream, body):
    response = await tap.http.post(tap.proxy_url + PATHS["chat"], content=body)
    (received,) = upstream.asked
    assert (received.body, response.status_code, response.content) == (body, 400, received.sent)


@every_api
@pytest.mark.parametrize("odd", [None, 7, [None, 7, [], {"role": 7, "content": {"a": 1}, "tool_calls": 7}]], ids=str)
async def test_json_of_the_wrong_shape_is_the_servers_to_judge(tap, upstream, api, odd):
    keys = ("messages", "input", "prompt", "system", "tools", "model", "n", "stream_options", "response_format")
    upstream.queue(*[raw_json({"error": {"message": "what?"}}, 400)] * 2)
    response = await tap.http.post(tap.proxy_url + PATHS[api], json=dict.fromkeys(keys, odd))
    assert (response.status_code, response.json()) == (400, {"error": {"message": "what?"}})
    assert upstream.asked[-1].body == response.request.content


async def test_an_oversized_body_is_refused_before_it_is_sent(tap, upstream):
    reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(tap.proxy_url).port)
    try:
        writer.write(
            f"POST {PATHS['chat']} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {300 << 20}\r\n\r\n".encode()
        )
        assert b" 413 " in await asyncio.wait_for(reader.readline(), PATIENCE)
    finally:
        writer.close()
    assert upstream.asked == []


@pytest.mark.parametrize("chunked", [False, True])
async def test_the_body_limit_is_a_setting(tap, upstream, chunked):
    async def chunks():
        yield body

    tap.configure("[proxy]\nmax_body_mb = 0.01")
    body = json.dumps({"prompt": "x" * 20_000}).encode()
    response = await tap.http.post(tap.proxy_url + PATHS["native"], content=chunks() if chunked else body)
    assert response.status_code == 413
    assert "proxy.max_body_mb" in response.json()["error"]["message"]
    assert upstream.asked == []
    assert (await tap.ask()).status_code == 200
