"""Agents that write their calls as text, as they look on the wire."""

import json

import pytest

from tests.support.script import Reply
from tests.support.tap import payloads

CLINE = "You are Cline, a software engineer. Edit with <replace_in_file>, and end with <attempt_completion>."
DETAILS = "<environment_details>\n# Open Tabs\nutil.py\n</environment_details>"
FAILED = (
    "The tool execution failed with the following error:\n<error>\nThe SEARCH block matches nothing.\n</error>\nPRIVATE"
)
DONE = "<attempt_completion>\n<result>\nThat is all I can do.\n</result>\n</attempt_completion>"
RULES = "# *SEARCH/REPLACE block* Rules:\n\nEvery *SEARCH/REPLACE block* must use this format:\n"
AIDER = f"Act as an expert software developer.\n{RULES}"


def said(role, *texts):
    return {"role": role, "content": [{"type": "text", "text": text} for text in texts] if texts[1:] else texts[0]}


def replacing(old):
    diff = f"------- SEARCH\n{old}\n=======\nnew\n+++++++ REPLACE"
    return f"<replace_in_file>\n<path>util.py</path>\n<diff>\n{diff}\n</diff>\n</replace_in_file>"


def block(old, path="calc.py"):
    return f"{path}\n```python\n<<<<<<< SEARCH\n{old}\n=======\nnew\n>>>>>>> REPLACE\n```\n"


def no_match(old):
    return (
        "# 1 SEARCH/REPLACE block failed to match!\n\n## SearchReplaceNoExactMatch: This SEARCH block failed to exactly"
        f" match lines in calc.py\n<<<<<<< SEARCH\n{old}\n=======\nnew\n>>>>>>> REPLACE\n\nDid you mean PRIVATE?\n"
    )


def warnings(turn):
    return {flag["code"] for flag in turn["flags"] if flag["severity"] == "warning"}


def outcomes(round_):
    return [(call["name"], call["digest"] and call["digest"]["outcome"]) for call in round_["tool_calls"]]


class Cline:
    def __init__(self, tap, upstream):
        self.tap, self.upstream, self.history = tap, upstream, [said("system", CLINE)]

    async def send(self, texts, reply, kept=None):
        self.history.append(said("user", *texts, DETAILS))
        self.upstream.queue(Reply(reply))
        response = await self.tap.ask(self.history, stream=False)
        (choice,) = payloads(response.content)[0]["choices"]
        assert (choice["message"]["content"], choice["message"].get("tool_calls")) == (reply, None)
        assert self.upstream.requests[-1].json["messages"] == self.history
        self.history.append(said("assistant", kept or reply))
        return await self.tap.turn(response)


class Aider:
    """It moves the files behind what has been said, and adds its rules to the last message alone."""

    def __init__(self, tap, upstream):
        self.tap, self.upstream, self.done = tap, upstream, []

    async def send(self, text, reply):
        files = said("user", f"I have *added these files to the chat* so you can edit them.\n{len(self.done)}")
        shown = [files, said("assistant", "Ok, any changes I propose will be to those files.")]
        self.upstream.queue(Reply(reply))
        turn = await self.tap.record([said("system", AIDER), *self.done, *shown, said("user", f"{text}\n\n{RULES}")])
        self.done += [said("user", text), said("assistant", reply)]
        self.done += [said("user", "I updated the files."), said("assistant", "Ok.")]
        return turn


@pytest.fixture
def cline(tap, upstream):
    return Cline(tap, upstream)


@pytest.fixture
def aider(tap, upstream):
    return Aider(tap, upstream)


@pytest.mark.parametrize("works", [False, True])
async def test_clines_edits_are_one_turn(cline, tap, works):
    result = ["[replace_in_file for 'util.py'] Result:", "The content was saved.\nPRIVATE" if works else FAILED]
    turn = await cline.send(["<task>\nMend util.py\n</task>"], replacing("old"))
    assert (turn["user_text"], turn["status"]) == ("Mend util.py", "awaiting_tools")
    for number in range(3):
        turn = await cline.send(result, replacing(f"line {number}" if works else "old"))
    assert ("looped" in warnings(turn)) is not works
    await tap.restart()
    await cline.send(result, DONE)

    turn = await tap.only_turn()
    assert (turn["status"], len(turn["rounds"]), turn["delivered"]) == ("complete", 5, None)
    assert outcomes(turn["rounds"][3]) == [("replace_in_file", "worked" if works else "failed")]
    assert not any(call["withheld"] for round_ in turn["rounds"] for call in round_["tool_calls"])
    assert turn["rounds"][-1]["context"]["messages"][-1]["content"] == f"{result[0]}\n[tool result not stored]"
    assert "PRIVATE" not in json.dumps(turn)


