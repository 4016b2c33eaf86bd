"""Whether a figure follows from a few given ones in several steps that the reply does not show.

With enough steps some sum reaches any figure, so a match counts only where few of the figure's neighbours match too.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from proxy.analysis.extract.specifics import Specific
from proxy.analysis.extract.units import CURRENCIES
from proxy.analysis.grounding.tolerance import roundness

MOST_FIGURES = 4
_MOST_PERIODS = 40
_BY_CHANCE = 0.03
_NEIGHBOURHOOD = 1.5
# Figures that a question leaves unsaid: the months and weeks of a year, and the minutes of an hour and of a day.
_UNSAID = (12, 52, 60, 1440, 1 / 12)
_AMOUNTS = ("number", "measurement", "price", "percentage")
# The places of the figures used so far, and what the value is an amount of.
_Path = tuple[frozenset[int], str | None]


class Reachable:
    """What the figures give when each is used once at most. A further step is taken only when it is needed."""

    def __init__(self, figures: Sequence[Specific], steps: int = MOST_FIGURES - 1) -> None:
        self._figures = [each for each in figures if each.value and each.kind in _AMOUNTS]
        self._steps = min(steps, len(self._figures) - 1)
        self._paths: dict[_Path, set[float]] = {
            (frozenset({place}), _dimension(each)): {abs(each.value or 0)}
            for place, each in enumerate(self._figures)
            if each.kind != "percentage"
        }
        self._levels = [self._values([])]

    def gives(self, result: Specific) -> bool:
        if not result.value or result.kind not in _AMOUNTS or result.kind == "percentage" or self._steps < 1:
            return False
        if result.kind == "price" and all(each.kind != "price" for each in self._figures):
            return False
        amount = abs(result.value)
        for factors in ((1,), (1, *_UNSAID)):
            for steps in range(1, self._steps + 1):
                values = self._after(steps)
                slack = min(result.step / 2, amount * 0.005) * 1.000001 if result.step < 1 or amount >= 100 else 1e-9
                if any(_between(values, factors, amount - slack, amount + slack)):
                    return _chance(values, factors, amount, result.step) <= _BY_CHANCE
        return False

    def _after(self, steps: int) -> list[float]:
        while len(self._levels) <= steps:
            longer: dict[_Path, set[float]] = {}
            for (used, dimension), values in self._paths.items():
                for place in set(range(len(self._figures))) - used:
                    for outcome, results in self._apply(self._figures[place], dimension, values):
                        longer.setdefault((used | {place}, outcome), set()).update(results)
            self._paths = longer
            self._levels.append(self._values(self._levels[-1]))
        return self._levels[steps]

    def _values(self, earlier: list[float]) -> list[float]:
        return sorted(value for value in set(earlier).union(*self._paths.values()) if value > 0)

    def _apply(
        self, figure: Specific, dimension: str | None, values: set[float]
    ) -> Iterator[tuple[str | None, list[float]]]:
        amount, own = abs(figure.value or 0), _dimension(figure)
        if figure.kind == "percentage":
            yield dimension, [value * factor for factor in self._growths(amount / 100) for value in values]
            return
        if own == dimension:
            yield own, [each for value in values for each in (value + amount, abs(value - amount))]
        money = [each for each in (dimension, own) if each in CURRENCIES]
        if len(money) < 2:
            yield (money[0] if money else dimension or own), [value * amount for value in values]
        yield (None if own == dimension else dimension), [value / amount for value in values]

    def _growths(self, rate: float) -> list[float]:
        """A share, a rise, a cut, a rise undone, and interest compounded over a given number of periods."""
        factors = [rate, 1 + rate, 1 - rate, 1 / (1 + rate)]
        for each in self._figures:
            if rate < 1 and _dimension(each) in ("duration", None) and 2 <= (each.value or 0) <= _MOST_PERIODS:
                grown = (1 + rate) ** (each.value or 0)
                factors += [grown, grown - 1]
        return factors


def _dimension(figure: Specific) -> str | None:
    return figure.unit.dimension if figure.unit else None


def _between(values: list[float], factors: Sequence[float], low: float, high: float) -> Iterator[float]:
    for factor in factors:
        for value in values[bisect_left(values, low / factor) : bisect_right(values, high / factor)]:
            yield value * factor


def _chance(values: list[float], factors: Sequence[float], amount: float, step: float) -> float:
    """The share of the other figures near this one, and as round as it is, that would have matched as well."""
    low, high = amount / _NEIGHBOURHOOD, amount * _NEIGHBOURHOOD
    grain = round(roundness(amount, 1) / step) if step <= 1 and amount.is_integer() else 1
    written = {round(value / step) for value in _between(values, factors, low, high)} - {round(amount / step)}
    return sum(each % grain == 0 for each in written) * grain * step / (high - low)
