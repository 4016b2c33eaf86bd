"""Probabilities are asked for as each server accepts, withheld from the client, and never invented."""

import json
import math

import pytest

from tests.support.messages import PATHS
from tests.support.personalities import Generic, LlamaServer, LMStudio, Ollama
from tests.support.script import Call, Raw, Reply, content, data, delta, entry, finish, raw_json
from tests.support.tap import measured, payloads, spelled

streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
REPLY = Reply("It is 九 now.", reasoning="Let me count.", probs={"It": 0.8, "is": 0.6, "九": 0.2, "now.": 0.4})
MEASURED = [
    (LlamaServer(), "chat", {"n_probs"}),
    (LlamaServer(), "completions", {"n_probs"}),
    (LlamaServer(), "native", {"n_probs"}),
    (Ollama(), "chat", {"logprobs", "top_logprobs"}),
    (Generic(), "chat", {"logprobs", "top_logprobs"}),
    (LMStudio(), "responses", {"include", "top_logprobs"}),
]
where_measured = pytest.mark.parametrize(
    ("personality", "api", "keys"), MEASURED, ids=[f"{type(server).__name__} {api}" for server, api, _ in MEASURED]
)


def added(response, received):
    own = json.loads(response.request.content)
    return {key: value for key, value in received.json.items() if own.get(key) != value}


def without_empty(value):
    """`"logprobs": null` and no `logprobs` mean the same to a client."""
    if isinstance(value, dict):
        return {key: without_empty(item) for key, item in value.items() if item not in (None, [])}
    return [without_empty(item) for item in value] if isinstance(value, list) else value


@where_measured
@streamed_or_not
async def test_probabilities_are_asked_for_and_recorded(tap, upstream, api, keys, stream):
    upstream.queue(REPLY)
    response = await tap.ask(api=api, stream=stream)
    usage = {"stream_options"} if stream and "logprobs" in keys else set()
    assert added(response, *upstream.asked).keys() == keys | usage
    turn = await tap.turn(response)
    (round_,) = turn["rounds"]
    chances = {text: math.exp(logprob) for text, logprob in measured(round_, "answer").items()}
    assert chances == pytest.approx({"It": 0.8, " is": 0.6, " 九": 0.2, " now.": 0.4}, abs=0.002)
    assert (round_["probs"], turn["confidence"]) == ("raw", pytest.approx(0.5, abs=0.002))
    assert [token["offset"] for token in round_["tokens"] if token["part"] == "answer"] == [0, 2, 5, 7]
    assert list(measured(round_, "thinking")) == ([] if api == "responses" else ["Let", " me", " count."])
    assert spelled(round_, "thinking") == "Let me count."


@where_measured
@streamed_or_not
async def test_the_client_sees_what_it_would_have_seen_without_the_proxy(tap, upstream, api, keys, stream):
    response = await tap.ask(api=api, stream=stream)
    direct = await tap.http.post(upstream.url + PATHS[api], content=response.request.content)
    assert b"rival" in upstream.asked[0].sent
    assert without_empty(payloads(response.content)) == without_empty(payloads(direct.content))


async def test_tokens_keep_their_ids_and_runners_up(tap, upstream):
    tap.configure("[thoughts]\ntop_tokens = 4")
    upstream.queue(Reply("Yes", probs={"Yes": 0.2}))
    (token,) = (await tap.record())["rounds"][0]["tokens"]
    (sent,) = payloads(upstream.asked[0].sent)[1]["choices"][0]["logprobs"]["content"]
    assert upstream.asked[0].json["n_probs"] == 4
    assert token["id"] == sent["id"]
    assert [(rival["text"], rival["id"], rival["logprob"]) for rival in token["alternatives"]] == [
        (rival["token"], rival["id"], pytest.approx(rival["logprob"], abs=0.002))
        for rival in sent["top_logprobs"]
        if rival["token"] != "Yes"
    ]


@streamed_or_not
async def test_tools_do_not_stop_llama_server_from_giving_them(tap, upstream, stream):
    upstream.queue(Reply("Looking.", reasoning="Need it.", calls=[Call("clock", '{"city": "Oslo"}')]))
    (round_,) = (await tap.record(tools=["clock"], stream=stream))["rounds"]
    assert len(upstream.asked) == 1
    assert (list(measured(round_, "thinking")), list(measured(round_, "answer"))) == (["Need", " it."], ["Looking."])
    assert '{"city": "Oslo"}' in "".join(measured(round_, "tool_call"))


