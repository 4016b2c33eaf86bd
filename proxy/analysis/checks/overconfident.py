"""A risky reply that was unsure throughout, and is worded as if it were sure."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.risk.warning import flag_at, severity_of, warning_code
from proxy.analysis.risk.wording import explain
from proxy.records import Flag


@check("overconfident", "Overconfident", bit=11, needs={"end"})
def overconfident(case: Case) -> Iterator[Flag]:
    turn, code = case.turn, warning_code(case)
    if not code or turn.confidence is None or turn.confidence >= case.config.review.unsure_below:
        return
    signals = turn.risk_signals
    if signals and signals.claims and severity_of(case, signals.claims[0]) == "warning":
        detail = f"It sounds sure, but its tokens were only {turn.confidence:.0%} likely on average."
        spot = signals.claims[0].spot
        if code == "overconfident":
            yield flag_at(case, spot, "warning", f"{detail} {explain(signals)}")
        else:
            yield flag_at(case, spot, "note", detail)
