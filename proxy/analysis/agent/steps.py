"""A call as a step that reads the same whichever agent made it."""

import re
import shlex
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from proxy.analysis.agent import tools
from proxy.analysis.agent.changes import Change, changes_in
from proxy.analysis.agent.shell import Command, read_command
from proxy.analysis.agent.tools import Action
from proxy.analysis.text.wording import cut_to
from proxy.records import Json, StepOutcome, ToolCall
from proxy.wire.loose_json import as_object, as_objects, as_text, load_object

__all__ = ["Action", "Change", "Step", "command_of", "step_of"]

_LONGEST_TARGET = 120
_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ ?(?:&&|;) ?")
# Roo puts several files in one argument.
_TAGGED_PATH = re.compile(r"<path>([^<]+)</path>")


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
        target = _CHANGE_OF_FOLDER.sub("", " ".join(self.target[:1000].split()))
        if len(target) > _LONGEST_TARGET:
            is_path = " " not in target
            target = "…" + target[1 - _LONGEST_TARGET :] if is_path else cut_to(target, _LONGEST_TARGET)
        if others := len({change.path for change in self.changes} - {self.target}) * (self.action != "run"):
            target += f" and {others} more"
        verb: str = "call" if self.action == "other" else self.action
        if verb == "edit" and self.changes and all(change.deleted for change in self.changes):
            verb = "delete"
        return f"{verb} {target}" + (f": {self.detail}" if self.detail else "")


def step_of(call: ToolCall) -> Step:
    """Its arguments are parsed once, however often it is asked for."""
    step, _ = _intended(call.name, call.arguments)
    if call.digest:
        return Step(step.action, step.target, call.digest.outcome, step.changes, call.digest.line)
    return replace(step, outcome="failed", detail=call.error) if call.error else step


def command_of(call: ToolCall) -> Command | None:
    """Null unless the call goes to a shell or an interpreter."""
    return _intended(call.name, call.arguments)[1]


@lru_cache(maxsize=4096)
def _intended(name: str, arguments: str) -> tuple[Step, Command | None]:
    fields = load_object(arguments.encode(errors="replace"))
    # A tool may take plain text, as Codex's apply_patch does.
    given = _named(fields) if fields is not None else {} if arguments.startswith("{") else {"input": arguments}
    given = _named(as_object(given.get("action"))) | given
    text = _command(given)
    action = tools.action_of(name, set(given), text)
    if action == "run":
        text = text or as_text(given.get("input"))
        command = read_command(text)
        if kind := tools.RUNS.get(tools.plain(name)):
            command = Command(kinds=(kind,), blamed=kind)
        target = command.target or text.strip() or _text(given, tools.CODE) or name
        return Step(command.action, target, changes=command.changes), command
    path = _path(given)
    if action in ("edit", "write"):
        changes = _changes(given, path, deletes="delete" in name.lower())
        return Step(action, path or (changes[0].path if changes else name), changes=tuple(changes)), None
    query, address = _text(given, tools.QUERY), _text(given, tools.ADDRESS)
    targets = {"read": path or address, "search": query or path, "fetch": address or query}
    return Step(action, targets.get(action) or name), None


def _named(fields: Json) -> Json:
    return {tools.plain(key): value for key, value in fields.items() if value is not None}


def _first(given: Json, names: tuple[str, ...]) -> Any:
    return next((given[name] for name in names if name in given), None)


def _text(given: Json, names: tuple[str, ...]) -> str:
    return next((given[name] for name in names if isinstance(given.get(name), str)), "")


def _command(given: Json) -> str:
    value = _first(given, tools.COMMAND)
    if not isinstance(value, list):
        return as_text(value)
    words = [*map(as_text, value)]
    if "commands" in given:
        return "\n".join(words)
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc", "-Command") else shlex.join(words)


def _path(given: Json) -> str:
    value = _first(given, (*tools.PATH, *tools.FOLDER))
    if isinstance(value, list) and value:
        value = _text(_named(value[0]), tools.PATH) if isinstance(value[0], dict) else value[0]
    tagged = _TAGGED_PATH.search(as_text(given.get("args")))
    return (as_text(value) or (tagged[1] if tagged else "")).strip()


def _changes(given: Json, path: str, deletes: bool) -> list[Change]:
    if deletes and path:
        return [Change(path, deleted=True)]
    if tagged := _TAGGED_PATH.split(as_text(given.get("args")))[1:]:
        texts = (re.sub(r"</?content>|<!\[CDATA\[|\]\]>", "\n", text) for text in tagged[1::2])
        return [each for name, text in zip(tagged[::2], texts, strict=True) for each in changes_in(text, name.strip())]
    if (patch := _text(given, tools.PATCH) or _command(given)) and (changes := changes_in(patch, path)):
        return changes
    edits = [*map(_named, as_objects(_first(given, tools.EDITS)))] or [given]
    changes = [
        Change(_path(edit) or path, _text(edit, tools.OLD), _text(edit, (*tools.NEW, *tools.CONTENT))) for edit in edits
    ]
    return [change for change in changes if change.path]
