"""What a request says about itself in its URL and headers."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args
from urllib.parse import unquote

from proxy.conversation.classify import agent_from
from proxy.records import Json, Kind
from proxy.wire.loose_json import load_object
from proxy.wire.redact import scrub

log = logging.getLogger(__name__)
LONGEST_NAME = 200
LONGEST_META = 4096
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_CONVERSATION_HEADERS = (
    "X-Thinktap-Conversation",
    "X-Conversation-Id",
    "X-Session-Id",
    "Session-Id",
    "X-Claude-Code-Session-Id",
    "X-OpenWebUI-Chat-Id",
)


@dataclass(slots=True)
class Caller:
    agent: str
    conversation: str
    kind: Kind | None
    label: str
    meta: Json
    record: bool


def split_agent(path: str) -> tuple[str, str]:
    """The name in `/agent/NAME/…`, and the path that the server is to see."""
    if not path.startswith("/agent/"):
        return "", path
    name, _, rest = path.removeprefix("/agent/").partition("/")
    return unquote(name), "/" + rest


def read_caller(agent: str, headers: Mapping[str, str]) -> Caller:
    """A header that cannot be read is logged and left out, since the reply comes first."""
    return Caller(
        agent=_name(agent or headers.get("X-Thinktap-Agent") or agent_from(headers.get("User-Agent", ""))),
        conversation=_name(next(filter(None, map(headers.get, _CONVERSATION_HEADERS)), "")),
        kind=_kind(headers.get("X-Thinktap-Kind", "").strip().lower()),
        label=_name(headers.get("X-Thinktap-Label", "")),
        meta=_meta(headers.get("X-Thinktap-Meta", "")),
        record=headers.get("X-Thinktap-Record", "").strip().lower() not in ("off", "false", "no", "0"),
    )


def _name(text: str) -> str:
    return text.strip()[:LONGEST_NAME].encode(errors="replace").decode()


def _kind(name: str) -> Kind | None:
    if name.endswith("_generation"):  # Open WebUI's {{TASK}}
        return "background"
    if name and name not in _KINDS:
        log.warning("X-Thinktap-Kind was ignored: it must be one of %s.", ", ".join(_KINDS))
    return _KINDS.get(name)


def _meta(text: str) -> Json:
    if not text:
        return {}
    meta = load_object(text.encode(errors="replace")) if len(text) <= LONGEST_META else None
    if meta is None:
        log.warning("X-Thinktap-Meta was ignored: it must be a JSON object of at most %d characters.", LONGEST_META)
    return dict(scrub(meta or {}))
