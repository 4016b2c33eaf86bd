"""What a turn keeps, on every API and for every way of sending reasoning and calls."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.messages import CONVERSATION_APIS, PATHS, system, user
from tests.support.personalities import LMStudio, Ollama
from tests.support.script import DONE, Call, Raw, Reply, content, data, delta, event, finish, raw_json

streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])


@pytest.mark.parametrize("api", PATHS)
@streamed_or_not
async def test_every_api_is_recorded(tap, upstream, api, stream):
    upstream.queue(Reply("Nine, as 九.", reasoning="Four and five."))
    before = datetime.now(UTC).replace(microsecond=0)
    turn = await tap.record("4 + 5?", api=api, stream=stream, temperature=0.25)
    assert (turn["user_text"], turn["answer"], turn["status"]) == ("4 + 5?", "Nine, as 九.", "complete")
    assert (turn["origin"], turn["parent_id"], turn["delivered"]) == ("client", None, None)
    assert (turn["model"], turn["model_file"], turn["upstream"]) == ("tiny", "/models/tiny.gguf", upstream.url)
    assert before <= datetime.fromisoformat(turn["started_at"]) <= datetime.now(UTC)
    (round_,) = turn["rounds"]
    assert (round_["api"], round_["reasoning"], round_["answer"]) == (api, "Four and five.", "Nine, as 九.")
    assert (round_["finish_reason"], round_["settings"]["temperature"]) == ("stop", 0.25)
    assert (round_["usage"]["prompt_tokens"], round_["usage"]["completion_tokens"]) == (7, 6)


@pytest.mark.parametrize("personality", [LMStudio(), Ollama()], ids=["LM Studio", "Ollama"])
@streamed_or_not
async def test_other_servers_are_recorded_with_usage(tap, upstream, stream):
    upstream.queue(Reply("Nine.", reasoning="Four and five."))
    turn = await tap.record(stream=stream)
    (round_,) = turn["rounds"]
    assert (round_["reasoning"], round_["answer"], turn["model_file"]) == ("Four and five.", "Nine.", None)
    assert round_["usage"]["completion_tokens"] == 4


async def test_a_round_keeps_the_servers_id_and_timings(tap):
    turn = await tap.record()
    (round_,) = turn["rounds"]
    assert (round_["upstream_id"], round_["timings"]["predicted_ms"], turn["context_size"]) == ("reply-1", 20.5, 4096)
    assert 0 < round_["first_token_s"] <= round_["duration_s"]


@pytest.mark.parametrize("api", ["chat", "completions", "native", "messages"])
async def test_running_out_of_tokens_reads_the_same_on_every_api(tap, upstream, api):
    upstream.queue(Reply("And then", cut_off=True))
    assert (await tap.record(api=api))["rounds"][0]["finish_reason"] == "length"


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_the_prompt_hash_follows_the_system_prompt_alone(tap, api):
    asked = [("Be brief.", "One"), ("Be brief.", "Two"), ("Be kind.", "One")]
    first, second, third = [(await tap.record([system(s), user(u)], api=api))["prompt_hash"] for s, u in asked]
    assert first == second != third
    assert (await tap.record(api=api))["prompt_hash"] is None


async def test_label_and_meta_are_kept(tap):
    headers = {"X-Thinktap-Label": "réveil <b>".encode(), "X-Thinktap-Meta": '{"mood": "calm", "n": [1]}'}
    turn = await tap.record(headers=headers)
    assert (turn["label"], turn["meta"]) == ("réveil <b>", {"mood": "calm", "n": [1]})


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Thinktap-Meta": "{broken"},
        {"X-Thinktap-Meta": "[1]"},
        {"X-Thinktap-Kind": "nonsense"},
        {"X-Thinktap-Label": b"caf\xe9", "X-Thinktap-Agent": b"\xff", "X-Thinktap-Conversation": b"\xfe"},
        {"User-Agent": b"caf\xe9/1"},
    ],
    ids=str,
)
async def test_an_unusable_header_costs_neither_the_reply_nor_the_turn(tap, headers):
    turn = await tap.record(headers=headers)
    assert (turn["answer"], turn["meta"], turn["kind"]) == ("The capital is Canberra.", {}, "chat")


def thought(text):
    return delta(reasoning_content=text)


def typed(kind, value):
    return delta(content=[{"type": kind, kind: value}])


def texts(*pieces):
    return [content(piece) for piece in pieces]


REASONING = {
    "reasoning_content": ([thought(" hm\n"), content("\nHi ")], " hm\n", "\nHi "),
    "reasoning": ([delta(reasoning="hm"), content("Hi")], "hm", "Hi"),
    "both fields": ([delta(reasoning="x", reasoning_content="x"), content("Hi")], "x", "Hi"),
    "field and details": (
        [delta(reasoning="x", reasoning_details=[{"type": "reasoning.text", "text": "x"}]), content("Hi")],
        "x",
        "Hi",
    ),
    "field and tags": ([thought("x"), content("<think>x</think>Hi")], "x", "Hi"),
    "field and a stray closing tag": ([thought("x"), content("</think>Hi")], "x", "Hi"),
    "one chunk with both parts": ([delta(reasoning="hm", content="Hi")], "hm", "Hi"),
    "typed parts": ([typed("thinking", [{"type": "text", "text": "hm"}]), typed("text", "Hi")], "hm", "Hi"),
    "closing tag split": (texts("<think>sum</th", "ink>Nine."), "sum", "Nine."),
    "longer tag split": (texts("<reasonin", "g>hm</reasoning>Yes."), "hm", "Yes."),
    "a character at a time": (texts(*"\n<think>\nsum\n</think>\n\nNine."), "sum", "Nine."),
    "bracket tags": (texts("[THINK]hm[/TH", "INK]Yes."), "hm", "Yes."),
    "tail like a tag": (texts("Less-than is written <"), "", "Less-than is written <"),
    "whole reply like a tag": (texts("<thi"), "", "<thi"),
    "no opening tag": (texts("two and two", "</think>", "Four."), "two and two", "Four."),
    "never closed": (texts("<think>still", " going"), "still going", ""),
    "only a field": ([thought("still going")], "still going", ""),
    "tag in inline code": (texts("Close it with `</think>`."), "", "Close it with `</think>`."),
    "tags in a fence": (texts("```\n<think>a</th", "ink>\n```"), "", "```\n<think>a</think>\n```"),
    "tags after thinking": (texts("<think>a</think>Use <think>b</think>."), "a", "Use <think>b</think>."),
    "call stranded in reasoning": ([thought("<tool_call>clock</tool_call>")], "<tool_call>clock</tool_call>", ""),
}


@pytest.mark.parametrize("name", REASONING)
async def test_reasoning_is_found_and_the_client_still_gets_it_as_sent(tap, upstream, name):
    pieces, reasoning, answer = REASONING[name]
    upstream.queue(Raw(*pieces, finish()))
    response = await tap.ask()
    assert response.content == upstream.asked[0].sent
    (round_,) = (await tap.turn(response))["rounds"]
    assert (round_["reasoning"], round_["answer"]) == (reasoning, answer)


@pytest.mark.parametrize("api", PATHS)
@streamed_or_not
async def test_inline_tags_are_read_on_every_api(tap, upstream, api, stream):
    upstream.queue(Reply(["two and", " two\n", "</th", "ink>", "\n\nFour."]))
    (round_,) = (await tap.record(api=api, stream=stream))["rounds"]
    assert (round_["reasoning"], round_["answer"]) == ("two and two", "Four.")


async def test_the_tag_pairs_are_a_setting(tap, upstream):
    tap.configure('[thoughts]\ntags = [["((", "))"]]')
    upstream.queue(Reply("((hm)) Yes."), Reply("<think>hm</think>Yes."))
    assert [(await tap.record())["answer"] for _ in range(2)] == ["Yes.", "<think>hm</think>Yes."]


async def test_a_reasoning_summary_counts_as_reasoning(tap, upstream):
    summary = event("response.reasoning_summary_text.delta", item_id="rs_1", delta="In short")
    answer = event("response.output_text.delta", item_id="msg_1", delta="Yes.")
    upstream.queue(Raw(summary, answer, event("response.completed", response={"status": "completed"})))
    (round_,) = (await tap.record(api="responses"))["rounds"]
    assert (round_["reasoning"], round_["answer"]) == ("In short", "Yes.")


async def test_very_long_thinking_is_kept_whole(tap, upstream):
    upstream.queue(Raw(content("<think>"), content("ab ") * 50_000, content("</think>Done."), finish()))
    (round_,) = (await tap.record())["rounds"]
    assert (round_["reasoning"], round_["answer"]) == (("ab " * 50_000).strip(), "Done.")


@pytest.mark.parametrize("text", [r"a\u0000b", r"a\ud83db"], ids=["NUL", "half a surrogate pair"])
async def test_awkward_characters_cost_neither_the_reply_nor_the_turn(tap, upstream, text):
    upstream.queue(Raw(content("TEXT").replace(b"TEXT", text.encode()), finish()))
    body = json.dumps({"messages": [user("TEXT")], "stream": True}).replace("TEXT", text)
    response = await tap.http.post(tap.proxy_url + PATHS["chat"], content=body)
    assert response.content == upstream.asked[0].sent
    assert upstream.asked[0].json["messages"] == json.loads(body)["messages"]
    turn = await tap.turn(response)
    assert [(said[:1], said[-1:]) for said in (turn["user_text"], turn["answer"])] == [("a", "b")] * 2


@pytest.mark.parametrize("api", CONVERSATION_APIS)
@streamed_or_not
async def test_tool_calls_are_recorded(tap, upstream, api, stream):
    upstream.queue(Reply("Looking.", calls=[Call("clock", '{"city": "Oslo"}', "a"), Call("dice", "{}", "b")]))
    turn = await tap.record(api=api, stream=stream, tools=["clock", "dice"])
    (round_,) = turn["rounds"]
    calls = [(call["id"], call["name"], json.loads(call["arguments"])) for call in round_["tool_calls"]]
    assert calls == [("a", "clock", {"city": "Oslo"}), ("b", "dice", {})]
    assert (turn["status"], round_["finish_reason"], turn["answer"]) == ("awaiting_tools", "tool_calls", "Looking.")


def fragment(arguments, name=None, **place):
    return delta(tool_calls=[place | {"function": {"arguments": arguments} | ({"name": name} if name else {})}])


FRAGMENTS = {
    "a new id on every fragment": ([fragment("{", "f", index=0, id="a"), fragment("}", index=0, id="b")], "f"),
    "the name on every fragment": ([fragment("{", "f", index=0, id="a"), fragment("}", "f", index=0, id="a")], "f"),
    "a shared index": ([fragment("{}", "f", index=0, id="a"), fragment("{}", "g", index=0, id="b")], "fg"),
    "no index": ([fragment("{", "f", id="a"), fragment("}"), fragment("{}", "g", id="b")], "fg"),
    "interleaved": (
        [fragment("{", "f", index=0), fragment("{", "g", index=1), fragment("}", index=0), fragment("}", index=1)],
        "fg",
    ),
}


@pytest.mark.parametrize("name", FRAGMENTS)
async def test_call_fragments_are_joined(tap, upstream, name):
    pieces, names = FRAGMENTS[name]
    upstream.queue(Raw(*pieces, finish("stop")))
    turn = await tap.record(tools=["f", "g"])
    assert [(call["name"], call["arguments"]) for call in turn["rounds"][0]["tool_calls"]] == [(n, "{}") for n in names]
    assert turn["status"] == "awaiting_tools"


@streamed_or_not
async def test_further_choices_are_child_turns(tap, upstream, stream):
    def chunk(index, text, reason=None):
        return data({"choices": [{"index": index, "delta": {"content": text}, "finish_reason": reason}]})

    interleaved = Raw(chunk(0, "He"), chunk(1, "Ta"), chunk(0, "ads", "stop"), chunk(1, "ils", "length"), DONE)
    choices = [(0, "Heads", "stop"), (1, "Tails", "length")]
    whole = raw_json({"choices": [{"index": i, "message": {"content": t}, "finish_reason": r} for i, t, r in choices]})
    upstream.queue(interleaved if stream else whole)
    response = await tap.ask(n=2, stream=stream)
    assert response.content == upstream.asked[0].sent
    turn = await tap.turn(response)
    assert (turn["answer"], turn["kind"]) == ("Heads", "structured")
    assert [listed["id"] for listed in await tap.turns()] == [turn["id"]]
    (child,) = [await tap.turn(listed) for listed in await tap.turns(origin="choice")]
    assert (child["answer"], child["parent_id"], child["rounds"][0]["finish_reason"]) == ("Tails", turn["id"], "length")
