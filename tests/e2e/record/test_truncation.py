"""A prompt that did not fit, on servers that do not show theirs."""

import pytest

from tests.support.personalities import LMStudio, Ollama
from tests.support.script import raw_json

LONG = "The ferry leaves the quay at dawn. " * 1150
SIZES = {
    "/api/ps": {"models": [{"name": "other", "context_length": 8}, {"name": "tiny:latest", "context_length": 4096}]},
    "/api/v1/models": {"models": [{"loaded_instances": [{"id": "tiny", "config": {"context_length": 4096}}]}]},
    "/api/v0/models": {"data": [{"id": "tiny", "max_context_length": 65536, "loaded_context_length": 4096}]},
}


def having_read(tokens):
    choice = {"index": 0, "message": {"role": "assistant", "content": "At dawn."}, "finish_reason": "stop"}
    return raw_json({"model": "tiny", "choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 3}})


def details(turn):
    return [flag["detail"] for flag in turn["flags"] if flag["code"] == "prompt_truncated"]


@pytest.mark.parametrize(
    ("personality", "route", "fix"),
    [
        (Ollama(), "/api/ps", "num_ctx"),
        (LMStudio(), "/api/v1/models", "Context Length"),
        (LMStudio(), "/api/v0/models", "Context Length"),
    ],
)
async def test_more_words_than_the_context_has_tokens(tap, upstream, route, fix):
    upstream.pages[route] = raw_json(SIZES[route])
    upstream.queue(having_read(2050), having_read(9))
    [detail] = details(await tap.record(LONG, stream=False))
    assert "read 2,050 of about 9," in detail
    assert fix in detail
    # Some releases do not count a cached prefix.
    turn = await tap.record(LONG[:10_000], stream=False)
    assert (turn["context_size"], details(turn)) == (4096, [])


@pytest.mark.parametrize("personality", [Ollama()])
async def test_a_release_that_shows_no_prompt_is_asked_once(tap, upstream):
    upstream.pages["/api/ps"] = raw_json(SIZES["/api/ps"])
    upstream.queue(*[having_read(20)] * 3)
    chat = [
        {"role": "user", "content": LONG},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": "?"},
    ]
    for _ in range(2):
        turn = await tap.record(chat, stream=False)
        assert turn["rounds"][0]["truncation"]["dropped_messages"] is None
    assert sum(b"_debug_render_only" in each.body for each in upstream.requests) == 1
