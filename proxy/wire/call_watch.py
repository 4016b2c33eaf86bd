"""Holds a stream from where it begins a call, so that the call can still be taken out."""

import re
from collections.abc import Sequence

from proxy.records import Json
from proxy.wire.dialects.base import Tool
from proxy.wire.dialects.editor import Editor

_KEYS = ("name", "tool", "function", "type", "arguments", "parameters")
_OBJECTS = [f'{lead}{{"{key}"' for key in _KEYS for lead in ("", "[", "```", "```json", "```json[")]
# How a call that is written as text begins, without white space.
_OPENINGS = (
    "<tool_call>",
    "<function=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|python_start|>",
    "<|tool_call>",
    "<|tool_call_start|>",
    "<start_function_call>",
    "<|start|>assistant",
    "<|channel|>",
    "<｜tool▁call",
    "<｜DSML｜",
    "```tool_code",
    "```xml<tool_call>",
    "```<tool_call>",
    *_OBJECTS,
)
_FIRST_CHARACTER = re.compile(r"[<\[{`]")
_LOOKED_AT = 80


def possible_call(text: str, openings: tuple[str, ...] = _OPENINGS) -> tuple[int, bool] | None:
    """Where a call begins, or may yet turn out to, and whether that is certain."""
    for first in _FIRST_CHARACTER.finditer(text):
        rest = "".join(text[first.start() : first.start() + _LOOKED_AT].split())
        if rest.startswith(openings):
            return first.start(), True
        if len(text) - first.start() <= _LOOKED_AT and any(opening.startswith(rest) for opening in openings):
            return first.start(), False
    return None


class CallWatch:
    """Holds every event from the first that begins a call."""

    def __init__(self, editor: Editor) -> None:
        self._editor, self._has_begun = editor, False

    def __call__(self, event: Json) -> bool:
        self._has_begun = self._has_begun or self._editor.starts_a_call(event)
        return self._has_begun


class WrittenCallWatch(CallWatch):
    """The same for a call that is written as text. Text that may yet turn into one is held until that is known."""

    def __init__(self, editor: Editor, tools: Sequence[Tool]) -> None:
        super().__init__(editor)
        self._doubtful, self._openings = "", (*_OPENINGS, *(f"[{tool.name}(" for tool in tools))

    def __call__(self, event: Json) -> bool:
        if not self._has_begun and (text := self._editor.text_in(event)):
            text = self._doubtful + text
            start, self._has_begun = possible_call(text, self._openings) or (len(text), False)
            self._doubtful = text[start:]
        return self._has_begun or bool(self._doubtful)


class TagWatch(CallWatch):
    """Holds the text from one tag on."""

    _doubtful = ""

    def __init__(self, editor: Editor, tag: str) -> None:
        super().__init__(editor)
        self._tag = tag

    def __call__(self, event: Json) -> bool:
        if not self._has_begun and (text := self._editor.text_in(event)):
            text = self._doubtful + text
            _, bracket, rest = text.rpartition("<")
            self._has_begun = self._tag in text
            self._doubtful = bracket + rest if bracket and self._tag.startswith(bracket + rest) else ""
        return self._has_begun or bool(self._doubtful)
