"""A turn as the checks on an agent's word read it: what it said, and what each step shows about the work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from proxy.analysis.agent.steps import Step, step_of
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
_PREFIX = r"[({ ]*(?:\w+=\S* +|sudo +|time +|timeout +\S+ +)*"
_LOOKS = phrases(
    rf"{_PREFIX}(?:$|#|(?:cd|ls|pwd|echo|printf|cat|head|tail|wc|which|type|tree|find|[ef]?grep|rg|sort|uniq|cut|awk|nl"
    r"|diff|stat|file|date|true|sleep|tee|ps|test|sed(?! +-i)|gh|git +(?:--?\S+ +)*(?:status|diff|log|show|add|commit"
    r"|push|branch|blame|grep|tag|remote|rev-parse|ls-files)|pip3? +(?:list|show|freeze))(?![\w.-])|\S+ +--version$)"
)
_UPKEEP = phrases(
    rf"{_PREFIX}(?:(?:rm|rmdir|mv|cp|ln|mkdir|touch|chmod|sed|patch|git|export|unset|source|\.|kill|pkill|apt"
    rf"|apt-get|brew"
    r"|conda|black|prettier|gofmt|isort|exit)(?: |$)|(?:\S+ +){1,3}(?:install|uninstall|add|sync|ci|tidy|fmt"
    r"|format|venv)"
    r"(?: |$))"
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
        if step.action == "run":
            role = _role_of(step.target)
            return "edit" if role != "check" and self.edited else role
        if step.action in ("edit", "write"):
            return "edit" if self.edited else "look"
        is_harmless = _HARMLESS_TOOLS.search(self.call.name) or _CLOSING_TOOLS.fullmatch(short_name(self.call.name))
        return "upkeep" if step.action == "other" and not is_harmless else "look"

    @property
    def took_effect(self) -> bool:
        """Whether its changes may have been made. A command may edit a file, and then fail at something else."""
        if self.call.is_unapproved or self.call.withheld:
            return False
        return self.step.outcome != "failed" or (self.step.action == "run" and self.digest.kind is not None)

    @property
    def edited(self) -> list[str]:
        """The files, documents aside, that it may have changed."""
        paths = [change.path for change in self.step.changes]
        if not paths and self.step.action in ("edit", "write"):
            paths = [self.step.target]
        return [path for path in paths if not _PROSE_FILE.search(path)] if self.took_effect else []


@lru_cache(maxsize=1024)
def _role_of(command: str) -> Role:
    bare = re.sub(r"""'[^']*'|"[^"]*"|\d?>&\d|\d?> */dev/null""", "", command[:2000])
    parts = [part.strip() for part in re.split(r"&&|\|\|?|[;\n]", bare)]
    acting = [part for part in parts if not _LOOKS.match(part)]
    if not acting:
        return "upkeep" if ">" in bare else "look"
    return "upkeep" if all(map(_UPKEEP.match, acting)) else "check"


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
