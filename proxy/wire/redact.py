"""Takes images, other media and credentials out of what is about to be stored."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, get_args
from urllib.parse import quote

from proxy.records import Json, Part, Round, Token

NOT_STORED = "[not stored]"
_IMAGE_NOT_STORED = "[image not stored]"
# orjson writes 255 levels at most.
DEEPEST = 100
_DATA_URL = re.compile(r"data:[\w.+-]{1,60}/[\w.+-]{1,80}(?:;[\w=.-]{1,60}){0,4};base64,[\w+/=%-]*")
_MEDIA_PART = re.compile(r"(input_|output_)?(image|audio|video|file|document|pdf)(?:_url|_data|_file|_embeds)?")
_MEDIA_FIELD = re.compile(r"data|base64|b64|bytes|blob|image|audio|video", re.I)
_BASE64 = re.compile(r"[\w+/=\r\n-]{200,}", re.ASCII)
# Nearly all of a long history is in these, and their names need no look.
_PLAIN_FIELDS = frozenset({"role", "content", "text", "type", "id", "name", "arguments", "tool_call_id"})
_BULK_FIELDS = frozenset({"image_data", "multimodal_data", "images"})
_BULK_BY_TYPE = {"image_generation_call": "result", "base64": "data", "input_file": "file_data"}
_CREDENTIAL = re.compile(
    r"(?:^|(?<!eos|bos)(?:[_-]|(?-i:(?<=[a-z0-9])(?=[A-Z]))))"
    r"(?:(?:api|access|secret|private|auth)[_-]?(?:key|token)s?|authorization|token"
    r"|(?:secret|pass(?:word|wd|phrase)|pwd|credential|cookie)s?)$",
    re.I,
)
_SCHEMA_WORDS = frozenset({"type", "$ref", "anyOf", "oneOf", "allOf", "enum", "description"})
_LOGIN = re.compile(r"(?<=://)[^/?#\s]*@")
_PARAMETER = re.compile(r"(?<=[?&#])([\w.-]+)=[^&#]*")
SHORTEST_SURE_KEY = 8
_SHORTEST_START = 4
_URL = re.compile(r"\bhttps?://[^\s\"'<>]+")
_ABOUT_KEYS = re.compile("key|auth|bearer", re.I)
_SECRET_IN_TEXT = re.compile(
    r"((?i:(?:key|token|secret|passw(?:or)?d|pwd)[\"']?(?:=|[\"']: ?)|(?:password|secret|api[ _-]?key)(?: provided)?: ?"
    r"|\bbearer |authorization: basic )[\"']?)[^\s\"',&]{4,}"
    r"|\b(?:[sprg]s?k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|AKIA|AIza|eyJ)(?=[\w.-]*[\dA-Z])[\w.-]{12,}"
    r"|\b(?=[a-zA-Z]*\d)[a-zA-Z\d]{32,}"
)


def scrub_line(line: str) -> str:
    """For a short line of a program's output, in which anything that looks like a credential may be one."""
    line = _LOGIN.sub("", scrub_error(line, ()))
    return _SECRET_IN_TEXT.sub(
        lambda found: found[0] if found[0].endswith("[not") else (found[1] or "") + NOT_STORED, line
    )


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


def spellings(key: str) -> list[str]:
    """As it is, and as JSON writers and URLs escape it. The longest comes first."""
    in_json = key.replace("\\", "\\\\").replace('"', '\\"')
    escaped = [in_json.translate({code: form % code for code in b"+=<>&'"}) for form in ("\\u%04x", "\\u%04X")]
    return sorted({key, in_json, in_json.replace("/", "\\/"), quote(key, safe=""), *escaped}, key=len, reverse=True)


def key_pattern(key: str) -> str:
    """A short key may be a placeholder, and part of an ordinary word."""
    any_spelling = "|".join(map(re.escape, spellings(key)))
    return any_spelling if len(key) >= SHORTEST_SURE_KEY else rf"(?<!\w)(?:{any_spelling})(?!\w)"


def scrub_error(message: str, credentials: Iterable[str]) -> str:
    """Servers repeat the key that they refuse. The message may have been cut off in the middle of it."""
    for key in credentials:
        if len(key) >= SHORTEST_SURE_KEY or _ABOUT_KEYS.search(message):
            message = re.sub(key_pattern(key), NOT_STORED, message)
            starts = (each[:end] for each in spellings(key) for end in range(len(each), _SHORTEST_START - 1, -1))
            if start := next(filter(message.endswith, starts), None):
                message = message.removesuffix(start) + NOT_STORED
    return scrub_text(_URL.sub(lambda url: _scrub_url(url[0]), message))


def _scrub(value: Any, depth: int, is_part: bool, in_call: bool) -> Any:
    """Only a part of a message's content can be media. A call's arguments may look like one."""
    if isinstance(value, str):
        return scrub_text(value)
    if depth > DEEPEST:
        return NOT_STORED
    if isinstance(value, list):
        return [_scrub(item, depth + 1, is_part, in_call) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value["type"] if isinstance(value.get("type"), str) else ""
    if is_part and not in_call and (media := _MEDIA_PART.fullmatch(kind)):
        text_type = "input_text" if kind in ("input_image", "input_file") else "text"
        return {"type": text_type, "text": f"[{media[2]} not stored]"}
    in_call = in_call or kind.endswith("tool_use")
    kept: Json = {}
    for key, item in value.items():
        if key in _PLAIN_FIELDS and type(item) is str:
            kept[key] = scrub_text(item)
            continue
        holds = _holds(key[-100:])
        if key == _BULK_BY_TYPE.get(kind) or (holds and _is_left_out(key, holds, item)):
            kept[key] = NOT_STORED
        elif holds == "headers" and isinstance(item, dict) and "type" not in item:
            kept[key] = dict.fromkeys(item, NOT_STORED)
        elif isinstance(item, str):
            kept[key] = _scrub_url(scrub_text(item)) if holds == "address" else scrub_text(item)
        else:
            kept[key] = _scrub(item, depth + 1, key in ("content", "output"), in_call)
    return kept


@lru_cache(maxsize=1024)
def _holds(name: str) -> Literal["credential", "headers", "address", "media"] | None:
    """What a field of this name may hold."""
    if _CREDENTIAL.search(name):
        return "credential"
    if name.lower().endswith("headers"):
        return "headers"
    if name.lower().endswith(("url", "uri", "endpoint", "base", "host", "proxy")):
        return "address"
    return "media" if _MEDIA_FIELD.search(name) else None


def _is_left_out(name: str, holds: str, value: Any) -> bool:
    if holds == "media":
        is_bulk = name in _BULK_FIELDS and isinstance(value, list)
        texts = value if isinstance(value, list) else [value]
        return is_bulk or any(isinstance(text, str) and _BASE64.fullmatch(text) for text in texts)
    if isinstance(value, dict):
        # A tool's schema may have a property of any of these names.
        return holds == "credential" and bool(value) and _SCHEMA_WORDS.isdisjoint(value)
    return holds != "address" and isinstance(value, str | list)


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
