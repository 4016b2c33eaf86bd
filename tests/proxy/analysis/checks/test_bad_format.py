import pytest

from proxy.analysis.checks.bad_format import bad_format
from proxy.wire.dialects.base import Message
from proxy.wire.settings import stored_settings
from tests.proxy.analysis.checks.cases import calling, case, reply, severities

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
SHAPED = {"type": "json_schema", "schema": SCHEMA}
STRICT = {"response_format": {"type": "json_schema", "json_schema": {"strict": True, "schema": SCHEMA}}}


@pytest.mark.parametrize(
    "settings",
    [
        STRICT,
        {"response_format": {"type": "json_object", "schema": SCHEMA}},
        {"json_schema": SCHEMA},
        {"text": {"format": SHAPED}},
        {"output_config": {"format": SHAPED}},
        {"output_format": SHAPED},
        {"format": SCHEMA},
        {"structured_outputs": {"json": SCHEMA}},
        {"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": SCHEMA}},
    ],
)
def test_a_schema_in_every_spelling(settings):
    def details(answer):
        return [flag.detail for flag in bad_format(case(reply(answer, settings=stored_settings(settings))))]

    assert "the reply is not JSON" in details("It is Oslo.")[0]
    assert "in a code block" in details('```json\n{"city": "Oslo"}\n```')[0]
    assert "'city' is a required property" in details('{"town": "Oslo"}')[0]
    assert details('\n{"city": "Oslo"}\n') == []


@pytest.mark.parametrize("settings", [{"format": "json"}, {"response_format": {"type": "json_object"}}])
def test_any_json(settings):
    [flag] = bad_format(case(reply('{"a": 1} Hope that helps!', settings=settings), server="Ollama"))
    assert "Update Ollama" in flag.detail
    assert severities(bad_format, reply('{"a": 1}', settings=settings)) == []


def test_replies_that_had_no_chance_or_no_need():
    assert severities(bad_format, reply('{"ci', finish="length", settings=STRICT)) == []
    assert severities(bad_format, reply("Oslo.", settings={"response_format": {"type": "text"}})) == []
    call = calling("find", answer="Looking.")
    call.settings = STRICT
    assert severities(bad_format, call) == []
    prefilled = case(reply('"Oslo"}', settings=STRICT))
    prefilled.messages.append(Message("assistant", '{"city":'))
    assert bad_format(prefilled) == []


def test_json_asked_for_in_words():
    assert severities(bad_format, reply("It is Oslo."), system="Respond only with valid JSON.") == ["warning"]
    assert severities(bad_format, reply('```\n{"a": 1}\n```'), system="Respond only with valid JSON.") == []
    assert severities(bad_format, reply("Hello!"), system="If asked for data, respond only with JSON.") == []
