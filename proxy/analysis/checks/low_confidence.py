"""A fact that the model was unsure of where it first produced it."""

import math
from collections.abc import Iterator
from functools import partial

from proxy.analysis.case import Case
from proxy.analysis.check import EVERY_ROUND, check
from proxy.analysis.confidence import probability
from proxy.analysis.extract.names import FUNCTION_WORDS
from proxy.analysis.grounding.first_mention import Mentions
from proxy.analysis.text.hedging import HEDGE
from proxy.records import Fact, Flag, Spot, Token

_MOST_FLAGS, _MOST_WEIGHED = 3, 30
_SHORTEST_RUN = 3
_RUN_REACH = 60
_SHORT_ANSWER = 80


@check("low_confidence", "Low confidence", bit=10, most=_MOST_FLAGS, rereads=EVERY_ROUND)
def low_confidence(case: Case) -> Iterator[Flag]:
    limit = case.config.review.unlikely_below
    facts = (*case.turn.specifics, *case.turn.names)
    unlikely = [fact for fact in facts if fact.probability is not None and fact.probability < limit]
    if not unlikely or case.is_fiction:
        return
    weakest: dict[str, Fact] = {}
    for fact in sorted(unlikely, key=lambda fact: fact.probability or 0):
        if len(weakest) < _MOST_WEIGHED and _is_claim(fact, case):
            weakest.setdefault(fact.text, fact)
    flags = []
    for flag in filter(None, map(partial(_flag, case, Mentions(case), limit), weakest.values())):
        flags.append(flag)
        if sum(each.severity == "warning" for each in flags) == _MOST_FLAGS:
            break
    yield from sorted(flags, key=lambda flag: flag.severity != "warning")[:_MOST_FLAGS]


def _flag(case: Case, mentions: Mentions, limit: float, fact: Fact) -> Flag | None:
    if not (first := fact.first) or not (token := mentions.weakest(first)):
        return None
    answer, passage = case.passage(fact.round, "answer"), case.passage(first.round, first.part)
    assert answer and passage
    is_hedged = answer.prose.in_sentence(HEDGE, fact.start) is not None
    start, end = _with_run(first, mentions, limit)
    is_mild = is_hedged or (_is_wording(token, first) and (start, end) == (first.start, first.end))
    where = " in the thinking" if first.part == "thinking" else ""
    detail = f"{fact.text} was {_percent(fact.probability or 0)} likely{where}{_nearly(token)}"
    return passage.flag("note" if is_mild else "warning", detail, start, end)


def _is_claim(fact: Fact, case: Case) -> bool:
    """The "three" of "three ways to do it" is a choice, unless it is the whole answer."""
    is_count = fact.kind == "number" and (fact.text.isalpha() or len(fact.text) == 1)
    return not is_count or len(case.turn.answer) < _SHORT_ANSWER


def _is_wording(token: Token, spot: Spot) -> bool:
    """The model was choosing how to go on ("The" or "Paris"), not between facts."""
    rivals = [other.text.strip().lower() for other in token.alternatives]
    only_glue = all(rival in FUNCTION_WORDS or not any(map(str.isalnum, rival)) for rival in rivals)
    return bool(rivals) and only_glue and token.offset <= spot.start


def _with_run(spot: Spot, mentions: Mentions, limit: float) -> tuple[int, int]:
    """The spot, widened to a run of unlikely tokens that touches it."""
    run: list[Token] = []
    near = Spot(spot.round, spot.part, max(0, spot.start - _RUN_REACH), spot.end + _RUN_REACH)
    for token in [*mentions.tokens_at(near), Token("", "other")]:
        if (p := probability(token)) is not None and p < limit:
            run.append(token)
            continue
        if len(run) >= _SHORTEST_RUN:
            start, end = (
                run[0].offset + len(run[0].text) - len(run[0].text.lstrip()),
                run[-1].offset + len(run[-1].text),
            )
            if start < spot.end and spot.start < end:
                return min(start, spot.start), max(end, spot.end)
        run = []
    return spot.start, spot.end


def _nearly(token: Token) -> str:
    others = [f"{_quoted(other.text)} ({_percent(math.exp(other.logprob))})" for other in token.alternatives[:2]]
    return f"; for {_quoted(token.text)} it nearly said {' or '.join(others)}" if others else ""


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def _quoted(text: str) -> str:
    return f"“{text.strip()}”" if text.strip() else "white space" if text else "the end"
