"""Whether two words, names or figures stand for the same thing."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from proxy.analysis.agreement.answer_terms import Gist, Term, is_unspaced
from proxy.analysis.extract.dates import Date
from proxy.analysis.extract.specifics import HALF_DAY, Specific
from proxy.analysis.text.regex import Regex

_ROUGHLY = Regex(
    r"(?:about|around|approximately|roughly|nearly|almost|over|than|some|~|≈|约|約|etwa|environ) ?\Z", re.I
)
_QUALIFIERS = frozenset({"north", "south", "east", "west", "new"})
_SHORTEST_ROOT = 6


def share_found(terms: Sequence[Term], among: Sequence[Term]) -> float:
    """The share of the terms that are among the others. 1 if there are no terms."""
    loose = {word for term in among if not term.is_name for word in term.words}
    every = {word for term in among for word in term.words}
    # "back-flow" is also "backflow".
    touching = [(p.words[-1], q.words[0]) for p, q in pairwise(among) if q.start - p.end == 1]
    every |= {left + right for left, right in touching if left.isascii() and len(left) < _SHORTEST_ROOT}

    def found(term: Term) -> bool:
        if term.specific:
            return any(alike(term, other) for other in among)
        if term.is_name:
            return (
                any(alike(term, o) for o in among if o.is_name)
                or all(_among(w, loose) for w in term.words)
                or (len(term.words) > 1 and every.issuperset(term.words))
            )
        return _among(term.words[0], every) or _shares_a_root(term.words[0], every)

    return sum(map(found, terms)) / len(terms) if terms else 1


def alike(p: Term, q: Term) -> bool:
    if p.specific and q.specific:
        return equal(p.specific, q.specific)
    if p.specific or q.specific:
        return any(one.specific and f"{one.specific.value or 0:g}" in other.words for one, other in ((p, q), (q, p)))
    short, long = sorted((p.words, q.words), key=len)
    if "".join(short) == "".join(long) or (len(long) > 1 and short == ("".join(word[0] for word in long),)):
        return True
    if _QUALIFIERS.intersection(short) != _QUALIFIERS.intersection(long):
        return False
    if all(_among(word, long) for word in short):
        return True
    # An initial or a short form stands for a first name.
    given, full = sorted((short[0], long[0]), key=len)
    return len(short) > 1 and short[-1] == long[-1] and full.startswith(given[:3])


def _among(word: str, words: Iterable[str]) -> bool:
    if word in words:
        return True
    if is_unspaced(word):
        return len(word) > 1 and any(len(other) > 1 and (word in other or other in word) for other in words)
    if len(word) < 6 or not word.isalpha():
        return False
    # A letter apart is another spelling, unless it is at the start (Iceland) or the end (chloride).
    most = 1 + (len(word) > 9)
    close = (other for other in words if other[:2] == word[:2] and (other[-1] == word[-1] or len(other) != len(word)))
    return any(Levenshtein.distance(word, other, score_cutoff=most) <= most for other in close)


def _shares_a_root(word: str, words: Iterable[str]) -> bool:
    roots = (other for other in words if len(other) >= _SHORTEST_ROOT)
    return len(word) >= _SHORTEST_ROOT and any(word.startswith(root) or root.startswith(word) for root in roots)


def family(figure: Specific) -> str:
    return "when" if figure.kind in ("year", "date", "time") else figure.unit.dimension if figure.unit else figure.kind


def amount(figure: Specific) -> float:
    if isinstance(figure.key, Date):
        return figure.key.year
    return figure.unit.to_base(figure.value or 0) if figure.unit else figure.value or 0


def equal(p: Specific, q: Specific) -> bool:
    if p.key == q.key:
        return True
    if isinstance(p.key, Date) and isinstance(q.key, Date):
        shared = [(i, j) for i, j in zip(p.key, q.key, strict=True) if i and j]
        return bool(shared) and all(i == j for i, j in shared)
    if isinstance(p.key, Date) or isinstance(q.key, Date):
        return amount(p) == amount(q) != 0
    if any(_in_period(period, year) for period, year in ((p, q), (q, p))):
        return True
    if p.value is None or q.value is None or "version" in (p.kind, q.kind):
        return False
    if p.kind == q.kind == "time":
        return HALF_DAY in (p.step, q.step) and (p.value - q.value) % HALF_DAY == 0
    if p.unit and q.unit and p.unit != q.unit:
        return p.unit.dimension == q.unit.dimension and abs(amount(p) - amount(q)) <= 0.01 * abs(amount(p))
    step = max(p.step, q.step)
    return p.value == q.value or (p.step != q.step and step != 1 and abs(p.value - q.value) <= step / 2)


def _in_period(decade: Specific, year: Specific) -> bool:
    return decade.kind == year.kind == "year" and decade.text.endswith("0s") and 0 <= amount(year) - amount(decade) < 10


def is_near(x: Gist, y: Gist, p: Specific, q: Specific) -> bool:
    """Whether one is given as rough, and the other is within a tenth of it."""
    is_rough = any(_ROUGHLY.search(g.text, max(0, s.start - 16), s.start) for g, s in ((x, p), (y, q)))
    return is_rough and family(p) == family(q) != "when" and math.isclose(amount(p), amount(q), rel_tol=0.1)


def rounds(x: Gist, y: Gist, p: Specific, q: Specific) -> bool:
    pairs = ((amount(p), amount(q)), (amount(q), amount(p)))
    return is_near(x, y, p, q) and any(float(f"{fine:.{n}g}") == rough for fine, rough in pairs for n in range(1, 5))
