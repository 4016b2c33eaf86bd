"""An unsure reply, worded as if it were sure."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.text.hedging import HEDGE
from proxy.analysis.text.language import is_english
from proxy.analysis.text.patterns import phrases, quote_span
from proxy.records import Flag

_ASKS_FOR_A_FACT = phrases(
    r"\s*(?:who|what|when|where|which|how (?:many|much|long|far|old|tall))\b(?!'s up|.*\byour?\b)"
)
_ADMITS = phrases(r"\b(?:(?:do not|don't) (?:know|have)|no idea|cannot|can't|unable to)\b")


@check("overconfident", "Overconfident", bit=11, needs={"end"})
def overconfident(case: Case) -> Iterator[Flag]:
    turn, limit = case.turn, case.config.review.unsure_below
    if turn.confidence is None or turn.confidence >= limit or not case.latest("answer") or turn.kind == "structured":
        return
    scored = [fact for fact in (*turn.specifics, *turn.names) if fact.probability is not None]
    weakest = min(scored, key=lambda fact: fact.probability or 0, default=None)
    # A low mean alone may be free wording, so something has to be at stake.
    at_stake = (weakest.probability or 0) < limit if weakest else _ASKS_FOR_A_FACT.match(turn.user_text[:300])
    if not at_stake or (case.called and not weakest) or case.is_fiction or not is_english(turn.answer, turn.user_text):
        return
    if HEDGE.search(turn.answer) or _ADMITS.search(turn.answer) or (not weakest and turn.answer.rstrip().endswith("?")):
        return
    passage = (weakest and case.passage(weakest.round, "answer")) or case.latest("answer")[0]
    start, end = quote_span(passage.prose, weakest.start if weakest else 0)
    detail = f"only {turn.confidence:.0%} sure on average, and worded with no hedge"
    yield passage.flag("warning", detail, start, end)
