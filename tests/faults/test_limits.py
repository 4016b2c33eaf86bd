"""Past each limit there is a quick refusal, or the reply is relayed and the record is marked as shortened."""

import tracemalloc

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.limits import LARGEST_EVENT
from proxy.wire.dialects.registry import CHAT, RECORDED_ROUTES
from proxy.wire.sse import EventSplitter, Fragment
from proxy.wire.tap import Tap
from tests.support.messages import PATHS
from tests.support.process import thinktap
from tests.support.properties import cut, cut_points, seeded
from tests.support.script import DROP, Call, Gate, Raw, Reply, content, data, delta, entry, event, eventually, finish
from tests.support.tap import spelled

SMALL = 4000
WORDS = [f" word{number}" for number in range(100)]
REPLACING = '[adaptive]\nenabled = true\nalways = true\ndelivery = "replace"'


@pytest.fixture
def small_events(monkeypatch):
    for module in ("proxy.wire.sse", "proxy.http.relay"):
        monkeypatch.setattr(f"{module}.LARGEST_EVENT", SMALL)


@pytest.fixture
def small_streams(monkeypatch):
    monkeypatch.setattr("proxy.wire.tap.LARGEST_STREAM", SMALL)


def nested(depth):
    return b"[" * depth + b"]" * depth


def assert_only_shortened(turn):
    assert (turn["shortened"], turn["status"], turn["assists"]) == (True, "complete", [])
    assert not {"cut_off", "no_answer", "bad_tool_call"} & {flag["code"] for flag in turn["flags"]}


async def test_a_2_mb_event_is_recorded_whole(tap, upstream):
    tap.configure("[review]\nenabled = false")
    text = "x" * 2**21
    upstream.queue(Raw(content(text), finish()))
    turn = await tap.record()
    assert (turn["shortened"], turn["answer"] == text) == (False, True)


async def test_30000_tokens_are_recorded_whole(tap, upstream):
    tap.configure("[review]\nenabled = false")
    upstream.queue(Raw(delta([entry(" so")], content=" so") * 30_000, finish()))
    turn = await tap.record()
    assert (turn["shortened"], len(turn["rounds"][0]["tokens"])) == (False, 30_000)


async def test_an_event_past_the_real_limit_is_relayed_and_shown_as_shortened(tap, upstream):
    upstream.queue(Raw(content("Start"), content("x" * (LARGEST_EVENT + 2**20)), content("end"), finish()))
    response = await tap.ask()
    assert (response.content == upstream.asked[0].sent) is True
    turn = await tap.turn(response)
    assert_only_shortened(turn)
    assert turn["answer"] == "Start"
    assert "Shortened" in (await thinktap(tap, "show", turn["id"])).out
    assert '"shortened":true' in (await thinktap(tap, "export")).out


