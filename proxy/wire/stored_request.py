"""A stored round's request, put together again."""

from urllib.parse import quote

from proxy.records import Json, Round
from proxy.wire.dialects.base import Request
from proxy.wire.dialects.gemini import Gemini
from proxy.wire.dialects.registry import RECORDED_ROUTES
from proxy.wire.loose_json import as_objects
from proxy.wire.redact import NOT_STORED

_DIALECTS = {dialect.api: dialect for dialect in (*RECORDED_ROUTES.values(), Gemini())}


def route_of(round_: Round, model: str) -> str:
    if round_.api == "gemini":
        return f"/v1beta/models/{quote(model, safe='')}:generateContent"
    return next(route for route, dialect in RECORDED_ROUTES.items() if dialect.api == round_.api)


def stored_body(round_: Round) -> Json | None:
    """None if no context was kept."""
    if round_.context is None:
        return None
    system, messages = round_.context.system, round_.context.messages
    fields: Json
    if round_.api in ("chat", "ollama_chat"):
        fields = {"messages": [*(system if isinstance(system, list) else []), *messages]}
    elif round_.api == "responses":
        fields = {"instructions": system, "input": messages}
    elif round_.api == "messages":
        fields = {"system": system, "messages": messages}
    elif round_.api == "lmstudio_chat":
        fields = {"system_prompt": system, "input": messages}
    elif round_.api == "gemini":
        fields = {"systemInstruction": system, "contents": messages}
    elif round_.api == "ollama_generate":
        fields = {"system": system, "prompt": "".join(piece for piece in messages if isinstance(piece, str))}
        fields["suffix"] = next((piece.get("suffix") for piece in as_objects(messages)), None)
    else:
        fields = {"prompt": "".join(messages) if all(isinstance(piece, str) for piece in messages) else messages[0]}
    fields["tools"] = round_.context.tools or None
    # A server would refuse the placeholder, or act on it.
    settings = {name: value for name, value in round_.settings.items() if value != NOT_STORED}
    return settings | {name: value for name, value in fields.items() if value is not None}


def stored_request(round_: Round) -> Request | None:
    body = stored_body(round_)
    return None if body is None else _DIALECTS[round_.api].read_request(body)
