import asyncio
import json

import pytest

from proxy.analysis.text.loops import LoopFinder
from proxy.assist.prompts import CLOSING_SENTENCE
from tests.support.clients import Heard, hear
from tests.support.messages import CONVERSATION_APIS
from tests.support.personalities import Generic
from tests.support.script import DROP, Call, Gate, Raw, Reply, content, data, eventually, finish, raw_json

ON = "adaptive.stop_loops = true"
AGAIN = "Wait, maybe the answer is different, so let me check it again. "
CONTROL = "/v1/chat/completions/control"
every_client = pytest.mark.parametrize(("api", "stream"), [(a, s) for a in CONVERSATION_APIS for s in (True, False)])
each_api = pytest.mark.parametrize(("api", "stream"), [*((a, True) for a in CONVERSATION_APIS), ("chat", False)])


def circling(*after):
    """It never ends by itself."""
    return [*[AGAIN] * 40, *(after or [Gate()])]


async def press(tap, action, round_=0):
    exchange = tap._runtime.under_way[-1]
    url = f"{tap.viewer_url}/api/live/{exchange.turn.id}"
    return (await tap.http.post(url, json={"action": action, "round": round_})).status_code


@every_client
async def test_circling_thinking_is_wound_up_and_the_answer_or_call_follows(tap, upstream, api, stream):
    tap.configure(ON)
    upstream.queue(Reply(reasoning=circling()), Reply("It is four."))
    assert await hear(tap, api, stream, "2+2?") == Heard("It is four.", [], "stop")
    shown = json.dumps(upstream.asked[1].json)
    assert CLOSING_SENTENCE.strip(".\n") in shown
    assert shown.count(AGAIN.strip()) == 1
    await eventually(lambda: upstream.asked[0].hung_up)
    turn = await tap.only_turn()
    assert (turn["status"], turn["answer"], turn["received"]["text"]) == ("complete", "It is four.", "It is four.")
    assert [(each["kind"], each["outcome"]) for each in turn["assists"]] == [("wind_up", "answered")]
    assert {flag["code"] for flag in turn["flags"]} <= {"looped"}

    upstream.queue(Reply(reasoning=circling()), Reply(calls=[Call("clock")]))
    assert await hear(tap, api, stream, "Time?", tools=["clock"]) == Heard("", ["clock"], "tool_calls")
    assert (await tap.turns())[0]["status"] == "awaiting_tools"


@each_api
async def test_inline_thinking_is_closed_and_a_circling_answer_is_cut_off(tap, upstream, api, stream):
    tap.configure(ON)
    upstream.queue(Reply(["<th", "ink>", *circling()]), Reply("Four."), Reply(circling(), "Easy."))
    heard = await hear(tap, api, stream, "2+2?")
    assert (heard.text.partition("</think>")[2], heard.ending) == ("\n\nFour.", "stop")
    heard = await hear(tap, api, stream, "3+3?")
    assert (heard.text[: len(AGAIN)], heard.ending) == (AGAIN, "length")
    turn = await tap.turn((await tap.turns())[0])
    assert (turn["answer"], turn["assists"][0]["outcome"], len(upstream.asked)) == (heard.text, "ended", 3)


@each_api
async def test_a_failure_still_ends_well_and_an_ordinary_reply_is_untouched(tap, upstream, api, stream):
    tap.configure(ON)
    upstream.queue(Reply("One moment.", "Hm.", [Call("clock", '{"zone": "UTC"}')]))
    assert await hear(tap, api, stream, "Time?", tools=["clock"]) == Heard("One moment.", ["clock"], "tool_calls")
    upstream.queue(Reply(reasoning=circling()), *[raw_json({"error": "busy"}, 503)] * 2)
    assert await hear(tap, api, stream, "2+2?") == Heard("", [], "length")
    assert {each["outcome"] for each in (await tap.turn((await tap.turns())[0]))["assists"]} == {"failed"}


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_a_gathered_body_is_the_one_that_the_server_would_have_sent(tap, upstream, api):
    reply = Reply("One moment.", "Let me see.", [Call("clock", '{"zone": "UTC"}')])
    upstream.queue(reply, reply, Reply(["Half", DROP]))
    plain = await tap.ask(api=api, stream=False, tools=["clock"])
    tap.configure(ON)
    assert (await tap.ask(api=api, stream=False, tools=["clock"])).json() == plain.json()
    assert upstream.asked[1].json["stream"] is True
    assert (await tap.ask(api=api, stream=False)).status_code == 502


async def test_a_server_that_refuses_the_switch_is_asked_without_it(start_tap, upstream):
    upstream.personality = Generic()
    tap = await start_tap(upstream.url, config=ON)
    refusal = raw_json({"error": {"message": "unknown field chat_template_kwargs"}}, 400)

    def strict(asked):
        return refusal if "chat_template_kwargs" in asked.json else Reply("Four.")

    upstream.queue(Reply(reasoning=circling()), *[strict] * 3)
    assert await hear(tap, "chat", True, "2+2?") == Heard("Four.", [], "stop")


