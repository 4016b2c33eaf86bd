"""Sets or removes one key in TOML text, and leaves every other line as it was.

tomlkit's own editing makes invalid TOML of a table that was given with dotted keys, so it only writes the values here.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tomlkit

Place = tuple[str, ...]
REMOVE = object()
_KEY = re.compile(r"""(?:[^="']|"(?:\\.|[^"\\])*"|'[^']*')+""")


class _Statement(NamedTuple):
    """A heading, a key with its value, or else a comment or a blank line."""

    text: str
    # The heading that it is, or stands under.
    table: Place
    # What stands before its `=`, and the full name of that key.
    key_text: str = ""
    place: Place = ()

    @property
    def is_heading(self) -> bool:
        return self.text.lstrip().startswith("[")


def with_value(text: str, place: Place, value: Any) -> str:
    """`text` must be valid TOML."""
    statements = list(_statements(text))
    texts = [each.text for each in statements]
    for index, each in enumerate(statements):
        if each.place and each.place == place[: len(each.place)]:  # the key itself, or an inline table around it
            texts[index] = _changed(each, place[len(each.place) :], value)
            if not texts[index]:
                _drop_empty_heading(statements, texts, index)
            return "".join(texts)
    if value is REMOVE:
        return text
    # A table is defined once, so a key joins the heading or the dotted keys that did it.
    for index, each in reversed(list(enumerate(statements))):
        if (each.table if each.is_heading else each.place[:-1]) == place[:-1]:
            texts.insert(index + 1, f"{_dotted(place[len(each.table) :])} = {_written(value)}\n")
            return "".join(texts)
    gap = "\n" if texts and texts[-1].strip() else ""
    return f"{''.join(texts)}{gap}[{_dotted(place[:-1])}]\n{_dotted(place[-1:])} = {_written(value)}\n"


def _statements(text: str) -> Iterator[_Statement]:
    table: Place = ()
    lines = ""
    for line in text.removesuffix("\n").split("\n") if text else ():
        lines += line + "\n"
        try:
            parsed = tomllib.loads(lines)
        except tomllib.TOMLDecodeError:
            continue  # a list or a string that goes on
        if lines.lstrip().startswith("["):
            table = _names(parsed)
            yield _Statement(lines, table)
        elif parsed and (key := _KEY.match(lines)):
            yield _Statement(lines, table, key[0], table + _names(tomllib.loads(f"{key[0]}= 0")))
        else:
            yield _Statement(lines, table)
        lines = ""


def _names(nested: Any) -> Place:
    if not isinstance(nested, dict) or not nested:
        return ()
    [(name, inner)] = nested.items()
    return name, *_names(inner)


def _changed(statement: _Statement, inner: Place, value: Any) -> str:
    alone = "value " + statement.text.removeprefix(statement.key_text)
    changed = _put(tomllib.loads(alone)["value"], inner, value)
    if changed is REMOVE:
        return ""
    after = tomlkit.parse(alone).body[0][1].trivia
    return f"{statement.key_text}= {_written(changed)}{after.comment_ws}{after.comment}\n"


def _put(table: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    changed = table | {place[0]: _put(table.get(place[0], {}), place[1:], value)}
    return {name: each for name, each in changed.items() if each is not REMOVE} or REMOVE


def _drop_empty_heading(statements: list[_Statement], texts: list[str], removed: int) -> None:
    section = [index for index, each in enumerate(statements) if each.table == statements[removed].table]
    heading = section[0]
    if statements[heading].is_heading and not any(statements[index].place and texts[index] for index in section):
        texts[heading] = ""
        if heading and not texts[heading - 1].strip():
            texts[heading - 1] = ""


def _dotted(names: Sequence[str]) -> str:
    return ".".join(tomlkit.key(name).as_string() for name in names)


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_dotted([name])} = {_written(each)}" for name, each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_written, value))}]"
    return str(tomlkit.item(value).as_string())
