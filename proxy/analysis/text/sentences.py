"""A text without its code, in sentences."""

import re
from bisect import bisect_right
from functools import cached_property

from proxy.wire.think_tags import CODE, Span

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Mt", "Jr", "Sr", "vs", "No", "Prof", "approx", r"e\.g", r"i\.e")
_NOT_AN_END = "".join(rf"(?<!\b{word}\.)" for word in (*_ABBREVIATIONS, "[A-Z]"))
_SENTENCE_END = re.compile(rf"[.!?…]{_NOT_AN_END}[\"'”’)*_]{{0,3}}(?=\s+[^\sa-z]|\s*\Z)|[。！？\n]")


class Prose:
    """`text` is the original with its code blanked out, so offsets into the two are the same."""

    def __init__(self, original: str) -> None:
        self.original = original
        has_code = "`" in original or "~~~" in original
        self.text = CODE.sub(lambda code: " " * len(code[0]), original) if has_code else original

    @cached_property
    def _ends(self) -> list[int]:
        return [end.end() for end in _SENTENCE_END.finditer(self.text)]

    @cached_property
    def sentences(self) -> list[Span]:
        spans = map(self._trimmed, [0, *self._ends], [*self._ends, len(self.text)])
        return [(start, end) for start, end in spans if start < end]

    def sentence_at(self, offset: int) -> Span:
        index = bisect_right(self._ends, offset)
        end = self._ends[index] if index < len(self._ends) else len(self.text)
        return self._trimmed(self._ends[index - 1] if index else 0, end)

    def _trimmed(self, start: int, end: int) -> Span:
        while start < end and self.original[start].isspace():
            start += 1
        while end > start and self.original[end - 1].isspace():
            end -= 1
        return start, end
