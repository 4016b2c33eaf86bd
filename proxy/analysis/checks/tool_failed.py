"""A tool returned an error. That is a warning only if the answer goes on as though it had worked."""

import re
from collections.abc import Iterator
from functools import cached_property
from posixpath import basename

from proxy.analysis.agent.steps import step_of
from proxy.analysis.case import Case, round_flag
from proxy.analysis.check import EVERY_ROUND, check
from proxy.analysis.checks.false_claim import false_claim
from proxy.analysis.text.endings import had_its_say
from proxy.analysis.text.language import is_english
from proxy.analysis.text.patterns import asks_back, phrases
from proxy.analysis.text.sentences import Prose
from proxy.analysis.tool_use.announcements import stated_actions
from proxy.analysis.tool_use.names import could_stand_in, purpose
from proxy.records import Flag, Severity, ToolCall, Turn
from proxy.wire.dialects.base import Tool

_MOST_FLAGS, _MOST_FAILURES, _RECENT_ROUNDS = 3, 20, 30
_CHANGING = ("edit", "write")
_WRITES = re.compile(r"(?<![\d&-])>|\bwrite|\b(?:tee|cp|mv|patch|apply)\b|\s-p?i\b")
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
    outcome, flags = _Outcome(case), []
    for number, index, call in _last_failures(case.turn):
        step = step_of(call)
        severity, what_next = outcome.after(call, number)
        if severity == "warning" and false_claim(case):
            severity = "note"  # one fault gets one warning
        where = f" on {step.target[-150:]}" if step.changes and step.action != "run" else ""
        detail = f"{call.name} failed{where}, and {what_next}."
        flags.append(round_flag(severity, detail, number, call.error or "", index))
    yield from sorted(flags, key=lambda flag: flag.severity == "note")[:_MOST_FLAGS]


def _last_failures(turn: Turn) -> list[tuple[int, int, ToolCall]]:
    """The last of each tool, and for a tool that changes files, of each file. A running turn is not read whole."""
    first = max(0, len(turn.rounds) - _RECENT_ROUNDS) if turn.status == "awaiting_tools" else 0
    found = {
        (call.name, step.target if (step := step_of(call)).action in _CHANGING else ""): (number, index, call)
        for number, round_ in enumerate(turn.rounds[first:], first)
        for index, call in enumerate(round_.tool_calls)
        if call.error
    }
    return list(found.values())[-_MOST_FAILURES:]


def _worked(call: ToolCall) -> bool:
    has_failed = call.error or (call.digest and call.digest.outcome == "failed")
    return not has_failed and not call.withheld and call.progress in (None, "finished")


def _same_file(one: str, other: str) -> bool:
    shorter, longer = sorted((path.replace("\\", "/").removeprefix("./") for path in (one, other)), key=len)
    return longer == shorter or longer.endswith(f"/{shorter}")


def _mends(later: ToolCall, failed: ToolCall) -> bool:
    """Whether a call that worked did what the failed one was for."""
    did, meant = step_of(later), step_of(failed)
    if meant.action == "other" or meant.target in ("", failed.name):
        return could_stand_in(later.name, failed.name)
    if meant.action in _CHANGING:
        paths = [change.path for change in meant.changes] or [meant.target]
        if did.action == "run" and _WRITES.search(did.target) and any(basename(path) in did.target for path in paths):
            return True
        changed = [change.path for change in did.changes] + [did.target] * (did.action in _CHANGING)
        return any(_same_file(path, other) for path in paths for other in changed)
    if meant.action == "run":
        return did.action == "run" and did.target.split() == meant.target.split()
    return did.action == meant.action and _same_file(did.target, meant.target)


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

    def after(self, failed: ToolCall, number: int) -> tuple[Severity, str]:
        turn, answer, name, error = self._turn, self._answer, failed.name, failed.error or ""
        worked = [call for round_ in turn.rounds[number + 1 : -1] for call in round_.tool_calls if _worked(call)]
        if any(_mends(call, failed) for call in worked):
            return "note", "a later call worked"
        if turn.status == "awaiting_tools":
            return "note", "the turn goes on"
        if number < len(turn.rounds) - 1 and any(_mends(call, failed) for call in turn.rounds[-1].tool_calls):
            return "note", "it was tried again"
        if turn.status == "complete" and any(call.in_text for call in turn.rounds[-1].tool_calls):
            return "note", "the model carried on"
        if not had_its_say(turn) or not turn.rounds[-1].answer.strip():
            return "note", "the turn ended without a full answer"
        # After other work of the same kind, a claim may be about that.
        step, did_other = step_of(failed), any(could_stand_in(call.name, name) for call in worked)
        is_meant = not did_other or (step.action in _CHANGING and basename(step.target) in answer.original)
        if is_meant and not purpose(name).actions <= {"look", "run"} and _claims_success(answer, name):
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
