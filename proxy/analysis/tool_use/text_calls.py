"""Tool calls that a model wrote as text, which the server did not turn into calls."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from proxy.analysis.text.regex import Regex
from proxy.analysis.tool_use.literals import read_arguments
from proxy.records import Json, ToolCall
from proxy.wire.dialects.base import Tool
from proxy.wire.loose_json import as_object, as_text

_MOST_CANDIDATES = 50
_NAME = r"[\w.:/-]{1,100}"
_GAP = r"\s{0,20}"
# Each group holds the name of the tool, if the opening has it. Some servers drop a model's special tokens.
_OPENING = Regex(
    rf"(?:<tool_call>{_GAP})?<function=(?P<qwen>{_NAME})>"
    rf"|<tool_call>{_GAP}(?P<glm>{_NAME}){_GAP}(?=<arg_key>|</tool_call>)"
    rf"|(?:<\|tool_call>|<start_function_call>)call:(?P<gemma>{_NAME}){_GAP}(?=[{{(])"
    r"|(?:<\|start\|>assistant ?)?(?:(?:<\|channel\|>|\b(?:assistant)?)(?:commentary|analysis) |(?<=assistant ))"
    rf"to=functions\.(?P<gpt_oss>{_NAME})(?: |<\|(?:channel|constrain|message)\|>|commentary|json){{0,8}}{_GAP}(?=\{{)"
    rf"|\[TOOL_CALLS\]{_GAP}(?P<mistral>{_NAME})(?:\[CALL_ID\]\w{{1,40}})?(?:\[ARGS\])?{_GAP}(?=\{{)"
    rf"|(?:<｜tool▁calls▁begin｜>{_GAP})?<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?(?P<deepseek>{_NAME})"
    rf"(?:<｜tool▁sep｜>|(?P<fence>{_GAP}```(?:json)?))?{_GAP}(?=\{{)"
    rf'|(?:<｜DSML｜(?:function|tool)_calls>{_GAP})?<｜DSML｜invoke name="(?P<dsml>{_NAME})">'
    rf"|(?P<python>(?:<\|(?:tool_call_start|python_start|python_tag)\|>{_GAP}\[?|```tool_code\s{{1,20}}\[?|^\[)"
    rf"(?={_NAME}\())"
    r"|(?P<tag><tool_call>|\[TOOL_CALLS\]|<\|python_(?:tag|start)\|>|<\|tool_call_start\|>)[\s\[]{0,20}(?=\{)"
    r'|(?P<bare>\{)(?=\s{0,40}"(?:name|tool|function|type|arguments|parameters)")',
    re.MULTILINE,
)
_CLOSING = Regex(
    rf"(?:\]?{_GAP}(?:</tool_call>|<tool_call\|>|<end_function_call>|<\|(?:call|tool_call_end|python_end|eo[mt]_id)\|>"
    r"|<｜tool▁calls?▁end｜>|</｜DSML｜(?:function|tool)_calls>)){1,2}"
)
_FENCE_END = Regex(rf"{_GAP}```")
_PYTHON_CALL = Regex(rf"{_GAP}(?P<printed>print\((?={_NAME}\())?(?P<name>{_NAME})(?=\()")
_PYTHON_END = Regex(rf"{_GAP}(?P<more>,)|(?:{_GAP}\])?")
_NAME_FIELD = Regex(rf"""["']name["']\s{{0,9}}:\s{{0,9}}["']({_NAME})["']""")
_DECODER = json.JSONDecoder(strict=False)
_Offered = dict[str, Tool]


class TextCall(NamedTuple):
    """`tagged` is false if no special token marks it. If it is broken, its arguments are the text as written."""

    call: ToolCall
    start: int
    end: int
    tagged: bool


class _Xml(NamedTuple):
    """`parameter` finds each argument's name, and its value runs from there to `value_end`."""

    parameter: Regex[str]
    value_end: str
    call_end: Regex[str]
    # Whether a value stands on lines of its own.
    is_padded: bool = False


_XML = {
    "qwen": _Xml(
        Regex(rf"<parameter=({_NAME})>"), "</parameter>", Regex(r"</function>|(?=</tool_call>|<function=)|\Z"), True
    ),
    "glm": _Xml(
        Regex(rf"<arg_key>({_NAME})</arg_key>{_GAP}<arg_value>"), "</arg_value>", Regex(r"(?=</?tool_call>)|\Z")
    ),
    "dsml": _Xml(
        Regex(rf'<｜DSML｜parameter name="({_NAME})"[^<>]{{0,40}}>'),
        "</｜DSML｜parameter>",
        Regex(r"</｜DSML｜invoke>|\Z"),
    ),
}


def text_calls(text: str, tools: Sequence[Tool]) -> Iterator[TextCall]:
    """Calls in each open model's own syntax, and bare ones that name an offered tool. Code is searched too."""
    if not any(mark in text for mark in "<[{`"):
        return  # every syntax has one of these, and the pattern is slow on plain prose
    offered, done = {tool.name: tool for tool in tools}, 0
    for opening in islice(_OPENING.finditer(text), _MOST_CANDIDATES):
        if opening.start() < done:
            continue
        syntax = next(name for name in _READERS if opening[name] is not None)
        for found in _READERS[syntax](text, opening, syntax, offered):
            closing = _CLOSING.match(text, found.end)
            done = closing.end() if closing else found.end
            yield found._replace(end=done)


