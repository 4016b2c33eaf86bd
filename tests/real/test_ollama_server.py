"""Real Ollama behind the proxy, on its own API and on those that it imitates."""

import json

import pytest

from tests.support.clients import hear
from tests.support.messages import user
from tests.support.real_server import OLLAMA_MODEL
from tests.support.tap import measured, spelled

pytestmark = pytest.mark.real
QUESTION = "What is the capital of France?"
STREAMS = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])


@pytest.fixture
async def tap(start_tap, ollama_url):
    return await start_tap(ollama_url)


def assert_measured(turn):
    [round_] = turn["rounds"]
    assert spelled(round_, "answer") == turn["answer"]
    assert len(set(measured(round_, "answer").values())) >= 3
    assert 0 < turn["confidence"] < 1


@STREAMS
@pytest.mark.parametrize("route", ["chat", "generate"])
async def test_its_own_api_reads_as_it_does_directly(tap, ollama_url, route, stream):
    body = {"model": OLLAMA_MODEL, "stream": stream, "options": {"temperature": 0, "num_predict": 8}}
    body |= {"messages": [user(QUESTION)]} if route == "chat" else {"prompt": QUESTION}

    async def lines(root):
        reply = await tap.http.post(f"{root}/api/{route}", json=body, timeout=120)
        return [json.loads(line) for line in reply.raise_for_status().text.splitlines()]

    def text(reply):
        return "".join(line["message"]["content"] if route == "chat" else line["response"] for line in reply)

    direct, tapped = await lines(ollama_url), await lines(tap.proxy_url)
    assert [line.keys() for line in tapped] == [line.keys() for line in direct]
    turn = await tap.only_turn()
    assert turn["answer"] == text(tapped) == text(direct)
    assert "Paris" in turn["answer"]
    assert turn["rounds"][0]["usage"]["prompt_tokens"] == direct[-1]["prompt_eval_count"]
    assert_measured(turn)


@STREAMS
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
async def test_the_official_sdks(tap, api, stream):
    limit = {"max_output_tokens" if api == "responses" else "max_tokens": 8}
    heard = await hear(tap, api, stream, QUESTION, model=OLLAMA_MODEL, extra_body={"temperature": 0}, **limit)
    turn = await tap.only_turn()
    assert (turn["answer"], turn["status"], turn["model"]) == (heard.text, "complete", OLLAMA_MODEL)
    assert "Paris" in heard.text
    if api == "chat":
        assert_measured(turn)
