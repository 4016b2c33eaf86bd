"""A tool returned an error. That is a warning only if the answer goes on as though it had worked."""

import re
from collections.abc import Iterator
from functools import cached_property

from proxy.analysis.case import Case, round_flag
from proxy.analysis.check import EVERY_ROUND, check
from proxy.analysis.text.endings import had_its_say
from proxy.analysis.text.language import is_english
from proxy.analysis.text.patterns import asks_back, phrases
from proxy.analysis.text.sentences import Prose
from proxy.analysis.tool_use.announcements import stated_actions
from proxy.analysis.tool_use.names import could_stand_in, purpose
from proxy.records import Flag, Severity, ToolCall
from proxy.wire.dialects.base import Tool

_MOST_FLAGS = 3
_ALL_IS_WELL = phrases(r"\b(?:no|without(?: any)?|not a|zero|0) (?:problem|issue|error|trouble|failure)s?\b")
_REPORTS_FAILURE = phrases(
    r"\b(?:but|however|unfortunately|sorry|fail\w*|unable|(?<!no )(?<!without )errors?|(?:i|it) \w+(?:n't| not))\b"
)
_SAYS_SO = phrases(
    r"\b(?:errors?|fail\w*|unable|unavailable|unsuccessful|unfortunately|sorry|apolog\w+|problems?|issues?|trouble"
    r"|cannot|can't|timed out|timeout|denied|refused|rejected|invalid|missing|went wrong|offline|unreachable|crash\w*"
    r"|(?:is|be|seems|was) down|try(?:ing)? again|rate.limit\w*|expired|blocked|broken|exception|no such|no luck"
    r"|(?:could|did|does|was|were|is|has|would)(?: not|n't)|(?:not|n't) (?:able|found|have|available|responding)"
    r"|no (?:\w+ ){1,3}(?:found|exists?|named|called))\b|(?-i:[a-z]Error)\b"
)


@check("tool_failed", "Tool failed", bit=4, needs={"whole_reply"}, most=_MOST_FLAGS, rereads=EVERY_ROUND)
def tool_failed(case: Case) -> Iterator[Flag]:
    failures = [(n, call) for n, round_ in enumerate(case.turn.rounds) for call in round_.tool_calls if call.error]
    outcome, flags = _Outcome(case), []
    for name, (number, call) in list({call.name: (n, call) for n, call in failures}.items())[-20:]:
        index = next(i for i, other in enumerate(case.turn.rounds[number].tool_calls) if other is call)
        error = call.error or ""
        severity, what_next = outcome.after(name, number, error)
        flags.append(round_flag(severity, f"{name} failed, and {what_next}.", number, error, index))
    yield from sorted(flags, key=lambda flag: flag.severity == "note")[:_MOST_FLAGS]


def _worked(call: ToolCall) -> bool:
    return not call.error and call.progress in (None, "finished")


def _claims_success(answer: Prose, name: str) -> bool:
    claims = (action for action in stated_actions(answer, [Tool(name)]) if action.claimed)
    # "I sent it, but it bounced" is no such claim.
    return any(not _REPORTS_FAILURE.search(answer.text, max(0, c.start - 300), c.end + 300) for c in claims)


def _echoes(answer: str, error: str) -> bool:
    """Whether the answer passes on the error in its own words."""
    words, said = set(re.findall(r"[^\W\d_]{4,}", error.lower())) - {"error"}, answer.lower()
    return len(words) > 1 and sum(word in said for word in words) > 0.7 * len(words)


class _Outcome:
    """What the turn did about a failure. The answer is read once, however many tools failed."""

    def __init__(self, case: Case) -> None:
        self._turn = case.turn
        self._answer = Prose(case.turn.rounds[-1].answer if case.turn.rounds else "")

    @cached_property
    def _says_so(self) -> bool:
        return bool(_SAYS_SO.search(_ALL_IS_WELL.sub("", self._answer.original)))

    def after(self, name: str, number: int, error: str) -> tuple[Severity, str]:
        turn, answer = self._turn, self._answer
        worked = {call.name for round_ in turn.rounds[number + 1 : -1] for call in round_.tool_calls if _worked(call)}
        if any(could_stand_in(other, name) for other in worked):
            return "note", "a later call worked"
        if turn.status == "awaiting_tools":
            return "note", "the turn goes on"
        if not had_its_say(turn) or not turn.rounds[-1].answer.strip():
            return "note", "the turn ended without a full answer"
        if not purpose(name).actions <= {"look", "run"} and _claims_success(answer, name):
            return "warning", "the answer claims success"
        if self._says_so or _echoes(answer.text, error):
            return "note", "the answer says so"
        # An agent tries many things at once, and need not report each that led nowhere.
        beside = turn.kind == "agent" and any(map(_worked, turn.rounds[number].tool_calls))
        unread = turn.kind == "structured" or not is_english(answer.text, turn.user_text)
        only_asks = len(answer.sentences) <= 2 and asks_back(answer) and not any(map(str.isdigit, answer.text))
        if worked or beside or unread or only_asks:
            return "note", "the model carried on"
        return "warning", "the answer does not say so"
