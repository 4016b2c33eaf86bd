import json
import socket

import pytest

from proxy.analysis.checks.bad_tool_call import bad_tool_call
from proxy.analysis.tool_use.arguments import argument_problem
from proxy.analysis.tool_use.text_calls import text_calls
from proxy.records import Context
from proxy.wire.dialects.base import Tool
from tests.proxy.analysis.checks.cases import calling, case, reply, severities

PROPERTIES = {"city": {"type": "string", "pattern": "^[A-Z]"}, "days": {"type": "integer"}}
TOOLS = [Tool("weather", schema={"type": "object", "properties": PROPERTIES, "required": ["city"]}), Tool("patch")]
BARE = '{"name": "weather", "arguments": {"city": "Oslo", "days": 2}}'
XML = "<function=weather>\n<parameter=city>\nOslo\n</parameter>\n<parameter=days>\n2\n</parameter>\n</function>"
WRITTEN = [BARE, f"<tool_call>\n{BARE}\n</tool_call>", f"<tool_call>{BARE}", f"<tool_call>\n{XML}\n</tool_call>", XML]


@pytest.mark.parametrize(
    ("name", "arguments", "problem"),
    [
        ("wether", "{}", "No tool named 'wether'"),
        ("weather", "", "'city' is a required"),
        ("weather", '{"city": "Oslo"', "not JSON"),
        ("weather", '{"city": "Oslo", "days": "2"}', "days: '2' is not of type"),
        ("weather", '{"city": "oslo"}', "does not match"),
    ],
)
def test_a_bad_call(name, arguments, problem):
    [flag] = bad_tool_call(case(calling(name, arguments), reply("Dry."), tools=TOOLS))
    assert problem in flag.detail
    assert (flag.severity, flag.part, flag.start) == ("warning", "tool_call", 0)


def test_good_calls_free_text_and_calls_that_were_cut():
    cut = calling("weather", '{"ci')
    cut.finish_reason = "length"
    rounds = calling("weather", '{"city": "Oslo"}'), calling("patch", "*** Begin"), cut
    assert severities(bad_tool_call, *rounds, tools=TOOLS) == []


def test_a_round_is_judged_by_the_tools_that_it_was_offered():
    first = calling("clock")
    first.context = Context(tools=[{"function": {"name": "clock"}}])
    assert severities(bad_tool_call, first, reply("Noon."), tools=TOOLS) == []


@pytest.mark.parametrize("text", WRITTEN)
def test_a_call_written_as_text(text):
    [found] = text_calls(f"Checking. {text}", TOOLS)
    assert (found.call.name, json.loads(found.call.arguments)) == ("weather", {"city": "Oslo", "days": 2})
    assert (found.start, found.end) == (10, 10 + len(text))
    for round_ in (reply(text), reply(f"```json\n{text}\n```"), reply("", text)):
        assert severities(bad_tool_call, round_, tools=TOOLS) == ["warning"]


def test_stranded_and_broken_calls():
    assert severities(bad_tool_call, reply("", "<tool_call><function=clock></function></tool_call>")) == ["warning"]
    assert severities(bad_tool_call, reply("<tool_call>{'name': 'weather'</tool_call>"), tools=TOOLS) == ["warning"]


def test_drafts_examples_and_data_are_no_calls():
    assert severities(bad_tool_call, calling("weather", '{"city": "Oslo"}', WRITTEN[1]), tools=TOOLS) == []
    assert severities(bad_tool_call, reply(f"For example: {BARE}"), tools=TOOLS) == []
    assert severities(bad_tool_call, reply(BARE), tools=TOOLS, kind="structured") == []
    assert severities(bad_tool_call, reply('{"name": "Ana", "arguments": 2}'), tools=TOOLS) == []
    assert severities(bad_tool_call, reply(WRITTEN[1]), system="Put calls in <tool_call> tags.") == []


@pytest.mark.parametrize("schema", [{"type": "text"}, {"required": "city"}, {"properties": 3}, {"$ref": "#"}])
def test_a_broken_schema_is_no_flag(schema):
    assert argument_problem('{"a": 1}', schema) is None


def test_a_remote_schema_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        assert argument_problem("{}", {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema"}) is None
        with pytest.raises(BlockingIOError):
            server.accept()


def test_costly_schemas_end():
    slow, text = "^(a+)+$", "a" * 80 + "!"
    nested = {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": slow}
    assert "does not match" in argument_problem(json.dumps({"a": text}), {"properties": {"a": nested}})
    assert argument_problem(json.dumps({text: 1}), {"patternProperties": {slow: {}}}) is None
    doubling = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    assert argument_problem("{}", {"$ref": "#/$defs/0", "$defs": {**doubling, "40": {"type": "string"}}}) is None


def test_a_call_left_as_text_names_the_setting_that_helps():
    [flag] = bad_tool_call(case(reply(WRITTEN[0]), tools=TOOLS))
    assert "rescue = true under [tools]" in flag.detail
