"""The files that an agent changed or tried to, with diffs made from its calls' arguments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rapidfuzz.distance import Indel

from proxy.analysis.agent.steps import Change
from proxy.analysis.agent.summary.step_list import Listed
from proxy.analysis.text.wording import counted
from proxy.records import StepOutcome

_AROUND, _MOST_LINES, _LONGEST_LINE = 2, 200, 400
# Comparing takes time and memory by the product of the two lengths.
_MOST_PAIRS = 10**8
_NO_RESULT = "no result on record"


@dataclass(slots=True)
class Edit:
    """One change. It has several `steps` if it was tried again with the same outcome."""

    steps: list[int]
    outcome: StepOutcome
    remark: str
    # Each line starts with "+", "-" or a space. "…" stands for unchanged lines.
    diff: list[str]
    more_lines: int


@dataclass(slots=True)
class File:
    """It `failed` if no change may have worked. `added` and `removed` count the lines of those that may have."""

    path: str
    outcome: StepOutcome = "failed"
    remark: str = ""
    added: int = 0
    removed: int = 0
    edits: list[Edit] = field(default_factory=list)


def change_outcome(listed: Listed) -> StepOutcome:
    """A command that edits a file and then fails may have failed in a later part."""
    step = listed.step
    return "unknown" if step.action == "run" and step.outcome == "failed" else step.outcome


def files_of(steps: Sequence[Listed]) -> list[File]:
    """Those that it failed to change come first. Those that it wrote whole, often scripts of its own, come last."""
    changes: dict[str, list[tuple[Listed, Change]]] = {}
    for listed in steps:
        for change in listed.step.changes:
            changes.setdefault(change.path, []).append((listed, change))
    files = [_file(path, own) for path, own in changes.items()]
    return sorted(files, key=lambda file: (file.outcome != "failed", changes[file.path][0][0].step.action == "write"))


def _file(path: str, changes: list[tuple[Listed, Change]]) -> File:
    file, written, is_deleted = File(path), None, False
    failures: dict[tuple[Change, str], Edit] = {}
    refused: set[Change] = set()
    resent = False
    for listed, change in changes:
        outcome, number, why = change_outcome(listed), listed.shown.number, listed.step.detail
        if outcome == "failed" and (same := failures.get((change, why))):
            same.steps.append(number)
            continue
        # aider reports nothing of the try after which it gives up.
        if outcome == "unknown" and change in refused:
            file.edits.append(Edit([number], outcome, "the same again, with no result on record", [], 0))
            resent = True
            continue
        is_whole = listed.step.action == "write" and bool(change.new) and not change.old
        lines = list(_diff(written if (is_whole or change.deleted) and written is not None else change.old, change.new))
        shown = [line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "…" for line in lines[:_MOST_LINES]]
        remark = _remark(listed, change, outcome, is_whole and written is None)
        file.edits.append(Edit([number], outcome, remark, shown, len(lines) - len(shown)))
        if outcome == "failed":
            failures[change, why] = file.edits[-1]
            refused.add(change)
            continue
        refused.clear()
        file.outcome = "worked" if "worked" in (outcome, file.outcome) else "unknown"
        file.added += sum(line[0] == "+" for line in lines)
        file.removed += sum(line[0] == "-" for line in lines)
        written, is_deleted = change.new if is_whole else None, change.deleted
    failed = counted(len({number for edit in failures.values() for number in edit.steps}), "edit") + " failed"
    remarks = [
        "deleted" * is_deleted,
        failed * bool(failures),
        "then the same was sent again" * resent,
        _NO_RESULT * (file.outcome == "unknown"),
    ]
    file.remark = "not changed: " * (file.outcome == "failed" and not resent) + ", ".join(filter(None, remarks))
    return file


def _remark(listed: Listed, change: Change, outcome: StepOutcome, is_whole: bool) -> str:
    if outcome == "failed":
        return f"not applied: {listed.step.detail or 'it failed'}"
    how = "deleted" if change.deleted else "written whole" * is_whole or "by a command" * (listed.step.action == "run")
    return ", ".join(filter(None, [how, _NO_RESULT * (outcome == "unknown")]))


def _diff(old: str, new: str) -> Iterator[str]:
    before, after = old.splitlines(), new.splitlines()
    blocks: list[tuple[str, int, int, int, int]] = [("replace", 0, len(before), 0, len(after))]
    if len(before) * len(after) <= _MOST_PAIRS:
        blocks = Indel.opcodes(before, after).as_list()
    removed: list[str] = []
    added: list[str] = []
    for index, (kind, start, end, new_start, new_end) in enumerate(blocks):
        if kind != "equal":
            removed += (f"-{line}" for line in before[start:end])
            added += (f"+{line}" for line in after[new_start:new_end])
            continue
        yield from (*removed, *added)
        removed, added = [], []
        same = [f" {line}" for line in before[start:end]]
        head, tail = _AROUND * (index > 0), _AROUND * (index < len(blocks) - 1)
        yield from same if len(same) <= head + tail + 1 else [*same[:head], "…", *same[len(same) - tail :]]
    yield from (*removed, *added)
