"""Regular expressions that are compiled on first use, and read a long text in windows.

`re` holds the interpreter until a search ends, so one search of a long reply would pause every other stream.
"""

import re
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import AnyStr, Generic, Protocol

_WINDOW = 4000
# A match that starts in a window may need this much of the next one to be noticed.
_OVERLAP = 600


class _MatchAt(Protocol[AnyStr]):
    def __call__(self, string: AnyStr, pos: int = ..., endpos: int = ...) -> re.Match[AnyStr] | None: ...


class Regex(Generic[AnyStr]):
    """Used as `re.Pattern` is."""

    def __init__(self, pattern: AnyStr, flags: int = 0) -> None:
        self.pattern: AnyStr = pattern
        self._flags = flags

    @cached_property
    def compiled(self) -> re.Pattern[AnyStr]:
        return re.compile(self.pattern, self._flags)

    @cached_property
    def match(self) -> _MatchAt[AnyStr]:
        return self.compiled.match

    @cached_property
    def fullmatch(self) -> _MatchAt[AnyStr]:
        return self.compiled.fullmatch

    def search(self, text: AnyStr, start: int = 0, end: int = sys.maxsize) -> re.Match[AnyStr] | None:
        while end - start > _WINDOW < len(text) - start:
            stop = start + _WINDOW
            near = self.compiled.search(text, start, min(end, stop + _OVERLAP))
            if near and near.start() < stop:
                # The window's edge may have cut the match short, or passed for the end of the text.
                if whole := self.compiled.match(text, near.start(), end):
                    return whole
                stop = near.start() + 1
            start = stop
        return self.compiled.search(text, start, end)

    def finditer(self, text: AnyStr, start: int = 0, end: int = sys.maxsize) -> Iterator[re.Match[AnyStr]]:
        while end - start > _WINDOW < len(text) - start:
            if not (found := self.search(text, start, end)):
                return
            yield found
            start = max(found.end(), found.start() + 1)
        yield from self.compiled.finditer(text, start, end)

    def findall(self, text: AnyStr) -> list[AnyStr]:
        """Whole matches, whatever the groups."""
        return [found[0] for found in self.finditer(text)]

    def sub(self, new: AnyStr | Callable[[re.Match[AnyStr]], AnyStr], text: AnyStr) -> AnyStr:
        if len(text) <= _WINDOW:
            return self.compiled.sub(new, text)
        parts: list[AnyStr] = []
        done = 0
        for found in self.finditer(text):
            parts += text[done : found.start()], new(found) if callable(new) else new
            done = found.end()
        return text[:0].join(parts) + text[done:]
