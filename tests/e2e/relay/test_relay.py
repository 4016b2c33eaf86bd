"""The client gets what the server sent, and the server what the client sent."""

import asyncio
import gzip
import json
from contextlib import AsyncExitStack

import httpx
import pytest

from tests.support.messages import PATHS, request_body, user
from tests.support.script import Gate, Raw, Reply, content, data, dumps, eventually, finish, raw_json

every_api = pytest.mark.parametrize("api", PATHS)
streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
NO_PROBS = "[thoughts]\ntoken_probs = false"


@every_api
@streamed_or_not
async def test_bytes_are_identical_both_ways_when_nothing_is_added(tap, upstream, api, stream):
    tap.configure(NO_PROBS)
    response = await tap.ask("Où est Canberra ?", api=api, stream=stream)
    (received,) = upstream.asked
    assert (received.target, received.body) == (PATHS[api], response.request.content)
    assert (response.status_code, response.content) == (200, received.sent)
    assert response.headers["Content-Type"] == ("text/event-stream" if stream else "application/json")
    assert (await tap.turn(response))["answer"] == "The capital is Canberra."


@every_api
async def test_each_event_arrives_before_the_next_is_sent(tap, upstream, api):
    thought, answered = Gate(), Gate()
    upstream.queue(Reply(reasoning=["pondering", thought], answer=["first", answered, " second"]))
    async with tap.asking(api=api) as live:
        await live.sees(b"pondering")
        thought.open()
        await live.sees(b"first")
        answered.open()
        await live.task
    assert b"second" in live.body


async def test_text_that_may_become_a_tag_is_not_kept_from_the_client(tap, upstream):
    gate = Gate()
    upstream.queue(Reply(["<thi", gate, "ck fog"]))
    async with tap.asking() as live:
        await live.sees(b"<thi")


EURO = content("€")
FRAMINGS = {
    "keep-alive comments": ([b":\n\n", b": busy\n\n", content("Hi"), b":\n\n"], "Hi"),
    "a character split between reads": (
        [EURO[: EURO.index(b"\xac")], EURO[EURO.index(b"\xac") :]],
        "€",
    ),
    "unicode line separators": ([content("a\u2028b\u2029c\x85d")], "a\u2028b\u2029c\x85d"),
    "CRLF and no space": ([b'data:{"choices":[{"index":0,"delta":{"content":"a"}}]}\r', b"\n\r\n"], "a"),
    "a byte at a time": ([bytes([byte]) for byte in content("né")], "né"),
    "many events in one write": ([content("a") + content("b") + content("c")], "abc"),
    "a 2 MB line": ([content("x" * 2_000_000)], "x" * 2_000_000),
    "no choices": ([data({"choices": []}), content("Hi"), data({"choices": []})], "Hi"),
    "unknown fields and events": ([data({"zzz": [1]}), b"event: ping\nid: 4\ndata: {}\n\n", content("Hi")], "Hi"),
    "data that is not JSON": ([b"data: still loading\n\n", b"data: \xff\xfe\n\n", content("Hi")], "Hi"),
    "JSON of another shape": ([data([1]), data({"choices": 3}), data({"choices": [None]}), content("Hi")], "Hi"),
}


@pytest.mark.parametrize("name", FRAMINGS)
async def test_any_framing_is_relayed_exactly_and_read(tap, upstream, name):
    pieces, answer = FRAMINGS[name]
    upstream.queue(Raw(*pieces, finish()))
    response = await tap.ask()
    assert response.content == upstream.asked[0].sent
    turn = await tap.turn(response)
    assert (turn["status"], turn["answer"]) == ("complete", answer)


@pytest.mark.parametrize("ending", [finish()[:-2], finish().partition(b"data: [DONE]")[0], finish() + b": bye\n\nx"])
async def test_the_end_of_a_stream_is_relayed_however_it_looks(tap, upstream, ending):
    upstream.queue(Raw(content("Hi"), ending))
    response = await tap.ask()
    assert response.content == upstream.asked[0].sent
    assert (await tap.turn(response))["status"] == "complete"


