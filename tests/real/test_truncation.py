"""Ollama leaves out what does not fit its context, and says nothing."""

import pytest

from tests.support.process import thinktap
from tests.support.real_server import OLLAMA_MODEL

pytestmark = pytest.mark.real

SIZE = 256
STORY = "The ferry leaves the north quay at dawn, and the baker brings her bread down to it. "


def chat(*texts):
    turns = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]
    return [{"role": "system", "content": "Be brief."}, *turns]


@pytest.fixture
async def ask(start_tap, ollama_url, monkeypatch):
    monkeypatch.setattr("proxy.upstream.context_window._LISTING_S", 60)
    monkeypatch.setattr("proxy.upstream.context_window._RENDERING_S", 60)
    tap = await start_tap(ollama_url)
    small = {"model": "small", "from": OLLAMA_MODEL, "parameters": {"num_ctx": SIZE}, "stream": False}
    (await tap.http.post(f"{ollama_url}/api/create", json=small)).raise_for_status()

    async def ask(route, messages, model="small"):
        body = {"model": model, "messages": messages, "stream": True, "max_tokens": 1, "options": {"num_predict": 1}}
        turn = await tap.turn(await tap.http.post(tap.proxy_url + route, json=body, timeout=120))
        assert (turn["server"], turn["context_size"]) == ("Ollama", SIZE)
        flags = [flag["detail"] for flag in turn["flags"] if flag["code"] == "prompt_truncated"]
        return turn, turn["rounds"][0]["truncation"], flags

    ask.tap = tap
    return ask


@pytest.mark.parametrize("route", ["/api/chat", "/v1/chat/completions"])
async def test_a_chat_that_overflows_is_flagged_and_one_that_fits_is_not(ask, route, ollama_url):
    turn, cut, [flag] = await ask(route, chat("Hello.", "Hello.", STORY * 50, "Noted.", "When does it leave?"))
    read = turn["rounds"][0]["usage"]["prompt_tokens"]
    assert (cut["read_tokens"], cut["dropped_messages"], cut["cut_inside"]) == (read, 3, False)
    assert cut["sent_tokens"] == pytest.approx(1050, rel=0.15)
    assert f"read {read} of about" in flag
    assert "num_ctx" in flag
    seen = (await ask.tap.get(f"/api/turns/{turn['id']}/request")).json()
    assert [message["left_out"] for message in seen["messages"]] == [True, True, True, False, False]

    # Ollama goes on listing the loaded weights under their first name.
    await ask.tap.http.post(f"{ollama_url}/api/copy", json={"source": "small", "destination": "twin"})
    assert (await ask(route, chat(STORY * 20, "Noted.", "When?"), "twin"))[1]["dropped_messages"] == 1

    # Long in characters but not in tokens, and the second time from the cache.
    fits = chat("a" + " " * 1500 + "b", "Noted.", "When does it leave?")
    for _ in range(2):
        assert (await ask(route, fits))[1:] == (None, [])


@pytest.mark.slow
async def test_a_small_overflow_and_a_message_that_is_too_long_by_itself(ask):
    turn, cut, _ = await ask("/api/chat", chat(STORY * 7, "Noted.", STORY * 7))
    assert (cut["dropped_messages"], cut["cut_inside"]) == (1, False)
    shown = (await thinktap(ask.tap, "show", turn["id"])).out
    assert "Not read: user: The ferry" in shown
    _, cut, _ = await ask("/api/chat", chat(STORY * 20))
    assert (cut["read_tokens"], cut["dropped_messages"], cut["cut_inside"]) == (SIZE, 0, True)
