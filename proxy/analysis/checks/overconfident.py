"""A risky reply that was unsure throughout, and is worded as if it were sure."""

from collections.abc import Iterator

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.risk.warning import flag_at, severity_of, warning_code
from proxy.analysis.risk.wording import explain
from proxy.records import Flag


@check("overconfident", "Overconfident", bit=11, needs={"end"})
def overconfident(case: Case) -> Iterator[Flag]:
    turn = case.turn
    if turn.risk_signals and warning_code(case) == "overconfident":
        claim = turn.risk_signals.claims[0]
        if severity_of(case, claim) == "warning":
            detail = f"Its tokens were only {turn.confidence:.0%} likely on average. {explain(turn.risk_signals)}"
            yield flag_at(case, claim.spot, "warning", detail)