async def test_a_second_circle_and_half_an_answer_end_as_cut_off(tap, upstream):
    tap.configure(ON)
    upstream.queue(Reply(reasoning=circling()), Reply([*[AGAIN] * 400, Gate()]))
    assert (await hear(tap, "chat", True, "2+2?")).ending == "length"
    gate = Gate()
    upstream.queue(Reply(reasoning=circling()), Reply(["It is", gate, DROP]))
    async with tap.asking("3+3?") as live:
        await live.sees(b"It is")
        gate.open()
        await live.task
    assert b'"finish_reason":"length"' in live.body
    assert (await tap.turn(live.response))["received"]["text"] == "It is"


@pytest.mark.parametrize("obeys", [True, False])
async def test_the_server_is_asked_first_and_hung_up_on_if_the_circle_goes_on(tap, upstream, obeys):
    tap.configure(ON)
    upstream.pages[CONTROL], gate = raw_json({"success": True}), Gate()
    ending = [CLOSING_SENTENCE] if obeys else circling()
    long_enough = next(n for n in range(40) if LoopFinder("thinking", to_cut=True).feed(AGAIN * n)) + 1
    upstream.queue(Reply("Four.", [*[AGAIN] * long_enough, gate, *ending]), Reply("Five."))
    hearing = asyncio.ensure_future(hear(tap, "chat", True, "2+2?"))
    told = await eventually(lambda: [each.json for each in upstream.requests if each.target == CONTROL])
    gate.open()
    assert (await hearing).text == ("Four." if obeys else "Five.")
    assert told == [{"id": "reply-1", "action": "reasoning_end", "model": "tiny"}]
    turn = await tap.only_turn()
    assert [each["outcome"] for each in turn["assists"]] == ["answered"]
    assert "thinking_cut" not in [flag["code"] for flag in turn["flags"]]


@every_client
@pytest.mark.parametrize("action", ["answer", "stop"])
async def test_the_buttons_need_no_setting_and_act_only_on_the_round_that_was_seen(tap, upstream, api, stream, action):
    gate = Gate()
    upstream.queue(Reply(reasoning=["Let", " me", " see", gate]), Reply("Four."))
    hearing = asyncio.ensure_future(hear(tap, api, stream, "2+2?"))
    await gate.reached()
    await eventually(lambda: not stream or tap._runtime.under_way[0].reply.has_output)
    assert (await press(tap, action, round_=1), await press(tap, action)) == (409, 200)
    assert await hearing == (Heard("Four.", [], "stop") if action == "answer" else Heard("", [], "length"))
    turn = await tap.only_turn()
    assert turn["status"] == ("complete" if action == "answer" else "cancelled")
    assert "a person pressed" in turn["assists"][0]["summary"]
    assert not [flag for flag in turn["flags"] if flag["severity"] == "warning"]


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_stop_before_the_server_has_said_anything(tap, upstream, api):
    upstream.queue(Raw(gate := Gate()))
    hearing = asyncio.ensure_future(hear(tap, api, True, "2+2?"))
    await gate.reached()
    assert (await press(tap, "answer"), await press(tap, "stop")) == (409, 200)
    assert await hearing == Heard("", [], "length")
    await eventually(lambda: upstream.asked[0].hung_up)


async def test_the_answer_that_follows_can_be_stopped_too(tap, upstream):
    tap.configure(ON)
    upstream.queue(Reply(reasoning=circling()), Reply(["It is", gate := Gate(), " so", Gate()]))
    async with tap.asking() as live:
        await live.sees(b"It is")
        assert await press(tap, "stop") == 200
        gate.open()
        await live.task
    assert b'"finish_reason":"length"' in live.body
    assert [each["outcome"] for each in (await tap.turn(live.response))["assists"]] == ["cancelled"]


async def test_progress_is_asked_for_only_while_somebody_watches_and_the_client_sees_none(tap, upstream):
    await tap.ask()
    assert "return_progress" not in upstream.asked[0].json
    progress = data({"choices": [{"delta": {}}], "prompt_progress": {"total": 900, "processed": 300}})
    upstream.queue(Raw(progress, gate := Gate(), content("Hi"), finish()))
    async with tap.http.stream("GET", tap.viewer_url + "/api/live") as watching:
        await eventually(lambda: tap._runtime.spectators)
        async with tap.asking() as live:
            async for line in watching.aiter_lines():
                if '"progress":[300,900]' in line:
                    break
            gate.open()
            await live.task
    assert live.body == content("Hi") + finish()
    await eventually(lambda: not tap._runtime.spectators)
