"""A fact that the model was unsure of where it first produced it, or did not stand by when it was asked again."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import EVERY_ROUND, check
from proxy.analysis.risk.warning import flag_at, is_unlikely, severity_of, warning_code
from proxy.analysis.risk.wording import explain
from proxy.analysis.text.patterns import quote_span
from proxy.records import Flag


@check("low_confidence", "Low confidence", bit=10, most=3, rereads=EVERY_ROUND)
def low_confidence(case: Case) -> Iterator[Flag]:
    if not (signals := case.turn.risk_signals):
        return
    claims = signals.claims
    if warning_code(case) == "low_confidence":
        if claims:
            yield flag_at(case, claims[0].first or claims[0].spot, severity_of(case, claims[0]), explain(signals))
        for answer in () if claims else case.latest("answer"):
            yield answer.flag("warning", explain(signals), *quote_span(answer.prose, 0))
        claims = claims[1:]
    for claim in claims:
        if claim.contradicted or (claim.level != "low" and is_unlikely(case, claim)):
            yield flag_at(case, claim.first or claim.spot, "note", explain(signals, claim))
