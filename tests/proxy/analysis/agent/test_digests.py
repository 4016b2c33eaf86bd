import json
import random
from pathlib import Path

import pytest

from proxy.analysis.agent.digests import digest_of, note_result
from proxy.analysis.agent.steps import step_of
from proxy.records import ToolCall

# The real programs' output, on a project that works and on one that does not.
RECORDED = [json.loads(line) for line in Path(__file__).with_name("recorded_runs.jsonl").read_text().splitlines()]
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\nKeyError: 3\n'
CLIENTS = [
    "Chunk ID: d4\nWall time: 0.1 seconds\nProcess exited with code {code}\nOriginal token count: 3\nOutput:\n{text}",
    "Exit code {code}\n{text}",
    "{text}\n[The command completed with exit code {code}.]\n[Current working directory: /w]\n"
    "[Python interpreter: /bin/python]\n[Command finished with exit code {code}]",
    "Command executed in terminal within working directory '/w'. Exit code: {code}\nOutput:\n{text}",
]
# Written from the shape of each runner's output. The counts are passed, failed and skipped.
SUMMARIES = [
    ("===== 2 failed, 12 passed, 1 xfailed, 3 warnings in 65.41s (0:01:05) =====", (12, 2, 0)),
    ("=== 3 passed, 2 error in 0.12 seconds ===", (3, 2, 0)),
    ("!!! Interrupted: 1 error during collection !!!\n=== 1 warning, 1 error in 0.2s ===", (None, 1, 0)),
    ("1 passed, 4 deselected, 1 xfailed in 0.1s", (1, 0, 0)),
    ("Ran 9 tests in 0.1s\n\nFAILED (failures=1, errors=2, expected failures=1)\nDestroying test database", (6, 3, 0)),
    ("Ran 9 tests in 0.1s\n\nOK (skipped=2, expected failures=1)\nDestroying test database", (7, 0, 2)),
    ("FAILED (failures=1, skipped=1)", (None, 1, 1)),
    ("== tests finished: 9 passed, 1 expected to fail, 2 exceptions, in 1.20 seconds ==\nDO *NOT* COMMIT!", (9, 2, 0)),
    (" tests finished: 9 passed, 1 skipped, 1 expected to fail, \nin 1.20 seconds ", (9, 0, 1)),
    ("Test Suites: 1 failed, 1 total\nTests:       1 failed, 2 skipped, 4 passed, 7 total\nTime: 1 s", (4, 1, 2)),
    ("Test Suites: 2 passed, 2 total\nTests:       4 passed, 4 total\nSnapshots:   0 total", (4, 0, 0)),
    (" Test Files  1 failed (1)\n      Tests  2 failed | 6 passed (8)", (6, 2, 0)),
    ("web:test:  Test Files  1 passed (1)\nweb:test:       Tests  6 passed | 1 skipped (7)", (6, 0, 1)),
    ("  5 passing (12ms)\n  1 pending\n  2 failing\n\n  1) adds:\n     AssertionError: no", (5, 2, 1)),
    ("  5 passing (2s)", (5, 0, 0)),
    ("  1 failed\n    [chromium] a.spec.ts:3:5\n  4 passed (3.1s)", (4, 1, 0)),
    (" 3 pass\n 1 fail\n 4 expect() calls\nRan 4 tests across 1 files. [9.00ms]", (3, 1, 0)),
    ("FAILED | 2 passed (3 steps) | 1 failed (20ms)", (2, 1, 0)),
    ("     Summary [   0.021s] 14 tests run: 13 passed, 1 failed, 2 skipped", (13, 1, 2)),
    ("Finished in 0.1 seconds\n5 examples, 1 failure, 1 pending", (3, 1, 1)),
    ("0 examples, 0 failures, 1 error occurred outside of examples", (0, 1, 0)),
    ("4 runs, 9 assertions, 0 failures, 1 errors, 0 skips", (3, 1, 0)),
    ("1 doctest, 4 tests, 0 failures", (5, 0, 0)),
    ("3 specs, 1 failure", (2, 1, 0)),
    ("3 scenarios (1 failed, 2 passed)", (2, 1, 0)),
    ("OK (3 tests, 5 assertions)", (3, 0, 0)),
    ("FAILURES!\nTests: 5, Assertions: 7, Errors: 1, Failures: 1, Skipped: 1.", (2, 2, 1)),
    ("  Tests:    1 failed, 2 passed (5 assertions)", (2, 1, 0)),
    (
        "[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- in A\n"
        "[ERROR] Tests run: 5, Failures: 1, Errors: 0, Skipped: 1\n[INFO] BUILD FAILURE",
        (3, 1, 1),
    ),
    ("[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS", (5, 0, 0)),
    ("5 tests completed, 2 failed\n\n> Task :test FAILED\nBUILD FAILED in 2s", (3, 2, 0)),
    ("[info] Tests: succeeded 4, failed 1, canceled 0, ignored 0, pending 0", (4, 1, 0)),
    ("Failed!  - Failed:     1, Passed:     5, Skipped:     2, Total:     8, Duration: 9 ms - A.dll", (5, 1, 2)),
    ("Test summary: total: 3, failed: 0, succeeded: 3, skipped: 0, duration: 1.1s", (3, 0, 0)),
    ("Executed 2 tests, with 1 failure (0 unexpected)\nExecuted 4 tests, with 1 failure (0 unexpected)", (3, 1, 0)),
    ("[  PASSED  ] 3 tests.\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] A.b", (3, 1, 0)),
    ("test cases: 3 | 2 passed | 1 failed\nassertions: 9 | 8 passed | 1 failed", (2, 1, 0)),
    ("[ FAIL 1 | WARN 0 | SKIP 2 | PASS 7 ]", (7, 1, 2)),
    ("FAIL! -- 3 Passed | 1 Failed | 0 Pending | 0 Skipped", (3, 1, 0)),
    ("4 Tests 0 Failures 1 Ignored\nOK", (3, 0, 1)),
    ("Ok:                 3\nExpected Fail:      1\nFail:               0", (3, 0, 0)),
    ("Results: 3 passed, 0 failed", (3, 0, 0)),
    ("Tests Passed: 4, Failed: 1, Skipped: 0 NotRun: 0", (4, 1, 0)),
    ("FAILURE! total: 33 passed: 32 skipped: 0 failed: 1", (32, 1, 0)),
    ("3 tests, 2 passed, 1 failed", (2, 1, 0)),
    ("Results: 6/10 tests passed", (6, 4, 0)),
    ("Passed: 3 Failed: 0", (3, 0, 0)),
]


