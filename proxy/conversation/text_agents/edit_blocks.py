"""The edits in a reply to aider, in each of its formats."""

import re
from collections.abc import Iterator

from proxy.conversation.text_agents.base import written_call
from proxy.records import ToolCall

_SEARCH, _DIVIDER, _REPLACE = (re.compile(rf"{mark}\s*") for mark in ("<{5,9} SEARCH>?", "={5,9}", ">{5,9} REPLACE"))
_FENCE = re.compile(r"`{3,}")
_FILE_NAME = re.compile(r"[^\s<>=`]{1,250}|[\w./-]{1,100}(?: [\w./-]{1,100}){1,3}\.\w{1,10}")


def search_blocks(reply: str) -> Iterator[ToolCall]:
    """A block that names no file is for that of the block before it."""
    lines, path, done = reply.splitlines(keepends=True), "", 0
    start = divider = None
    for at, line in enumerate(lines):
        if start is None and _SEARCH.fullmatch(line.lstrip()):
            names = map(_file_name, reversed(lines[max(done, at - 3) : at]))
            start, path = at, next(filter(None, names), path)
        elif start is not None and divider is None and _DIVIDER.fullmatch(line.lstrip()):
            divider = at
        elif start is not None and divider is not None and _REPLACE.fullmatch(line.lstrip()):
            yield _edit(path, lines[start + 1 : divider], lines[divider + 1 : at])
            start, divider, done = None, None, at + 1


def listings(reply: str) -> Iterator[ToolCall]:
    """Whole files, each in a fence under its name."""
    lines, path, fence, start = reply.splitlines(keepends=True), "", "", 0
    for at, line in enumerate(lines):
        if not fence and (opening := _FENCE.match(line)):
            path, fence, start = _file_name(lines[at - 1]) if at else "", opening[0], at + 1
        elif fence and line.startswith(fence):
            if path:
                yield written_call("write", {"path": path, "content": "".join(lines[start:at])})
            fence = ""


def unified_diffs(reply: str) -> Iterator[ToolCall]:
    """One for each hunk."""
    path, old, new = "", list[str](), list[str]()
    lines = [*reply.splitlines(keepends=True), "```"]
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith(("@@", "```")) or (line.startswith("--- ") and following.startswith("+++ ")):
            if path and old != new:
                yield _edit(path, old, new)
            old, new = [], []
            path = path if line.startswith("@@") else ""
        elif line.startswith("+++ ") and not path:
            path = line[4:].strip().removeprefix("b/")
        elif path:
            text = line[1:] or line
            old += [] if line.startswith("+") else [text]
            new += [] if line.startswith("-") else [text]


def patches(reply: str) -> Iterator[ToolCall]:
    start, end = reply.find("*** Begin Patch"), reply.rfind("*** End Patch")
    if 0 <= start < end:
        yield written_call("apply_patch", {"input": reply[start:end] + "*** End Patch"})


def _edit(path: str, old: list[str], new: list[str]) -> ToolCall:
    return written_call("edit", {"path": path, "old_string": "".join(old), "new_string": "".join(new)})


def _file_name(line: str) -> str:
    if line.lstrip().startswith("```"):
        return ""
    name = line.strip().lstrip("#").strip(" *`:")
    is_word = line.rstrip().endswith(":") and "." not in name
    return name if _FILE_NAME.fullmatch(name) and not name.endswith(".") and not is_word else ""
