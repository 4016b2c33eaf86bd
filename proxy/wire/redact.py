"""Takes images, other media and credentials out of what is about to be stored."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from proxy.records import Json, Part, Round, Token

NOT_STORED = "[not stored]"
_IMAGE_NOT_STORED = "[image not stored]"
# orjson writes 255 levels at most.
_DEEPEST = 100
_DATA_URL = re.compile(r"data:[\w.+-]{1,60}/[\w.+-]{1,80}(?:;[\w=.-]{1,60}){0,4};base64,[\w+/=%-]*")
_MEDIA_PARTS = {
    **dict.fromkeys(("image_url", "image", "input_audio", "audio_url", "video_url", "file", "document"), "text"),
    **dict.fromkeys(("input_image", "input_file"), "input_text"),
}
_BULK_FIELDS = frozenset({"image_data", "multimodal_data", "images"})
_BULK_BY_TYPE = {"image_generation_call": "result", "base64": "data", "input_file": "file_data"}
_CREDENTIAL = re.compile(
    r"(?:^|(?<!eos|bos)(?:[_-]|(?-i:(?<=[a-z0-9])(?=[A-Z]))))"
    r"(?:(?:api|access|secret|private|auth)[_-]?(?:key|token)s?|authorization|token|(?:secret|password|credential)s?)$",
    re.I,
)
_SCHEMA_WORDS = frozenset({"type", "$ref", "anyOf", "oneOf", "allOf", "enum", "description"})
_LOGIN = re.compile(r"(?<=://)[^/?#\s]*@")
_PARAMETER = re.compile(r"(?<=[?&#])([\w.-]+)=[^&#]*")
_SHORTEST_SURE_KEY = 8
_ABOUT_KEYS = re.compile("key|auth|bearer", re.I)


def scrub_text(text: str) -> str:
    return _DATA_URL.sub(_IMAGE_NOT_STORED, text) if ";base64," in text else text


def scrub(value: Any) -> Any:
    return _scrub(value, 0, is_part=isinstance(value, list), in_call=False)


def scrub_round(round_: Round) -> None:
    """For media that the model wrote out. The tokens still spell the text afterwards."""
    texts = [round_.reasoning, round_.answer, *(call.arguments for call in round_.tool_calls)]
    if not any(";base64," in text for text in texts):
        return
    round_.reasoning, round_.answer = scrub_text(round_.reasoning), scrub_text(round_.answer)
    for call in round_.tool_calls:
        call.arguments = scrub_text(call.arguments)
    for part in get_args(Part):
        _scrub_tokens([token for token in round_.tokens if token.part == part])
    round_.tokens = [token for token in round_.tokens if token.text or token.logprob is not None]


def credentials_in(*holders: Mapping[str, Any]) -> list[str]:
    """The keys in a request's headers, query or fields, without a scheme such as `Bearer`."""
    named = (value for holder in holders for name, value in holder.items() if _names_a_key(name))
    return [word for value in named if isinstance(value, str) for word in value.split()[-1:]]


def scrub_error(message: str, credentials: Iterable[str]) -> str:
    """Servers repeat the key that they refuse. A short one may be a placeholder, and a word in other messages."""
    for key in credentials:
        if len(key) >= _SHORTEST_SURE_KEY:
            message = message.replace(key, NOT_STORED)
        elif _ABOUT_KEYS.search(message):
            message = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", NOT_STORED, message)
    return scrub_text(message)


def without_key(error: bytes, key: str) -> bytes:
    """A client that is refused must not learn the key that thinktap sent for it."""
    return error.replace(key.encode(), b"[the key]") if len(key) >= _SHORTEST_SURE_KEY else error


def _scrub(value: Any, depth: int, is_part: bool, in_call: bool) -> Any:
    """Only a part of a message's content can be media. A call's arguments may look like one."""
    if isinstance(value, str):
        return scrub_text(value)
    if depth > _DEEPEST:
        return NOT_STORED
    if isinstance(value, list):
        return [_scrub(item, depth + 1, is_part, in_call) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value["type"] if isinstance(value.get("type"), str) else ""
    if is_part and not in_call and kind in _MEDIA_PARTS:
        return {"type": _MEDIA_PARTS[kind], "text": f"[{kind.removeprefix('input_').removesuffix('_url')} not stored]"}
    in_call = in_call or kind.endswith("tool_use")
    kept: Json = {}
    for key, item in value.items():
        if key == _BULK_BY_TYPE.get(kind) or (key in _BULK_FIELDS and isinstance(item, list)) or _is_secret(key, item):
            kept[key] = NOT_STORED
        elif key.endswith("headers") and isinstance(item, dict) and "type" not in item:
            kept[key] = dict.fromkeys(item, NOT_STORED)
        elif isinstance(item, str) and key.lower().endswith(("url", "uri", "endpoint")):
            kept[key] = _scrub_url(scrub_text(item))
        else:
            kept[key] = _scrub(item, depth + 1, key in ("content", "output"), in_call)
    return kept


def _is_secret(key: str, value: Any) -> bool:
    # A tool's schema may have a property of any of these names.
    is_data = (
        bool(value) and _SCHEMA_WORDS.isdisjoint(value) if isinstance(value, dict) else isinstance(value, str | list)
    )
    return is_data and bool(_CREDENTIAL.search(key))


def _names_a_key(name: str) -> bool:
    return name.lower() in ("key", "auth", "sig", "signature") or bool(_CREDENTIAL.search(name))


def _scrub_url(url: str) -> str:
    return _PARAMETER.sub(lambda it: f"{it[1]}={NOT_STORED}" if _names_a_key(it[1]) else it[0], _LOGIN.sub("", url))


def _scrub_tokens(tokens: list[Token]) -> None:
    text = "".join(token.text for token in tokens)
    letters = list(text)
    for url in _DATA_URL.finditer(text):
        letters[url.start() : url.end()] = [_IMAGE_NOT_STORED] + [""] * (len(url[0]) - 1)
    start = offset = 0
    for token in tokens:
        kept = "".join(letters[start : start + len(token.text)])
        start += len(token.text)
        if kept != token.text:
            token.text, token.logprob, token.id, token.alternatives = kept, None, None, []
        token.offset = offset
        offset += len(kept)