@pytest.mark.parametrize("status", [200, 404])
async def test_a_compressed_reply_agrees_with_its_header(tap, upstream, status):
    body = content("Hi") + finish()
    upstream.queue(Raw(gzip.compress(body), status=status, headers={"Content-Encoding": "gzip"}))
    response = await tap.ask()
    assert (response.status_code, response.content) == (status, body)
    assert (await tap.turn(response))["answer"] == ("Hi" if status == 200 else "")


@pytest.mark.parametrize("path", [PATHS["chat"], "/tokenize"])
async def test_a_compressed_request_agrees_with_its_header(tap, upstream, path):
    tap.configure(NO_PROBS)
    body = dumps(request_body("chat", "Squeezed"))
    await tap.http.post(tap.proxy_url + path, content=gzip.compress(body), headers={"Content-Encoding": "gzip"})
    (received,) = [request for request in upstream.requests if request.target == path]
    assert (gzip.decompress(received.body) if "Content-Encoding" in received.headers else received.body) == body


async def test_unknown_request_fields_reach_the_server(tap, upstream):
    fields = {"chat_template_kwargs": {"enable_thinking": False}, "zzz": 1, "seed": 2**64 + 1, "min_p": 0.1}
    response = await tap.ask(**fields)
    assert json.loads(response.request.content).items() <= upstream.asked[0].json.items()


async def test_a_large_image_reaches_the_server(tap, upstream):
    messages = [user([{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 3_000_000}}])]
    assert (await tap.ask(messages)).status_code == 200
    assert upstream.asked[0].json["messages"] == messages


@pytest.mark.parametrize("path", [PATHS["chat"], "/tokenize"])
async def test_headers_pass_except_our_own(tap, upstream, path):
    theirs = {"Authorization": "Bearer key", "X-Api-Key": "key", "User-Agent": "app/1", "X-Custom": "a, b"}
    ours = {f"X-Thinktap-{name}": "chat" for name in ("Agent", "Conversation", "Kind", "Label", "Future")}
    ours |= {"x-thinktap-meta": "{}", "X-Thinktap-Record": "on"}
    upstream.pages[path] = reply = Raw(content("Hi"), finish(), headers={"X-Request-Id": "r7"})
    upstream.queue(reply)
    response = await tap.http.post(tap.proxy_url + path, json=request_body("chat", "Hi"), headers=theirs | ours)
    (headers,) = [request.headers for request in upstream.requests if request.target == path]
    assert {name: headers.get(name) for name in theirs} == theirs
    assert [name for name in headers if name.lower().startswith("x-thinktap")] == []
    assert headers["Host"] == f"127.0.0.1:{upstream.port}"
    assert (response.headers["X-Request-Id"], response.headers["Server"]) == ("r7", "llama.cpp")


async def test_one_clients_cookies_never_reach_the_server_for_another(tap, upstream):
    upstream.queue(Raw(content("Hi"), finish(), headers={"Set-Cookie": "session=first"}))
    assert (await tap.ask()).headers["Set-Cookie"] == "session=first"
    tap.http.cookies.clear()
    await tap.ask()
    assert "Cookie" not in upstream.asked[1].headers