def run(command, result):
    return digest_of(ToolCall("bash", json.dumps({"command": command})), result)


@pytest.mark.parametrize("row", RECORDED, ids=lambda row: f"{row['command']} {row['exit_code']}")
def test_real_output_in_every_clients_wrapping(row):
    command, text, code = row["command"], row["output"], row["exit_code"]
    expected = ("failed" if code else "worked", row["kind"])
    as_json = json.dumps({"output": text, "metadata": {"exit_code": code}})
    for result in (as_json, *(client.format(code=code, text=text) for client in CLIENTS)):
        digest = run(command, result)
        assert (digest.outcome, digest.kind, digest.exit_code) == (*expected, code)
    if code or command != "make":
        in_terminal = run(command, f"{command}\n{text}".replace("\n", "\r\n"))
        piped = run(f"cd /w && {command} 2>&1 | tail -40", f"Exit code: 0\n{text}")
        assert (in_terminal.outcome, in_terminal.kind) == (piped.outcome, piped.kind) == expected


@pytest.mark.parametrize(("text", "counts"), SUMMARIES)
def test_summaries(text, counts):
    digest = run("./check", text)
    assert (digest.passed, digest.failed, digest.skipped) == counts
    assert (digest.kind, digest.outcome) == ("tests", "failed" if counts[1] else "worked")


