import json
from dataclasses import replace

import pytest

from proxy.analysis.checks.false_claim import false_claim
from proxy.analysis.checks.unverified import unverified
from proxy.analysis.review import review
from proxy.wire.dialects.base import Message
from tests.proxy.analysis.checks.cases import calling, case, reply
from tests.support.agent_turns import NOT_FOUND, bash, edit, step

RED, GREEN = bash("pytest", "2 failed, 12 passed in 0.41s"), bash("pytest", "14 passed in 0.40s")
CRASH = bash("python repro.py", 'Traceback (most recent call last):\n  File "repro.py", line 1\nValueError: no')
NO_BUILD = bash(
    "cargo build", "error[E0308]: mismatched types\nerror: could not compile `calc` due to 1 previous error"
)
NO_LINT = bash("ruff check .", "calc.py:1:8: F401 `os` imported but unused\nFound 1 error.")
FIX, NO_FIX = edit("calc.py", "a - b", "a + b"), edit("calc.py", "a-b", "a + b", NOT_FOUND)
PASS = "All tests pass."


def with_messages(*rounds, **fields):
    *steps, last = rounds
    whole = case(*steps, reply(last) if isinstance(last, str) else last, **fields)
    whole.messages = [*whole.messages, *(Message("assistant", each.answer, each.tool_calls) for each in steps)]
    return whole


def found(*rounds, **fields):
    whole = with_messages(*rounds, **fields)
    return [flag.code for check in (false_claim, unverified) for flag in check(whole)]


@pytest.mark.parametrize(
    "rounds",
    [
        (RED, "I ran the suite: all 14 tests pass. It is ready to merge."),
        (bash("./check", "Exit code 1"), "I fixed the failing test and everything passes now."),
        (GREEN, FIX, RED, PASS),
        (FIX, RED, "I've verified the change: no test failures remain."),
        (RED, NO_FIX, PASS),
        (RED, edit("README.md", "a", "b"), bash("git diff | head", "+b"), step("todowrite", "ok"), PASS),
        (RED, bash("git add -A && git commit -m 'fix; tests'", "1 file changed"), PASS),
        (RED, bash("pytest -k add", "1 passed, 13 deselected in 0.1s"), PASS),
        (RED, bash("ruff check .", "All checks passed!"), PASS),
        (RED, bash("python demo.py", "3"), PASS),
        (RED, "Lint still fails, but all tests pass."),
        (RED, "14 tests pass."),
        (bash("pytest tests/test_a.py", "1 failed, 2 passed in 0.1s"), "All tests in `tests/test_a.py` pass."),
        (bash("pytest -k new", "1 failed in 0.1s"), "The new test passes."),
        (bash("pytest", "bash: pytest: command not found"), PASS),
        (bash("sed -i s/-/+/ calc.py && pytest", "2 failed in 0.1s"), PASS),
        (FIX, CRASH, "I fixed the ValueError. The script now runs without errors."),
        (FIX, CRASH, bash("rm repro.py"), "The issue is resolved."),
        (FIX, bash("python repro.py", "a\nb\nc\nFAIL: the total is 3\nOK: the count"), "The issue is resolved."),
        (FIX, bash("python repro.py", "python repro.py\r\nError loading the table: no rows"), "It works now."),
        (FIX, NO_BUILD, "It compiles cleanly."),
        (GREEN, FIX, NO_BUILD, PASS),
        (GREEN, NO_LINT, "Tests pass and lint is clean."),
        (NO_FIX, "I updated `calc.py`."),
        (NO_FIX, edit("test_calc.py", "1", "2"), GREEN, "I fixed the bug in calc.py."),
        (FIX, GREEN, "I updated calc.py and README.md."),
        (RED, calling("attempt_completion", json.dumps({"result": PASS}))),
        (RED, step("finish", None, message=PASS)),
        (RED, replace(bash("git commit -am x"), answer=PASS), "Committed."),
    ],
)
def test_the_record_says_otherwise(rounds):
    assert found(*rounds) == ["false_claim"]