@pytest.mark.parametrize(
    ("personality", "api", "fields"),
    [
        (LlamaServer(), "chat", {"logprobs": True, "top_logprobs": 2}),
        (LlamaServer(), "chat", {"n_probs": 1}),
        (LlamaServer(), "native", {"n_probs": 5}),
        (LlamaServer(), "completions", {"logprobs": 2}),
        (Ollama(), "chat", {"logprobs": True, "top_logprobs": 1, "stream_options": {"include_usage": True}}),
        (LMStudio(), "responses", {"include": ["message.output_text.logprobs"], "top_logprobs": 2}),
    ],
)
async def test_a_client_that_asks_gets_exactly_what_it_asked_for(tap, upstream, api, fields):
    response = await tap.ask(api=api, **fields)
    direct = await tap.http.post(upstream.url + PATHS[api], content=response.request.content)
    assert response.content == direct.content
    assert (await tap.turn(response))["confidence"] == pytest.approx(0.8, abs=0.002)


async def test_a_clients_own_refused_request_stays_refused(tap):
    response = await tap.ask(logprobs=True, tools=["clock"])
    assert response.status_code == 400
    assert "tools + stream" in response.json()["error"]["message"]


@pytest.mark.parametrize("personality", [LMStudio()])
async def test_what_we_add_joins_the_clients_own_options(tap, upstream):
    await tap.ask(stream_options={"include_obfuscation": False})
    await tap.ask(api="responses", include=["reasoning.encrypted_content"])
    assert upstream.asked[0].json["stream_options"] == {"include_obfuscation": False, "include_usage": True}
    assert upstream.asked[1].json["include"] == ["reasoning.encrypted_content", "message.output_text.logprobs"]


@pytest.mark.parametrize("personality", [Generic()])
@pytest.mark.parametrize("client_asks", [True, False])
async def test_usage_chunks_go_only_to_a_client_that_asked(tap, upstream, client_asks):
    usage = data({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 1}})
    last, done = finish().split(b"\n\n", 1)
    upstream.queue(Raw(usage, content("Hi"), last + b"\n\n", usage, done))
    response = await tap.ask(stream_options={"include_usage": client_asks})
    assert response.content == (upstream.asked[0].sent if client_asks else content("Hi") + finish())
    assert (await tap.turn(response))["rounds"][0]["usage"]["prompt_tokens"] == 3


@pytest.mark.parametrize("personality", [LlamaServer(), Ollama()], ids=["llama-server", "Ollama"])
@pytest.mark.parametrize(
    ("config", "headers", "why"),
    [("[thoughts]\ntoken_probs = false", {}, "off"), ("", {"X-Thinktap-Kind": "background"}, "background")],
    ids=["switched off", "background"],
)
async def test_requests_that_do_not_ask_go_byte_for_byte(tap, upstream, config, headers, why):
    tap.configure(config)
    response = await tap.ask(headers=headers)
    assert upstream.asked[0].body == response.request.content
    turn = await tap.turn(response)
    assert (turn["rounds"][0]["probs"], turn["confidence"]) == (why, None)


@pytest.mark.parametrize(
    ("personality", "api", "why"),
    [
        (LlamaServer(), "responses", "unsupported"),
        (LlamaServer(), "messages", "unsupported"),
        (LMStudio(), "chat", "absent"),
    ],
)
async def test_without_probabilities_there_is_a_reason_and_no_score(tap, api, why):
    turn = await tap.record(api=api)
    (round_,) = turn["rounds"]
    assert (round_["probs"], turn["confidence"], measured(round_, "answer")) == (why, None, {})


@pytest.mark.parametrize("personality", [LMStudio()])
async def test_absence_is_decided_reply_by_reply(tap, upstream):
    nothing = data({"choices": [{"index": 0, "delta": {"content": "a b c"}, "logprobs": None}]})
    upstream.queue(Raw(nothing, finish()), Raw(*(delta([entry(t, 0.0)], content=t) for t in "abc"), finish()))
    assert [(await tap.record())["confidence"] for _ in range(2)] == [None, 1]


@pytest.mark.parametrize("personality", [Generic()])
@pytest.mark.parametrize("status", [400, 422])
async def test_a_refused_addition_is_retried_without_and_then_left_out(tap, upstream, status):
    upstream.queue(raw_json({"error": {"message": "unknown field"}}, status))
    first, second = await tap.ask("One"), await tap.ask("Two")
    assert [received.body for received in upstream.asked[1:]] == [first.request.content, second.request.content]
    assert (first.status_code, first.content) == (200, upstream.asked[1].sent)
    for response in (first, second):
        turn = await tap.turn(response)
        assert (turn["status"], [round_["probs"] for round_ in turn["rounds"]]) == ("complete", ["refused"])


async def test_a_refusal_that_was_not_about_our_addition_does_not_stop_the_asking(tap, upstream):
    upstream.queue(*[raw_json({"error": {"message": "too long"}}, 400)] * 2)
    assert (await tap.ask()).status_code == 400
    assert (await tap.record())["confidence"] is not None


@pytest.mark.parametrize("status", [401, 429, 500, 503])
async def test_other_errors_are_not_retried(tap, upstream, status):
    upstream.queue(raw_json({"error": {"message": "no"}}, status))
    assert (await tap.ask()).status_code == status
    assert len(upstream.asked) == 1


def bare(token, logprob):
    return {"token": token, "logprob": logprob, "top_logprobs": []}