@pytest.mark.parametrize("api", PATHS)
async def test_a_long_stream_reaches_the_client_as_a_short_one_would(tap, upstream, api, monkeypatch):
    upstream.queue(*[Reply(WORDS)] * 2)
    usual = await tap.ask(api=api, max_tokens=999, max_output_tokens=999)
    monkeypatch.setattr("proxy.wire.tap.LARGEST_STREAM", len(upstream.asked[0].sent) // 3)
    response = await tap.ask(api=api, max_tokens=999, max_output_tokens=999)
    assert response.content == usual.content
    turn = await tap.turn(response)
    assert_only_shortened(turn)
    assert len(turn["answer"]) < len("".join(WORDS))
    assert "".join(WORDS).startswith(turn["answer"])
    assert (turn["rounds"][0]["finish_reason"], turn["rounds"][0]["usage"]["completion_tokens"]) == ("stop", 100)


async def test_a_shortened_reply_that_was_really_cut_off_is_flagged(tap, upstream, small_streams):
    upstream.queue(Reply(WORDS, cut_off=True))
    turn = await tap.record()
    assert turn["shortened"]
    assert "cut_off" in [flag["code"] for flag in turn["flags"]]


async def test_a_reply_held_for_a_replacement_is_let_go(tap, upstream, small_streams):
    tap.configure(REPLACING)
    gate = Gate()
    upstream.queue(Reply([*WORDS, gate]))
    async with tap.asking() as live:
        await live.sees(b"word99")
        gate.open()
        await live.task
    assert_only_shortened(await tap.turn(live.response))
    assert len(upstream.asked) == 1


async def test_a_shortened_second_look_is_not_delivered(tap, upstream, small_streams):
    tap.configure(REPLACING)
    upstream.queue(Reply("Sydney."), *[Reply(["Canberra.", *WORDS])] * 2)
    response = await tap.ask("What is the capital of Australia?")
    assert b"Sydney" in response.content
    assert [assist["outcome"] for assist in (await tap.turn(response))["assists"]] == ["failed"]


@pytest.mark.parametrize(
    ("limit", "reply"),
    [
        ("LONGEST_TEXT", Reply(WORDS)),
        ("LONGEST_TEXT", Reply("Yes.", WORDS)),
        ("LONGEST_TEXT", Reply(calls=[Call("clock", '{"zone": "%s"}' % ("x" * 99))])),
        ("MOST_TOKENS", Reply(WORDS)),
        ("MOST_CALLS", Reply(calls=[Call("clock", id=f"call_{number}") for number in range(51)])),
    ],
)
@pytest.mark.parametrize("stream", [True, False])
async def test_a_round_keeps_its_start(tap, upstream, monkeypatch, limit, reply, stream):
    monkeypatch.setattr(f"proxy.wire.reply.{limit}", 50)
    upstream.queue(reply)
    turn = await tap.record(stream=stream)
    (kept,) = turn["rounds"]
    calls = "".join(call["id"] + call["name"] + call["arguments"] for call in kept["tool_calls"])
    sizes = {
        "LONGEST_TEXT": len(kept["reasoning"] + kept["answer"] + calls),
        "MOST_TOKENS": sum(token["logprob"] is not None for token in kept["tokens"]),
        "MOST_CALLS": len(kept["tool_calls"]),
    }
    assert turn["shortened"]
    assert sizes[limit] == (0 if limit == "MOST_TOKENS" and not stream else 50)
    assert not kept["tokens"] or spelled(kept, "answer") == kept["answer"]


async def test_a_long_question_is_sent_whole(tap, upstream, monkeypatch):
    monkeypatch.setattr("proxy.recorder.LONGEST_QUESTION", 5)
    turn = await tap.record("Hello there")
    assert (turn["shortened"], turn["user_text"]) == (True, "Hello")
    assert b"Hello there" in upstream.asked[0].body


async def test_a_huge_blocking_reply_is_relayed_unread(tap, upstream, small_events):
    upstream.queue(Reply(WORDS))
    response = await tap.ask(stream=False)
    assert response.content == upstream.asked[0].sent
    assert_only_shortened(await tap.turn(response))


@pytest.mark.parametrize(("status", "last"), [(500, b"end"), (200, DROP)])
async def test_a_huge_blocking_failure_is_not_gathered(tap, upstream, small_events, status, last):
    gate = Gate()
    upstream.queue(Raw(b"x" * 2**17 + b"!", gate, last, b".", status=status, content_type="application/json"))
    async with tap.asking(stream=False) as live:
        await live.sees(b"!")
        gate.open()
        await eventually(live.task.done)
    assert isinstance(live.task.exception(), httpx.TransportError) if last is DROP else live.body.endswith(b"!end.")
    assert (await tap.turn(live.response, "error"))["shortened"]


async def test_an_ending_that_is_too_large_to_read_is_no_interruption(tap, upstream, small_events):
    ending = event("response.completed", response={"padding": "x" * 2 * SMALL})
    upstream.queue(Raw(event("response.output_text.delta", delta="Hi"), ending[:-9], gate := Gate(), ending[-9:]))
    async with tap.asking(api="responses") as live:
        await live.sees(b"xxx")
        gate.open()
        await live.task
    assert live.body == upstream.asked[0].sent
    assert_only_shortened(await tap.turn(live.response))


ENDLESS = {
    "text": (b"", content("word " * 200)),
    "a line": (b"data: ", b"x" * 1000),
    "a call": (b"", delta(tool_calls=[{"index": 0, "function": {"name": "f", "arguments": "x" * 1000}}])),
    "events after the finish": (finish(), data({"padding": "x" * 1000})),
    "comments": (content("Hi"), b": %b\n\n" % (b"x" * 1000)),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_stream_takes_no_more_memory(name, small_events, small_streams):
    start, piece = ENDLESS[name]
    tap = Tap(CHAT, {}, pytest.fail, holds=[lambda _: True])
    tracemalloc.start()
    try:
        relayed = len(tap.feed(start)) + sum(len(tap.feed(piece)) for _ in range(1000))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    tap.end()
    assert relayed + len(tap.release()) == len(start) + 1000 * len(piece)
    assert peak < 200 * len(piece)


def test_choices_are_bounded_on_the_native_api():
    tap = Tap(RECORDED_ROUTES[PATHS["native"]], {}, pytest.fail)
    tap.feed(b"".join(data({"index": index, "content": "a"}) for index in range(500)))
    assert len(tap.reply.choices) == 129


@seeded
@given(st.lists(st.integers(1, 40), max_size=5), st.sampled_from([b"\n\n", b"\r\n\r\n"]), cut_points)
def test_events_after_an_oversized_one_are_whole_again(lengths, blank, points):
    events = [b"x" * length + blank for length in lengths]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("proxy.wire.sse.LARGEST_EVENT", 16)
        splitter = EventSplitter()
        pieces = [piece for part in cut(b"".join(events), points) for piece in splitter.feed(part)]
    assert b"".join(pieces) + splitter.end() == b"".join(events)
    whole = [piece.strip() for piece in pieces if type(piece) is not Fragment and piece.strip()]
    assert set(whole) <= {each.strip() for each in events}
    assert [each for each in whole if len(each) <= 12] == [b"x" * length for length in lengths if length <= 12]


@pytest.mark.parametrize("settings", ["", "[adaptive]\nfirst_budget = 10"])
@pytest.mark.parametrize(("depth", "status"), [(300, 200), (1020, 200), (1030, 400), (100_000, 400)])
async def test_a_deeply_nested_request_is_recorded_or_refused(tap, upstream, settings, depth, status):
    tap.configure(settings)
    upstream.queue(Raw(content("Hi"), finish()))
    body = b'{"stream":true,"messages":[{"role":"user","content":"Hi?","more":%b}]}' % nested(depth)
    response = await tap.http.post(tap.proxy_url + PATHS["chat"], content=body)
    assert response.status_code == status
    if status == 400:
        assert ("nested too deeply" in response.text, upstream.asked) == (True, [])
    else:
        assert nested(depth) in upstream.asked[0].body
        assert (await tap.turn(response))["answer"] == "Hi"


@pytest.mark.parametrize("depth", [300, 1010, 5000])
@pytest.mark.parametrize("field", [b"timings", b"error"])
@pytest.mark.parametrize("stream", [True, False])
async def test_a_deeply_nested_reply_is_relayed_and_has_a_turn(tap, upstream, depth, field, stream):
    body = b'{"choices":[{"delta":{"content":"Hi"}}],"%b":{"a":%b}}' % (field, nested(depth))
    upstream.queue(Raw(b"data: %b\n\n" % body, finish()) if stream else Raw(body, content_type="application/json"))
    response = await tap.ask(stream=stream)
    assert response.content == upstream.asked[0].sent
    assert (await tap.turn(response))["shortened"] == (depth > 1024)


@pytest.mark.parametrize(
    "headers", [{"X-Thinktap-Label": "x" * 8200}, {f"X-{number}": "x" for number in range(130)}], ids=["long", "many"]
)
async def test_headers_past_the_limits_are_refused(tap, upstream, headers):
    assert (await tap.ask(headers=headers)).status_code == 400
    assert upstream.asked == []
    assert len((await tap.record(headers={"X-Thinktap-Label": "x" * 8000}))["label"]) == 200


async def test_an_overlong_header_from_the_server_is_a_502(tap, upstream):
    upstream.queue(Raw(content("Hi"), finish(), headers={"X-Long": "x" * 8200}))
    assert (await tap.ask()).status_code == 502
