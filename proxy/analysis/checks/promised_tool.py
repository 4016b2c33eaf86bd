"""The model decided on a tool, or announced or claimed its work, and never called it."""

from collections.abc import Iterator
from itertools import islice

from proxy.analysis.announcements import Announcement, announced_actions, names_tool
from proxy.analysis.case import Case, Passage
from proxy.analysis.endings import had_its_say
from proxy.analysis.phrasing import around, asks_back, phrases, quote_span, unquoted
from proxy.analysis.text_calls import text_calls
from proxy.analysis.tool_names import could_stand_in, purpose
from proxy.records import Flag

_MOST_DECISIONS = 20
_DECIDES = phrases(
    r"\b(?:(?:i|we)(?:'ll| will| should| must|(?:'ll| will)? (?:need|have) to|(?:'m| am|'re| are) going to)|let me|let's"
    r"|(?:(?<=[.\n] )|(?<=\n)|^)(?:so,? )?(?:need to|must|just)|(?<=\. )(?=call ))"
    r"(?: (?:now|just|first|then|also|definitely|go ahead and)){0,2} ?(?:call|use|invoke|run|try|query)(?= )"
)
_ONLY_WEIGHS = phrases(r"\b(?:if|whether|maybe|perhaps|unless|once|not|no|normally|usually|says?|said)\b|n't\b")
_LATER = phrases(r"\?$|\b(?:only if|if (?:they|the user|needed|necessary)|once|after (?:they|the user)|next time)\b")
_THINKS_AGAIN = phrases(
    r"\bno need\b|\b(?:not|n't) (?:\w+ )?(?:need|necessary|required|call|use|available|relevant|applicable)"
    r"|\b(?:cannot|unnecessary|instead|never mind|on second thought|skip|no tools?)\b"
    r"|\bwithout (?:calling|using|(?:the|a|any) (?:\w+ )?(?:tool|function)|tools?|it)\b"
    r"|\b(?:answer|respond|reply) (?:\w+ )?(?:directly|from)|\balready (?:have|know|called|gave|provided|returned)"
    r"|\b(?:actually|wait),? (?:no\b|i know)|\bask (?:the user|them|for)\b"
)
_ASKS_FOR_ACTION = phrases(
    r"(?:^|[.!?,] |\b(?:please|you|also|and|now) )"
    r"(?:set|add|send|remind|create|save|schedule|book|delete|remove|cancel|turn|email|run|update)\b"
)
_ASKS_ABOUT_THE_PAST = phrases(r"\b(?:did|have) you\b")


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
    for passage in case.answers if case.turn.kind != "structured" else ():
        for action in announced_actions(passage.prose, case.tools):
            if seen.isdisjoint(action.tools) and not _kept(case, passage, action):
                seen.update(action.tools)
                said = "It claimed to have acted" if action.claimed else "It said that it would act"
                detail = f"{said}, but never called {' or '.join(action.tools[:3])}."
                yield passage.flag("promised_tool", "warning", detail, action.start, action.end)


def _kept(case: Case, passage: Passage, action: Announcement) -> bool:
    if not action.claimed and _went_on_to_call(case, passage):
        return True
    called = set(case.called)
    asked = case.turn.user_text[:2000]
    only_looks = all(purpose(name).actions <= {"look"} for name in action.tools)
    if action.claimed and (only_looks or not _ASKS_FOR_ACTION.search(asked) or _ASKS_ABOUT_THE_PAST.search(asked)):
        # It may be telling of an earlier turn.
        called.update(call.name for message in case.messages for call in message.calls)
    return any(could_stand_in(name, wanted) for name in called for wanted in action.tools)


def _went_on_to_call(case: Case, passage: Passage) -> bool:
    return any(round_.tool_calls for round_ in case.turn.rounds[passage.round :])


def _in_thinking(case: Case) -> Iterator[Flag]:
    unused = [tool.name for tool in case.tools if tool.name not in case.called]
    for passage in reversed(case.thinking[-3:]):
        prose = passage.prose
        for decision in reversed(list(_DECIDES.finditer(unquoted(prose.text)))[-_MOST_DECISIONS:]):
            before, after = around(prose, decision)
            name = next((name for name in unused if names_tool(after, name)), None)
            if not name or _ONLY_WEIGHS.search(before[-60:].rpartition(", so")[2]) or _LATER.search(after):
                continue
            unused.remove(name)
            later = [prose.text[decision.end() :], *(p.prose.text for p in case.thinking if p.round > passage.round)]
            if any(map(_THINKS_AGAIN.search, later)) or (case.answers and asks_back(case.answers[-1].prose)):
                continue
            other_way = _went_on_to_call(case, passage)
            detail = f"It decided to call {name}, and {'called another tool' if other_way else 'never did'}."
            span = quote_span(prose, decision.start())
            yield passage.flag("promised_tool", "note" if other_way else "warning", detail, *span, basis="account")
