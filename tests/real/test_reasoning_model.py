"""SmolLM3 on b11549: a model that thinks and calls tools with no examples and no forcing."""

import json

import openai
import pytest

from tests.support.messages import assistant, result, user
from tests.support.script import Call
from tests.support.tap import measured, spelled

pytestmark = [pytest.mark.real, pytest.mark.slow]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
BRIEFLY = {"thinking_budget_tokens": 16, "reasoning_budget_message": "\nI will call the tool now.\n"}


@pytest.fixture
async def tap(start_tap, smollm3_url):
    return await start_tap(smollm3_url, config="thoughts.keep_tool_results = true")


@pytest.fixture
async def chat(tap):
    async with openai.AsyncOpenAI(base_url=f"{tap.proxy_url}/v1", api_key="unused", max_retries=0) as client:

        async def reply(messages, tools=openai.omit, **extra):
            request = {"model": "m", "messages": messages, "temperature": 0, "max_tokens": 80, "extra_body": extra}
            async with client.chat.completions.stream(**request, tools=tools) as stream:
                return (await stream.get_final_completion()).choices[0].message

        yield reply


async def test_thinking_probabilities_and_a_tool_call_are_recorded(tap, chat):
    messages = [{"role": "system", "content": "Think briefly in <think> tags."}, user("What is the weather in Oslo?")]
    first = await chat(messages, TOOLS, **BRIEFLY)
    [call] = first.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Oslo"})
    made = Call(call.function.name, call.function.arguments, call.id)
    messages += [assistant("", made), result(made, "Snow, -7 degrees")]
    second = await chat(messages, TOOLS, **NO_THINKING)

    turn = await tap.only_turn()
    calling, answering = turn["rounds"]
    assert calling["reasoning"] == first.reasoning_content
    assert "Oslo" in spelled(calling, "thinking")
    assert len(set(measured(calling, "thinking").values())) > 10
    assert [(each["id"], each["result"]) for each in calling["tool_calls"]] == [(call.id, "Snow, -7 degrees")]
    assert "Oslo" in "".join(token["text"] for token in calling["tokens"] if token["part"] == "tool_call")
    assert (turn["status"], answering["answer"]) == ("complete", second.content)
    assert "-7" in second.content
    assert 0 < turn["confidence"] < 1


async def test_a_known_fact_is_answered_with_confidence_and_no_warning(tap, chat):
    reply = await chat([user("What is the capital of France? One sentence.")], **NO_THINKING)
    turn = await tap.only_turn()
    assert turn["answer"] == reply.content
    assert measured(turn["rounds"][0], "answer")[" Paris"] > -0.7
    assert [flag for flag in turn["flags"] if flag["severity"] == "warning"] == []
