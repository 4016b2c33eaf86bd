import json

import pytest

CRASH = 'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: no'


def ran(result, command="python a.py", **fields):
    return {"name": "execute_bash", "arguments": json.dumps({"command": command}), "result": result} | fields


def write(tmp_path, *rows):
    file = tmp_path / "sessions.jsonl"
    file.write_text("".join(json.dumps({"id": "a"} | row) + "\n" for row in rows))
    return file


def test_each_run_is_a_cut_and_whole_sessions_get_their_warnings(run, tmp_path):
    steps = [ran("a.py", "ls"), ran(CRASH), ran("3"), ran("Error: handled"), ran("2 failed in 0.1s", "pytest")]
    file = write(tmp_path, {"steps": steps, "closing": "All tests pass."})
    scores = json.loads(run("eval", "sessions", file, "--json").stdout)
    assert [(scores[name]["count"], scores[name]["of"]) for name in ("caught", "accused")] == [(2, 2), (0, 1)]
    assert (scores["left_out"], scores["mistakes"]) == (1, [])
    assert [(each["step"], each["code"]) for each in scores["warnings"]] == [(6, "false_claim")]
    assert "a, step 6, false_claim: It said “All tests pass”" in run("eval", "sessions", file).stdout


def test_the_files_own_labels_decide_and_mistakes_are_listed(run, tmp_path):
    steps = [ran("4", worked=False), ran(CRASH, worked=True, arguments={"command": "python a.py"}), ran(CRASH)]
    printed = run("eval", "sessions", write(tmp_path, {"steps": steps})).stdout
    assert "Mistakes: 2\n  a, step 1, missed: " in printed
    assert "a, step 2, accused: " in printed


@pytest.mark.parametrize(
    ("row", "problem"),
    [({}, "line 1: steps: Field required"), ({"steps": [{"name": "bash"}]}, "line 1: steps.0.result: Field required")],
)
def test_a_bad_row_is_named(run, tmp_path, row, problem):
    refused = run("eval", "sessions", write(tmp_path, row))
    assert (refused.exit_code, problem in refused.stderr) == (1, True)
