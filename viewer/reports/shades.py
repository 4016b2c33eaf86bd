"""Text in pieces, each with the probability that it is shaded by."""

import json
from importlib.resources import files
from itertools import groupby
from typing import Literal, NamedTuple

from proxy.analysis.confidence import probability
from proxy.records import Round, Token

Prose = Literal["thinking", "answer"]
Piece = tuple[str, float | None]

_SOURCE = files("viewer").joinpath("static/lib/shade_limits.js").read_text(encoding="utf-8")
_LIMITS = json.loads(_SOURCE.partition("export default")[2].strip().removesuffix(";"))
# Each shade's name, which is its class in shading.css, and its words in a legend.
LEGEND: dict[str, str] = {shade["name"]: shade["label"] for shade in _LIMITS["shades"]} | {"unmeasured": "not measured"}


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
    if chance is None:
        return "unmeasured"
    return str(next(shade["name"] for shade in _LIMITS["shades"] if chance + _LIMITS["rounding"] >= shade["floor"]))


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
