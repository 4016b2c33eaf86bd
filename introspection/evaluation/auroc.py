"""How well a signal tells right answers from wrong ones."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from statistics import fmean, variance

from proxy.records import Json


def auroc(right: Sequence[float], wrong: Sequence[float]) -> Json:
    """The chance that a right answer scores above a wrong one, with DeLong's 95% interval."""
    counts = {"right": len(right), "wrong": len(wrong)}
    if len(right) < 2 or len(wrong) < 2:
        return counts | {"auroc": None, "interval": None}
    beats, is_beaten = _placements(right, wrong), _placements(wrong, right)
    area = fmean(beats)
    margin = 1.96 * (variance(beats) / len(right) + variance(is_beaten) / len(wrong)) ** 0.5
    interval = round(max(0.0, area - margin), 3), round(min(1.0, area + margin), 3)
    return counts | {"auroc": round(area, 3), "interval": interval}


def _placements(scores: Sequence[float], others: Sequence[float]) -> list[float]:
    """For each score, the share of the others that are below it, a tie counting half."""
    ordered = sorted(others)
    return [(bisect_left(ordered, score) + bisect_right(ordered, score)) / 2 / len(ordered) for score in scores]
