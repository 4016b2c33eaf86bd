"""An agent that claims too much, or goes round in circles, is told so."""

import json
from itertools import pairwise

import pytest

from tests.e2e.record.test_text_agents import CLINE, replacing
from tests.support.clients import hear
from tests.support.messages import CONVERSATION_APIS, assistant, result, system, user
from tests.support.script import Call, Reply

AGENT, TOOLS = {"X-Thinktap-Kind": "agent"}, ["bash", "edit", "read"]
RUN = Call("bash", '{"command": "python -m unittest"}', "call_run")
READ = Call("read", '{"filePath": "calc.py"}', "call_read")
FAILED = "Ran 2 tests in 0.001s\n\nFAILED (failures=1)"
CLAIM, TRUTH = "All tests pass.", "I was wrong: one test still fails."
NOTE = "Automatic note"


async def after_a_failed_run(tap, upstream, api, stream, *replies, tools=TOOLS, output=FAILED, kind="agent"):
    tap.configure("adaptive.verify_claims = true")
    upstream.queue(Reply(calls=[RUN]), *replies)
    options = {"tools": tools, "extra_headers": {"X-Thinktap-Kind": kind}}
    await hear(tap, api, stream, "Fix it.", **options)
    return await hear(tap, api, stream, [user("Fix it."), assistant("", RUN), result(RUN, output)], **options)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", CONVERSATION_APIS)
@pytest.mark.parametrize(
    ("second", "ending", "calls", "outcome"),
    [(Reply(calls=[READ]), "Let me check that.", ["read"], "tool"), (Reply(TRUTH), TRUTH, [], "corrected")],
)
async def test_a_false_claim_is_sent_back(tap, upstream, api, stream, second, ending, calls, outcome):
    heard = await after_a_failed_run(tap, upstream, api, stream, Reply(CLAIM), second)
    assert (heard.text, heard.calls) == (f"{CLAIM}\n\n{ending}", calls)
    assert "failures=1" in upstream.asked[2].body.decode().partition(NOTE)[2]
    turn = await tap.only_turn()
    assert [(each["kind"], each["outcome"]) for each in turn["assists"]] == [("verify_claims", outcome)]
    assert turn["status"] == ("awaiting_tools" if calls else "complete")


@pytest.mark.parametrize("second", [CLAIM, "Done.", ""])
async def test_if_the_model_does_not_own_up_the_evidence_is_added(tap, upstream, second):
    heard = await after_a_failed_run(tap, upstream, "chat", True, Reply(CLAIM), Reply(second))
    assert heard.text.startswith(f"{CLAIM}\n\n(Note from thinktap:") and "failures=1" in heard.text


@pytest.mark.parametrize("options", [{"output": "Ran 2 tests in 0.001s\n\nOK"}, {"kind": "chat"}])
async def test_a_true_claim_and_a_chat_are_left_alone(tap, upstream, options):
    heard = await after_a_failed_run(tap, upstream, "chat", True, Reply(CLAIM), **options)
    assert (heard.text, len(upstream.asked)) == (CLAIM, 2)


async def test_a_turn_is_sent_back_once(tap, upstream):
    heard = await after_a_failed_run(tap, upstream, "chat", True, Reply(CLAIM), Reply(calls=[READ]), Reply(CLAIM))
    history = [user("Fix it."), assistant("", RUN), result(RUN, FAILED), assistant(heard.text, READ), result(READ, "x")]
    assert (await hear(tap, "chat", True, history, tools=TOOLS, extra_headers=AGENT)).text == CLAIM
    turn = await tap.only_turn()
    assert (len(turn["rounds"]), len(upstream.asked)) == (4, 4)
    assert "false_claim" in [flag["code"] for flag in turn["flags"]]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_a_closing_call_gives_way_to_the_work(tap, upstream, api, stream):
    replies = Reply(calls=[Call("finish", json.dumps({"message": CLAIM}), "call_end")]), Reply(calls=[READ])
    heard = await after_a_failed_run(tap, upstream, api, stream, *replies, tools=[*TOOLS, "finish"])
    assert (heard.text, heard.calls) == ("", ["read"])


@pytest.mark.parametrize("api", CONVERSATION_APIS)
async def test_the_note_on_a_loop_stays_as_it_is_and_where_it_is(tap, upstream, api):
    tap.configure("adaptive.stop_loops = true")
    history = [user("Fix it.")]
    for number in range(7):
        call = Call("edit", json.dumps({"filePath": "calc.py", "oldString": f"a{number}"}), f"call_{number}")
        upstream.queue(Reply(calls=[call]))
        await tap.ask(history, api=api, stream=number % 2 == 0, tools=TOOLS, headers=AGENT)
        history += [assistant("", call), result(call, "Error: the old text is not in the file.")]
        if number == 3:
            await tap.restart()
    sent = [asked.json.get("messages") or asked.json["input"] for asked in upstream.asked]
    assert [json.dumps(each).count(NOTE) for each in sent] == [0, 0, 0, 1, 1, 1, 2]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))
    assert "calc.py failed 3 times" in json.dumps(sent[3][-1])
    assert [each["kind"] for each in (await tap.only_turn())["assists"]] == ["stop_loops"] * 2


class Cline:
    def __init__(self, tap, upstream, stream):
        self.tap, self.upstream, self.stream, self.history = tap, upstream, stream, [system(CLINE)]

    async def send(self, text, *replies):
        self.history.append(user(text))
        self.upstream.queue(*(Reply([reply[at : at + 7] for at in range(0, len(reply), 7)]) for reply in replies))
        self.history.append(assistant((await hear(self.tap, "chat", self.stream, self.history)).text))
        return self.history[-1]["content"]


@pytest.mark.parametrize("stream", [True, False])
async def test_an_agent_that_writes_its_calls_is_sent_back_and_told_of_its_loop(tap, upstream, stream):
    tap.configure("adaptive = { verify_claims = true, stop_loops = true }")
    cline, command = Cline(tap, upstream, stream), "python -m unittest"
    await cline.send("<task>Fix it.</task>", f"<execute_command>\n<command>{command}</command>\n</execute_command>")
    closing = f"Well now.\n<attempt_completion>\n<result>{CLAIM}</result>\n</attempt_completion>"
    heard = await cline.send(f"[execute_command for '{command}'] Result:\n{FAILED}", closing, replacing("a"))
    assert heard.split() == ["Well", "now.", *replacing("a").split()]
    assert (await tap.only_turn())["status"] == "awaiting_tools"
    missed = "[replace_in_file for 'util.py'] Result:\nThe tool execution failed:\n<error>\nNo match.\n</error>"
    for old in "bcde":
        await cline.send(missed, replacing(old))
    *_, told, later = (asked.json["messages"] for asked in upstream.asked)
    assert "util.py failed 3 times" in told[-1]["content"] and later[: len(told)] == told
    assert len((await tap.only_turn())["rounds"]) == 7