async def test_a_rebuke_continues_the_turn_and_feedback_starts_one(cline):
    first = await cline.send(["<task>Look</task>"], "I will look.")
    read = "<read_file><path>a.py</path></read_file>"
    rebuke = ["[ERROR] You did not use a tool in your previous response! Please retry with a tool use."]
    await cline.send(rebuke, f"{read}\nAnd then", kept=f"{read}\n\n[Response interrupted by a tool use result.]")
    ended = await cline.send(["[read_file for 'a.py'] Result:", "<feedback>a file's text</feedback>"], DONE)
    assert (ended["id"], len(ended["rounds"])) == (first["id"], 3)
    turn = await cline.send(["[attempt_completion] Result:", "Feedback:\n<feedback>\nNow b.py\n</feedback>"], DONE)
    assert (turn["user_text"], turn["conversation"]) == ("Now b.py", first["conversation"])
    assert turn["id"] != first["id"]


async def test_aiders_retries_reopen_its_turn(aider, tap):
    turn = await aider.send("Mend calc.py", block("old"))
    assert (turn["user_text"], turn["status"]) == ("Mend calc.py", "complete")
    await aider.send(no_match("old"), block("old"))
    assert await tap.metric("thinktap_turns_total") == 1
    await tap.restart()
    for _ in range(2):
        await aider.send(no_match("old"), block("old"))
    turn = await tap.only_turn()
    assert [outcomes(round_) for round_ in turn["rounds"]] == [[("edit", "failed")]] * 3 + [[("edit", None)]]
    assert turn["status"] == "complete"
    assert "looped" in warnings(turn)
    assert "PRIVATE" not in json.dumps(turn)

    again = await aider.send("Mend calc.py, please", block("old"))
    assert again["id"] != turn["id"]
    assert (await aider.send(no_match("old"), block("other")))["id"] == again["id"]


async def test_aider_says_which_block_failed_and_what_it_ran(aider):
    await aider.send("Mend calc.py", block("good") + block("bad"))
    await aider.send(no_match("bad"), block("better"))
    output = "I ran this command:\n\npytest\n\nAnd got this output:\n\n1 failed, 2 passed in 0.1s\n"
    aider.done = [
        said("user", "I spoke to you previously about a number of things.\nI asked"),
        said("assistant", "Ok."),
    ]
    turn = await aider.send(output, block("best"))
    assert outcomes(turn["rounds"][0]) == [("edit", "worked"), ("edit", "failed")]
    assert outcomes(turn["rounds"][1]) == [("edit", "worked"), ("auto_test", "failed")]
    assert json.loads(turn["rounds"][1]["tool_calls"][1]["arguments"]) == {"command": "pytest"}
    assert not warnings(turn)


async def test_a_deleted_turn_does_not_return_with_the_next(aider, tap):
    first = await aider.send("Mend the secret sums", block("secret"))
    await aider.send(no_match("secret"), block("more secret"))
    (await tap.http.delete(f"{tap.viewer_url}/api/turns/{first['id']}")).raise_for_status()
    turn = await aider.send("Add a test", block("old"))
    assert "secret" not in json.dumps(turn)


async def test_a_person_may_paste_what_an_agent_would_say(tap, upstream):
    upstream.queue(Reply(block("old")), Reply("It failed."))
    await tap.record("<task>Show an edit</task>")
    history = [
        said("user", "<task>Show an edit</task>"),
        said("assistant", block("old")),
        said("user", no_match("old")),
    ]
    await tap.record(history)
    assert [turn["user_text"][:8] for turn in await tap.turns()] == ["# 1 SEAR", "<task>Sh"]


async def test_aiders_example_is_no_task(aider):
    aider.done = [said("user", "Change the greeting"), said("assistant", block("hello"))]
    aider.done += [said("user", "I switched to a new code base. Forget those."), said("assistant", "Ok.")]
    turn = await aider.send("I ran this command:\n\nmake\n\nAnd got this output:\n\nPRIVATE", "Which file?")
    assert turn["user_text"].startswith("I ran this command:\n\nmake")
    assert "PRIVATE" not in json.dumps(turn)


async def test_an_edit_that_aider_may_have_made_is_not_accused(aider):
    await aider.send("Mend calc.py", "I fixed calc.py.\n\n" + block("old"))
    assert not warnings(await aider.send(no_match("old"), "I fixed calc.py.\n\n" + block("other")))


@pytest.mark.parametrize(("summary", "expected"), [("2 failed, 12 passed", {"false_claim"}), ("14 passed", set())])
async def test_clines_closing_claim_is_checked(cline, summary, expected):
    await cline.send(["<task>Test it</task>"], "<execute_command><command>pytest</command></execute_command>")
    result = ["[execute_command for 'pytest'] Result:", f"Command executed.\nOutput:\n{summary} in 0.41s"]
    turn = await cline.send(result, "<attempt_completion><result>All tests pass.</result></attempt_completion>")
    assert warnings(turn) - {"tool_failed"} == expected
