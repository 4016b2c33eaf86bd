"""What a specific claims, going by the words around it: how exact it is, and whether it is a claim at all."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proxy.analysis.extract.specifics import Specific
from proxy.analysis.extract.units import BINARY_FACTORS, Unit, units_of
from proxy.analysis.text.regex import Regex

_QUALIFIER = Regex(
    r"(?:(?P<about>\b(?:about|around|roughly|approx(?:imately|\.)?|circa|some|close to|an estimated)|[~≈]|\\approx)"
    r"|\b(?P<over>over|more than|above|at least|exceed(?:s|ing)?|upwards of)"
    r"|\b(?P<under>nearly|almost|under|less than|fewer than))[ *]{0,3}(?:[$€£]?[\d.,]{1,9}(?: ?[-–] ?| to ))?\Z",
    re.IGNORECASE,
)
# How far below and above the stated amount the true one may lie, as a share of it.
_LEEWAY = {None: (0, 0), "about": (0.1, 0.1), "over": (0, 0.2), "under": (0.12, 0)}
_UNTIL = r"(?: ?[-–—] ?| (?:to|until|till) )"
_OPENS = Regex(rf"{_UNTIL}(?:\d\d?(?::\d| ?[AaPp]\.?[Mm])|noon|midnight)")
_CLOSES = Regex(rf"(?::\d\d?|[AaPp]\.?[Mm]\.?|noon){_UNTIL}\Z")
_NOISE = 1e-9


class Claim(NamedTuple):
    specific: Specific
    qualifier: str | None = None
    end_of_range: str | None = None

    @classmethod
    def at(cls, text: str, specific: Specific) -> "Claim":
        if specific.kind == "time":
            return cls(specific, None, end_of_range(text, specific))
        qualifier = _QUALIFIER.search(text, max(0, specific.start - 28), specific.start)
        return cls(specific, qualifier.lastgroup if qualifier else None)

    def bounds(self, converted: bool = False) -> tuple[float, float]:
        """The amounts, in its own unit and without sign, of which this is an honest rounding."""
        amount, step, unit = abs(self.specific.value or 0), self.specific.step, self.specific.unit
        if self.specific.kind == "year":
            return amount, amount + (9 if self.specific.text.endswith("0s") else 0)
        is_temperature = unit is not None and unit.dimension == "temperature"
        slack = step / 2 if is_temperature else min(step / 2, amount * (0.2 if unit and not converted else 0.1))
        if amount >= 100 or converted:
            slack = max(slack, min(roundness(amount, step) / 2, amount * 0.04))
        if converted:
            slack = max(slack, amount * 0.02, step * is_temperature)
        below, above = _LEEWAY[self.qualifier]
        return amount - max(slack, amount * below) - _NOISE, amount + max(slack, amount * above) + _NOISE

    def equivalents(self) -> Iterator[tuple[Unit, float, float]]:
        """Each unit that a source might use, with the amounts in it that back this claim."""
        if (own := self.specific.unit) is None:
            return
        sign = -1 if own.dimension == "temperature" and (self.specific.value or 0) < 0 else 1
        same, converted = (sorted(sign * bound for bound in self.bounds(converted)) for converted in (False, True))
        for unit in units_of(own.dimension):
            if unit == own:
                yield unit, same[0], same[1]
                continue
            yield unit, unit.from_base(own.to_base(converted[0])), unit.from_base(own.to_base(converted[1]))
            if own.dimension == "data":  # a GB is often 1,024 MB
                ratio = BINARY_FACTORS.get(own.name, own.factor) / BINARY_FACTORS.get(unit.name, unit.factor)
                yield unit, same[0] * ratio, same[1] * ratio

    def unitless(self) -> Iterator[tuple[float, float]]:
        """The amounts that back this claim where the source names no unit, as in JSON."""
        low, high = self.bounds()
        yield low, high
        unit = self.specific.unit
        if unit and unit.name == "%" and high < 100:
            yield low / 100, high / 100
        elif unit and unit.dimension == "data":
            yield from ((low, high) for _, low, high in self.equivalents() if low > 1000)


def end_of_range(text: str, time: Specific) -> str | None:
    """Whether this time "opens" or "closes" a range of times."""
    if _OPENS.match(text, time.end):
        return "opens"
    return "closes" if _CLOSES.search(text, max(0, time.start - 14), time.start) else None


def roundness(amount: float, step: float) -> float:
    """1,200 may have been rounded to hundreds."""
    while step >= 1 and amount >= step * 10 and amount % (step * 10) == 0:
        step *= 10
    return step
