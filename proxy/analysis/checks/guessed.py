"""A risky reply whose thinking doubts or admits that it does not know, while the answer does not say so."""

from collections.abc import Iterator
from dataclasses import replace

from proxy.analysis.case import Case
from proxy.analysis.check import check
from proxy.analysis.risk.admission import owns_up
from proxy.analysis.risk.warning import flag_at, warning_code
from proxy.analysis.risk.wording import explain
from proxy.analysis.text.endings import had_its_say
from proxy.analysis.text.language import is_english
from proxy.analysis.text.patterns import phrases
from proxy.records import Flag

_ASKS_FOR_A_GUESS = phrases(r"\b(?:guess|estimate)\b")


@check("guessed", "Guessed", bit=1, needs={"whole_reply", "end"})
def guessed(case: Case) -> Iterator[Flag]:
    signals, asked = case.turn.risk_signals, case.turn.user_text[:2000]
    if not signals or warning_code(case) != "guessed" or not had_its_say(case.turn) or _ASKS_FOR_A_GUESS.search(asked):
        return
    answer = case.answers[-1].prose
    if is_english(answer.text, asked) and not owns_up(answer):
        detail = f"{explain(signals)} The answer does not say so."
        yield replace(flag_at(case, signals.admission or signals.claims[0].spot, "warning", detail), basis="account")
