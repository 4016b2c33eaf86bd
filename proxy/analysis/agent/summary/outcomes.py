"""Steps grouped for a reader: the commands, the last test run, and whatever failed or was repeated."""

from collections.abc import Sequence
from dataclasses import dataclass

from proxy.analysis.agent.steps import command_of
from proxy.analysis.agent.summary.files import change_outcome
from proxy.analysis.agent.summary.step_list import Listed
from proxy.analysis.text.wording import clipped
from proxy.records import StepOutcome

_LONGEST = 300


@dataclass(slots=True)
class Command:
    """The `outcome` and `result` are those of its last run."""

    command: str
    outcome: StepOutcome
    result: str
    steps: list[int]


@dataclass(slots=True)
class LastTest:
    command: str
    outcome: StepOutcome
    result: str
    step: int
    changed_after: list[str]


@dataclass(slots=True)
class Trouble:
    """The `outcome` is that of the last such step, so a failure that was mended has `worked`."""

    step: str
    outcome: StepOutcome
    result: str
    remark: str
    steps: list[int]


def commands_of(steps: Sequence[Listed]) -> list[Command]:
    """Tests, builds and linters come first, since a reader looks for those, and chores such as mkdir last."""
    runs: dict[str, list[Listed]] = {}
    for listed in steps:
        if listed.step.action == "run":
            runs.setdefault(listed.step.target, []).append(listed)
    ordered = sorted(runs.values(), key=lambda own: (not any(map(_kind, own)), _is_chore(own[0])))
    return [
        Command(clipped(last.target, _LONGEST), last.outcome, last.detail, [listed.shown.number for listed in own])
        for own in ordered
        for last in [own[-1].step]
    ]


def last_test(steps: Sequence[Listed]) -> LastTest | None:
    run = next((listed.shown for listed in reversed(steps) if _kind(listed) == "tests"), None)
    if run is None:
        return None
    later = [listed for listed in steps[run.number :] if change_outcome(listed) != "failed"]
    changed = dict.fromkeys(change.path for listed in later for change in listed.step.changes)
    unknown = "Its output gave no verdict." if steps[run.number - 1].call.digest else "Its result is not in the record."
    result = run.result or (unknown if run.outcome == "unknown" else f"It {run.outcome}.")
    return LastTest(run.target, run.outcome, result, run.number, list(changed))


def troubles_of(steps: Sequence[Listed]) -> list[Trouble]:
    """Failures that stand come first, then repeats, then failures that were mended."""
    tries: dict[tuple[str, str], list[Listed]] = {}
    repeats: dict[tuple[int, str, str], list[Listed]] = {}
    changes = 0
    for listed in steps:
        step = listed.step
        tries.setdefault(("edit" if step.action == "write" else listed.shown.verb, step.target), []).append(listed)
        if step.outcome != "failed":
            asked = step.target if step.action == "run" else listed.call.arguments
            repeats.setdefault((changes, listed.call.name, asked), []).append(listed)
        changes += bool(step.changes) and change_outcome(listed) != "failed"
    failures = [trouble for own in tries.values() if (trouble := _failure(own))]
    repeated = [
        _trouble(own, "unknown", f"{len(own)} times, with no edit in between")
        for own in repeats.values()
        if len(own) > 1
    ]
    order = ("failed", "unknown", "worked")
    return sorted(failures + repeated, key=lambda trouble: (order.index(trouble.outcome), -len(trouble.steps)))


def _failure(tries: list[Listed]) -> Trouble | None:
    failed = [listed for listed in tries if listed.step.outcome == "failed"]
    if not failed:
        return None
    later = [listed.shown for listed in tries if listed.shown.number > failed[-1].shown.number]
    mended = next((step for step in later if step.outcome == "worked"), None)
    often = {1: "", 2: "failed twice"}.get(len(failed), f"failed {len(failed)} times")
    resent = [listed for listed in tries[len(tries) - len(later) :] if listed.step.changes == failed[-1].step.changes]
    if not mended and later and len(resent) == len(later) and failed[-1].step.changes:
        return _trouble(failed, "failed", f"{often or 'failed'}, then sent again unchanged in step {later[-1].number}")
    if not later:
        return _trouble(failed, "failed", often or "failed" * (not failed[-1].shown.result))
    then = f"then worked in step {mended.number}" if mended else f"then tried again in step {later[-1].number}"
    return _trouble(failed, "worked" if mended else "unknown", f"{often or 'failed'}, {then}")


def _trouble(steps: list[Listed], outcome: StepOutcome, remark: str) -> Trouble:
    last = steps[-1].shown
    numbers = [listed.shown.number for listed in steps]
    return Trouble(f"{last.verb} {last.target}".rstrip(), outcome, last.result, remark, numbers)


def _is_chore(listed: Listed) -> bool:
    command = command_of(listed.call)
    return command is not None and not command.runs_code


def _kind(listed: Listed) -> str | None:
    """Without a result, the command alone still shows what it was for."""
    if listed.call.digest:
        return listed.call.digest.kind
    command = command_of(listed.call)
    return next(reversed(command.kinds), None) if command and not listed.call.withheld else None
