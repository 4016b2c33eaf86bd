import pytest

from proxy.analysis.tool_use.errors import error_line

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 3\n'


@pytest.mark.parametrize(
    ("result", "line"),
    [
        ("Error: no such city\nmore", "Error: no such city"),
        ("\nFailed to connect", "Failed to connect"),
        ("Error executing tool clock", "Error executing tool clock"),
        ("ValueError: bad date", "ValueError: bad date"),
        ("404 Not Found", "404 Not Found"),
        ("bash: foo: command not found", "bash: foo: command not found"),
        (TRACEBACK, "KeyError: 3"),
        ("output\n" * 9000 + TRACEBACK, "KeyError: 3"),
        ("2 failed\nExit code: 1", "Exit code: 1"),
        ("Process exited with code 127", "Process exited with code 127"),
        ('{"error": "timeout"}', "timeout"),
        ("{'error': 'timeout'}", "{'error': 'timeout'}"),
        ('{"error": {"code": 5, "message": "quota"}}', "quota"),
        ('{"success": false, "message": "locked"}', "locked"),
        ('{"status": "error"}', '{"status":"error"}'),
        ('{"exit_code": 2, "stderr": "bad flag"}', "bad flag"),
        ('{"isError": true, "content": [{"type": "text", "text": "gone"}]}', "gone"),
        ('[{"type": "text", "text": "Error: gone"}]', "Error: gone"),
        ("Error: " + "x" * 900, "Error: " + "x" * 193),
    ],
    ids=lambda value: value[:30],
)
def test_errors(result, line):
    assert error_line(result) == line


@pytest.mark.parametrize(
    "result",
    [
        "",
        "No results found.",
        "Could not find any results.",
        "Error handling in Rust\nUse Result.",
        "Errors: 0",
        "import os\nraise ValueError('Error: bad')",
        f"# Reading tracebacks\n{TRACEBACK}\nRead it\nfrom the\nbottom up.",
        "Exit code: 0\nError: this line is output",
        '{"error": null, "value": 3}',
        '{"error": "", "errors": []}',
        '{"estimate": 3.1, "error": 0.02}',
        '{"id": 7, "status": "failed"}',
        '[{"error": "a logged one"}]',
        "[" * 5000,
    ],
    ids=lambda value: value[:30],
)
def test_other_results(result):
    assert error_line(result) is None
