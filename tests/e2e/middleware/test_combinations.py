"""One assist after another, and replies that are shaped unusually."""

import pytest

from proxy.config.schema import AdaptiveConfig, GroundingConfig
from tests.support.clients import Heard, hear
from tests.support.messages import CONVERSATION_APIS, assistant, result, user
from tests.support.script import DONE, Call, Raw, Reply, content, data, event, raw_json

HEDGE, CORRECTION = GroundingConfig().hedge_line, AdaptiveConfig().correction_line
ALWAYS = "adaptive.enabled = true\nadaptive.always = true\n"
PRICE, TOOLS, SEARCH = "It costs $499.", {"tools": ["web_search"]}, Call("web_search")
ANNOUNCED = "Let me search the web for that."


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_a_correction_and_then_a_hedge(tap, upstream, api):
    tap.configure(f"{ALWAYS}grounding = {{ mode = 'hedge', remind = true }}")
    upstream.queue(Reply("It costs $20."), *[Reply(f"<think>Hm.</think>{PRICE}")] * 2)
    heard = await hear(tap, api, True, "Price?")
    assert heard.text == f"It costs $20.\n\n{CORRECTION}\n\n{PRICE}\n\n{HEDGE}"
    await hear(tap, api, True, [user("Price?"), assistant(heard.text), user("Sure?")])
    _, said, asked = upstream.asked[3].json["input" if api == "responses" else "messages"]
    assert (said["content"], "$499" in asked["content"]) == (PRICE, True)


@pytest.mark.parametrize("voted", [False, True])
@pytest.mark.parametrize(("final", "doubted"), [("It costs $35.", False), (PRICE, True)])
async def test_after_a_check_only_what_is_still_said_is_doubted(tap, upstream, voted, final, doubted):
    tap.configure(f"{ALWAYS * voted}grounding = {{ mode = 'check', remind = true }}")
    upstream.queue(*[Reply("It costs $20."), Reply(PRICE)] * voted, Reply(PRICE), Reply(calls=[SEARCH]), Reply(final))
    first = await hear(tap, "chat", True, "Price?", **TOOLS)
    history = [user("Price?"), assistant(first.text, SEARCH), result(SEARCH, "Lamp: $35")]
    second = await hear(tap, "chat", True, history, **TOOLS)
    assert second == Heard(final + f"\n\n{HEDGE}" * doubted, [], "stop")
    tap.configure("grounding.remind = true")
    await hear(tap, "chat", True, [*history, assistant(second.text), user("Thanks.")], **TOOLS)
    assert ("$499" in upstream.asked[-1].json["messages"][-1]["content"]) == doubted


async def test_a_reply_that_was_cut_off_is_not_checked(tap, upstream):
    tap.configure("grounding.mode = 'check'")
    upstream.queue(Reply(PRICE, cut_off=True), Reply(calls=[SEARCH]))
    assert await hear(tap, "chat", True, "Price?", **TOOLS) == Heard(PRICE, [], "length")


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("first", "text"), [(Reply(reasoning="On", cut_off=True), ""), (Reply("<think>On"), "<think>On</think>\n\n")]
)
async def test_a_call_in_place_of_a_missing_answer_needs_no_line_of_ours(tap, upstream, stream, first, text):
    """That line alone would be the reply, and would be taken out wherever the model itself had said it."""
    tap.configure("adaptive.enabled = true")
    upstream.queue(first, Reply(calls=[SEARCH]))
    heard = await hear(tap, "chat", stream, "Price?", **TOOLS)
    await hear(tap, "chat", True, history := [user("Time?"), assistant(AdaptiveConfig().check_line), user("Well?")])
    assert (upstream.asked[2].json["messages"], heard) == (history, Heard(text, ["web_search"], "tool_calls"))


async def test_a_second_try_that_was_cut_off_says_so(tap, upstream):
    tap.configure("adaptive.enabled = true")
    upstream.queue(Reply(reasoning="On and on", cut_off=True), Reply("It is", cut_off=True))
    assert await hear(tap, "chat", True, "Capital?") == Heard("It is", [], "length")


async def test_a_subrequest_without_thinking_is_not_read_as_an_open_think_block(tap, upstream):
    upstream.pages["/props"] = raw_json({"build_info": "b1", "chat_template": "<think>"})
    upstream.pages["/apply-template"] = raw_json({"prompt": "<|im_start|>assistant\n<think>\n"})
    tap.configure("adaptive.enabled = true")
    await tap.restart()
    upstream.queue(Reply("On and on", cut_off=True), Reply("Canberra."))
    heard = await hear(tap, "chat", True, "Capital?", extra_body={"reasoning_format": "none"})
    assert heard == Heard("On and on</think>\n\nCanberra.", [], "stop")


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
async def test_a_finish_reason_that_is_repeated_with_the_usage(tap, upstream, line_end):
    tap.configure("adaptive.follow_through = true")
    ending = {"choices": [{"index": 0, "delta": {"content": ""}, "finish_reason": "stop"}]}
    pieces = content(ANNOUNCED), data(ending), data(ending | {"usage": {"completion_tokens": 8}}), DONE
    upstream.queue(Raw(*(piece.replace(b"\n", line_end) for piece in pieces)), Reply(calls=[SEARCH]))
    body = (await tap.ask("Price?", **TOOLS)).content
    assert (b'"stop"' in body, b'"finish_reason":"tool_calls"' in body, b"completion_tokens" in body) == (0, 1, 1)


async def test_a_server_that_keeps_the_history_goes_on_from_the_reply_that_has_the_call(tap, upstream):
    def response(name, item):
        return {"id": name, "status": "completed", "output": [item]}

    tap.configure("adaptive.follow_through = true")
    said = response("first", {"type": "message", "content": [{"type": "output_text", "text": ANNOUNCED}]})
    called = response("nudged", {"type": "function_call", "call_id": SEARCH.id, "name": SEARCH.name, "arguments": "{}"})
    upstream.queue(raw_json(said), Raw(event("response.completed", response=called)), Reply("It costs $35."))
    reply = (await tap.ask("Price?", api="responses", stream=False, **TOOLS)).json()
    await tap.ask([result(SEARCH, "$35")], api="responses", previous_response_id=reply["id"], **TOOLS)
    assert (reply["output"][-1]["call_id"], upstream.asked[2].json["previous_response_id"]) == (SEARCH.id, "nudged")
    assert len((await tap.only_turn())["rounds"]) == 3
