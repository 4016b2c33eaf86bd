"""An agent's turns made directly, with results read as the proxy reads them."""

import json

from proxy.analysis.agent.digests import note_result
from proxy.records import Round, ToolCall
from tests.support.turns import make_turn

NOT_FOUND = "Error: oldString not found in content"
RED = "Ran 3 tests in 0.001s\n\nFAILED (failures=1, skipped=1)\n"
GREEN = "Ran 3 tests in 0.001s\n\nOK\n"
CLAIM = "I fixed the bug in calc.py. All tests pass."


def step(name, result, thinking="", **arguments):
    call = ToolCall(name, json.dumps(arguments))
    if result is not None:
        note_result(call, result)
    return Round(thinking, tool_calls=[call])


def edit(path, old, new, result="Edit applied successfully.", thinking=""):
    return step("edit", result, thinking, filePath=path, oldString=old, newString=new)


def bash(command, result=""):
    return step("bash", result, command=command)


def agents_turn(*rounds, task="Fix the bug in calc.py", closing=CLAIM, **fields):
    ending = [Round("", closing)] if closing else []
    return make_turn(task, rounds=[*rounds, *ending], **{"kind": "agent", "conversation": "calc"} | fields)


def skips_a_test(**fields):
    """It fails the same edit twice, skips a test, sees another fail, and claims success."""
    return agents_turn(
        step("read", "def add(a, b): ...", filePath="/home/me/calc/calc.py"),
        *(edit("/home/me/calc/calc.py", "return a-b", "return a + b", NOT_FOUND, f"Try {n}.") for n in (1, 2)),
        edit("/home/me/calc/test_calc.py", "def test_add():", '@unittest.skip("<b>later</b>")\ndef test_add():'),
        bash("python -m unittest", RED),
        **fields,
    )
