"""Behind llama-swap and other proxies. All are scripted, after their source and bug reports."""

import pytest

from tests.support.personalities import Generic, LlamaServer, Ollama
from tests.support.script import DONE, Raw, data, dumps, event, finish, raw_json
from tests.support.tap import payloads

RULE = "━━━━━\n"
BANNER = [RULE, "llama-swap loading model: tiny\n", ".", "\nStill at it\n", ".", "\nDone! (41.20s)\n", RULE, " \n"]
REFUSAL = dumps({"error": {"code": 400, "message": "logprobs is not supported with tools + stream"}})


class LlamaSwap(LlamaServer):
    server_header = ""

    def pages(self):
        return {"/v1/models": raw_json({"object": "list", "data": [{"id": self.model, "owned_by": "llama-swap"}]})}


def thoughts(pieces, **fields):
    return [data({"choices": [{"delta": {"reasoning_content": piece}}], **fields}) for piece in pieces]


@pytest.mark.parametrize("personality", [LlamaSwap()])
async def test_llama_swap_is_asked_as_llama_server_is(tap, upstream):
    turn = await tap.record(tools=["search"])
    (asked,) = upstream.asked
    assert "n_probs" in asked.json
    assert "logprobs" not in asked.json
    assert turn["rounds"][0]["probs"] == "raw"
    assert {request.target for request in upstream.requests} == {"/v1/models", "/v1/chat/completions"}


@pytest.mark.parametrize("personality", [LlamaSwap()])
@pytest.mark.parametrize("model_says", [{"id": "c1", "timings": {"prompt_n": 3}}, {}])
async def test_the_loading_banner_is_relayed_and_recorded_as_time(tap, upstream, model_says):
    upstream.queue(Raw(*thoughts(BANNER), *thoughts(["Hm", " ", RULE], **model_says), finish()))
    response = await tap.ask()
    assert response.content == upstream.asked[0].sent
    (round_,) = (await tap.turn(response))["rounds"]
    assert round_["reasoning"] == "Hm " + RULE
    assert round_["timings"] == {"load_ms": 41200} | model_says.get("timings", {})


@pytest.mark.parametrize("pieces", [[RULE, "A plan", "Done! (1s)"], ["It says ", *BANNER], BANNER[1:]])
async def test_thinking_that_resembles_the_banner_is_kept(tap, upstream, pieces):
    upstream.queue(Raw(*thoughts(pieces), finish()))
    (round_,) = (await tap.record())["rounds"]
    assert (round_["reasoning"], round_["timings"]) == ("".join(pieces), {})


@pytest.mark.parametrize("personality", [Generic()])
@pytest.mark.parametrize("refusal", [REFUSAL, REFUSAL + b"\n\n", b"data: %b\n\n" % REFUSAL])
async def test_a_refusal_inside_the_stream_is_not_provoked_again(tap, upstream, refusal):
    upstream.queue(Raw(*thoughts(BANNER), refusal))
    failed, second = await tap.record(tools=["search"]), await tap.record("Again?", tools=["search"])
    assert (failed["status"], failed["rounds"][0]["reasoning"], second["status"]) == ("error", "", "complete")
    assert ["logprobs" in asked.json for asked in upstream.asked] == [True, False]


@pytest.mark.parametrize("gap", [b"", b"\n", b"\r\n\r\n"])
@pytest.mark.parametrize(
    ("stream", "content_type"), [(False, "text/event-stream"), (False, "application/json"), (True, "text/event-stream")]
)
async def test_a_blocking_reply_may_be_followed_by_done(tap, upstream, gap, stream, content_type):
    body = dumps({"choices": [{"message": {"content": "It ends in data: [DONE]"}, "finish_reason": "stop"}]})
    upstream.queue(Raw(body, gap, DONE, content_type=content_type))
    response = await tap.ask(stream=stream)
    assert response.content == body + gap + DONE
    turn = await tap.turn(response)
    assert (turn["status"], turn["answer"]) == ("complete", "It ends in data: [DONE]")


@pytest.mark.parametrize("personality", [Ollama()])
@pytest.mark.parametrize("client_asks", [False, True])
async def test_ollamas_usage_of_zeros_reaches_only_a_client_that_asked(tap, upstream, client_asks):
    zeros = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    chunks = [{"choices": [{"text": "Hi", "finish_reason": None}]}, {"choices": [{"finish_reason": "stop"}]}]
    usage = data({"choices": [], "usage": zeros | {"prompt_tokens": 7}})
    upstream.queue(Raw(*(data(chunk | {"usage": zeros}) for chunk in chunks), usage, DONE))
    response = await tap.ask(api="completions", stream_options={"include_usage": client_asks})
    assert payloads(response.content) == (payloads(upstream.asked[0].sent) if client_asks else [*chunks, "[DONE]"])
    assert (await tap.turn(response))["rounds"][0]["usage"]["prompt_tokens"] == 7


async def test_timings_beside_a_streamed_response_are_recorded(tap, upstream):
    timings, response = {"cache_n": 2, "prompt_n": 5, "prompt_ms": 6.5}, {"status": "completed", "output": []}
    upstream.queue(Raw(event("response.completed", response=response, timings=timings)))
    assert (await tap.record(api="responses"))["rounds"][0]["timings"] == timings
