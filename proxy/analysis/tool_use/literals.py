"""Arguments as Gemma writes them, or in the manner of Python. Both are JSON but for their quotes and bare keys."""

import re
from typing import Any

_DEEPEST = 40
_SPACE = re.compile(r"\s*")
# Gemma's quotes are tokens, between which nothing is escaped.
_TOKEN_QUOTES = ('<|"|>', "<escape>")
_STRING = re.compile(r"""("{3}|'{3}|"|')((?:[^"'\\]++|\\.|(?!\1)["'])*+)\1""", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", '"': '"', "'": "'", "\n": ""}
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?([eE][-+]?\d{1,2})?")
_WORD = re.compile(r"[\w$.-]{1,100}")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}


def read_arguments(text: str, at: int) -> tuple[dict[str, Any], int]:
    """Reads `{key: value}` or `(key=value)`, and gives where it ends. Raises ValueError if it is malformed."""
    pairs, end = _items(text, at, 0)
    return dict(pairs), end


def _items(text: str, at: int, depth: int) -> tuple[list[tuple[str, Any]], int]:
    closing, items = {"{": "}", "(": ")", "[": "]"}[text[at]], []
    at = _past_space(text, at + 1)
    while not text.startswith(closing, at):
        key = ""
        if closing != "]":
            key, at = _key(text, at)
        value, at = _value(text, _past_space(text, at), depth + 1)
        items.append((key, value))
        at = _past_space(text, at)
        if text.startswith(",", at):
            at = _past_space(text, at + 1)
        elif not text.startswith(closing, at):
            raise ValueError("a comma is missing")
    return items, at + 1


def _key(text: str, at: int) -> tuple[str, int]:
    key, at = (word[0], word.end()) if (word := _WORD.match(text, at)) else _string(text, at)
    at = _past_space(text, at)
    if not text.startswith((":", "="), at):
        raise ValueError("an argument has no name")
    return key, at + 1


def _value(text: str, at: int, depth: int) -> tuple[Any, int]:
    if text.startswith(("{", "["), at) and depth < _DEEPEST:
        items, end = _items(text, at, depth)
        return dict(items) if text[at] == "{" else [value for _, value in items], end
    if number := _NUMBER.match(text, at):
        return float(number[0]) if number[1] or number[2] else int(number[0]), number.end()
    if (word := _WORD.match(text, at)) and word[0].lower() in _CONSTANTS:
        return _CONSTANTS[word[0].lower()], word.end()
    return _string(text, at)


def _string(text: str, at: int) -> tuple[str, int]:
    for quote in _TOKEN_QUOTES:
        if text.startswith(quote, at):
            end = text.index(quote, at + len(quote))
            return text[at + len(quote) : end], end + len(quote)
    if not (found := _STRING.match(text, at)):
        raise ValueError("a value is missing")
    # An escaped emoji is two halves, which this joins. Half of one alone is malformed.
    return _ESCAPE.sub(_unescaped, found[2]).encode("utf-16", "surrogatepass").decode("utf-16"), found.end()


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPED.get(escape[1], escape[0])


def _past_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
