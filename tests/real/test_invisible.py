"""What a client gets through the proxy, on the real servers whose habits the scripted ones copy."""

import pytest

from tests.support.real_server import OLLAMA_MODEL
from tests.support.script import eventually
from tests.support.tap import payloads

pytestmark = pytest.mark.real
NAME = {"conv_id": "talk"}


async def hang_up_midway(tap, tokens):
    options = {"max_tokens": tokens, "ignore_eos": True, "thinking_budget_tokens": 2}
    async with tap.asking(headers={"X-Conversation-Id": "talk"}, **options) as live:
        await live.sees(b'"content":"')
    return live


async def becomes_idle(tap):
    async def is_idle():
        return not any(slot["is_processing"] for slot in (await tap.http.get(f"{tap.proxy_url}/slots")).json())

    await eventually(is_idle)


async def test_a_reply_is_resumed_and_recorded_whole(start_tap, current_llama_url):
    tap = await start_tap(current_llama_url)
    live = await hang_up_midway(tap, 24)
    rest = await tap.http.get(f"{tap.proxy_url}/v1/stream", params=NAME | {"from": len(live.body)})
    *chunks, done = payloads(live.body + rest.content)
    said = "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)
    turn = await tap.only_turn()
    (round_,) = turn["rounds"]
    # The tiny model may close its thinking a second time, and the record drops the first stray tag.
    assert (done, turn["status"]) == ("[DONE]", "complete")
    assert round_["answer"].strip() in (said.strip(), said.replace("</think>", "", 1).strip())
    assert (round_["usage"]["completion_tokens"], round_["probs"]) == (24, "raw")


async def test_stop_frees_the_slot(start_tap, current_llama_url):
    tap = await start_tap(current_llama_url)
    live = await hang_up_midway(tap, 100_000)
    assert (await tap.http.delete(f"{tap.proxy_url}/v1/stream", params=NAME)).status_code == 204
    await tap.turn(live.response, "cancelled")
    await becomes_idle(tap)


async def test_a_server_that_cannot_resume_is_stopped_by_a_hang_up(start_tap, llama_url):
    tap = await start_tap(llama_url)
    await tap.turn((await hang_up_midway(tap, 100_000)).response, "cancelled")
    await becomes_idle(tap)


async def test_streamed_responses_keep_their_timings(start_tap, current_llama_url):
    turn = await (await start_tap(current_llama_url)).record(api="responses", max_output_tokens=2)
    assert turn["rounds"][0]["timings"]["predicted_n"] == 2


async def test_ollamas_raw_completions_gain_no_usage(start_tap, ollama_url):
    tap = await start_tap(ollama_url)
    response = await tap.ask(api="completions", model=OLLAMA_MODEL, max_tokens=3)
    assert b'"choices"' in response.content
    assert b'"usage"' not in response.content
    assert (await tap.turn(response))["rounds"][0]["usage"]["prompt_tokens"] > 0
