"""Means with their 95% intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, variance

from proxy.statistics import wilson

# Student's 97.5th percentile for 1 to 5 degrees of freedom. Beyond those, a series in 1/df is good to two decimals.
_SMALL_T = (12.706, 4.303, 3.182, 2.776, 2.571)


@dataclass(frozen=True)
class Estimate:
    """`interval` is None where there are too few trials to give one."""

    value: float
    interval: tuple[float, float] | None
    trials: int

    @property
    def is_above_zero(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


def rise(treated: Iterable[float | None], untreated: Iterable[float | None]) -> Estimate | None:
    """The difference of two means, with Welch's interval."""
    groups = [[value for value in group if value is not None] for group in (treated, untreated)]
    if not all(groups):
        return None
    value, count = fmean(groups[0]) - fmean(groups[1]), len(groups[0])
    if min(map(len, groups)) < 2:
        return Estimate(round(value, 4), None, count)
    errors = [variance(group) / len(group) for group in groups]
    weight = sum(error**2 / (len(group) - 1) for error, group in zip(errors, groups, strict=True))
    margin = _t(sum(errors) ** 2 / weight) * math.sqrt(sum(errors)) if weight else 0
    return Estimate(round(value, 4), (round(value - margin, 4), round(value + margin, 4)), count)


def share(outcomes: Iterable[bool | None]) -> Estimate | None:
    known = [outcome for outcome in outcomes if outcome is not None]
    if not known:
        return None
    low, high = wilson(sum(known), len(known)) or (0, 1)
    return Estimate(round(fmean(known), 4), (low, high), len(known))


def _t(freedom: float) -> float:
    if freedom < len(_SMALL_T) + 1:
        return _SMALL_T[max(int(freedom), 1) - 1]
    return 1.96 + 2.372 / freedom + 2.822 / freedom**2 + 2.556 / freedom**3
