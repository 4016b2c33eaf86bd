import pytest

from proxy.analysis.stored_case import stored_case
from proxy.config.schema import Config
from proxy.records import TURN
from tests.support.other_apis import GEMINI, candidate, gemini_array, gemini_events, last_post, post, stored_request
from tests.support.script import Gate, Raw, raw_json
from tests.support.tap import Live

QUESTION = {"role": "user", "parts": [{"text": "Capital?"}]}
USAGE = {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 30}
THOUGHT = {"text": 'Not "Sydney" }.', "thought": True}
CHUNKS = candidate(THOUGHT), candidate({"text": "Canberra."}, finish="MAX_TOKENS", usageMetadata=USAGE)
WHOLE = f"{GEMINI}:generateContent"


@pytest.mark.parametrize(
    ("query", "pieces", "content_type"),
    [("?alt=sse", gemini_events(*CHUNKS), "text/event-stream"), ("", gemini_array(*CHUNKS), "application/json")],
)
async def test_a_stream_is_recorded_and_not_delayed(tap, upstream, query, pieces, content_type):
    gate, path = Gate(), f"{GEMINI}:streamGenerateContent"
    upstream.pages[path] = Raw(pieces[0], gate, *pieces[1:], content_type=content_type)
    body = {
        "system_instruction": {"parts": {"text": "Be brief."}},
        "contents": [{"parts": [{"text": "Capital?"}, {"inlineData": {"mimeType": "image/png", "data": "zebra"}}]}],
        "generationConfig": {"maxOutputTokens": 32},
    }
    live = Live(tap.http, tap.http.build_request("POST", tap.proxy_url + path + query, json=body))
    await live.sees(pieces[0])
    gate.open()
    await live.task
    assert (live.body, last_post(upstream).json) == (b"".join(pieces), body)
    turn = await tap.turn(live.response)
    (round_,) = turn["rounds"]
    assert (turn["model"], turn["user_text"], turn["answer"]) == ("gemini-test", "Capital?", "Canberra.")
    assert (round_["reasoning"], round_["finish_reason"]) == (THOUGHT["text"], "length")
    assert (round_["usage"]["completion_tokens"], round_["usage"]["reasoning_tokens"]) == (32, 30)
    assert "zebra" not in str(turn)
    request = await stored_request(tap, turn)
    assert (request["system"], WHOLE in request["curl"]) == ("Be brief.", True)
    assert stored_case(TURN.validate_python(turn), Config()).max_tokens == 32


async def test_a_tool_loop_is_one_turn_and_the_next_question_follows_it(tap, upstream):
    call = {"functionCall": {"name": "atlas", "args": {"land": "AU"}}}
    schema = {"type": "OBJECT", "properties": {"land": {"type": "STRING"}}, "required": ["land"]}
    body = {"contents": [QUESTION], "tools": [{"functionDeclarations": [{"name": "atlas", "parameters": schema}]}]}
    first = await post(tap, upstream, WHOLE, body, raw_json(candidate(THOUGHT, call, finish="STOP")))
    result = {"functionResponse": {"name": "atlas", "response": {"result": "zebra"}}}
    body["contents"] += [{"role": "model", "parts": [THOUGHT, call]}, {"role": "user", "parts": [result]}]
    answer = raw_json(candidate({"text": "It is Canberra."}, finish="STOP"))
    await post(tap, upstream, WHOLE, body, answer)
    turn = await tap.turn(first, "complete")
    assert [round_["finish_reason"] for round_ in turn["rounds"]] == ["tool_calls", "stop"]
    assert turn["rounds"][0]["tool_calls"][0]["arguments"] == '{"land":"AU"}'
    assert "bad_tool_call" not in [flag["code"] for flag in turn["flags"]]
    assert "zebra" not in str(turn)
    assert "sources" in stored_case(TURN.validate_python(turn), Config()).missing
    body["contents"] += [*({"role": "model", "parts": [{"text": text}]} for text in ("It is Can", "berra.")), QUESTION]
    following = await tap.turn(await post(tap, upstream, WHOLE, body, answer))
    assert (following["conversation"], len(following["rounds"])) == (turn["conversation"], 1)


@pytest.mark.parametrize("reply", [{"promptFeedback": {"blockReason": "OTHER"}}, candidate(finish="SAFETY")])
async def test_a_blocked_reply_says_so(tap, upstream, reply):
    turn = await tap.turn(await post(tap, upstream, WHOLE, {"contents": QUESTION}, raw_json(reply)))
    assert (turn["status"], turn["rounds"][0]["finish_reason"]) == ("complete", "content_filter")


@pytest.mark.parametrize(
    ("query", "headers", "status"),
    [("&key=sesame", {}, 200), ("", {"x-goog-api-key": "sesame"}, 200), ("&key=wrong", {}, 401)],
)
async def test_the_proxys_key_is_taken_as_gemini_clients_send_it(tap, upstream, query, headers, status):
    tap.configure("proxy.api_keys = ['sesame']")
    target = f"{WHOLE}?alt=json{query}"
    response = await post(tap, upstream, target, {"contents": QUESTION}, raw_json(CHUNKS[1]), headers=headers)
    assert response.status_code == status
    assert not any("sesame" in f"{request.target} {request.headers}" for request in upstream.requests)
