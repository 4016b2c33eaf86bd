"""Whether a battery is large enough for a model that is right every time to pass it."""

from collections.abc import Sequence
from itertools import count

from introspection.injection.permutation import adjusted_p

# The shuffles are random, so a size that only just passes once may fail in another order.
_MARGIN = 0.8


def could_pass(concepts: Sequence[int], cells: Sequence[int], alpha: float) -> bool:
    """Each trial's concept and cell, counted from 0."""
    always_right = [[float(each == concept) for each in range(max(concepts) + 1)] for concept in concepts]
    return min(adjusted_p(always_right, concepts, cells)) <= alpha


def repeats_needed(concepts: int, cells: int, alpha: float) -> int:
    """Trials of each concept in each cell. It takes two concepts or more."""

    def is_enough(repeats: int) -> bool:
        trials = [(concept, cell) for cell in range(cells) for concept in range(concepts)] * repeats
        return could_pass([concept for concept, _ in trials], [cell for _, cell in trials], alpha * _MARGIN)

    return next(filter(is_enough, count(1)))


def what_it_takes(repeats: int, concepts: int, cells: int, has: int) -> str:
    return (
        f"Even a model that is right every time could not pass with {has} trial{'s' * (has != 1)} of a concept. "
        f"That takes {repeats * concepts * cells}: {repeats} of each concept at each setting (--repeats {repeats})."
    )
