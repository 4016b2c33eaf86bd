"""A call as a step that reads the same whichever agent made it."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from proxy.records import StepOutcome, ToolCall
from proxy.wire.loose_json import as_text, load_object

Action = Literal["read", "search", "edit", "write", "run", "fetch", "other"]
_ACTIONS: dict[str, Action] = {"read": "read", "grep": "search", "glob": "search", "edit": "edit", "write": "write"}
_ACTIONS |= {"bash": "run", "execute_bash": "run", "webfetch": "fetch"}


@dataclass(frozen=True, slots=True)
class Change:
    """Text that a step meant to replace in a file. `old` is empty for a file written whole, or text added."""

    path: str
    old: str = ""
    new: str = ""
    deleted: bool = False


@dataclass(frozen=True, slots=True)
class Step:
    action: Action
    # A path, a command, what was searched for, an address, or else the tool's name.
    target: str
    outcome: StepOutcome = "unknown"
    # A run may have some too, if its command edits a file first.
    changes: tuple[Change, ...] = ()
    # The few words that show the outcome.
    detail: str = ""

    @property
    def line(self) -> str:
        """Such as "edit calc.py: old text not found"."""
        return f"{self.action} {self.target}" + (f": {self.detail}" if self.detail else "")


def step_of(call: ToolCall) -> Step:
    step = _intended(call.name, call.arguments)
    if call.digest:
        return replace(step, outcome=call.digest.outcome, detail=call.digest.line)
    return replace(step, outcome="failed", detail=call.error) if call.error else step


@lru_cache(maxsize=4096)
def _intended(name: str, arguments: str) -> Step:
    given = {key: as_text(value) for key, value in (load_object(arguments.encode(errors="replace")) or {}).items()}
    action = _ACTIONS.get(name.lower(), "other")
    target = next((given[key] for key in ("filePath", "path", "command", "pattern", "url") if key in given), name)
    change = Change(target, given.get("oldString", ""), given.get("newString", given.get("content", "")))
    return Step(action, target, changes=(change,) if action in ("edit", "write") else ())
