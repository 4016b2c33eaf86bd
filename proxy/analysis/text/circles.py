"""Notices text that goes round in circles, as it arrives."""

import re
from dataclasses import dataclass
from typing import Literal

_SENTENCE = re.compile(r"[^.!?\n]{0,300}[.!?\n]|[^.!?\n]{300}")
_REMEMBERED = 256


@dataclass(frozen=True, slots=True)
class Circle:
    """`start` and `end` are those of an early copy of `text`, counted in characters from the first one fed."""

    text: str
    start: int
    end: int
    copies: int


class CircleFinder:
    """Reads one thinking or one answer, in pieces of any size, at a constant cost a character.

    `to_cut` asks for the certainty that ending the text needs, which is more than a warning does.
    """

    def __init__(self, part: Literal["thinking", "answer"], *, to_cut: bool = False) -> None:
        self._needed = 800 if to_cut and part == "answer" else 400
        self._rest, self._at, self._stale = "", 0, 0
        self._seen: dict[str, tuple[int, int]] = {}
        self.found: Circle | None = None

    def feed(self, piece: str) -> Circle | None:
        """The circle, from the piece that makes it certain onwards."""
        self._rest += piece
        at = 0
        while not self.found and (match := _SENTENCE.match(self._rest, at)):
            said, start, at = match[0], self._at + at, match.end()
            first, copies = self._seen.pop(said, (start, 0))
            self._seen[said] = first, copies + 1
            if len(self._seen) > _REMEMBERED:
                del self._seen[next(iter(self._seen))]
            self._stale = max(0, self._stale + (len(said) if copies >= 2 else -len(said) // 2))
            if self._stale >= self._needed:
                self.found = Circle(said, first, first + len(said), copies + 1)
        self._rest, self._at = "" if self.found else self._rest[at:], self._at + at
        return self.found
