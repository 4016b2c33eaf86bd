"""Text in pieces, each with the probability that it is shaded by."""

from itertools import groupby
from typing import Literal

from proxy.analysis.confidence import probability
from proxy.records import Round, Token

Prose = Literal["thinking", "answer"]
Piece = tuple[str, float | None]

# The classes of shading.css.
_FLOORS = ((0.9, "p90"), (0.6, "p60"), (0.3, "p30"), (0.0, "p0"))


def piece_of(token: Token) -> Piece:
    return token.text, probability(token)


def pieces_of(round_: Round, part: Prose) -> list[Piece]:
    """Text that its tokens do not spell, as in some imports, is one unmeasured piece."""
    text = round_.reasoning if part == "thinking" else round_.answer
    pieces = [piece_of(token) for token in round_.tokens if token.part == part]
    return pieces if "".join(spelled for spelled, _ in pieces) == text else [(text, None)]


def shade_of(chance: float | None) -> str:
    return "unmeasured" if chance is None else next(name for floor, name in _FLOORS if chance >= floor)


def shaded_runs(pieces: list[Piece]) -> list[tuple[str, str]]:
    """Each stretch of one shade and its text, without white space at either end of the whole."""
    runs = [(shade, "".join(text for text, _ in run)) for shade, run in groupby(pieces, lambda it: shade_of(it[1]))]
    written = [index for index, (_, text) in enumerate(runs) if text.strip()]
    if not written:
        return []
    runs = runs[written[0] : written[-1] + 1]
    runs[0] = runs[0][0], runs[0][1].lstrip()
    runs[-1] = runs[-1][0], runs[-1][1].rstrip()
    return runs
