"""A call in each open model's own syntax, which the server left as text."""

import json
import random

import pytest

from proxy.analysis.checks.bad_tool_call import bad_tool_call
from proxy.analysis.tool_use.text_calls import text_calls
from proxy.wire.dialects.base import Tool
from tests.proxy.analysis.checks.cases import reply, severities
from tests.support.script import Reply
from tests.support.tap import payloads

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
TOOLS = [Tool("weather", schema=SCHEMA)]
ARGUMENTS = {"city": "Oslo, NO", "days": 2}
JSON, PYTHON = json.dumps(ARGUMENTS), "weather(city='Oslo, NO', days=2)"
SYNTAXES = {
    "Gemma 4": '<|tool_call>call:weather{city:<|"|>Oslo, NO<|"|>,days:2}<tool_call|>',
    "Gemma 4, plain quotes": '<|tool_call>call:weather{city: "Oslo, NO", days: 2}<tool_call|>',
    "FunctionGemma": "<start_function_call>call:weather{city:<escape>Oslo, NO<escape>,days:2}<end_function_call>",
    "Gemma 3": f"```tool_code\nprint({PYTHON})\n```",
    "GLM": "<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Oslo, NO</arg_value>\n"
    "<arg_key>days</arg_key><arg_value>2</arg_value>\n</tool_call>",
    "gpt-oss": f"<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{JSON}<|call|>",
    "gpt-oss, by role": f"<|start|>assistant to=functions.weather<|channel|>commentary json<|message|>{JSON}<|call|>",
    "LFM": f"<|tool_call_start|>[{PYTHON}]<|tool_call_end|>",
    "Mistral": f"[TOOL_CALLS]weather[ARGS]{JSON}",
    "Mistral, with an id": f"[TOOL_CALLS]weather[CALL_ID]a1b2c3d4e[ARGS]{JSON}",
    "Mistral Nemo": f'[TOOL_CALLS][{{"name": "weather", "arguments": {JSON}}}]',
    "Llama 3.1": f'<|python_tag|>{{"name": "weather", "parameters": {JSON}}}<|eom_id|>',
    "Llama 3.1, in tags": f"<function=weather>{JSON}</function>",
    "Llama 3.2": f"[{PYTHON}]",
    "Qwen Coder": "<tool_call>\n<function=weather>\n<parameter=city>\nOslo, NO\n</parameter>\n"
    "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
    "DeepSeek V3": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>weather\n"
    f"```json\n{JSON}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "DeepSeek V3.1": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>weather<｜tool▁sep｜>"
    f"{JSON}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "DeepSeek V3.2": '<｜DSML｜function_calls>\n<｜DSML｜invoke name="weather">\n'
    '<｜DSML｜parameter name="city" string="true">Oslo, NO</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="days" string="false">2</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>',
}


@pytest.mark.parametrize("text", SYNTAXES.values(), ids=SYNTAXES)
def test_it_is_flagged_unless_it_is_an_example(text):
    assert severities(bad_tool_call, reply(text), tools=TOOLS) == ["warning"]
    assert severities(bad_tool_call, reply(f"A call looks like this:\n\n````\n{text}\n````"), tools=TOOLS) == []


async def test_it_is_rescued_and_none_of_its_text_is_sent(tap, upstream):
    tap.configure("[tools]\nrescue = true")
    tools = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
    twice = f"<|tool_call_start|>[{PYTHON}, {PYTHON}]<|tool_call_end|>"
    for text, count in [*((text, 1) for text in SYNTAXES.values()), (twice, 2)]:
        upstream.queue(Reply(list(f"One moment.\n{text}")))
        body = {"messages": [{"role": "user", "content": "Weather?"}], "tools": tools, "stream": True}
        events = payloads((await tap.http.post(f"{tap.proxy_url}/v1/chat/completions", json=body)).content)[:-1]
        deltas = [choice["delta"] for event in events for choice in event["choices"]]
        calls = [call["function"] for delta in deltas for call in delta.get("tool_calls") or ()]
        assert [(call["name"], json.loads(call["arguments"])) for call in calls] == [("weather", ARGUMENTS)] * count
        assert "".join(delta.get("content") or "" for delta in deltas).strip() == "One moment.", text


def test_dropped_tokens_nested_values_and_prose():
    [found] = text_calls(f"assistantcommentary to=functions.weatherjson{JSON}", TOOLS)
    assert (found.call.name, found.call.arguments) == ("weather", JSON)
    [found] = text_calls(r"""[weather(a=[1.5, {'b': None}], c="it's \"\u00e9\"\n\d", d=True)]""", TOOLS)
    assert json.loads(found.call.arguments) == {"a": [1.5, {"b": None}], "c": 'it\'s "é"\n\\d', "d": True}
    for prose in ("[weather(s) of Norway]", "[weather()](https://example.com)", "[sqrt(x=2)]", "<tool_call> is a tag"):
        assert not [*text_calls(prose, TOOLS)]


def test_damaged_calls_never_raise():
    chance = random.Random(1)
    for text in [*SYNTAXES.values()] * 40:
        start, end = sorted(chance.choices(range(len(text) + 1), k=2))
        damaged = text[:start] + chance.choice(["", "[" * 2000, '"', "\\", text]) + text[end:]
        assert all(0 <= found.start < found.end <= len(damaged) for found in text_calls(damaged, TOOLS))
