import json

from proxy.records import Context, Round, ToolCall
from proxy.wire.dialects.base import RESULT_NOT_STORED
from tests.support.script import Reply
from tests.support.turns import make_turn, store
from thinktap.commands.filter_options import open_store

SYSTEM, QUESTION = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Price?"}
TOOL = {"type": "function", "function": {"name": "price", "description": "Looks up.", "parameters": {"type": "object"}}}
CALL = {"type": "function", "id": "c", "function": {"name": "price", "arguments": {"of": "lamp"}}}
CALLING = {"role": "assistant", "content": "", "reasoning_content": "Look.", "tool_calls": [CALL]}


def exported(run, tmp_path, turns, *options):
    with open_store(tmp_path / "data") as db:
        store(db, *turns)
    outcome = run("export", "--format", "sft", *options)
    return [json.loads(line) for line in outcome.stdout.splitlines()], outcome.stderr


def tool_turn(result, history=()):
    context = Context([SYSTEM], [*history, QUESTION], [TOOL])
    call = ToolCall("price", '{"of": "lamp"}', "c", result)
    return make_turn("Price?", rounds=[Round("Look.", "", [call], context=context), Round("Got it.", "$12.")])


def test_a_tool_turn_is_exported_whole(run, tmp_path):
    result = {"role": "tool", "name": "price", "tool_call_id": "c", "content": "12"}
    answer = {"role": "assistant", "content": "$12.", "reasoning_content": "Got it."}
    example = {"messages": [SYSTEM, QUESTION, CALLING, result, answer], "tools": [TOOL]}
    assert exported(run, tmp_path, [tool_turn("12")]) == ([example], "")


def test_a_result_that_was_not_stored_is_never_passed_off(run, tmp_path):
    history = [QUESTION, CALLING, {"role": "tool", "content": RESULT_NOT_STORED}, {"role": "assistant", "content": "9"}]
    [example], told = exported(run, tmp_path, [tool_turn(None, history)])
    assert example["messages"] == [SYSTEM, QUESTION, CALLING]
    assert told.count("Shortened 1 turn") == 2


def test_unfit_turns_are_left_out_unless_asked_for(run, tmp_path):
    turns = [
        make_turn("Fine", receipt="approved"),
        make_turn("Bad", rating="bad"),
        make_turn("Tainted", receipt="tainted"),
        make_turn(receipt="rejected"),
        make_turn(status="cancelled"),
        make_turn(rounds=[Round(answer="Ha", finish_reason="length")]),
        make_turn(rounds=[Round(tool_calls=[ToolCall("price", "{oops")])]),
    ]
    examples, told = exported(run, tmp_path, turns)
    assert ([example["messages"][0]["content"] for example in examples], told.count("Left out 1 turn")) == (["Fine"], 6)
    for option, question in (("--rating=bad", "Bad"), ("--receipt=tainted", "Tainted")):
        assert [example["messages"][0]["content"] for example in exported(run, tmp_path, [], option)[0]] == [question]


async def test_the_api_exports_examples(tap, upstream):
    upstream.queue(Reply("Hello.", reasoning="Greet."))
    assert (await tap.record([SYSTEM, QUESTION]))["unsaid"] == []
    answer = {"role": "assistant", "content": "Hello.", "reasoning_content": "Greet."}
    assert (await tap.get("/api/export", format="sft")).json() == {"messages": [SYSTEM, QUESTION, answer]}
    assert (await tap.get("/api/export", format="csv")).status_code == 400
