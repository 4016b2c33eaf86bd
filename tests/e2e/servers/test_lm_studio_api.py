"""LM Studio's own API, scripted from its documentation."""

import pytest

from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.records import TURN
from tests.support.other_apis import last_post, post, stored_request
from tests.support.personalities import LMStudio
from tests.support.render import halves
from tests.support.script import Raw, event, raw_json

PATH = "/api/v1/chat"
both_ways = pytest.mark.parametrize("stream", [True, False])
STATS = {"input_tokens": 30, "total_output_tokens": 12, "reasoning_output_tokens": 3, "tokens_per_second": 25.5}
PRICE = {"type": "tool_call", "tool": "price", "arguments": {"item": "lamp"}, "output": "It is $499, code ZEBRA."}
INVALID = {"type": "invalid_tool_call", "reason": "No such tool.", "metadata": {"tool_name": "haggle"}}


@pytest.fixture
def personality():
    return LMStudio()


def thought(text):
    return {"type": "reasoning", "content": text}


def message(text):
    return {"type": "message", "content": text}


def events_of(item):
    kind, fields = item["type"], {name: value for name, value in item.items() if name != "type"}
    if kind == "invalid_tool_call":
        return [event("tool_call.failure", **fields)]
    if kind == "tool_call":
        arguments = event("tool_call.arguments", tool=item["tool"], arguments=item["arguments"])
        return [event("tool_call.start", tool=item["tool"]), arguments, event("tool_call.success", **fields)]
    deltas = [event(f"{kind}.delta", content=half) for half in halves(item["content"])]
    return [event(f"{kind}.start"), *deltas, event(f"{kind}.end")]


async def chat(tap, upstream, stream, *output, reply_id="resp_1", **fields):
    whole = {"model_instance_id": "tiny:2", "output": output, "stats": STATS, "response_id": reply_id}
    events = [event("chat.start", model_instance_id="tiny:2"), *(each for item in output for each in events_of(item))]
    reply = Raw(*events, event("chat.end", result=whole)) if stream else raw_json(whole)
    body = {"model": "tiny", "input": "How much is the lamp?", "stream": stream} | fields
    response = await post(tap, upstream, PATH, body, reply)
    assert (last_post(upstream).json, response.content) == (body, b"".join(reply.pieces))
    return await tap.turn(response)


@both_ways
async def test_a_chat_and_its_follow_up_after_a_restart(tap, upstream, stream):
    parts = [{"type": "text", "content": "What is it?"}, {"type": "image", "data_url": "data:image/png;base64,ZEBRA"}]
    first = await chat(
        tap, upstream, stream, thought("Hm."), message("A lamp."), input=parts, system_prompt="Be brief."
    )
    [round_] = first["rounds"]
    assert (first["user_text"], first["model"], first["status"]) == ("What is it?", "tiny:2", "complete")
    assert (round_["api"], round_["reasoning"], round_["answer"]) == ("lmstudio_chat", "Hm.", "A lamp.")
    assert (round_["usage"]["reasoning_tokens"], round_["timings"]["predicted_per_second"]) == (3, 25.5)
    request = await stored_request(tap, first)
    assert request["system"] == "Be brief." and PATH in request["curl"] and "ZEBRA" not in str([first, request])
    await tap.restart()
    second = await chat(tap, upstream, stream, message("Dear"), previous_response_id="resp_1", max_output_tokens=12)
    other = await chat(tap, upstream, stream, message("Which lamp?"), reply_id="resp_3")
    assert first["conversation"] == second["conversation"] != other["conversation"]
    assert second["rounds"][0]["finish_reason"] == "length"


@both_ways
@pytest.mark.parametrize("keep", [False, True])
async def test_the_servers_calls_are_rounds_of_one_turn_and_their_results_are_sources(tap, upstream, stream, keep):
    tap.configure(f"thoughts.keep_tool_results = {str(keep).lower()}")
    server = {"type": "ephemeral_mcp", "server_label": "shop", "headers": {"Authorization": "Bearer OKAPI"}}
    output = thought("Look."), message("One moment."), INVALID, PRICE, thought("So."), message("It costs $499.")
    turn = await chat(tap, upstream, stream, *output, integrations=[server])
    asking, answering = turn["rounds"]
    assert (turn["status"], turn["delivered"], answering["reasoning"]) == ("complete", None, "So.")
    assert turn["answer"] == "One moment.\n\nIt costs $499."
    assert [(call["name"], call["arguments"], call["error"], call["withheld"]) for call in asking["tool_calls"]] == [
        ("haggle", "", "Error: No such tool.", False),
        ("price", '{"item":"lamp"}', None, False),
    ]
    assert [each["usage"]["completion_tokens"] for each in turn["rounds"]] == [None, 12]
    assert [(fact["text"], fact["source"]) for fact in turn["specifics"]] == [("$499", "tool")]
    again = stored_case(TURN.validate_python(turn), Config())
    assert ("ZEBRA" in again.messages[-1].text, "sources" in again.missing) == (keep, not keep)
    await tap.stop()
    assert b"OKAPI" not in tap.stored_bytes() and (keep or b"ZEBRA" not in tap.stored_bytes())


async def test_a_detail_that_may_be_in_the_servers_history_gets_no_warning(tap, upstream):
    for fields, severity in ({}, "warning"), ({"previous_response_id": "resp_1"}, "note"):
        turn = await chat(tap, upstream, False, message("It costs $499."), **fields)
        assert [(flag["code"], flag["severity"]) for flag in turn["flags"]] == [("ungrounded", severity)]


@both_ways
async def test_a_reply_that_ends_on_a_call_waits_for_nothing(tap, upstream, stream):
    turn = await chat(tap, upstream, stream, PRICE)
    assert (turn["status"], len(turn["rounds"])) == ("complete", 1)


async def test_a_stream_that_fails_or_breaks_off_keeps_what_it_had(tap, upstream):
    begun = [*events_of(message("One moment.")), *events_of(PRICE)[:2]]
    failure = event("error", error={"type": "mcp_connection_error", "message": "the shop is closed"})
    for ending, status in ([failure, event("chat.end", result={"output": []})], "error"), ([], "interrupted"):
        response = await post(tap, upstream, PATH, {"input": "Go", "stream": True}, Raw(*begun, *ending))
        turn = await tap.turn(response)
        assert (response.content, turn["status"], turn["answer"]) == (b"".join(begun + ending), status, "One moment.")
        assert [call["name"] for call in turn["rounds"][0]["tool_calls"]] == ["price"]
