"""The model decided on a tool, or announced or claimed its work, and never called it."""

from collections.abc import Iterator
from itertools import islice

from proxy.analysis.case import Case, Passage
from proxy.analysis.check import check
from proxy.analysis.checks.false_claim import false_claim
from proxy.analysis.text.endings import had_its_say
from proxy.analysis.text.patterns import asks_back, phrases, quote_span
from proxy.analysis.tool_use.announcements import Announcement, announced_actions
from proxy.analysis.tool_use.decisions import decisions, thinks_again
from proxy.analysis.tool_use.names import could_stand_in, purpose
from proxy.analysis.tool_use.text_calls import text_calls
from proxy.records import Flag, ToolCall

_ASKS_FOR_ACTION = phrases(
    r"(?:^|[.!?,] |\b(?:please|you|also|and|now) )"
    r"(?:set|add|send|remind|create|save|schedule|book|delete|remove|cancel|turn|email|run|update)\b"
)
_ASKS_ABOUT_THE_PAST = phrases(r"\b(?:did|have) you\b")


@check("promised_tool", "Promised a tool", bit=0, needs={"request", "whole_reply", "end"}, most=2)
def promised_tool(case: Case) -> Iterator[Flag]:
    if not case.tools or not had_its_say(case.turn):
        return
    last = case.turn.rounds[-1]
    if any(text_calls(last.answer or last.reasoning, case.tools)):
        return  # it tried, which is a bad tool call
    # What the answer says is the stronger evidence, so the thinking's word is not added to it.
    yield from list(islice(_in_answers(case), 2)) or islice(_in_thinking(case), 2)


def _in_answers(case: Case) -> Iterator[Flag]:
    seen: set[str] = set()
    disproved = {(flag.round, flag.start) for flag in false_claim(case)}
    for passage in reversed(case.latest("answer", 3)) if case.turn.kind != "structured" else ():
        for action in announced_actions(passage.prose, case.tools):
            if (passage.round, action.start) in disproved:
                continue
            if seen.isdisjoint(action.tools) and not _kept(case, passage, action):
                seen.update(action.tools)
                said = "It claimed to have acted" if action.claimed else "It said that it would act"
                refused = next((call.name for call in _unapproved(case) if call.name in action.tools), None)
                but = f"{refused} was not approved" if refused else f"never called {' or '.join(action.tools[:3])}"
                yield passage.flag("warning", f"{said}, but {but}.", action.start, action.end)


def _unapproved(case: Case) -> list[ToolCall]:
    return [call for round_ in case.turn.rounds for call in round_.tool_calls if call.is_unapproved]


def _kept(case: Case, passage: Passage, action: Announcement) -> bool:
    if not action.claimed and _went_on_to_call(case, passage):
        return True
    calls = [call for round_ in case.turn.rounds for call in round_.tool_calls]
    called = {call.name for call in calls if not (action.claimed and call.is_unapproved)}
    asked = case.turn.user_text[:2000]
    only_looks = all(purpose(name).actions <= {"look"} for name in action.tools)
    if action.claimed and (only_looks or not _ASKS_FOR_ACTION.search(asked) or _ASKS_ABOUT_THE_PAST.search(asked)):
        # It may be telling of an earlier turn.
        refused = {call.id for call in _unapproved(case)}
        called.update(call.name for message in case.messages for call in message.calls if call.id not in refused)
    return any(could_stand_in(name, wanted) for name in called for wanted in action.tools)


def _went_on_to_call(case: Case, passage: Passage) -> bool:
    return any(round_.tool_calls for round_ in case.turn.rounds[passage.round :])


def _in_thinking(case: Case) -> Iterator[Flag]:
    settled, thinking = set(case.called), case.latest("thinking", 3)
    for passage in thinking:
        for name, offset, named in decisions(passage.prose, case.tools):
            if name in settled or (case.called and not named):
                continue
            settled.add(name)
            later = (other.prose for other in thinking if other.round > passage.round)
            if any(map(thinks_again, later)) or any(asks_back(last.prose) for last in case.latest("answer")):
                continue
            other_way = _went_on_to_call(case, passage)
            detail = f"It decided to call {name}, and {'called another tool' if other_way else 'never did'}."
            span = quote_span(passage.prose, offset)
            yield passage.flag("note" if other_way else "warning", detail, *span, basis="account")
            if not case.called:
                return
