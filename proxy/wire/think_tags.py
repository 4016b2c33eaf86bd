"""Thinking that arrives inside the reply's text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

TagPairs = tuple[tuple[str, str], ...]
Span = tuple[int, int]

# Thinking has stray backticks, so only well-formed code hides a tag: backticks that hug their text, and
# fences that begin a line, a list item or what a colon announces.
_SPAN = r"(?<![\w`])(?P<ticks>`++)(?: [^\s`]++ |(?!\s)[^`\n]++(?<!\s))(?P=ticks)s?(?![\w`])"
_FENCE = (
    r"(?:^[ \t>]*+(?:[-*] |\d+\. )?|: ?(?=`++\w*\n))(?P<fence>`{3,}+|~{3,}+)[^`\n]*+\n"
    r".*?(?:^[ \t>]*+(?P=fence)|(?P=fence)$|\Z)"
)
_SPANS = re.compile(_SPAN, re.ASCII)
_SPANS_AND_FENCES = re.compile(f"{_FENCE}|{_SPAN}", re.ASCII | re.DOTALL | re.MULTILINE)
_FENCE_LINE = re.compile(r"^[ \t>]*+(?:```|~~~)", re.MULTILINE)
_JSON_START = re.compile(r'(?:\[[\[\s\d,.-]*+\{?|\{)\s*"')
_JSON_STRING = re.compile(r'"(?:\\.|[^"\\\n])*+\\?(?:"|$)', re.MULTILINE)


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
    for opening, closing in pairs:
        if opening in text or closing in text:
            return "".join(text[start:end] for start, end in split_thinking(text, pairs).answer)
    return text


def opens_thinking(prompt: str, pairs: TagPairs) -> bool:
    return prompt.rstrip().endswith(tuple(opening for opening, _ in pairs))


def _closing_tags(text: str, pairs: TagPairs, start: int, opened: bool) -> Iterator[Span]:
    present = [pair for pair in pairs if pair[1] in text]
    if not present:
        return
    text = text[start:]
    prose = _blanked(_JSON_STRING if not opened and _JSON_START.match(text) else _SPANS_AND_FENCES, text)
    if opened and not any(closing in prose for _, closing in present) and len(_FENCE_LINE.findall(text)) % 2:
        prose = _blanked(_SPANS, text)  # a fence that the thinking left open must not swallow the answer
    for opening, closing in present:
        at = prose.find(closing)
        # A pair in the middle of a reply is being talked about, or is the reply's own markup.
        if at >= 0 and (opened or prose.find(opening, 0, at) < 0):
            yield start + at, start + at + len(closing)


def _blanked(code: re.Pattern[str], text: str) -> str:
    return code.sub(lambda match: " " * len(match[0]), text)


def _trimmed(text: str, start: int, end: int) -> Span:
    inner = text[start:end]
    start += len(inner) - len(inner.lstrip())
    return start, start + len(inner.strip())
