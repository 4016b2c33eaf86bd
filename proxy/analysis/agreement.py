"""The one test of whether two answers to a question agree."""

import re
from collections.abc import Hashable
from typing import Literal

from proxy.analysis.names import FUNCTION_WORDS
from proxy.analysis.prose import Prose
from proxy.analysis.specifics import find_specifics

Relation = Literal["same", "different", "unclear"]
_NEGATION = re.compile(r"\b(?:no|not|never|cannot)\b|n['’]t\b", re.I)


def compare(question: str, a: str, b: str) -> Relation:
    """Symmetric in `a` and `b`. "different" needs evidence of a conflict, and only "same" is agreement."""
    given = _terms(question)
    fewer, more = sorted((_terms(a) - given, _terms(b) - given), key=len)
    if bool(_NEGATION.search(a)) != bool(_NEGATION.search(b)):
        return "different" if fewer == more else "unclear"
    if fewer == more or (fewer and fewer <= more):
        return "same"
    return "different" if fewer and len(more) <= 2 and not fewer & more else "unclear"


def _terms(text: str) -> set[Hashable]:
    words = set(re.findall(r"[^\W\d_]{2,}", text.casefold())) - FUNCTION_WORDS
    return {*words, *(specific.key for specific in find_specifics(Prose(text)))}
