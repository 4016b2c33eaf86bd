"""The steps of some turns in one numbered list, with paths as short as a reader needs them."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from proxy.analysis.agent.steps import Action, Step, step_of
from proxy.received import call_remarks, received
from proxy.records import StepOutcome, ToolCall, Turn

_ON_FILES = ("read", "edit", "write")
_ENTERS = re.compile(r"cd (/\S+) *&&")
_LONGEST_PATH = 1000


@dataclass(slots=True)
class StepLine:
    """Steps count from 1 through the whole summary. `round` and `call` count from 0 within the `turn`."""

    number: int
    turn: str
    round: int
    call: int
    action: Action
    # `line` is these two and the `result`.
    verb: str
    target: str
    outcome: StepOutcome
    result: str
    line: str


class Listed(NamedTuple):
    shown: StepLine
    step: Step
    call: ToolCall


def list_steps(turns: Sequence[Turn]) -> tuple[list[Listed], str]:
    """The steps, and the folder that their paths are relative to."""
    found = []
    for turn in turns:
        withheld, remarks = set(received(turn).withheld_calls), call_remarks(turn)
        for number, round_ in enumerate(turn.rounds):
            for position, call in enumerate(round_.tool_calls):
                step = step_of(call)
                if (number, position) in withheld or call.is_unapproved or call.progress == "not_run":
                    step = replace(step, outcome="unknown", changes=(), detail=remarks[number][position])
                found.append((turn.id, number, position, call, step))
    folder = _folder([step for *_, step in found])
    listed = []
    for number, (turn_id, round_number, position, call, whole) in enumerate(found, 1):
        step = _within(folder, whole)
        verb, _, target = replace(step, detail="").line.partition(" ")
        place = (number, turn_id, round_number, position)
        listed.append(
            Listed(StepLine(*place, step.action, verb, target, step.outcome, step.detail, step.line), step, call)
        )
    return listed, folder


def _folder(steps: list[Step]) -> str:
    """The agent's own, where it names a file both ways. Or else the deepest that holds its files, /tmp aside."""
    paths = [step.target for step in steps if step.action in _ON_FILES and " | " not in step.target]
    paths = [posixpath.normpath(path) for path in paths + [each.path for step in steps for each in step.changes]]
    relative = {path for path in paths if not path.startswith("/")}
    absolute = [path for path in paths if path.startswith("/") and not path.startswith("//")]
    for path in absolute:
        for slash in re.finditer("/", path[:_LONGEST_PATH]):
            if path[slash.end() :] in relative:
                return path[: slash.start()]
    own = [path for path in absolute if not path.startswith("/tmp/")] or absolute
    if not own:
        return ""
    ((top, _),) = Counter(path.split("/")[1] for path in own).most_common(1)
    common = posixpath.commonpath([posixpath.dirname(path) for path in own if path.split("/")[1] == top])
    entered = (found[1].rstrip("/") for step in steps if (found := _ENTERS.match(step.target)))
    return max((each for each in entered if f"{common}/".startswith(f"{each}/")), key=len, default=common).rstrip("/")


def _within(folder: str, step: Step) -> Step:
    def short(path: str) -> str:
        return (path.removeprefix(f"{folder}/") if folder else path).removeprefix("./") or "."

    target = step.target if step.action in ("run", "fetch") else short(step.target)
    if step.action != "fetch" and folder:
        target = re.sub(rf"\Acd {re.escape(folder)}/? *&& *|(?<= ){re.escape(folder)}/(?=\w)", "", target)
    return replace(step, target=target, changes=tuple(replace(each, path=short(each.path)) for each in step.changes))