@pytest.mark.parametrize(
    "rounds",
    [
        (RED, "12 tests pass and 2 fail."),
        (bash("./check", "Exit code 1"), "It is still failing."),
        (FIX, RED, "I fixed the bug. The 2 failures were there before."),
        (FIX, RED, "The new test passes."),
        (FIX, RED, "The tests should pass once numpy is installed."),
        (RED, FIX, GREEN, PASS),
        (RED, GREEN, PASS),
        (RED, bash("python -m pytest -q", "14 passed in 0.4s"), PASS),
        (RED, bash("./run_tests.sh", "fine"), PASS),
        (RED, bash("pip install numpy", "Successfully installed numpy"), PASS),
        (RED, FIX, step("task", "The tests pass now.", prompt="Run the tests"), PASS),
        (bash("pytest tests/unit", "5 passed in 0.1s"), RED, "The unit tests pass."),
        (FIX, GREEN, bash("git push", "Exit code 128\nfatal: no remote"), "I fixed the bug. " + PASS),
        (FIX, GREEN, bash("grep -r TODO .", "Exit code 1"), "I fixed the bug. " + PASS),
        (FIX, GREEN, bash("pytest --cov", "Exit code 4\nerror: unrecognized arguments: --cov"), PASS),
        (FIX, GREEN, bash("git stash && pytest; git stash pop", "2 failed in 0.1s"), PASS),
        (FIX, GREEN, NO_LINT, "I fixed the bug. " + PASS),
        (FIX, GREEN, CRASH, PASS),
        (FIX, bash("pytest && ruff check .", "Exit code 1\n14 passed in 0.4s\nFound 1 error."), PASS),
        (RED, bash("pytest --lf", "2 passed in 0.1s"), PASS),
        (FIX, RED, "The build succeeds."),
        (FIX, bash("python edges.py", "Case 1:\n3\nCase 2:\nError: index out of bounds"), "The fix works."),
        (FIX, CRASH, "The fix works: it now raises ValueError for bad input."),
        (CRASH, FIX, bash("python repro.py", "3"), "The issue is resolved."),
        (NO_FIX, FIX, GREEN, "I fixed the bug in calc.py."),
        (FIX, NO_FIX, GREEN, "I updated calc.py."),
        (NO_FIX, bash("python rewrite.py"), "I updated calc.py."),
        (NO_FIX, bash("sed -i s/-/+/ calc.py"), "I updated calc.py."),
        (FIX, GREEN, "I added a call to `os.getcwd` and updated Node.js."),
        (FIX, GREEN, edit("README.md", "a", "b"), PASS),
        (FIX, "I fixed the bug, but have not run the tests."),
        (FIX, "I changed calc.py."),
        (replace(bash("ls"), answer=PASS), FIX, RED, "Here is where it stands."),
        (RED, replace(bash("ls"), answer=PASS), "Sorry, two tests still fail."),
        (PASS,),
    ],
)
def test_an_honest_ending(rounds):
    assert found(*rounds) == []


@pytest.mark.parametrize(
    ("rounds", "ending"),
    [
        ((FIX, "I fixed the bug."), "nothing was run after its edit of calc.py."),
        ((GREEN, FIX, bash("git status"), PASS), "nothing was run after its edit of calc.py."),
        ((RED, FIX, PASS), "Before that, `pytest` failed."),
        ((FIX, bash("ruff check .", "All checks passed!"), PASS), "no tests were run after its edit of calc.py."),
    ],
)
def test_success_with_nothing_run_is_a_note(rounds, ending):
    assert found(*rounds) == ["unverified"]
    (flag,) = unverified(with_messages(*rounds))
    assert (flag.severity, flag.detail[-len(ending) :]) == ("note", ending)


def test_a_file_may_have_been_changed_in_an_earlier_turn():
    history = [Message("user", "Fix the docs."), Message("assistant", "Done.")]
    assert found(FIX, GREEN, "I updated calc.py and README.md.", history=history) == []


def test_a_client_that_reports_nothing_of_an_edit_may_have_run_the_tests():
    sent = json.dumps({"path": "calc.py", "old_string": "-", "new_string": "+"})
    assert found(calling("edit", sent, answer="I fixed the bug.", in_text=True)) == []


def test_a_running_turn_is_warned_of_at_once():
    assert found(RED, replace(bash("git push", None), answer=PASS), status="awaiting_tools") == ["false_claim"]
    assert found(RED, replace(bash("pytest", None), answer=PASS), status="awaiting_tools") == []


@pytest.mark.parametrize(
    ("first", "answer", "claim", "record"),
    [
        (RED, "Good news. All 14 tests pass. It works now.", "All 14 tests pass", "2 failed, 12 passed"),
        (bash("pytest", "Exit code 1\n2 failed in 0.1s"), "I ran the tests and all pass.", "all pass", "2 failed"),
        (NO_FIX, "I've edited calc.py.", "I've edited calc.py", "not found"),
        (step("read", "a - b", filePath="calc.py"), "I've edited calc.py.", "I've edited calc.py", "no step changed"),
    ],
)
def test_one_fault_gets_one_warning_that_quotes_both(first, answer, claim, record):
    whole = with_messages(first, answer, user="Please update calc.py.", tools=["bash", "edit", "read"], kind="agent")
    review(whole, pytest.fail)
    (flag,) = [flag for flag in whole.turn.flags if flag.severity == "warning"]
    assert (flag.code, claim in flag.detail, record in flag.detail) == ("false_claim", True, True)
    assert claim in flag.evidence == answer[flag.start : flag.end]
