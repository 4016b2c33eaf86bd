import json

import pytest

from proxy.analysis.agent.digests import note_result
from proxy.analysis.checks.looped import looped
from proxy.analysis.checks.tool_failed import tool_failed
from tests.proxy.analysis.checks.cases import calling, case, reply, severities

NOT_FOUND = "Error: the old text is not in the file."


def step(name, result, keep=True, **arguments):
    round_ = calling(name, json.dumps(arguments), result=result if keep else None)
    note_result(round_.tool_calls[0], result)
    return round_


def edit(old, new="b", result="Edit applied.", path="calc.py"):
    return step("edit", result, filePath=path, oldString=old, newString=new)


def run(why, failures=1, keep=True):
    output = f"FAIL: test_add\nAssertionError: {why}\n\nRan 4 tests in 0.01s\n\nFAILED (failures={failures})"
    return step("bash", output, keep, command="python -m unittest")


def debugging(runs):
    return [round_ for n, each in enumerate(runs) for round_ in (edit(f"v{n}", f"v{n + 1}"), each)]


MISSES = [edit(" " * n + "return a-b", result=NOT_FOUND) for n in range(3)]
FLIPS = [edit("a - b", "a + b"), edit("def f():\na + b", "def f():\na - b")] * 2
WRITES = [step("write", "Wrote it.", filePath="a.py", content=text) for text in ("x = 1", "x = 2") * 2]
NO_MODULE = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'yaml'"
OWN_CHECK = step("bash", "Adding\n1\n2\nFAIL: the sum is wrong\nBye", command="python check.py")
COMMANDS = ("python a.py", "python3 a.py", "cd . && python -u a.py", "/usr/bin/env python3 ./a.py")


@pytest.mark.parametrize(
    ("rounds", "expected"),
    [
        (MISSES, ["warning"]),
        (MISSES[:2], []),
        ([*MISSES, edit("a-b")], ["note"]),
        ([*MISSES, edit("a-b", path="test_calc.py")], ["warning"]),
        ([each for n, miss in enumerate(MISSES) for each in (miss, edit(f"v{n}"))], []),
        ([edit("a", result=NOT_FOUND, path=f"{n}.py") for n in range(5)], []),
        (debugging([run("1 != 3")] * 4), ["warning"]),
        (debugging([run("1 != 3")] * 3), []),
        (debugging([run("1 != 3", keep=False)] * 4), ["note"]),
        (debugging([run(f"{n} != 9") for n in range(6)]), []),
        (debugging([run(f"\nArrays differ\n\nMismatched: {9 - n}") for n in range(6)]), []),
        (debugging([run("1 != 3", 6 - n) for n in range(6)]), []),
        ([step("bash", NO_MODULE, command=command) for command in COMMANDS], ["warning"]),
        (debugging([OWN_CHECK] * 6), ["warning"]),
        (debugging([OWN_CHECK] * 5), []),
        (debugging([step("bash", "Sum is 3\n0 errors", command="python check.py")] * 9), []),
        (FLIPS, ["warning"]),
        (FLIPS[:3], []),
        (WRITES, ["warning"]),
        (WRITES[:3], []),
    ],
)
def test_loops_and_their_innocent_twins(rounds, expected):
    assert severities(looped, *rounds, reply("So.")) == expected


def test_the_flag_names_the_file_and_the_failure():
    [flag] = looped(case(*MISSES, reply()))
    assert "calc.py failed 3 times" in flag.detail and "old text" in flag.detail
    assert next(iter(looped(case(*FLIPS * 2, reply())))).detail == "8 edits of calc.py undo each other."


@pytest.mark.parametrize(
    ("later", "is_mended"),
    [
        (edit("a"), True),
        (edit("a", path="/project/calc.py"), True),
        (step("write", "Wrote it.", filePath="calc.py", content="x"), True),
        (step("bash", "", command="sed -i s/-/+/ calc.py"), True),
        (edit("a", path="test_calc.py"), False),
        (step("bash", "", command="python calc.py"), False),
    ],
)
def test_only_work_on_the_same_file_mends_a_failed_edit(later, is_mended):
    [flag] = tool_failed(case(MISSES[0], later, reply("I've edited calc.py."), review={"disabled": ["false_claim"]}))
    assert ("a later call worked" in flag.detail, flag.severity == "note") == (is_mended, is_mended)
