"""Thinking that arrives inside the reply's text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

TagPairs = tuple[tuple[str, str], ...]
Span = tuple[int, int]

_INLINE_CODE = re.compile(r"``[^\n]*?``|`[^`\n]+`")
CODE = re.compile(rf"```+.*?(?:```+|\Z)|^~~~.*?(?:^~~~+|\Z)|{_INLINE_CODE.pattern}", re.DOTALL | re.MULTILINE)


class Split(NamedTuple):
    """Where the thinking, the answer and the tags lie in a text."""

    thinking: Span
    answer: list[Span]
    tags: list[Span]


def split_thinking(text: str, pairs: TagPairs, *, opened: bool = False, in_field: bool = False) -> Split:
    """A block opens only at the start, or in the prompt (`opened`), and the first closing tag outside code ends it.

    If reasoning came `in_field`, the text before a lone closing tag is answer, and only the tag is dropped.
    """
    start = len(text) - len(text.lstrip())
    tags = []
    for pair in pairs:
        if text.startswith(pair[0], start):
            tags.append((start, start + len(pair[0])))
            pairs, opened, in_field, start = (pair,), True, False, tags[0][1]
            break
    closing = min(_closing_tags(text, pairs, start, opened), default=None)
    if closing is None:
        if opened and not in_field:
            return Split(_trimmed(text, start, len(text)), [], tags)
        return Split((0, 0), [(0, len(text))], tags)
    tags.append(closing)
    after = (len(text) - len(text[closing[1] :].lstrip()), len(text))
    if in_field and start < closing[0]:
        return Split((0, 0), [(0, closing[0]), (closing[1], len(text))], tags)
    return Split(_trimmed(text, start, closing[0]), [after], tags)


def without_thinking(text: str, pairs: TagPairs) -> str:
    return "".join(text[start:end] for start, end in split_thinking(text, pairs).answer)


def opens_thinking(prompt: str, pairs: TagPairs) -> bool:
    return prompt.rstrip().endswith(tuple(opening for opening, _ in pairs))


def _closing_tags(text: str, pairs: TagPairs, start: int, opened: bool) -> Iterator[Span]:
    present = [pair for pair in pairs if pair[1] in text]
    if not present:
        return
    # A fence that the thinking left open must not swallow the answer.
    code = _INLINE_CODE if opened and text.count("```") % 2 else CODE
    prose = code.sub(lambda match: " " * len(match[0]), text)
    for opening, closing in present:
        at = prose.find(closing, start)
        # A pair in the middle of a reply is being talked about, or is the reply's own markup.
        if at >= 0 and (opened or prose.find(opening, start, at) < 0):
            yield at, at + len(closing)


def _trimmed(text: str, start: int, end: int) -> Span:
    inner = text[start:end]
    start += len(inner) - len(inner.lstrip())
    return start, start + len(inner.strip())