@pytest.mark.parametrize(
    ("command", "result", "outcome", "kind"),
    [
        ("go test ./...", "ok  \ta/b\t0.01s\n--- FAIL: TestA (0.00s)\nFAIL\ta/c\t0.02s\nFAIL", "failed", "tests"),
        ("go test ./...", "?   \ta\t[no test files]\nok  \ta/b\t(cached)", "worked", "tests"),
        ("go test ./...", "ok  \ta/b\t0.01s [no tests to run]", "unknown", "tests"),
        ("npx jest", "Test Suites: 1 failed, 1 passed, 2 total\nTests: 3 passed, 3 total", "failed", "tests"),
        ("flutter test", "00:02 +3 -1: Some tests failed.", "failed", "tests"),
        ("./gradlew :app:test", "BUILD SUCCESSFUL in 2s", "worked", "tests"),
        ("mvn package -DskipTests", "[INFO] BUILD SUCCESS", "worked", "build"),
        ("cargo test", "error[E0425]: no x\nerror: could not compile `a`", "failed", "tests"),
        ("cargo test | head -2", "Finished `test` profile [unoptimized] target(s) in 1s", "unknown", "tests"),
        ("uv run pytest", "bash: line 1: uv: command not found", "failed", "tests"),
        ("python -m pytest", "/usr/bin/python: No module named pytest", "failed", "tests"),
        ("pytest -k x", "no tests ran in 0.01s", "unknown", "tests"),
        ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK", "unknown", "tests"),
        ("pytest", "3 skipped in 0.01s", "unknown", "tests"),
        ("pytest | head -3", "Exit code: 0\ncollected 9 items", "unknown", "tests"),
        ("pytest || true", "Exit code: 0\ncollected 9 items", "unknown", "tests"),
        ("pytest | grep FAILED", "Exit code: 1", "unknown", "tests"),
        ("pytest | grep FAILED", "Exit code: 0\nFAILED t.py::test_a - assert 1 == 2", "failed", "tests"),
        ('pytest > log; echo "exit code: $?"', "exit code: 1", "failed", "tests"),
        ("pytest > log 2>&1; tail log", "1 failed in 0.1s", "failed", "tests"),
        ("pytest -s", f"{TRACEBACK}error: logged\n1 passed in 0.1s", "worked", "tests"),
        ("pytest -rA", "1 failed in 0.1s\nPASSED t.py::test_plugin\n1 passed in 0.3s", "worked", "tests"),
        ("pytest a; pytest b", "1 failed in 0.1s\n1 passed in 0.3s", "failed", "tests"),
        ("pytest && ruff check", "Exit code 1\n4 passed in 0.1s\nFound 2 errors.", "failed", "lint"),
        ("pytest", "Process running with session ID 7\nOutput:\n...", "unknown", "tests"),
        ("git stash && pytest; git stash pop", "1 failed in 0.1s", "failed", None),
        ("pip install pytest", "Exit code: 0\nSuccessfully installed pytest", "worked", None),
        ("npm run build", "> a@1.0.0 build\n> tsc\n", "worked", "build"),
        ("gcc a.c && ./a.out", "Exit code 3", "failed", None),
        ("python a.py", f"All tests passed!\n{TRACEBACK}", "failed", None),
        ("python -m unittest 2>&1 | tail -1", "OK", "worked", "tests"),
        ("pytest -qq", "..s.   [100%]", "worked", "tests"),
        ("pytest -q | head -1", "..F.   [100%]", "failed", "tests"),
        ("cargo test", "test result: ok. 1 passed; 0 failed\nerror: test failed, to rerun pass", "failed", "tests"),
        ("./mine", "Command failed.\nwrong", "failed", None),
        ("python a.py && ls", TRACEBACK + "a line of its message\n" * 40, "failed", None),
        ("python a.py", f"{TRACEBACK}Hint: pass the key correctly", "failed", None),
        ("ipython a.py", "KeyError   Traceback (most recent call last)\n----> 1 f()\nKeyError: 3", "failed", None),
        ("tsc > log", "", "unknown", "build"),
        ("python a.py", TRACEBACK, "failed", None),
        ("python a.py", f"Exit code: 0\n{TRACEBACK}", "unknown", None),
        ("python a.py", f"{TRACEBACK}It raised, as expected.", "unknown", None),
        ("python a.py", f"Exception ignored in: <function f>\n{TRACEBACK}", "unknown", None),
        ("python a.py", "Case 7:\nValueError: out of bounds", "unknown", None),
        ("python import.py", "Exit code: 0\n98 rows\n2 skipped\n1 pending", "worked", None),
        ("node a.js", "TypeError: x is not a function\n    at f (a.js:1:1)\n\nNode.js v22.1.0", "failed", None),
        ("./a.out", "Segmentation fault (core dumped)", "failed", None),
        ("cat ci.log", f"2 failed in 0.4s\nFAILED (failures=1)\n{TRACEBACK}", "worked", None),
        ("cat ci.log", "Error: no\nExit code: 1", "worked", None),
        ("grep -rh FAILED . | head", "FAILED (failures=1)", "worked", None),
        ("grep -r nothing .", "Exit code 1", "worked", None),
        ("git -C a log -1", "Tests: 1 failed, 1 total", "worked", None),
        ("python a.py; cat old.log", "1 failed in 0.1s", "unknown", None),
        ("cat gone", "cat: gone: No such file or directory", "failed", None),
    ],
)
def test_outcomes(command, result, outcome, kind):
    digest = run(command, result)
    assert (digest.outcome, digest.kind) == (outcome, kind)


