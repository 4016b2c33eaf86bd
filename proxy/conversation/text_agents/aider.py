"""aider. It says nothing of an edit that worked, and asks again if one failed, or the linter or the tests then did."""

import re
from collections.abc import Sequence
from itertools import islice

from proxy.analysis.agent.digests import digest_of
from proxy.conversation.boilerplate import without_format_reminder
from proxy.conversation.text_agents import edit_blocks
from proxy.conversation.text_agents.base import MOST_CALLS, Answered, TextAgent, written_call
from proxy.records import ToolCall
from proxy.wire.dialects.base import RESULT_NOT_STORED, Message
from proxy.wire.loose_json import as_text, load_object

# By the words in which the system prompt asks for each.
FORMATS = {
    "*SEARCH/REPLACE": edit_blocks.search_blocks,
    "*file listing*": edit_blocks.listings,
    "similar to unified diffs": edit_blocks.unified_diffs,
    "V4A": edit_blocks.patches,
    "SEARCH/REPLACE block": edit_blocks.search_blocks,
}
SUMMARY = "I spoke to you previously about a number of things."
# What comes before it is an example.
AFTER_EXAMPLES = "I switched to a new code base."
_NO_MATCH = re.compile(r"# \d+ SEARCH/REPLACE blocks? failed to match!")
_FAILED_BLOCK = "\n## SearchReplaceNoExactMatch: "
_BAD_HUNK = re.compile(r"UnifiedDiff(?:NoMatch|NotUnique): ")
_MALFORMED = re.compile(r"\n\^\^\^ (?=Expected `|Bad/missing filename)")
_REFUSED = re.compile(r"No filename provided before |Error parsing patch content")
_LINT = "# Fix any errors below, if possible."
_LINTER = re.compile(r"## Running: (.*)")
_RUN = re.compile(r"I ran this command:\s++(.{1,4000}?)\s{1,4}And got this output:", re.DOTALL)
_ADDED_FILES = "I added these files to the chat: "
_STOCK_OPENINGS = (
    *("I have *added these files to the chat*", "I am not sharing any files", "Here are some READ ONLY files"),
    *("Here are summaries of some files", "I am working with you on code in a git repository"),
    *("Don't try and edit any existing code without", AFTER_EXAMPLES, SUMMARY),
    *("I committed the changes with git hash", "I updated the files.", "I didn't see any properly formatted edits"),
)
_STOCK_REPLY = re.compile(
    r"Ok\.?|Ok, (?:any changes I propose|I won't try and edit|I will use these|based on your requests I will).{0,150}"
)


class Aider(TextAgent):
    def __init__(self, system: str) -> None:
        self._read = next((read for words, read in FORMATS.items() if words in system), None)

    def calls(self, reply: str) -> list[ToolCall]:
        return list(islice(self._read(reply), MOST_CALLS)) if self._read else []

    def is_result(self, text: str) -> bool:
        text = text.lstrip()
        if text.startswith((_LINT, _ADDED_FILES, RESULT_NOT_STORED)):
            return True
        return any(kind.match(text) for kind in (_NO_MATCH, _BAD_HUNK, _REFUSED, _RUN)) or bool(_MALFORMED.search(text))

    def is_stock(self, message: Message) -> bool:
        if message.role == "assistant":
            return bool(_STOCK_REPLY.fullmatch(message.text))
        return message.text.startswith(_STOCK_OPENINGS)

    def answered(self, calls: Sequence[ToolCall], text: str) -> Answered:
        text = without_format_reminder(text).strip()
        applied: Answered = [(call, "Applied.") for call in calls]
        if run := _RUN.match(text):
            return [*applied, _failed_run("auto_test", run[1], text[run.end() :])]
        if text.startswith(_LINT):
            linter = _LINTER.search(text)
            return [*applied, _failed_run("auto_lint", linter[1] if linter else "lint", text.removeprefix(_LINT))]
        if _NO_MATCH.match(text):
            return _by_block(calls, text.split(_FAILED_BLOCK)[1:], text)
        if _BAD_HUNK.match(text):
            return _by_block(calls, _BAD_HUNK.split(text)[1:], text)
        if text.startswith(_ADDED_FILES):  # it has set the reply's edits aside, for the model to make again
            return [(call, None) for call in calls]
        return [(call, f"Error: {_MALFORMED.split(text)[-1]}") for call in calls]

    def unstored(self, text: str) -> str:
        run = _RUN.match(text.lstrip())
        return f"{run[0]}\n{RESULT_NOT_STORED}" if run else RESULT_NOT_STORED


def _failed_run(name: str, command: str, output: str) -> tuple[ToolCall, str]:
    """aider passes an output on only if the exit code was not 0, which the output itself may not show."""
    call, output = written_call(name, {"command": command}), output.strip()
    return call, output if digest_of(call, output).outcome == "failed" else f"Command failed.\n{output}"


def _by_block(calls: Sequence[ToolCall], complaints: list[str], text: str) -> Answered:
    """Each complaint quotes the lines that were looked for. The edits that none is about were made."""
    results: list[str | None] = ["Applied."] * len(calls)
    sought = [as_text((load_object(call.arguments.encode()) or {}).get("old_string")) for call in calls]
    left = [*range(len(calls))]
    for complaint in complaints[:MOST_CALLS]:
        quoting = (i for i in left if f"SEARCH\n{sought[i]}=====" in complaint or f"```\n{sought[i]}```" in complaint)
        if (index := next(quoting, None)) is None:
            break
        results[index] = f"Error: {complaint.strip()}"
        left.remove(index)
    if not complaints or len(calls) - len(left) < len(complaints):
        # Which of the rest failed is known only if all did.
        all_failed = len(calls) <= max(1, len(complaints))
        for index in left:
            results[index] = f"Error: {text.lstrip('# ')}" if all_failed else None
    return list(zip(calls, results, strict=True))
