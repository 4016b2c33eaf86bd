"""Real coding agents work through the proxy, with the scripted server as their model."""

import json
import re

import pytest

from tests.support.agents import CHORE_REPLY
from tests.support.script import Call, Reply
from tests.support.tap import measured

pytestmark = pytest.mark.slow
NOTES = {"notes.txt": "The gate code is 4417.\n"}
QUESTION, FOLLOW_UP = "What is the gate code in notes.txt?", "Thanks. Is that all?"


async def recorded(tap, kind):
    """Oldest first."""
    return [await tap.turn(turn) for turn in reversed(await tap.turns(kind=kind))]


async def look_up_the_code(agent, call, name):
    """A tool loop and a follow-up are two turns of one conversation. Gives the first."""
    agent.commit(NOTES)

    def repeat_the_result(received):
        return Reply(re.search(r"The gate code is \d+\.", received.body.decode())[0], reasoning="The file has it.")

    agent.script(Reply(reasoning="I should read the file.", calls=[call]), repeat_the_result, Reply("That is all."))
    assert "The gate code is 4417." in await agent.say(QUESTION)
    assert "That is all." in await agent.say(FOLLOW_UP)

    first, second = await recorded(agent.tap, "agent")
    assert first["conversation"] == second["conversation"]
    for turn, asked in ((first, QUESTION), (second, FOLLOW_UP)):
        assert (turn["agent"], turn["status"], turn["flags"]) == (name, "complete", [])
        assert turn["user_text"] == asked
    assert [round_["reasoning"] for round_ in first["rounds"]] == ["I should read the file.", "The file has it."]
    assert [made["name"] for made in first["rounds"][0]["tool_calls"]] == [call.name]
    return first


async def test_opencode_reads_a_file(opencode, tap):
    turn = await look_up_the_code(opencode, Call("read", json.dumps({"filePath": "notes.txt"})), "opencode")
    assert measured(turn["rounds"][1], "answer")
    (title,) = await recorded(tap, "background")
    assert (title["answer"], title["conversation"]) == (CHORE_REPLY, turn["conversation"])


async def test_codex_runs_a_command(codex):
    await look_up_the_code(codex, Call("exec_command", json.dumps({"cmd": "cat notes.txt"})), "codex_exec")


async def test_aider_edits_and_commits(aider, tap):
    aider.commit(NOTES)
    aider.script(
        Reply("notes.txt\n```\nThe gate code is 9021.\n```\n", reasoning="Only the number changes."),
        Reply("That is all."),
    )
    await aider.say("Change the gate code to 9021.", "notes.txt")
    assert (aider.project / "notes.txt").read_text() == "The gate code is 9021.\n"
    assert aider.git("log", "-1", "--format=%s").strip() == CHORE_REPLY
    assert "That is all." in await aider.say(FOLLOW_UP, "notes.txt")

    edit, follow_up = await recorded(tap, "agent")
    (commit,) = await recorded(tap, "background")
    assert (edit["agent"], edit["status"], edit["flags"]) == ("aider", "complete", [])
    assert edit["user_text"] == "Change the gate code to 9021."
    assert edit["rounds"][0]["reasoning"] == "Only the number changes."
    assert measured(edit["rounds"][0], "answer")
    assert commit["answer"] == CHORE_REPLY
    assert follow_up["conversation"] == edit["conversation"]

    (await tap.http.delete(f"{tap.viewer_url}/api/conversations/{edit['conversation']}")).raise_for_status()
    assert await tap.turns(kind="all") == []
