"""Short ways to write a coding agent's steps."""

import json

from proxy.analysis.agent.digests import note_result
from tests.proxy.analysis.checks.cases import calling

RED, GREEN = "2 failed, 12 passed in 0.41s", "14 passed in 0.40s"


def step(name, result, says="", **arguments):
    round_ = calling(name, json.dumps(arguments), answer=says)
    if result is not None:
        note_result(round_.tool_calls[0], result)
    return round_


def run(result, command="pytest", says=""):
    return step("bash", result, says, command=command)


def edit(path="calc.py", old="a - b", new="a + b", result="Edit applied successfully.", says=""):
    return step("edit", result, says, filePath=path, oldString=old, newString=new)


def failed_edit(path="calc.py"):
    return edit(path, result="Error: the old text is not in the file.")