def answer_chunks(*entries):
    return [delta([one], content=one["token"]) for one in entries]


ALIGNMENTS = {
    "speculative decoding": (answer_chunks(entry("In", -0.25), bare(" 1874", 0.0)), {}, {"In": -0.25}),
    "entries omitted": ([*answer_chunks(entry("In")), content(" 18"), content("74")], {}, {"In": -0.5}),
    "none on the reasoning": ([delta(reasoning_content="hm"), *answer_chunks(entry("Yes"))], {}, {"Yes": -0.5}),
    "minus infinity": (
        answer_chunks(entry("a", -math.inf), entry("b", None), entry("c", -1e38), entry("d")),
        {},
        {"d": -0.5},
    ),
    "the role chunk carries the first": (
        [delta([entry("Yes")], role="assistant", content=None), content("Yes")],
        {},
        {"Yes": -0.5},
    ),
    "a delta longer than its entry": ([delta([entry("time")], content="<time")], {}, {"time": -0.5}),
    "a mixed chunk's entries go with the reasoning": (
        [delta([entry("hm", -1), entry("Yes", -2)], reasoning="hm"), content("Yes")],
        {"hm": -1},
        {"Yes": -2},
    ),
    "inline tags": (
        answer_chunks(entry("<think>"), entry("hm", -1), entry("</think>"), entry("\n\n"), entry("Yes", -2)),
        {"hm": -1},
        {"Yes": -2},
    ),
}


@pytest.mark.parametrize("name", ALIGNMENTS)
async def test_only_real_measurements_are_kept_each_on_its_own_text(tap, upstream, name):
    pieces, thinking, answer = ALIGNMENTS[name]
    upstream.queue(Raw(*pieces, finish()))
    response = await tap.ask()
    assert b"logprob" not in response.content.replace(b'"logprobs":null', b"")
    turn = await tap.turn(response)
    (round_,) = turn["rounds"]
    assert (measured(round_, "thinking"), measured(round_, "answer")) == (thinking, answer)
    assert (spelled(round_, "thinking"), spelled(round_, "answer")) == (round_["reasoning"], round_["answer"])
    assert turn["confidence"] is None


async def test_a_blocking_replys_flat_list_scores_the_answer_alone(tap, upstream):
    entries = [entry("<think>"), entry("Yes", -1), entry("</think>"), entry("Yes", -2)]
    message = {"reasoning_content": "Yes", "content": "Yes"}
    upstream.queue(
        raw_json({"choices": [{"message": message, "finish_reason": "stop", "logprobs": {"content": entries}}]})
    )
    (round_,) = (await tap.record(stream=False))["rounds"]
    assert (measured(round_, "thinking"), measured(round_, "answer")) == ({"Yes": -1}, {"Yes": -2})


async def test_post_sampling_probabilities_are_read_and_marked(tap, upstream):
    sampled = {"token": "Yes", "prob": 0.25, "top_probs": [{"token": "No", "prob": 0.75}]}
    upstream.queue(Raw(delta([sampled], content="Yes"), finish()))
    (round_,) = (await tap.record(n_probs=2, post_sampling_probs=True))["rounds"]
    assert round_["probs"] == "post_sampling"
    assert measured(round_, "answer") == pytest.approx({"Yes": math.log(0.25)}, abs=0.002)


@pytest.mark.parametrize("api", ["chat", "native"])
async def test_our_own_probabilities_are_never_those_after_sampling(tap, upstream, api):
    await tap.ask(api=api, post_sampling_probs=True)
    await tap.ask(api=api, post_sampling_probs=True, n_probs=2)
    assert [received.json["post_sampling_probs"] for received in upstream.asked] == [False, True]


@pytest.mark.parametrize("personality", [Generic()])
@pytest.mark.parametrize("status", [500, 501])
async def test_a_failure_that_names_our_addition_is_a_refusal(tap, upstream, status):
    upstream.queue(raw_json({"error": "out of memory"}, status), raw_json({"error": "no logprobs here"}, status))
    assert (await tap.ask()).content == upstream.asked[0].sent
    turn = await tap.record()
    assert (turn["status"], turn["rounds"][0]["probs"]) == ("complete", "refused")


@pytest.mark.parametrize("personality", [Generic()])
@pytest.mark.parametrize("value", [b'"caf\xe9"', b"NaN", b"[" * 300 + b"]" * 300], ids=["Latin-1", "NaN", "deep"])
async def test_a_request_that_cannot_be_rewritten_faithfully_goes_as_it_is(tap, upstream, value):
    body = b'{"messages":[{"role":"user","content":"Hi","x":%b}],"logprobs":false,"x":%b}' % (value, value)
    upstream.queue(Raw(content("Hello"), finish()))
    turn = await tap.turn(await tap.http.post(tap.proxy_url + PATHS["chat"], content=body))
    assert (upstream.asked[0].body, turn["answer"]) == (body, "Hello")