def _xml_call(text: str, opening: re.Match[str], syntax: str, offered: _Offered) -> Iterator[TextCall]:
    name, xml = opening[syntax], _XML[syntax]
    closing = xml.call_end.search(text, opening.end())
    assert closing  # the end of the text matches
    body, *pieces = xml.parameter.compiled.split(text[opening.end() : closing.start()])
    properties = as_object(offered[name].schema.get("properties")) if name in offered else {}
    # Llama puts JSON in the same element as Qwen.
    arguments = as_object(_decode(body.strip(), 0)[0])
    for key, piece in zip(pieces[::2], pieces[1::2], strict=True):
        value = piece.partition(xml.value_end)[0]
        value = value.removeprefix("\n").removesuffix("\n") if xml.is_padded else value
        arguments[key] = _typed(value, as_object(properties.get(key)))
    yield TextCall(ToolCall(name, _encode(arguments)), opening.start(), closing.end(), True)


def _typed(text: str, schema: Json) -> Any:
    """XML has only text, so the schema says whether `42` is a number."""
    if schema.get("type", "string") == "string":
        return text
    value, end = _decode(text.strip(), 0)
    return value if end and end == len(text.strip()) else text


def _named_call(text: str, opening: re.Match[str], syntax: str, offered: _Offered) -> Iterator[TextCall]:
    """The name comes first, and the arguments follow in braces."""
    name, start = opening[syntax], opening.end()
    if name not in offered:  # with its tokens dropped, gpt-oss runs the name into the next word
        name = name.removesuffix("json").removesuffix("commentary")
    value, end = _decode(text, start)
    arguments, end = (_encode(value), end) if value is not None else _literal(text, start)
    if opening["fence"] and (fence := _FENCE_END.match(text, end)):
        end = fence.end()
    yield TextCall(ToolCall(name, arguments), opening.start(), end, not opening[0][0].isalpha())


def _python_calls(text: str, opening: re.Match[str], syntax: str, offered: _Offered) -> Iterator[TextCall]:
    """A list of them, as LFM and Llama write it, or Gemma 3's fence."""
    tagged, start, at = opening[0].startswith("<"), opening.start(), opening.end()
    for _ in range(_MOST_CANDIDATES):
        if not (call := _PYTHON_CALL.match(text, at)):
            return
        name = call["name"] if call["name"] in offered else call["name"].removesuffix(".call")
        name = name.removeprefix("default_api.")
        if not tagged and name not in offered:
            return
        arguments, at = _literal(text, call.end())
        after = _PYTHON_END.match(text, at + bool(call["printed"] and text.startswith(")", at)))
        assert after  # it matches the empty string
        at = after.end()
        if opening[0].startswith("`") and (fence := _FENCE_END.match(text, at)):
            at = fence.end()
        if opening[0] == "[" and (not after[0] or text.startswith("(", at)):
            return  # it is prose in brackets, or a link
        yield TextCall(ToolCall(name, arguments), start, at, tagged)
        if not after["more"]:
            return
        start = at


def _literal(text: str, start: int) -> tuple[str, int]:
    try:
        arguments, end = read_arguments(text, start)
    except ValueError:
        closing = _CLOSING.search(text, start)
        end = closing.start() if closing else len(text)
        return text[start:end], end
    return _encode(arguments), end


def _json_call(text: str, opening: re.Match[str], syntax: str, offered: _Offered) -> Iterator[TextCall]:
    tagged = syntax == "tag"
    start = opening.end() if tagged else opening.start()
    value, end = _decode(text, start)
    if value is None and tagged:
        body = text[start:].partition("</tool_call>")[0]
        if named := _NAME_FIELD.search(body):
            yield TextCall(ToolCall(named[1], body), opening.start(), start + len(body), True)
        return
    fields = as_object(as_object(value).get("function")) or as_object(value)
    name = as_text(fields.get("name") or fields.get("tool") or fields.get("function"))
    keys = [key for key in ("arguments", "parameters", "args", "input") if key in fields]
    # A tool's definition has a name and parameters too.
    is_call = name in offered and "description" not in fields and (keys or len(fields) == 1)
    if name and (tagged or is_call):
        arguments = fields[keys[0]] if keys else {}
        yield TextCall(ToolCall(name, as_text(arguments) or _encode(arguments)), opening.start(), end, tagged)


_READERS: dict[str, Callable[[str, re.Match[str], str, _Offered], Iterator[TextCall]]] = {
    **dict.fromkeys(_XML, _xml_call),
    **dict.fromkeys(("gemma", "gpt_oss", "mistral", "deepseek"), _named_call),
    "python": _python_calls,
    **dict.fromkeys(("tag", "bare"), _json_call),
}


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None, start


def _encode(arguments: Any) -> str:
    return json.dumps(arguments, ensure_ascii=False)