@pytest.mark.parametrize("prefix", ["", "/agent/luna"])
@pytest.mark.parametrize(
    ("method", "target", "body"),
    [
        ("GET", "/", b""),
        ("GET", "/v1/models", b""),
        ("GET", "/props?model=a%2Fb&x=1+2&x=%20", b""),
        ("GET", "/v1/models/org%2Fname", b""),
        ("GET", "/metrics", b""),
        ("GET", PATHS["chat"], b""),
        ("POST", "/v1/embeddings", b'{"input":  "a"}'),
        ("POST", "/v1/messages/count_tokens", b'{"messages": []}'),
        ("PUT", "/api/blobs/1", bytes(range(256))),
        ("DELETE", "/api/delete", b'{"model": "m"}'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_other_routes_pass_through_unrecorded(tap, upstream, prefix, method, target, body):
    response = await tap.http.request(method, tap.proxy_url + prefix + target, content=body, headers={"X-Mine": "1"})
    direct = await tap.http.request(method, upstream.url + target, content=body)
    (received,) = [request for request in upstream.requests if "X-Mine" in request.headers]
    assert (received.method, received.target, received.body) == (method, target, body)
    assert (response.status_code, response.content) == (direct.status_code, direct.content)
    assert response.headers["Content-Type"] == direct.headers["Content-Type"]
    assert await tap.turns(kind="all") == []


async def test_the_web_ui_gets_its_compressed_assets_redirects_and_heads(tap, upstream):
    script = gzip.compress(b"start()")
    upstream.pages["/bundle.js"] = Raw(script, content_type="text/javascript", headers={"Content-Encoding": "gzip"})
    upstream.pages["/old"] = Raw(b"", status=302, content_type="text/html", headers={"Location": "/"})
    asset = await tap.http.get(tap.proxy_url + "/bundle.js", headers={"Accept-Encoding": "gzip"})
    assert asset.content == b"start()"
    assert [r.headers["Accept-Encoding"] for r in upstream.requests if r.target == "/bundle.js"] == ["gzip"]
    redirect = await tap.http.get(tap.proxy_url + "/old")
    assert (redirect.status_code, redirect.headers["Location"]) == (302, "/")
    head = await tap.http.head(tap.proxy_url + "/bundle.js")
    assert (head.status_code, head.headers["Content-Length"]) == (200, str(len(script)))


async def test_an_unrecorded_stream_is_not_buffered_and_ends_when_its_client_leaves(tap, upstream):
    upstream.pages["/api/chat"] = Raw(b'{"done": false}\n', Gate(), b"{}\n", content_type="application/x-ndjson")
    async with tap.http.stream("POST", tap.proxy_url + "/api/chat", json={}) as response:
        async for line in response.aiter_lines():
            assert line == '{"done": false}'
            break
    await eventually(lambda: any(request.hung_up for request in upstream.requests))


async def test_a_query_does_not_stop_a_route_from_being_recorded(tap, upstream):
    response = await tap.http.post(tap.proxy_url + "/v1/messages?beta=true", json=request_body("messages", "Hi"))
    assert upstream.asked[0].target == "/v1/messages?beta=true"
    assert (await tap.turn(response))["user_text"] == "Hi"


@every_api
@streamed_or_not
async def test_a_refusal_keeps_its_status_and_body(tap, upstream, api, stream):
    refusal = raw_json({"error": {"message": "too long"}}, 400)
    upstream.queue(refusal, refusal)
    response = await tap.ask(api=api, stream=stream)
    assert (response.status_code, response.content) == (400, refusal.pieces[0])
    turn = await tap.turn(response)
    assert turn["status"] == "error"
    assert "too long" in turn["rounds"][0]["error"]


async def test_requests_straight_after_a_stream_each_generate_once(tap, upstream):
    assert [(await tap.ask()).status_code for _ in range(5)] == [200] * 5
    assert len(upstream.asked) == 5


async def test_more_than_a_hundred_streams_run_at_once_without_mixing(tap, upstream):
    gate = Gate()
    upstream.queue(*[lambda received: Reply([gate, received.json["messages"][0]["content"]])] * 110)
    async with AsyncExitStack() as stack:
        streams = [await stack.enter_async_context(tap.asking(f"<{n}>")) for n in range(110)]
        await eventually(lambda: len(upstream.asked) == 110)
        gate.open()
        await asyncio.gather(*(live.task for live in streams))
    assert all(f"<{n}>".encode() in live.body for n, live in enumerate(streams))
    await tap.restart()
    assert {(t["user_text"], t["answer"]) for t in await tap.turns(limit=110)} == {(f"<{n}>",) * 2 for n in range(110)}


@pytest.mark.parametrize("before", [[], [content("x")]], ids=["before the headers", "in mid-stream"])
async def test_an_hour_of_silence_is_no_timeout(tap, upstream, monkeypatch, before):
    gate = Gate()
    upstream.queue(Raw(*before, gate, content("late"), finish()))
    tap.http.timeout = httpx.Timeout(None)
    async with tap.asking() as live:
        await gate.reached()
        await live.sees(b"".join(before))
        loop = asyncio.get_running_loop()
        clock = loop.time
        monkeypatch.setattr(loop, "time", lambda: clock() + 3600)
        await asyncio.sleep(0.05)
        gate.open()
        await live.sees(b"[DONE]")
    assert (await tap.turn(live.response))["status"] == "complete"
