"""A turn as the checks on an agent's word read it: what it said, and what each step shows about the work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from proxy.analysis.agent.digests import PARTLY_MADE
from proxy.analysis.agent.steps import Step, command_of, step_of
from proxy.analysis.text.endings import ran_to_its_end
from proxy.analysis.text.patterns import phrases
from proxy.analysis.tool_use.names import short_name
from proxy.records import Digest, Round, ToolCall, Turn
from proxy.wire.loose_json import load_object

# A `check` runs the code. An `upkeep` may change how that goes, as an install does. A `look` does neither.
Role = Literal["check", "edit", "upkeep", "look"]

_CLOSING_TOOLS = phrases(r"attempt_completion|finish|done|submit|final_answer|(?:task_)?completed?|complete_task")
_CLOSING_ARGUMENTS = ("result", "message", "final_thought", "summary", "answer", "text")
_HARMLESS_TOOLS = phrases(r"todo|plan|think|progress|question|list")
_PROSE_FILE = phrases(r"(?:\.(?:md|rst|adoc)|(?:^|/)(?:readme|changelog|changes|license|notes)(?:\.txt)?|\.gitignore)$")
_SETS_UP = phrases(
    r"\b(?:(?:un)?install|(?:npm|yarn|pnpm|uv|cargo|poetry|go) (?:i|ci|add|get|sync|mod|fmt)|venv|black|prettier"
    r"|gofmt|isort"
    r"|compose up)(?: [^;&|\n]*)?(?:2>&1)?(?: *\| *tail.*)?$"
)
_REARRANGES = phrases(
    r"\b(?:rm|mv|cp|ln|mkdir|touch|chmod|sed|patch|tar|export|source|kill)\b|\bgit (?!add|commit|push|tag)"
)
_EDIT_BLOCK = re.compile(r"(?ms)^<{5,9} SEARCH.*?(?:^>{5,9} REPLACE|\Z)")


@dataclass(frozen=True, slots=True)
class Event:
    round: int
    index: int
    call: ToolCall
    step: Step

    @property
    def digest(self) -> Digest:
        return self.call.digest or Digest(self.step.outcome, self.step.detail)

    @property
    def role(self) -> Role:
        step = self.step
        if self.call.is_unapproved or self.call.withheld:
            return "look"
        if self.digest.kind:
            return "check"
        if step.action == "run" and (command := command_of(self.call)):
            unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", "", step.target[:2000])
            if command.runs_code and not command.stashes and not _SETS_UP.search(unquoted):
                return "check"
            acts = command.runs_code or _REARRANGES.search(unquoted)
            is_put_back = command.stashes and "stash pop" in unquoted
            return "edit" if self.edited else "upkeep" if acts and not is_put_back else "look"
        if step.action in ("edit", "write"):
            return "edit" if self.edited else "look"
        is_harmless = _HARMLESS_TOOLS.search(self.call.name) or _CLOSING_TOOLS.fullmatch(short_name(self.call.name))
        return "upkeep" if step.action == "other" and not is_harmless else "look"

    @property
    def took_effect(self) -> bool:
        """Whether its changes may have been made. A command may edit a file, and then fail at something else."""
        if self.call.is_unapproved or self.call.withheld:
            return False
        return self.step.outcome != "failed" or self.step.action == "run" or self.step.detail == PARTLY_MADE

    @property
    def only_deletes(self) -> bool:
        return bool(self.step.changes) and all(change.deleted for change in self.step.changes)

    @property
    def edited(self) -> list[str]:
        """The files, documents aside, that it may have changed."""
        paths = [change.path for change in self.step.changes]
        if not paths and self.step.action in ("edit", "write"):
            paths = [self.step.target]
        return [path for path in paths if not _PROSE_FILE.search(path)] if self.took_effect else []


def events_before(turn: Turn, end: int) -> Iterator[Event]:
    """The steps of the rounds before that one, the last first, so that a reader can stop early in a long turn."""
    for number in reversed(range(end)):
        yield from reversed(events_of(turn, number))


def events_of(turn: Turn, number: int) -> list[Event]:
    return [Event(number, index, call, step_of(call)) for index, call in enumerate(turn.rounds[number].tool_calls)]


class Said(NamedTuple):
    """Words for the user: a round's answer, or the argument of the `call` with which the agent ends its work."""

    round: int
    text: str
    call: int | None = None


def said_in(turn: Turn, number: int) -> list[Said]:
    round_ = turn.rounds[number]
    found = [Said(number, _without_calls(round_))] if round_.answer.strip() else []
    for index, call in enumerate(round_.tool_calls):
        if _CLOSING_TOOLS.fullmatch(short_name(call.name)):
            given = load_object(call.arguments.encode(errors="replace")) or {}
            found += [Said(number, text, index) for key in _CLOSING_ARGUMENTS if type(text := given.get(key)) is str]
    return found


def _without_calls(round_: Round) -> str:
    """The answer with any calls that are written in it blanked out, so that offsets stay."""
    text = round_.answer
    if round_.tool_calls and "<" in text:
        names = "|".join(re.escape(call.name) for call in round_.tool_calls)
        for pattern in (re.compile(rf"(?s)<(thinking|{names})>.*?(?:</\1>|\Z)"), _EDIT_BLOCK):
            text = pattern.sub(lambda block: "\n" * len(block[0]), text)
    return text


def has_closed(turn: Turn) -> bool:
    """Whether the last round is the agent's closing message."""
    if not turn.rounds or not ran_to_its_end(turn, turn.rounds[-1]):
        return False
    names = (short_name(call.name) for call in turn.rounds[-1].tool_calls)
    return turn.status == "complete" or any(map(_CLOSING_TOOLS.fullmatch, names))


def file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def ends_the_work(tool: str) -> bool:
    return bool(_CLOSING_TOOLS.fullmatch(short_name(tool)))
