import json

import pytest

from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.records import TURN
from tests.support.messages import assistant, result, user
from tests.support.other_apis import done, last_post, line, lines, post, said, stored_request
from tests.support.personalities import Ollama
from tests.support.script import Call, Gate, Reply, entry, raw_json
from tests.support.shop import PRICE, SERVER, seen, shop
from tests.support.tap import Live, measured

__all__ = ["shop"]
QUESTION = {"role": "user", "content": "Capital?"}
CHAT = {"model": "tiny", "messages": [QUESTION]}


@pytest.fixture
def personality():
    return Ollama()


async def test_a_chat_streams_by_default_and_arrives_as_if_nothing_was_added(tap, upstream):
    gate = Gate()
    upstream.pages["/api/chat"] = lines(
        said(logprobs=[entry("<think>")]),
        said(thinking="Hm <b>", logprobs=[entry("Hm <b>")]),
        gate,
        said("Canberra", [entry("Canberra", -1.0)]),
        done("length"),
    )
    body = {"model": "tiny", "messages": [QUESTION | {"images": ["zebra"]}], "options": {"num_predict": 4}}
    live = Live(tap.http, tap.http.build_request("POST", tap.proxy_url + "/api/chat", json=body))
    await live.sees(said(thinking="Hm <b>"))
    gate.open()
    await live.task
    assert live.body == said(thinking="Hm <b>") + said("Canberra") + done("length")
    assert last_post(upstream).json["logprobs"] is True
    turn = await tap.turn(live.response)
    (round_,) = turn["rounds"]
    assert (round_["api"], round_["reasoning"], round_["finish_reason"]) == ("ollama_chat", "Hm <b>", "length")
    assert measured(round_, "answer") == {"Canberra": -1.0}
    assert (round_["usage"]["prompt_tokens"], round_["timings"]["predicted_per_second"]) == (9, 2)
    assert "zebra" not in str(turn)
    assert stored_case(TURN.validate_python(turn), Config()).max_tokens == 4
    assert "/api/chat" in (await stored_request(tap, turn))["curl"]


async def test_what_is_added_comes_after_the_text_on_the_closing_line(tap, upstream):
    tap.configure("grounding.mode = 'hedge'")
    reply = lines(said("It costs"), done(message={"role": "assistant", "content": " $499."}))
    *before, last = map(json.loads, (await post(tap, upstream, "/api/chat", CHAT, reply)).text.splitlines())
    assert [each["message"]["content"] for each in before] == [
        "It costs",
        " $499.",
        f"\n\n{Config().grounding.hedge_line}",
    ]
    assert (last["message"]["content"], last["done"], last["eval_count"]) == ("", True, 4)


async def test_a_rescued_call_is_put_back_though_the_client_dropped_its_id(tap, upstream):
    tap.configure("tools.rescue = true")
    upstream.queue(Reply('<tool_call>{"name": "clock", "arguments": {"a": 1}}</tool_call>'), *[Reply("Noon.")] * 3)
    call = Call("clock", '{"a": 1}')
    loop = [user("Time?"), assistant("", call), result(call, "12:00")]
    later = [assistant("Noon."), user("Thanks")]
    for history in (loop[:1], loop, loop + later, loop[:1] + later):
        await tap.ask(history, api="ollama_chat", tools=["clock"])
    kept, dropped = (seen(asked, "ollama_chat") for asked in upstream.asked[2:])
    assert kept == dropped and len(kept) == 5


async def test_votes_are_sampled_through_the_options(tap, upstream):
    tap.configure("adaptive = { enabled = true, always = true }")
    await tap.ask(api="ollama_chat", options={"temperature": 0, "seed": 1, "num_ctx": 512})
    vote = upstream.asked[1].json
    assert vote["options"]["temperature"] > 0 and vote["options"]["seed"] != 1
    assert vote["options"]["num_ctx"] == 512 and not {"seed", "temperature"} & vote.keys()


