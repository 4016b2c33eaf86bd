"""A text without its code, in sentences."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import pairwise

from proxy.analysis.text.regex import Regex
from proxy.wire.think_tags import Span

# A fence is crossed in runs, which is many times quicker than trying for its end at every character.
CODE = Regex(
    r"```++(?:[^`]++|`(?!``))*+`*|^~~~(?:[^~]++|(?!^~~~)~)*+~*|``[^\n]*?``|`[^`\n]+`",
    re.MULTILINE,
)
_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Mt", "Jr", "Sr", "vs", "No", "Prof", "approx", r"e\.g", r"i\.e")
_NOT_AN_END = "".join(rf"(?<!\b{word}\.)" for word in (*_ABBREVIATIONS, "[A-Z]"))
_SENTENCE_END = Regex(rf"[.!?…]{_NOT_AN_END}[\"'”’)*_]{{0,3}}(?=\s+[^\sa-z]|\s*\Z)|[。！？\n]")


class Prose:
    """The one sentence splitter. Nothing is worked out before it is asked for, and nothing twice."""

    def __init__(self, original: str) -> None:
        self.original = original
        self._found: dict[tuple[Regex[str], Span], re.Match[str] | None] = {}

    @cached_property
    def text(self) -> str:
        """The original with its code blanked out, so offsets into the two are the same."""
        has_code = "`" in self.original or "~~~" in self.original
        return CODE.sub(lambda code: " " * len(code[0]), self.original) if has_code else self.original

    @cached_property
    def _ends(self) -> list[int]:
        return [end.end() for end in _SENTENCE_END.finditer(self.text)]

    @cached_property
    def _spans(self) -> list[Span]:
        return [self._trimmed(start, end) for start, end in pairwise([0, *self._ends, len(self.text)])]

    @cached_property
    def sentences(self) -> list[Span]:
        return [span for span in self._spans if span[0] < span[1]]

    def sentence_at(self, offset: int) -> Span:
        return self._spans[bisect_right(self._ends, offset)]

    def in_sentence(self, pattern: Regex[str], offset: int) -> int | None:
        """Where the pattern first matches in the sentence at `offset`, which may be all of a long text."""
        start, end = sentence = self.sentence_at(offset)
        if (pattern, sentence) not in self._found:
            self._found[pattern, sentence] = pattern.search(self.text[start:end])
        found = self._found[pattern, sentence]
        return start + found.start() if found else None

    def _trimmed(self, start: int, end: int) -> Span:
        rest = self.original[start:end].lstrip()
        return end - len(rest), end - len(rest) + len(rest.rstrip())
