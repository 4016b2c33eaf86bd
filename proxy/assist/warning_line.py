"""The one line that tells the reader of a chat not to rely on a reply.

It is English after an English answer. After any other it has only signs and the model's own words.
"""

import re
from collections.abc import Sequence

from proxy.analysis.text.language import is_english
from proxy.analysis.text.wording import clipped
from proxy.records import ClaimRisk, Turn

# A frontend renders the line as Markdown or HTML, and the model's words must not reach beyond their quotes.
_MARKUP = re.compile(r"[\\`*\[\]<>|~\x00-\x1f\u202a-\u202e\u2066-\u2069]")
_LONGEST_QUOTE = 40
_MOST_RIVALS, _MOST_DETAILS = 2, 3
# Above this, the word's probability is not what made the reply risky.
_WORTH_QUOTING = 0.5


def in_english(turn: Turn) -> bool:
    return is_english(turn.answer, turn.user_text)


def guess_line(turn: Turn, votes_differ: bool, link: str) -> str:
    signals = turn.risk_signals
    claim = signals.claims[0] if signals and signals.claims else None
    fact, chance, rivals = _plain(claim.fact) if claim else "", "", list[str]()
    if claim and claim.probability is not None and claim.probability < _WORTH_QUOTING:
        chance = f"{max(claim.probability, 0.01):.0%}"
        chance = f"≤{chance}" if claim.probability < 0.01 else chance
        rivals = _rivals(claim)
    if not in_english(turn):
        others = " / ".join(f"{rival}?" for rival in rivals)
        return _line(f"{fact}?", chance and f"({chance})", others and f"↔ {others}", "↻ ≠" * votes_differ, link)

    reasons = [f"the model gave it {chance}"] if chance else []
    if rivals:
        reasons.append("nearly said " + " or ".join(f"“{rival}”" for rival in rivals))
    if not reasons and signals and (signals.doubts or signals.admission):
        reasons.append("the model voiced doubt while thinking")
    subject, why = f"“{fact}”" if fact else "This", " and ".join(reasons)
    again = "Asked again, the model gave different answers." * votes_differ
    return _line(f"{subject} is likely a guess{why and ': '}{why}.", again, link)


def wordless_hedge(details: Sequence[str], link: str) -> str:
    """The space keeps the mark out of a detail that is an address."""
    return _line(*(f"{_plain(detail)} ?" for detail in details[:_MOST_DETAILS]), link)


def _rivals(claim: ClaimRisk) -> list[str]:
    """A server gives only the start of a word, and one or two letters are seldom all of it."""
    others = [rival for rival in map(_plain, claim.rivals) if rival and rival not in claim.fact.split()]
    return [rival + "…" * (len(rival) < 3 and rival.isascii() and rival.isalpha()) for rival in others[:_MOST_RIVALS]]


def _line(*parts: str) -> str:
    return " ".join(filter(None, ("⚠", *parts)))


def _plain(text: str) -> str:
    return clipped(_MARKUP.sub(" ", text), _LONGEST_QUOTE)
