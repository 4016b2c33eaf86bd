"""Real clients talk to the real llama-server through the proxy."""

import json
import re
import sys

import anthropic
import openai
import pytest

from tests.support.messages import assistant, result, user
from tests.support.process import run, thinktap
from tests.support.script import Call
from tests.support.tap import measured, spelled

pytestmark = pytest.mark.real
QUESTION = "What is the capital of France?"
BRIEF_THINKING = {"thinking_budget_tokens": 6, "temperature": 0}


@pytest.fixture
async def tap(start_tap, each_llama_url):
    return await start_tap(each_llama_url)


@pytest.fixture
async def client(tap):
    async with openai.AsyncOpenAI(base_url=f"{tap.proxy_url}/v1", api_key="unused", max_retries=0) as client:
        yield client


async def assert_shown(tap, turn):
    """`thinktap show last` prints the turn's reasoning, calls, answer and confidence."""
    shown = await thinktap(tap, "show", "last")
    assert shown.code == 0, shown.err
    texts = [turn["id"], turn["user_text"]]
    for round_ in turn["rounds"]:
        texts += [round_["reasoning"], round_["answer"], *(call["name"] for call in round_["tool_calls"])]
    for text in texts:
        assert "".join(text.split()) in "".join(shown.out.split())
    if turn["confidence"] is not None:
        assert f"{turn['confidence']:.0%}" in re.findall(r"\d+%", shown.out)


def assert_measured(round_, part):
    """Real probabilities differ from token to token, and the tokens spell the text."""
    assert spelled(round_, part) == round_["reasoning" if part == "thinking" else part]
    assert len(set(measured(round_, part).values())) >= 3


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "blocking"])
async def test_openai_chat(tap, client, stream):
    request = {"model": "m", "messages": [user(QUESTION)], "max_tokens": 20, "extra_body": BRIEF_THINKING}
    reply = await client.chat.completions.create(stream=stream, **request)
    choices = [choice async for chunk in reply for choice in chunk.choices] if stream else reply.choices
    said = [choice.delta if stream else choice.message for choice in choices]
    assert [choice.logprobs for choice in choices if choice.logprobs] == []

    turn = await tap.only_turn()
    (round_,) = turn["rounds"]
    assert round_["reasoning"] == "".join(getattr(part, "reasoning_content", "") for part in said)
    assert turn["answer"] == "".join(part.content or "" for part in said)
    assert (turn["agent"], turn["status"]) == ("openai-python", "complete")
    assert turn["model_file"].endswith(".gguf")
    assert round_["usage"]["completion_tokens"] > 6
    assert 0 < turn["confidence"] < 1
    assert_measured(round_, "thinking")
    assert_measured(round_, "answer")
    await assert_shown(tap, turn)


def worked_example(city):
    call = Call("get_time", json.dumps({"city": city}), city)
    thought = {"reasoning_content": "I need the tool."}
    return [
        user(f"Time in {city}?"),
        assistant("", call) | thought,
        result(call, "09:15"),
        assistant("It is 09:15.") | thought,
    ]


async def test_openai_tool_loop(tap, client):
    cities = {"type": "object", "properties": {"city": {"enum": ["Paris", "Tokyo"]}}, "required": ["city"]}
    tools = [{"type": "function", "function": {"name": "get_time", "parameters": cities}}]
    # A model this small calls a tool only when it has seen that done.
    messages = [*worked_example("Tokyo"), *worked_example("Paris"), user("Time in Paris?")]
    request = {"model": "m", "messages": messages, "tools": tools}
    forcing = {"tool_choice": "required", "parallel_tool_calls": False}
    async with client.chat.completions.stream(**request, **forcing, max_tokens=80, extra_body=BRIEF_THINKING) as stream:
        (call,) = (await stream.get_final_completion()).choices[0].message.tool_calls
    assert (await tap.only_turn())["status"] == "awaiting_tools"

    messages += [assistant("", Call(call.function.name, call.function.arguments, call.id)), result(call, "09:15")]
    # Left to itself it would call the tool again.
    script = {"grammar": r'root ::= "Now I know.\n</think>\n\nIt is 09:15 in Paris."'}
    reply = await client.chat.completions.create(model="m", messages=messages, temperature=0, extra_body=script)

    turn = await tap.only_turn()
    first, second = turn["rounds"]
    assert [(made["id"], made["arguments"]) for made in first["tool_calls"]] == [(call.id, call.function.arguments)]
    assert json.loads(call.function.arguments)["city"] in "".join(measured(first, "tool_call"))
    assert (turn["status"], second["answer"]) == ("complete", reply.choices[0].message.content)
    assert_measured(first, "thinking")
    assert_measured(second, "answer")
    await assert_shown(tap, turn)


async def test_openai_responses(tap, client):
    request = {"model": "m", "input": QUESTION, "max_output_tokens": 20, "extra_body": BRIEF_THINKING}
    events = [event async for event in await client.responses.create(stream=True, **request)]
    turn = await tap.only_turn()
    assert turn["answer"] == events[-1].response.output_text != ""
    assert turn["rounds"][0]["reasoning"].strip()
    assert (turn["confidence"], turn["rounds"][0]["probs"]) == (None, "unsupported")


@pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")  # the SDK has deprecated this API
async def test_openai_completions(tap, client):
    reply = await client.completions.create(model="m", prompt="The capital of France is", max_tokens=6, temperature=0)
    turn = await tap.only_turn()
    assert (turn["answer"], reply.choices[0].logprobs) == (reply.choices[0].text, None)
    assert_measured(turn["rounds"][0], "answer")


async def test_anthropic_messages(tap):
    request = {"model": "m", "messages": [user(QUESTION)], "max_tokens": 20, "extra_body": {"temperature": 0}}
    async with (
        anthropic.AsyncAnthropic(base_url=tap.proxy_url, api_key="unused", max_retries=0) as client,
        client.messages.stream(**request, thinking={"type": "enabled", "budget_tokens": 6}) as stream,
    ):
        thinking, text = (await stream.get_final_message()).content
    turn = await tap.only_turn()
    (round_,) = turn["rounds"]
    assert thinking.thinking.strip()
    assert (round_["reasoning"], round_["answer"]) == (thinking.thinking, text.text)
    assert (turn["confidence"], round_["probs"]) == (None, "unsupported")
    await assert_shown(tap, turn)


async def test_the_llm_command(tap, tmp_path):
    models = [{"model_id": "tapped", "model_name": "m", "api_base": f"{tap.proxy_url}/agent/llm/v1"}]
    (tmp_path / "extra-openai-models.yaml").write_text(json.dumps(models))
    # llm cannot send a thinking budget, and this model never ends its thinking unaided.
    options = ["-o", "max_tokens", "12", "-o", "temperature", "0"]
    env = {"LLM_USER_PATH": str(tmp_path)}
    finished = await run(sys.executable, "-m", "llm", "-m", "tapped", *options, QUESTION, env=env)
    assert finished.code == 0, finished.err
    turn = await tap.only_turn()
    assert (turn["agent"], turn["user_text"], turn["status"]) == ("llm", QUESTION, "complete")
    assert_measured(turn["rounds"][0], "thinking")
    await assert_shown(tap, turn)


async def test_the_servers_own_chat_page_loads(tap, each_llama_url):
    page, direct = [await tap.http.get(root + "/") for root in (tap.proxy_url, each_llama_url)]
    assert (page.status_code, page.content) == (200, direct.content)
    assert page.headers["Content-Type"].startswith("text/html")
