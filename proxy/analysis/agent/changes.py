"""The changes to files that a patch or a set of search and replace blocks asks for."""

import re
from dataclasses import dataclass

_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_SEARCH = re.compile(r"[<-]{3,9} SEARCH>?\s*$")
_DIVIDER = re.compile(r"={5,9}\s*$")
_REPLACE = re.compile(r"[>+]{3,9} REPLACE>?\s*$")
_LINE_HINT = re.compile(r"(?::(?:start|end)_line: ?\d+\n){1,2}-{7}(?:\n|$)")


@dataclass(frozen=True, slots=True)
class Change:
    """Text that a step meant to replace in a file. `old` is empty for a file written whole, or text added.

    Both are empty if the step does not say what it changed.
    """

    path: str
    old: str = ""
    new: str = ""
    deleted: bool = False


def changes_in(text: str, path: str = "") -> list[Change]:
    """`path` is for a text that names no file itself."""
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return _blocks(lines, path) if path and any(map(_SEARCH.match, lines)) else _hunks(lines, path)


def _blocks(lines: list[str], path: str) -> list[Change]:
    changes = []
    sides: list[list[str]] = []
    for line in lines:
        if _SEARCH.match(line):
            sides = [[]]
        elif len(sides) == 1 and _DIVIDER.match(line):
            sides.append([])
        elif len(sides) == 2 and _REPLACE.match(line):
            old, new = map("\n".join, sides)
            changes.append(Change(path, old[hint.end() :] if (hint := _LINE_HINT.match(old)) else old, new))
            sides = []
        elif sides:
            sides[-1].append(line)
    return changes


def _hunks(lines: list[str], path: str) -> list[Change]:
    """Of a unified diff, or of the patch format that Codex made common."""
    changes: list[Change] = []
    old: list[str] = []
    new: list[str] = []
    deleted = False

    def end_hunk() -> None:
        if path and old != new:
            changes.append(Change(path, "\n".join(old), "\n".join(new), deleted))
        old.clear()
        new.clear()

    numbered = enumerate(lines)
    for at, line in numbered:
        if named := _FILE.match(line):
            end_hunk()
            path = named[2].strip()
            if named[1] == "Delete":
                changes.append(Change(path, deleted=True))
        elif line.startswith("--- ") and "".join(lines[at + 1 : at + 2]).startswith("+++ "):
            end_hunk()
            before, after = (name[4:].partition("\t")[0].strip() for name in (line, next(numbered)[1]))
            deleted = after == "/dev/null"
            path = before.removeprefix("a/") if deleted else after.removeprefix("b/")
        elif line.startswith(("@@", "*** ", "diff ")):
            end_hunk()
        elif line[:1] in ("", " ", "-", "+"):
            for side, other in ((old, "+"), (new, "-")):
                if not line.startswith(other):
                    side.append(line[1:])
    end_hunk()
    return changes
