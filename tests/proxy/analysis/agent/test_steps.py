import json

import pytest

from proxy.analysis.agent.steps import Change, step_of
from proxy.records import ToolCall

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@ def f():\n-x\n+y\n*** End Patch\n"
DIFF = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\n"
ROO_BLOCK = "<<<<<<< SEARCH\n:start_line:3\n-------\nx\n=======\ny\n>>>>>>> REPLACE"


def step(name, arguments):
    return step_of(ToolCall(name, arguments if isinstance(arguments, str) else json.dumps(arguments)))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("edit", {"filePath": "a.py", "oldString": "x", "newString": "y"}),
        ("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "x", "new_string": "y"}]}),
        ("str_replace_editor", {"command": "str_replace", "path": "a.py", "old_str": "x", "new_str": "y"}),
        ("replace_in_file", {"path": "a.py", "diff": "------- SEARCH\r\nx\r\n=======\r\ny\r\n+++++++ REPLACE"}),
        ("apply_diff", {"path": "a.py", "diff": ROO_BLOCK}),
        ("apply_diff", {"args": f"<file><path>a.py</path><diff><content>{ROO_BLOCK}</content></diff></file>"}),
        ("apply_patch", PATCH),
        ("apply_patch", {"patchText": PATCH}),
        ("mcp__files__edit_file", {"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}]}),
        ("never_heard_of", {"file": "a.py", "old_text": "x", "new_text": "y"}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("exec_command", {"cmd": f"cd /w && apply_patch <<'EOF'\n{PATCH}EOF"}),
        ("shell", {"command": ["bash", "-lc", f"git apply <<E\n{DIFF}E\n"]}),
        ("bash", {"command": "sed -i 's/x/y/g' a.py && cat a.py"}),
        ("bash", {"command": "perl -pi -e 's|x|y|' a.py"}),
    ],
)
def test_one_edit_reads_the_same_from_every_agent(name, arguments):
    found = step(name, arguments)
    assert (found.line, found.changes) == ("edit a.py", (Change("a.py", "x", "y"),))


@pytest.mark.parametrize(
    ("name", "arguments", "line"),
    [
        ("Read", {"file_path": "a.py"}, "read a.py"),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, "read a.py"),
        ("read_file", {"files": [{"path": "a.py"}]}, "read a.py"),
        ("search_files", {"path": ".", "regex": "def f"}, "search def f"),
        ("write_to_file", {"path": "a.py", "content": "x"}, "write a.py"),
        ("webfetch", {"url": "https://example.com"}, "fetch https://example.com"),
        ("todowrite", {"todos": []}, "call todowrite"),
        ("get_weather", {"city": "Oslo"}, "call get_weather"),
        ("edit", '{"filePath": "a', "edit edit"),
        ("bash", {"command": "nl -ba a.py | sed -n '1,20p'"}, "read a.py"),
        ("bash", {"command": "cd /w && rg 'a > b' 2>/dev/null | head"}, "search rg 'a > b' 2>/dev/null | head"),
        ("bash", {"command": "find . | xargs grep -l x"}, "search find . | xargs grep -l x"),
        ("bash", {"command": "cat > a.py <<'E'\nrm b.py; it's\nE"}, "write a.py"),
        ("bash", {"command": "echo x >> a.py"}, "edit a.py"),
        ("bash", {"command": "rm a.py b.py"}, "delete a.py and 1 more"),
        ("bash", {"command": "rm -rf build"}, "run rm -rf build"),
        ("bash", {"command": "pytest | tee out.txt"}, "run pytest | tee out.txt"),
    ],
)
def test_lines(name, arguments, line):
    assert step(name, arguments).line == line


@pytest.mark.parametrize(
    ("command", "change"),
    [
        ("cat <<E > a.py\nx\nE\npytest", Change("a.py", "", "x\n")),
        ("python - <<E\np = Path('a.py')\np.write_text(p.read_text().upper())\nE", Change("a.py")),
    ],
)
def test_a_run_may_change_files_too(command, change):
    found = step("bash", {"command": command})
    assert (found.action, found.target, found.changes) == ("run", command, (change,))
