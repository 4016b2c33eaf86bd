"""Takes images, other media and credentials out of what is about to be stored."""

import re
from typing import Any

NOT_STORED = "[not stored]"
_DATA_URL = re.compile(r"data:[\w.+-]{1,60}/[\w.+-]{1,80}(?:;[\w=.-]{1,60}){0,4};base64,[\w+/=%-]*")
_MEDIA_PARTS = {
    **dict.fromkeys(("image_url", "image", "input_audio", "audio_url", "video_url", "file", "document"), "text"),
    **dict.fromkeys(("input_image", "input_file"), "input_text"),
}
_BULK_FIELDS = frozenset({"image_data", "multimodal_data", "images"})
_CREDENTIAL = re.compile(r"(?:^|(?<!eos|bos)[_-])(?:api[_-]?key|authorization|secret|password|token)$", re.I)


def scrub_text(text: str) -> str:
    return _DATA_URL.sub("[image not stored]", text) if ";base64," in text else text


def scrub(value: Any) -> Any:
    if isinstance(value, str):
        return scrub_text(value)
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    if isinstance(kind, str) and kind in _MEDIA_PARTS:
        return {"type": _MEDIA_PARTS[kind], "text": f"[{kind.removeprefix('input_').removesuffix('_url')} not stored]"}
    return {key: _scrub_field(key, item) for key, item in value.items()}


def _scrub_field(key: str, value: Any) -> Any:
    # A tool's schema may have a property of any of these names, and that is an object with a type.
    if (key in _BULK_FIELDS and isinstance(value, list)) or (isinstance(value, str) and _CREDENTIAL.search(key)):
        return NOT_STORED
    if key.endswith("headers") and isinstance(value, dict) and "type" not in value:
        return dict.fromkeys(value, NOT_STORED)
    return scrub(value)
