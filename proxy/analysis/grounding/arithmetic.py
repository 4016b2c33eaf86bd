"""Finds the figures of a reply that follow from others by arithmetic."""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from proxy.analysis.extract.specifics import HALF_DAY, Specific
from proxy.analysis.grounding.tolerance import Claim
from proxy.analysis.text.regex import Regex

_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": lambda base, power: float(abs(base) ** power),
}
_LEVELS = ("+-", "*/", "^")
_SIGNS = {
    **dict.fromkeys(("×", "x", "·", "times", "cdot", "multiplied", "of", "at", "mal", "fois", "por"), "*"),
    **dict.fromkeys(("÷", "divided", "div", "}{", "durch", "entre"), "/"),
    **dict.fromkeys(("−", "–", "minus", "less", "moins", "menos"), "-"),
    "plus": "+",
}
_SIGN = Regex(r"\*\*|\}\{|[A-Za-z]+(?:/[A-Za-z]+)?|/[A-Za-z]+|[-+*/^()×·÷−–]")
_EQUALS = Regex(r"[=≈→]|\\approx|\b(?:equals?|is|gives|makes|ist|sind|ergibt|font|égale?|es|son)\b")
_BREAK = Regex(r"[=≈:;,\n]|\.\s")
_LONGEST_GAP = 40
_MOST_TERMS = 12
_NEARBY = 5

Term = float | str


def shown_results(text: str, specifics: Sequence[Specific]) -> Iterator[tuple[Specific, Sequence[Specific]]]:
    """Each figure that is the right result of the sum written before it, with the figures of that sum."""
    for index, result in enumerate(specifics[2:], 2):
        gap = text[specifics[index - 1].end : result.start] if result.value is not None else ""
        if len(gap) > _LONGEST_GAP or not (equals := _EQUALS.search(gap)):
            continue
        low, high = Claim.at(text, result).bounds()
        for first, terms in _sums_before(text, specifics, index, _signs(gap[: equals.start()])):
            if any(low <= value <= high for value in _values(terms, result)):
                yield result, specifics[first:index]
                break


def _sums_before(
    text: str, specifics: Sequence[Specific], index: int, closing: list[Term]
) -> Iterator[tuple[int, list[Term]]]:
    """Ever longer stretches that end at the equals sign."""
    terms: list[Term] = [term for term in closing if term == ")"]
    for first in range(index - 1, max(-1, index - 1 - _MOST_TERMS), -1):
        operand = specifics[first]
        if operand.value is None:
            return
        terms = [operand.value / 100 if operand.kind == "percentage" else operand.value, *terms]
        if first < index - 1:
            yield first, ["("] * (terms.count(")") - terms.count("(")) + terms
        gap = text[specifics[first - 1].end : operand.start] if first else "\n"
        if len(gap) > _LONGEST_GAP or _BREAK.search(gap) or not (signs := _signs(gap)):
            return
        terms = signs + terms


def _signs(gap: str) -> list[Term]:
    signs = (_SIGNS.get(sign, sign) for sign in _SIGN.findall(gap))
    return [sign for sign in signs if sign in ("(", ")") or sign in _OPERATORS]


def _values(terms: list[Term], result: Specific) -> list[float]:
    stack = terms[::-1]
    try:
        value = abs(_evaluate(stack, 0))
    except (ArithmeticError, IndexError, ValueError):
        return []
    return [] if stack else [value, value * 100] if result.kind == "percentage" else [value]


def _evaluate(stack: list[Term], level: int) -> float:
    if level == len(_LEVELS):
        if (term := stack.pop()) != "(":
            return float(term)
        value = _evaluate(stack, 0)
        if stack.pop() != ")":
            raise ValueError("unclosed bracket")
        return value
    value = _evaluate(stack, level + 1)
    while stack and isinstance(sign := stack[-1], str) and sign in _LEVELS[level]:
        stack.pop()
        value = _OPERATORS[sign](value, _evaluate(stack, level + 1))
    return value


def follows_from(claim: Claim, known: Sequence[Specific]) -> bool:
    """Whether one step leads to it from the last few known figures, as a total does from the lines above it."""
    result, nearby = claim.specific, known[-_NEARBY:]
    if result.value is None:
        return False
    # Far tighter than a rounding, since among so many combinations a loose match is always found.
    slack = min(result.step / 2, abs(result.value) * 0.02) if result.unit or result.step < 1 else 0
    candidates = [value for pair in combinations(nearby, 2) for value in _one_step(*pair, result)]
    alike = [other.value or 0 for other in known[-_MOST_TERMS:] if _is_alike(other, result)]
    for first in range(len(alike) - 1):
        total = sum(alike[first:])
        candidates += [total] + [total / (len(alike) - first)] * (result.step < 1)
    return any(abs(abs(value) - abs(result.value)) <= slack + 1e-9 for value in candidates)


def _is_alike(one: Specific, other: Specific) -> bool:
    return one.unit == other.unit and one.kind == other.kind and one.kind not in ("time", "year", "version")


def _one_step(one: Specific, other: Specific, result: Specific) -> list[float]:
    a, b, unit = one.value, other.value, result.unit
    if not a or not b:
        return []
    if {one.kind, other.kind, result.kind} & {"time", "year"}:
        return _in_time(one, other, result) + _in_time(other, one, result)
    if result.kind == "percentage" and _is_alike(one, other) and one.kind != "percentage":
        return [100 * share for share in (a / b, b / a, a / b - 1, b / a - 1)]
    if _is_alike(one, other):
        if _is_alike(one, result):
            return [a + b, a - b] + [a * b, a / b, b / a] * (unit is None)
        return [a / b, b / a] if unit is None else [a * b] * (unit.dimension == "area")
    if "percentage" in (one.kind, other.kind):
        share, whole = (a / 100, other) if one.kind == "percentage" else (b / 100, one)
        return [(whole.value or 0) * part for part in (share, 1 + share, 1 - share)] * _is_alike(whole, result)
    is_rate = any(each.unit and each.unit.dimension == "speed" for each in (one, other, result))
    return [a * b, a / b, b / a] if unit and (unit in (one.unit, other.unit) or is_rate) else []


def _in_time(moment: Specific, other: Specific, result: Specific) -> list[float]:
    """A moment and a duration give a moment, and two moments a duration."""
    if moment.kind not in ("time", "year") or moment.value is None or other.value is None:
        return []
    tick = 60 if moment.kind == "time" else 31557600
    if other.kind == moment.kind and result.unit and result.unit.dimension == "duration":
        return [result.unit.from_base((other.value - moment.value) * tick)]
    if result.kind == moment.kind and other.unit and other.unit.dimension == "duration":
        ends = [moment.value + sign * other.unit.to_base(other.value) / tick for sign in (1, -1)]
        return [end % (2 * HALF_DAY) for end in ends] if moment.kind == "time" else ends
    return []