async def test_the_round_after_a_tool_streams_and_the_last_has_no_tools(tap, upstream, shop):
    tap.configure(f"tools.max_rounds = 1\n{SERVER}")
    upstream.queue(Reply(calls=[PRICE]), Reply(["It", " costs", gate := Gate(), " $499."], "Read."))
    async with tap.asking(api="ollama_chat") as live:
        await live.sees(b"costs")
        gate.open()
        await live.task
    heard = [json.loads(each)["message"] for each in live.body.splitlines()]
    assert ["".join(each.get(part, "") for each in heard) for part in ("thinking", "content")] == [
        "Read.",
        "It costs $499.",
    ]
    asked = upstream.asked[1].json
    assert "tools" not in asked and asked["messages"][1]["tool_calls"][0]["function"]["arguments"] == {"item": "lamp"}


async def test_a_client_that_asks_for_probabilities_gets_them(tap, upstream):
    pieces = said("Yes", [entry("Yes")]), done()
    assert (await post(tap, upstream, "/api/chat", CHAT | {"logprobs": True}, lines(*pieces))).content == b"".join(
        pieces
    )


@pytest.mark.parametrize("ids", [({}, {}), ({"id": "call_a"}, {"id": "call_b"})])
async def test_a_tool_loop_is_one_turn_though_the_client_sends_no_ids(tap, upstream, ids):
    calls = [{"function": {"name": "weather", "arguments": {"city": city}}} for city in ("Oslo", "Rome")]
    asking = [said(tool_calls=[call | call_id]) for call, call_id in zip(calls, ids, strict=True)]
    first = await post(tap, upstream, "/api/chat", CHAT, lines(*asking, done()))
    results = [{"role": "tool", "content": text} for text in ("zebra", "Error: no such city")]
    body = CHAT | {"messages": [QUESTION, {"role": "assistant", "tool_calls": calls}, *results]}
    await post(tap, upstream, "/api/chat", body, lines(said("Cold."), done()))
    turn = await tap.turn(first, "complete")
    assert [round_["finish_reason"] for round_ in turn["rounds"]] == ["tool_calls", "stop"]
    assert [(call["arguments"], bool(call["error"])) for call in turn["rounds"][0]["tool_calls"]] == [
        ('{"city":"Oslo"}', False),
        ('{"city":"Rome"}', True),
    ]
    assert "zebra" not in str(turn)


@pytest.mark.parametrize("stream", [True, False])
async def test_generate_with_thinking_in_tags(tap, upstream, stream):
    text = "<think>Hm.</think>Canberra."
    pieces = [line(response=text), done()] if stream else [done(response=text).rstrip()]
    body = {"model": "tiny", "system": "Be brief.", "prompt": "Capital?", "images": ["zebra"], "stream": stream}
    response = await post(tap, upstream, "/api/generate", body, lines(*pieces))
    turn = await tap.turn(response)
    assert response.content == b"".join(pieces)
    assert (turn["kind"], turn["rounds"][0]["reasoning"], turn["answer"]) == ("chat", "Hm.", "Canberra.")
    assert "zebra" not in str(turn)
    request = await stored_request(tap, turn)
    assert (request["system"], request["messages"][0]["text"]) == ("Be brief.", "Capital?")


@pytest.mark.parametrize(
    ("reply", "status", "error"),
    [
        (lines(said("Can"), b'{"error":"out of memory"}\n'), "error", "out of memory"),
        (lines(said("Can").rstrip()), "interrupted", "before the reply was finished"),
        (raw_json({"error": "model not found"}, 404), "error", "model not found"),
    ],
)
async def test_failures_are_relayed_and_recorded(tap, upstream, reply, status, error):
    response = await post(tap, upstream, "/api/chat", CHAT, reply)
    turn = await tap.turn(response)
    assert (response.content, turn["status"]) == (b"".join(reply.pieces), status)
    assert error in turn["rounds"][0]["error"]


@pytest.mark.parametrize(("path", "fields"), [("/api/chat", {"messages": []}), ("/api/generate", {"keep_alive": 0})])
async def test_loading_a_model_is_no_turn(tap, upstream, path, fields):
    response = await post(tap, upstream, path, {"model": "tiny"} | fields, lines(done("load")))
    assert (response.content, await tap.turns()) == (done("load"), [])
    assert last_post(upstream).json == {"model": "tiny"} | fields
