"""Whatever is added, the client sees one well-formed reply, on each API, streamed or not."""

import pytest

from proxy.config.schema import AdaptiveConfig, GroundingConfig
from tests.support.clients import Heard, hear
from tests.support.messages import CONVERSATION_APIS, assistant, result, user
from tests.support.script import Call, Reply

pytestmark = [pytest.mark.parametrize("api", CONVERSATION_APIS), pytest.mark.parametrize("stream", [True, False])]
QUESTION = "What is the capital of Australia?"
WRONG, RIGHT = "It is Sydney.", "It is Canberra."
ALWAYS = "adaptive.enabled = true\nadaptive.always = true\n"
CORRECTION, CHECKING, HEDGE = (
    AdaptiveConfig().correction_line,
    AdaptiveConfig().check_line,
    GroundingConfig().hedge_line,
)
SEARCH = Call("web_search", '{"q": "capital"}', "call_7")


@pytest.mark.parametrize(
    ("delivery", "text"),
    [("append", f"{WRONG}\n\n{CORRECTION}\n\n{RIGHT}"), ("replace", RIGHT)],
    ids=["append", "replace"],
)
async def test_a_correction_and_the_history_after_it(tap, upstream, api, stream, delivery, text):
    tap.configure(f"{ALWAYS}adaptive.delivery = '{delivery}'")
    upstream.queue(Reply(WRONG, "Hm."), Reply(RIGHT, "Ah."), Reply(RIGHT, "Ah."), Reply("Bye."))
    assert await hear(tap, api, stream, QUESTION) == Heard(text, [], "stop")
    first = await tap.only_turn()
    assert (first["answer"], first["delivered"]) == (WRONG, text)
    tap.configure("")
    await tap.restart()
    await hear(tap, api, stream, [user(QUESTION), assistant(f" {text}\n"), user("Thanks.")])
    second, _ = await tap.turns()
    assert (b"Sydney" in upstream.asked[-1].body, b"Canberra" in upstream.asked[-1].body) == (False, True)
    assert (CORRECTION.encode() in upstream.asked[-1].body, second["conversation"]) == (False, first["conversation"])


@pytest.mark.parametrize(("delivery", "text"), [("append", f"{WRONG}\n\n{CHECKING}"), ("replace", "")])
async def test_most_reach_for_a_tool(tap, upstream, api, stream, delivery, text):
    tap.configure(f"{ALWAYS}adaptive.delivery = '{delivery}'")
    upstream.queue(Reply(WRONG), Reply(calls=[SEARCH]), Reply(calls=[Call("web_search")]), Reply(RIGHT))
    assert await hear(tap, api, stream, QUESTION, tools=["web_search"]) == Heard(text, ["web_search"], "tool_calls")
    history = [user(QUESTION), assistant(text, SEARCH), result(SEARCH, "Canberra")]
    assert (await hear(tap, api, stream, history, tools=["web_search"])).text == RIGHT
    turn = await tap.only_turn()
    assert (turn["status"], len(turn["rounds"]), len(upstream.asked)) == ("complete", 3, 4)
    assert CHECKING.encode() not in upstream.asked[-1].body


async def test_follow_through(tap, upstream, api, stream):
    tap.configure("adaptive.follow_through = true")
    said = "Let me search the web for that."
    upstream.queue(Reply(said), Reply("Sorry!", calls=[SEARCH]), Reply(RIGHT))
    assert await hear(tap, api, stream, QUESTION, tools=["web_search"]) == Heard(said, ["web_search"], "tool_calls")
    await hear(tap, api, stream, [user(QUESTION), assistant(said, SEARCH), result(SEARCH, "x")], tools=["web_search"])
    turn = await tap.only_turn()
    assert (len(turn["rounds"]), turn["flags"], turn["delivered"]) == (3, [], f"{said}\n\n{RIGHT}")
    assert await tap.turns(parent_id=turn["id"]) == []
    if api == "responses":  # llama-server insists on the type
        assert upstream.asked[1].json["input"][-2] == {"type": "message", "role": "assistant", "content": said}


@pytest.mark.parametrize("more", ["", f"{ALWAYS}adaptive.delivery = 'replace'"])
async def test_a_hedge(tap, upstream, api, stream, more):
    tap.configure(f"grounding.mode = 'hedge'\n{more}")
    upstream.queue(*[Reply("It costs $20.")] * bool(more), *[Reply("It costs $499.")] * (2 if more else 1))
    assert await hear(tap, api, stream, "How much is the lamp?") == Heard(f"It costs $499.\n\n{HEDGE}", [], "stop")


async def test_thinking_that_used_every_token_is_asked_again(tap, upstream, api, stream):
    tap.configure("adaptive.enabled = true")
    upstream.queue(Reply(reasoning="On and on", cut_off=True), Reply(RIGHT))
    assert await hear(tap, api, stream, QUESTION) == Heard(RIGHT, [], "stop")
    switch = ("think", False) if api == "ollama_chat" else ("chat_template_kwargs", {"enable_thinking": False})
    assert switch in upstream.asked[1].json.items()
