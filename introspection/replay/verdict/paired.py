"""Tests and intervals for paired values, from running sums."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from proxy.statistics import Z

CHANCE = 0.05
# With fewer, even a change in the same direction on every turn has more than that chance.
FEWEST_TURNS = 6
# Student's t for 1 to 4 degrees of freedom, where the series in `students_t` is too far off.
_FIRST_T = (12.706, 4.303, 3.182, 2.776)
_ROUNDING = 1e-9


@dataclass
class Paired:
    """The rounds of a tool loop are not independent, so they are averaged, and each turn counts once."""

    turns: int = 0
    ups: int = 0
    downs: int = 0
    _a: float = 0
    _b: float = 0
    _squares: float = 0
    _open: tuple[int, float, float] = (0, 0, 0)

    def add(self, a: float, b: float) -> None:
        rounds, first, second = self._open
        self._open = rounds + 1, first + a, second + b

    def end_turn(self) -> None:
        (rounds, a, b), self._open = self._open, (0, 0, 0)
        if rounds:
            a, b = a / rounds, b / rounds
            self.turns += 1
            self.ups += b - a > _ROUNDING
            self.downs += a - b > _ROUNDING
            self._a += a
            self._b += b
            self._squares += (b - a) ** 2

    @property
    def means(self) -> tuple[float, float]:
        return self._a / self.turns, self._b / self.turns

    @property
    def change(self) -> float:
        return (self._b - self._a) / self.turns

    def interval(self, *, of_shares: bool = False) -> tuple[float, float] | None:
        """Student's, or for shares Agresti and Min's, which does not shrink to a point when no turn differs."""
        if self.turns < 2:
            return None
        if of_shares:
            turns = self.turns + 2
            centre = (self._b - self._a) / turns
            margin = students_t(turns - 1) * math.sqrt(((self._squares + 1) / turns - centre**2) / turns)
            return max(-1, centre - margin), min(1, centre + margin)
        variance = max(0, self._squares - self.turns * self.change**2) / (self.turns - 1)
        margin = students_t(self.turns - 1) * math.sqrt(variance / self.turns)
        return self.change - margin, self.change + margin

    @property
    def chance(self) -> float:
        """The exact sign test: how often equal models would split the turns that differ at least so unevenly."""
        moved, fewer = self.ups + self.downs, min(self.ups, self.downs)
        ways = (log_choose(moved, count) - moved * math.log(2) for count in range(fewer + 1))
        return min(1, 2 * sum(map(math.exp, ways)))


def log_choose(total: int, count: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)


def beyond_chance(measures: Mapping[str, Paired]) -> set[str]:
    """Holm's method, so that the chance of any false finding stays at 5% however many measures there are.

    A measure on which too few turns differ could never pass, so it takes no part of that chance from the others.
    """
    chances = sorted((each.chance, name) for name, each in measures.items() if each.ups + each.downs >= FEWEST_TURNS)
    passed: set[str] = set()
    for chance, name in chances:
        if chance * (len(chances) - len(passed)) > CHANCE:
            break
        passed.add(name)
    return passed


def students_t(freedom: int) -> float:
    """How many standard errors a 95% interval reaches each way."""
    if freedom <= len(_FIRST_T):
        return _FIRST_T[freedom - 1]
    terms = (
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
    )
    return Z + sum(term / freedom**power for power, term in enumerate(terms, 1))
