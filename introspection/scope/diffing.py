"""Two runs of any lengths, aligned by their text."""

from bisect import bisect_left, bisect_right
from itertools import accumulate, groupby
from statistics import fmean

from rapidfuzz.distance import Levenshtein, Prefix

from introspection.scope.subject import Subject
from proxy.records import Json

_MEASURE = "instability of B less that of A, at aligned tokens; the mean and the largest go by size"


def diff(a: Subject, b: Subject) -> Json:
    texts_a, texts_b = ([token.text for token in side.tokens] for side in (a, b))
    steps = Levenshtein.opcodes(texts_a, texts_b)
    aligned = [
        pair
        for step in steps
        for pair in zip(range(step.src_start, step.src_end), range(step.dest_start, step.dest_end), strict=False)
    ]
    blocks = []
    for _, group in groupby(steps, key=lambda step: step.tag == "equal"):
        run = list(group)
        blocks.append(_block(texts_a, run[0].src_start, run[-1].src_end, texts_b, run[0].dest_start, run[-1].dest_end))
    pairs = [(at, other, _less(b.readings[other].decoder_risk, a.readings[at].decoder_risk)) for at, other in aligned]
    mean, largest = _mean_and_largest([(at, other, value) for at, other, value in pairs if value is not None])
    return {
        "a": a.turn.id,
        "b": b.turn.id,
        "blocks": blocks,
        "pairs": pairs,
        "first_divergence": _first_divergence(texts_a, texts_b),
        "mean_difference": mean,
        "largest_difference": largest,
        "measure": _MEASURE if largest else "none: no two aligned tokens both have a measured instability",
        "embedding_distance": _embedding_distance(a, b, dict(aligned)),
    }


def _block(a: list[str], a_start: int, a_end: int, b: list[str], b_start: int, b_end: int) -> Json:
    if a_start == a_end or b_start == b_end:
        op = "insert" if a_start == a_end else "delete"
    else:
        # The same text may be cut into other tokens.
        op = "equal" if "".join(a[a_start:a_end]) == "".join(b[b_start:b_end]) else "replace"
    return {"op": op, "a": [a_start, a_end], "b": [b_start, b_end]}


def _first_divergence(a: list[str], b: list[str]) -> Json | None:
    """The tokens that hold the first character that differs. For a run that has ended by then, its length."""
    if (text_a := "".join(a)) == (text_b := "".join(b)):
        return None
    shared = Prefix.similarity(text_a, text_b)
    return {name: bisect_right(list(accumulate(map(len, texts))), shared) for name, texts in (("a", a), ("b", b))}


def _less(value: float | None, other: float | None) -> float | None:
    return None if value is None or other is None else round(value - other, 5)


def _mean_and_largest(pairs: list[tuple[int, int, float]]) -> tuple[float | None, Json | None]:
    if not pairs:
        return None, None
    at, other, largest = max(pairs, key=lambda pair: abs(pair[2]))
    return round(fmean(abs(value) for *_, value in pairs), 5), {"a": at, "b": other, "value": largest}


def _embedding_distance(a: Subject, b: Subject, partner: dict[int, int]) -> Json | None:
    """From each embedded position of A to the first one of B at or after its aligned token."""
    if not (a.vectors and b.vectors and a.vectors.matches(b.vectors)):
        return None
    pairs = []
    for row, at in enumerate(a.vectors.indices):
        if at in partner and (other := bisect_left(b.vectors.indices, partner[at])) < len(b.vectors.indices):
            pairs.append((at, b.vectors.indices[other], a.vectors.distance_to(row, b.vectors, other)))
    mean, largest = _mean_and_largest(pairs)
    return {"model": a.vectors.model, "pairs": pairs, "mean": mean, "largest": largest}
