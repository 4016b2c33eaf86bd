"""Circles on real servers. SmolLM2 is no reasoning model, but shown an earlier circle it goes round the same one."""

import asyncio

import pytest

from proxy.assist.prompts import CLOSING_SENTENCE
from tests.support.clients import hear
from tests.support.messages import assistant, system, user
from tests.support.real_server import add_ollama_model
from tests.support.script import eventually
from tests.support.tap import payloads

pytestmark = [pytest.mark.real, pytest.mark.slow]
ON = "adaptive.stop_loops = true"
AGAIN = "Wait, maybe the answer is different, so let me check it again. "
GREEDY = {"temperature": 0}
TOKENS_A_REPEAT = 15
QUESTION = "What is the capital of France?"
# Ollama leaves the thinking out of a history, so the earlier circle is in the template, while thinking is on.
OLLAMA_TEMPLATE = (
    "{{ if .Think }}"
    f"<|im_start|>user\n{QUESTION}<|im_end|>\n"
    f"<|im_start|>assistant\n<think>\n{AGAIN * 6}\n</think>\n\nThe capital is Paris.<|im_end|>\n"
    "{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}\n"
    "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n<think>\n{{ if and .IsThinkSet (not .Think) }}\n</think>\n\n{{ end }}"
)


async def wound_up(tap, heard):
    turn = await tap.only_turn()
    assert 0 <= (turn["rounds"][0]["reasoning"].count("Wait") - 3) * TOKENS_A_REPEAT <= 300
    assert heard.text.strip() == turn["answer"].strip()
    assert ("Paris" in heard.text, heard.ending) == (True, "stop")
    assert [each["outcome"] for each in turn["assists"]] == ["answered"]
    return turn["rounds"]


async def answer_now(tap, after_tokens):
    def thinking():
        return [each for each in tap._runtime.running().values() if len(each.deltas) >= after_tokens]

    (running,) = await eventually(thinking)
    pressed = await tap.http.post(f"{tap.viewer_url}/api/live/{running.turn.id}", json={"action": "answer", "round": 0})
    pressed.raise_for_status()


async def test_llama_server_ends_the_thinking_itself_if_it_can(start_tap, each_llama_url, request):
    tap = await start_tap(each_llama_url, config=ON)
    history = [user(QUESTION), assistant("The capital is Paris.") | {"reasoning_content": AGAIN * 6}, user(QUESTION)]
    rounds = await wound_up(tap, await hear(tap, "chat", True, history, temperature=0, max_tokens=200))
    if "b11549" in request.node.name:
        assert rounds[0]["reasoning"].strip().endswith(CLOSING_SENTENCE.strip())
    else:
        assert rounds[1]["usage"]["cached_tokens"] > 100


async def test_ollama_is_asked_again_for_a_client_that_does_not_stream(start_tap, ollama_url, llama_model):
    await asyncio.to_thread(add_ollama_model, ollama_url, "thinker", llama_model, template=OLLAMA_TEMPLATE)
    tap = await start_tap(ollama_url, config=ON)
    options = {"temperature": 0, "num_predict": 200, "repeat_penalty": 1}
    await wound_up(tap, await hear(tap, "ollama_chat", False, QUESTION, model="thinker", think=True, options=options))


@pytest.mark.parametrize(("api", "limit"), [("responses", "max_output_tokens"), ("messages", "max_tokens")])
async def test_answer_now_on_the_other_apis(start_tap, each_llama_url, api, limit):
    tap = await start_tap(each_llama_url)
    hearing = asyncio.ensure_future(hear(tap, api, True, "Why is the sky blue?", extra_body=GREEDY, **{limit: 24}))
    await answer_now(tap, after_tokens=3)
    heard, turn = await hearing, await tap.only_turn()
    assert heard.text.strip() == turn["rounds"][1]["answer"].strip() != ""


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_client_gets_the_same_events_while_the_prompts_progress_is_watched(start_tap, each_llama_url, api):
    async def kinds():
        reply = await tap.ask("Hello?", api=api, temperature=0, max_tokens=3, max_output_tokens=3)
        return [event if event == "[DONE]" else (event.get("type"), sorted(event)) for event in payloads(reply.content)]

    tap = await start_tap(each_llama_url)
    unwatched = await kinds()
    async with tap.http.stream("GET", tap.viewer_url + "/api/live"):
        await eventually(lambda: tap._runtime.spectators)
        assert await kinds() == unwatched
    assert (await tap.turn((await tap.turns())[0]))["rounds"][0]["settings"]["return_progress"] is True


async def test_answer_now_on_a_reasoning_model_may_bring_a_call(start_tap, smollm3_url):
    tap = await start_tap(smollm3_url)
    messages = [system("Think briefly in <think> tags."), user("What time is it? Use the clock tool.")]
    hearing = asyncio.ensure_future(hear(tap, "chat", True, messages, tools=["clock"], temperature=0, max_tokens=60))
    await answer_now(tap, after_tokens=10)
    assert (await hearing).calls == ["clock"]
