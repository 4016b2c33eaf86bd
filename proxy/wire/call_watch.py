"""Holds a stream from where it begins a call, so that the call can still be taken out."""

import re
from collections.abc import Callable

from proxy.records import Json
from proxy.wire.dialects.editor import Editor

_KEYS = ("name", "tool", "function", "type", "arguments", "parameters")
_OBJECTS = [f'{lead}{{"{key}"' for key in _KEYS for lead in ("", "[", "```", "```json", "```json[")]
# How a call that is written as text begins, without white space.
_OPENINGS = (
    "<tool_call>",
    "<function=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "```xml<tool_call>",
    "```<tool_call>",
    *_OBJECTS,
)
_FIRST_CHARACTER = re.compile(r"[<\[{`]")
_LOOKED_AT = 80


def possible_call(text: str) -> tuple[int, bool] | None:
    """Where a call begins, or may yet turn out to, and whether that is certain."""
    for first in _FIRST_CHARACTER.finditer(text):
        rest = "".join(text[first.start() : first.start() + _LOOKED_AT].split())
        if rest.startswith(_OPENINGS):
            return first.start(), True
        if len(text) - first.start() <= _LOOKED_AT and any(opening.startswith(rest) for opening in _OPENINGS):
            return first.start(), False
    return None


class CallWatch:
    """A tap's `holds`, which adds to what `otherwise` holds."""

    def __init__(self, editor: Editor, otherwise: Callable[[Json], bool], calls: bool, written_calls: bool) -> None:
        self._editor, self._otherwise = editor, otherwise
        self._calls, self._written_calls = calls, written_calls
        self._doubtful = ""
        self._has_begun = False

    def __call__(self, event: Json) -> bool:
        self._has_begun |= self._calls and self._editor.starts_a_call(event)
        if self._written_calls and not self._has_begun and (text := self._editor.text_in(event)):
            text = self._doubtful + text
            start, self._has_begun = possible_call(text) or (len(text), False)
            self._doubtful = text[start:]
        return self._otherwise(event) or self._has_begun or bool(self._doubtful)
