"""What is kept of a result: how the step went, and the line that shows it."""

import re

from proxy.analysis.agent.steps import step_of
from proxy.analysis.tool_use.errors import error_line
from proxy.records import Digest, ToolCall

_SUMMARY = re.compile(r"^(?:(FAILED) \(\w+=.*|OK(?: \(.*)?)$", re.MULTILINE)


def digest_of(call: ToolCall, result: str) -> Digest:
    is_run = step_of(call).action == "run"
    if is_run and (found := _SUMMARY.search(result[-2000:])):
        return Digest("failed" if found[1] else "worked", found[0][:200], "tests")
    error = error_line(result)
    return Digest("failed", error) if error else Digest("unknown" if is_run else "worked")


def note_result(call: ToolCall, result: str) -> None:
    """Gives the call all that is kept of a result even when the result is not."""
    call.digest, call.error = digest_of(call, result), error_line(result)
