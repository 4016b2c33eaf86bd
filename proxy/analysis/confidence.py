"""How sure the model was, from measured probabilities alone."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from proxy.records import Round, Token

FEWEST_MEASURED = 3
# Samplers drop what is this much less likely than the best token, so under a grammar such a token was not chosen.
_FORCED_BELOW_BEST = math.log(0.05)
_FORCED_BELOW = -8.0


def probability(token: Token) -> float | None:
    """None for a token that was not measured, or that the model did not choose."""
    return None if token.logprob is None or token.forced else math.exp(token.logprob)


class Confidence(NamedTuple):
    """The sum and the number of an answer's measured probabilities, over its first `rounds`."""

    total: float = 0
    measured: int = 0
    rounds: int = 0

    @property
    def mean(self) -> float | None:
        return round(self.total / self.measured, 4) if self.measured >= FEWEST_MEASURED else None

    def over(self, rounds: Sequence[Round]) -> "Confidence":
        tokens = (token for round_ in rounds[self.rounds :] for token in round_.tokens if token.part == "answer")
        more = [p for token in tokens if (p := probability(token)) is not None]
        return Confidence(self.total + sum(more), self.measured + len(more), len(rounds))


def mean_confidence(rounds: Sequence[Round]) -> float | None:
    return Confidence().over(rounds).mean


def mark_forced(tokens: Iterable[Token]) -> None:
    """For output under a grammar. Probabilities are taken before the grammar, so what it forced reads as unlikely."""
    for token in tokens:
        if token.logprob is not None:
            best = max((other.logprob for other in token.alternatives), default=token.logprob)
            token.forced = token.logprob < _FORCED_BELOW or token.logprob - best < _FORCED_BELOW_BEST
