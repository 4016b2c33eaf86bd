"""Tool calls that a model wrote as text, which the server did not turn into calls."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from proxy.analysis.text.regex import Regex
from proxy.records import Json, ToolCall
from proxy.wire.dialects.base import Tool
from proxy.wire.loose_json import as_object, as_text

_MOST_CANDIDATES = 50
_NAME = r"[\w.:/-]{1,100}"
_OPENING = Regex(
    rf"<function=(?P<function>{_NAME})>"
    r"|(?P<tag><tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>)[\s\[]{0,20}(?=\{)"
    r'|\{(?=\s{0,40}"(?:name|tool|function|type|arguments|parameters)")'
)
_FUNCTION_END = Regex(r"</function>|(?=</tool_call>|<function=)|\Z")
_PARAMETER = Regex(rf"<parameter=({_NAME})>")
_NAME_FIELD = Regex(rf"""["']name["']\s{{0,9}}:\s{{0,9}}["']({_NAME})["']""")
_WRAPPER_START = Regex(r"<tool_call>\s*\Z")
_WRAPPER_END = Regex(r"\s{0,20}</tool_call>")
_DECODER = json.JSONDecoder(strict=False)


class TextCall(NamedTuple):
    """`tagged` is false for a bare JSON object. If its JSON is broken, the call's arguments are the text as written."""

    call: ToolCall
    start: int
    end: int
    tagged: bool


def text_calls(text: str, tools: Sequence[Tool]) -> Iterator[TextCall]:
    """JSON in tool call tags, Qwen's XML, and bare JSON objects that name an offered tool. Code is searched too."""
    offered, done = {tool.name: tool for tool in tools}, 0
    for opening in islice(_OPENING.finditer(text), _MOST_CANDIDATES):
        if opening.start() < done:
            continue
        found = _xml_call(text, opening, offered) if opening["function"] else _json_call(text, opening, offered)
        if found:
            closing = _WRAPPER_END.match(text, found.end)
            done = closing.end() if closing else found.end
            yield found._replace(end=done)


def _xml_call(text: str, opening: re.Match[str], offered: dict[str, Tool]) -> TextCall:
    name, closing = opening["function"], _FUNCTION_END.search(text, opening.end())
    assert closing  # the end of the text matches
    body, *pieces = _PARAMETER.compiled.split(text[opening.end() : closing.start()])
    properties = as_object(offered[name].schema.get("properties")) if name in offered else {}
    arguments = as_object(_decode(body.strip(), 0)[0])
    for key, piece in zip(pieces[::2], pieces[1::2], strict=True):
        value = piece.partition("</parameter>")[0].removeprefix("\n").removesuffix("\n")
        arguments[key] = _typed(value, as_object(properties.get(key)))
    wrapper = _WRAPPER_START.search(text, max(0, opening.start() - 40), opening.start())
    return TextCall(ToolCall(name, _encode(arguments)), (wrapper or opening).start(), closing.end(), True)


def _typed(text: str, schema: Json) -> Any:
    """XML has only text, so the schema says whether `42` is a number."""
    if schema.get("type", "string") == "string":
        return text
    value, end = _decode(text.strip(), 0)
    return value if end and end == len(text.strip()) else text


def _json_call(text: str, opening: re.Match[str], offered: dict[str, Tool]) -> TextCall | None:
    tagged = bool(opening["tag"])
    start = opening.end() if tagged else opening.start()
    value, end = _decode(text, start)
    if value is None and tagged:
        body = text[start:].partition("</tool_call>")[0]
        named = _NAME_FIELD.search(body)
        return TextCall(ToolCall(named[1], body), opening.start(), start + len(body), True) if named else None
    fields = as_object(as_object(value).get("function")) or as_object(value)
    name = as_text(fields.get("name") or fields.get("tool") or fields.get("function"))
    keys = [key for key in ("arguments", "parameters", "args", "input") if key in fields]
    # A tool's definition has a name and parameters too.
    is_call = name in offered and "description" not in fields and (keys or len(fields) == 1)
    if not name or not (tagged or is_call):
        return None
    arguments = fields[keys[0]] if keys else {}
    return TextCall(ToolCall(name, as_text(arguments) or _encode(arguments)), opening.start(), end, tagged)


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None, start


def _encode(arguments: Any) -> str:
    return json.dumps(arguments, ensure_ascii=False)