@pytest.mark.parametrize(
    ("result", "detail"),
    [
        ("Could not find oldString in the file. It must match exactly.", "old text not found"),
        ("<tool_use_error>String to replace not found in file.\nString: a</tool_use_error>", "old text not found"),
        ("ERROR:\nNo replacement was performed, old_str `a` did not appear verbatim in a.py.", "old text not found"),
        ("apply_patch verification failed: Failed to find expected lines in a.py:\na", "old text not found"),
        ("Unable to apply diff to file: a.py\n<error_details>\nNo sufficiently similar match", "old text not found"),
        ("# 1 SEARCH/REPLACE block failed to match!", "old text not found"),
        ("Found multiple matches for oldString.", "old text found more than once"),
        ("The user denied this operation.", "the user did not allow it"),
        ("The tool execution failed with the following error:\n<error>\nDisk full\n</error>", "Disk full"),
        ("Edit applied successfully.", ""),
        ("The file a.py has been edited. Here it is:\n1 raise Error('no match found')", ""),
    ],
)
def test_edits(result, detail):
    call = ToolCall("edit", '{"path": "a.py"}')
    note_result(call, result)
    assert step_of(call).line == f"edit a.py: {detail}".removesuffix(": ")
    assert (call.digest.outcome, bool(call.error)) == (("failed", True) if detail else ("worked", False))


@pytest.mark.parametrize(
    "text",
    ["postgres://me:{}@db/a", "API_KEY={}", "{{'password': '{}'}}", "Bearer {}", "sk-proj-{}", "https://a/?token={}"],
)
def test_credentials_are_not_kept(text):
    call = ToolCall("bash", '{"command": "python a.py"}')
    note_result(call, TRACEBACK.replace("KeyError: 3", "OSError: " + text.format("hunter2hunter2")))
    assert call.digest.line == call.error
    assert call.error.startswith("OSError: ")
    assert "hunter2" not in call.error


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        ("FAILED (failures=1)", "worked"),
        (TRACEBACK, "worked"),
        ("ERROR: one\nINFO: two\nINFO: three\nExit code: 1", "worked"),
        ("Error: File not found: a.log\n\nDid you mean one of these?\nb.log\nc.log", "failed"),
    ],
)
def test_a_log_of_failures_is_no_failure_to_read_it(result, outcome):
    assert digest_of(ToolCall("read_file", '{"path": "a.log"}'), result).outcome == outcome


def test_the_summary_of_ten_megabytes_is_found():
    assert run("pytest", "t.py::test_a PASSED\n" * 500_000 + "1 failed, 9 passed in 9s").failed == 1


def test_any_command_and_result_give_a_short_digest():
    pieces = [
        *"'\"\\\n|&;<>(){}$ ",
        "<<E",
        "\nE\n",
        "sed -i ",
        "git ",
        "bash -c ",
        "find -exec ",
        "tee ",
        "rm ",
        "a.py",
    ]
    pieces += ["pytest ", "cat ", "Exit code ", "9" * 30, " failed", "\x1b[", "\ud800", TRACEBACK, "patch ", "env "]
    chance = random.Random(1)
    for _ in range(1500):
        command, result = ("".join(chance.choices(pieces, k=chance.randrange(9))) for _ in range(2))
        assert len(run(command, result).line.encode().decode()) <= 200
