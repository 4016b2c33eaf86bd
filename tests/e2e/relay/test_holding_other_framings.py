import json

import pytest

from tests.support.other_apis import GEMINI, candidate, done, gemini_array, lines, post, said
from tests.support.script import Raw

HOLD = "receipts = { mode = 'hold', wait_s = 0.05 }"


def on_ollama(thought):
    body = {"model": "tiny", "messages": [{"role": "user", "content": "Capital?"}]}
    return "/api/chat", body, lines(said(thinking=thought), said("Canberra."), done())


def on_gemini(thought):
    chunks = candidate({"text": thought, "thought": True}), candidate({"text": "Canberra."}, finish="STOP")
    reply = Raw(*gemini_array(*chunks), content_type="application/json")
    return f"{GEMINI}:streamGenerateContent", {"contents": [{"parts": [{"text": "Capital?"}]}]}, reply


@pytest.mark.parametrize(("exchange", "read"), [(on_ollama, json.loads), (on_gemini, lambda text: json.loads(text)[0])])
async def test_only_a_reply_without_reasoning_becomes_an_error(tap, upstream, exchange, read):
    tap.configure(HOLD)
    target, body, reply = exchange("Sydney is only the largest city.")
    assert (await post(tap, upstream, target, body, reply)).content == b"".join(reply.pieces)
    withheld = (await post(tap, upstream, *exchange(""))).text
    assert "nobody decided" in str(read(withheld)["error"])
    assert "Canberra" not in withheld
