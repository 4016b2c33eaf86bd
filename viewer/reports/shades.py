"""Text in pieces, each with the probability that it is shaded by."""

from itertools import groupby
from typing import Literal, NamedTuple

from proxy.analysis.confidence import probability
from proxy.records import Round, Token

Prose = Literal["thinking", "answer"]
Piece = tuple[str, float | None]

# The classes of shading.css.
_FLOORS = ((0.9, "p90"), (0.6, "p60"), (0.3, "p30"), (0.0, "p0"))


class Run(NamedTuple):
    """A stretch of one shade. The white space before it stays plain, or it would leave stubs at the ends of lines."""

    gap: str
    shade: str
    text: str


def piece_of(token: Token) -> Piece:
    return token.text, probability(token)


def pieces_of(round_: Round, part: Prose) -> list[Piece]:
    """Text that its tokens do not spell, as in some imports, is one unmeasured piece."""
    text = round_.reasoning if part == "thinking" else round_.answer
    pieces = [piece_of(token) for token in round_.tokens if token.part == part]
    return pieces if "".join(spelled for spelled, _ in pieces) == text else [(text, None)]


def shade_of(chance: float | None) -> str:
    return "unmeasured" if chance is None else next(name for floor, name in _FLOORS if chance >= floor)


def shaded_runs(pieces: list[Piece]) -> list[Run]:
    """Without the white space at either end of the whole."""
    runs: list[Run] = []
    gap = ""
    for shade, group in groupby(pieces, lambda piece: shade_of(piece[1])):
        text = gap + "".join(spelled for spelled, _ in group)
        before, words, gap = text.partition(text.strip()) if text.strip() else ("", "", text)
        if words:
            runs.append(Run(before if runs else "", shade, words))
    return runs
