import asyncio
import json
import socket
from contextlib import asynccontextmanager, closing
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.config.schema import Config
from proxy.exchange import Exchange
from proxy.records import Token
from proxy.snapshot import snapshot
from proxy.store import database
from proxy.store.write.turns import delete_turns, seq_of
from proxy.upstream.discovery import Server
from proxy.upstream.route import Route
from proxy.wire.dialects.registry import CHAT
from proxy.wire.reply import Delta
from tests.support.script import Call, Gate, Raw, Reply, content, data, delta, entry, eventually, finish
from tests.support.turns import make_turn
from viewer.live import routes
from viewer.live.round import LiveRound


class Watching:
    """Puts the events together as the page does."""

    def __init__(self):
        self.events = []
        self.turns = {}

    async def read(self, response):
        async for line in response.aiter_lines():
            if line.startswith("event: "):
                name = line.removeprefix("event: ")
            elif line.startswith("data: "):
                self.take(name, json.loads(line.removeprefix("data: ")))

    def take(self, name, event):
        self.events.append(event)
        if name == "gone":
            del self.turns[event["id"]]
        elif name == "turn":
            turn = self.turns.setdefault(event["id"], {"rounds": {}})
            turn |= event.get("facts", {})
            for change in event.get("rounds", []):
                apply(turn["rounds"].setdefault(change["number"], {}), change)

    async def turn(self, stage):
        return await eventually(lambda: next((turn for turn in self.turns.values() if turn["stage"] == stage), None))


def apply(round_, change):
    for name, value in change.items():
        is_text = name in ("thinking", "answer")
        round_[name] = ([] if value["afresh"] else round_[name]) + value["pieces"] if is_text else value


def text(round_, part):
    return "".join(piece for piece, _ in round_.get(part, []))


@asynccontextmanager
async def watching(tap):
    page = Watching()
    async with tap.http.stream("GET", tap.viewer_url + "/api/live") as response:
        page.task = asyncio.create_task(page.read(response))
        try:
            await eventually(lambda: page.events)
            yield page
        finally:
            page.task.cancel()
            await asyncio.gather(page.task, return_exceptions=True)


async def test_a_late_watcher_catches_up_and_then_gets_only_what_is_new(tap, upstream):
    first, second = Gate(), Gate()
    upstream.queue(Reply(["Canberra", second, "."], ["Not", " Sydney", first, "!"], probs={"Sydney": 0.25}))
    async with tap.asking("Capital?") as reply:
        await reply.sees(b"Sydney")
        async with watching(tap) as page:
            turn = await page.turn("thinking")
            assert turn["rounds"][0]["thinking"] == [["Not", pytest.approx(0.9)], [" Sydney", pytest.approx(0.25)]]
            assert (turn["question"], turn["context_used"]) == ("Capital?", None)
            first.open()
            await page.turn("answering")
            assert text(turn["rounds"][0], "thinking") == "Not Sydney!"
            assert json.dumps(page.events).count("Sydney") == 1
            second.open()
            await page.turn("complete")
    usage = (await tap.only_turn())["rounds"][0]["usage"]
    assert text(turn["rounds"][0], "answer") == "Canberra."
    assert turn["context_used"] == usage["prompt_tokens"] + usage["completion_tokens"]


async def test_text_without_a_probability_stays_unmeasured(tap, upstream):
    gate = Gate()
    upstream.queue(Raw(delta([entry(" back", 0.0)], content="held back"), gate, finish()))
    async with watching(tap) as page, tap.asking():
        assert (await page.turn("answering"))["rounds"][0]["answer"] == [["held", None], [" back", 1.0]]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<th", "ink>", "</th", "a", " b", "\n", "`", "猫"]), min_size=1),
    st.sampled_from(["", "a"]),
)
def test_inline_thinking_is_split_live_as_it_will_be_stored(chunks, in_field):
    request = CHAT.read_request({"stream": True})
    exchange = Exchange(Config(), Route(CHAT, None, Server(""), "/"), request, b"", None, make_turn())
    live, shown, choice = LiveRound(snapshot(exchange)), {}, exchange.reply.choices[0]
    choice.deltas.append(Delta(in_field))
    for chunk in chunks:
        choice.deltas.append(Delta("", chunk, [Token(chunk, "other", logprob=0.0)]))
        apply(shown, live.advance(snapshot(exchange)))
    stored = choice.to_round(exchange.config.thoughts.tags, False)
    assert (text(shown, "thinking"), text(shown, "answer")) == (stored.reasoning, stored.answer)
    assert all(chance == 1 for _, chance in shown.get("answer", []))


async def test_a_tool_loop_is_one_turn_that_passes_through_each_stage(tap, upstream):
    gate = Gate()
    upstream.queue(Reply(reasoning="Look it up.", calls=[Call("clock")]), Reply([gate, "Noon."]))
    call = {"id": "call_1", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Time?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "private result"},
    ]
    async with watching(tap) as page:
        await tap.ask(messages[:1])
        turn = await page.turn("awaiting_tools")
        assert turn["rounds"][0]["calls"][0]["name"] == "clock"
        async with tap.asking(messages):
            assert await page.turn("waiting") is turn
            gate.open()
            await page.turn("complete")
    assert (text(turn["rounds"][0], "thinking"), text(turn["rounds"][1], "answer")) == ("Look it up.", "Noon.")
    assert "private result" not in json.dumps(page.events)


async def test_a_key_in_an_error_is_not_shown(tap, upstream):
    upstream.queue(Raw(content("Hi"), data({"error": {"message": "bad key sk-not-a-real-key"}})))
    async with watching(tap) as page:
        await tap.ask(headers={"Authorization": "Bearer sk-not-a-real-key"})
        assert (await page.turn("error"))["rounds"][0]["error"] == "bad key [not stored]"
    assert "sk-not" not in json.dumps(page.events)


async def test_a_deleted_turn_leaves_and_does_not_come_back(tap):
    deleted, kept = await tap.record("Forget this"), await tap.record("Keep this")
    async with watching(tap) as page:
        await eventually(lambda: len(page.turns) == 2)
        with database.opened(tap.data_dir / database.FILE_NAME) as db, database.transaction(db):
            delete_turns(db, [seq_of(db, deleted["id"])])
        await eventually(lambda: list(page.turns) == [kept["id"]])
    async with watching(tap) as page:
        await page.turn("complete")
    assert "Forget" not in json.dumps(page.events)


async def test_a_stalled_watcher_holds_up_nobody_and_is_dropped(tap, upstream, monkeypatch):
    monkeypatch.setattr(routes, "_STALLED_S", 0.3)
    address, gate, loop = urlsplit(tap.viewer_url), Gate(), asyncio.get_running_loop()
    # More than the sockets' buffers take.
    bulk = [content("word " * 100_000)] * 20
    upstream.queue(Raw(*bulk, content("the end"), gate, finish()))
    with closing(socket.socket()) as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.setblocking(False)
        await loop.sock_connect(stalled, (address.hostname, address.port))
        await loop.sock_sendall(stalled, b"GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n")

        def is_dropped():
            try:
                stalled.send(b"\r\n")
            except ConnectionError:
                return True

        tap.configure("[review]\nenabled = false")
        async with tap.asking() as reply:
            await reply.sees(b"the end")
            await eventually(is_dropped)


async def test_shutdown_ends_the_stream_instead_of_waiting_for_it(tap):
    async with watching(tap) as page:
        await tap.stop()
        # A stream that the server had to cut off would raise here.
        await page.task
