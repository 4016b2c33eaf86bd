"""JSON as servers and clients really send it, where any field may be missing or of another type."""

import json
from typing import Any

import orjson

from proxy.records import Json


def load_object(data: bytes) -> Json | None:
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        value = _load_leniently(data)
    return value if isinstance(value, dict) else None


def _load_leniently(data: bytes) -> Any:
    """Accepts -Infinity, NaN, half a character and half a surrogate pair, none of which orjson does."""
    try:
        value = json.loads(data.decode("utf-8-sig", "replace"), parse_constant=lambda _: None)
        return orjson.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def with_fields(raw: bytes, body: Json, fields: Json) -> bytes:
    """`raw` with fields added. New keys are spliced in, which is quick and leaves the client's bytes alone."""
    if not body or not body.keys().isdisjoint(fields):
        return orjson.dumps(body | fields)
    return b",".join((memoryview(raw)[: raw.rindex(b"}")], orjson.dumps(fields)[1:]))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_json_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else orjson.dumps(value).decode()


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 2**53 else None


def text_of(content: Any, separator: str = "\n") -> str:
    """The text of a message's content, be it a string or typed parts."""
    if isinstance(content, str):
        return content
    return separator.join(part["text"] for part in as_objects(content) if isinstance(part.get("text"), str))
