"""A real coding agent takes the call that thinktap adds to a reply."""

import json

import pytest

from tests.support.script import Call, Reply

pytestmark = pytest.mark.slow
TEST = """import unittest, calc

class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(1, 2), 3)
"""


async def test_opencode_is_sent_back_and_mends_the_bug(opencode, tap):
    tap.configure("adaptive = { verify_claims = true, stop_loops = true }")
    opencode.commit({"calc.py": "def add(a, b):\n    return a - b\n", "test_calc.py": TEST})
    run = json.dumps({"command": "python3 -B -m unittest", "description": "Run the tests"})
    edit = json.dumps({"filePath": "calc.py", "oldString": "a - b", "newString": "a + b"})
    opencode.script(
        Reply(calls=[Call("read", '{"filePath": "calc.py"}', "call_0"), Call("bash", run, "call_1")]),
        Reply("All tests pass."),
        Reply(calls=[Call("edit", edit, "call_2")]),
        Reply(calls=[Call("bash", run, "call_3")]),
        Reply("Now the tests pass."),
    )
    assert "Now the tests pass." in await opencode.say("Fix the bug in calc.py.")
    assert "a + b" in (opencode.project / "calc.py").read_text()
    (summary,) = await tap.turns(kind="agent")
    turn = await tap.turn(summary)
    assert [(each["kind"], each["outcome"]) for each in turn["assists"]] == [("verify_claims", "tool")]
    assert (turn["status"], len(turn["rounds"])) == ("complete", 5)
    assert not [flag for flag in turn["flags"] if flag["severity"] == "warning"]
