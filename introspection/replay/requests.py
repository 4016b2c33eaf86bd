"""Whether a stored request can be sent again as it was, and that request with a change."""

import re
from dataclasses import replace
from itertools import takewhile
from typing import Any

from introspection.replay.params import Change
from proxy.conversation.screening import NOT_STORED as HIDDEN
from proxy.records import Json, Round, to_json
from proxy.upstream.profile import LLAMA_SERVER, LLAMA_SWAP, Profile
from proxy.upstream.route import Route
from proxy.wire.dialects.base import RESULT_NOT_STORED
from proxy.wire.dialects.editor import Editor
from proxy.wire.dialects.editors import EDITORS
from proxy.wire.dialects.responses.read import INCLUDE_LOGPROBS
from proxy.wire.loose_json import as_object, as_objects, as_text
from proxy.wire.redact import NOT_STORED
from proxy.wire.stored_request import stored_body

_MEDIA = re.compile(r'\[(?:image|audio|video|file|document|pdf|media) not stored\]|"images":"\[not stored\]"')
_MEDIA_FIELDS = ("images", "image_data", "multimodal_data")
_SERVER_TOOLS = ("mcp", "web_search", "web_fetch", "code_interpreter", "code_execution", "file_search", "image_gen")
# These say how a reply is reported, and not what it is. They are asked for afresh, in the new server's own way.
_REPORTING = ("n_probs", "post_sampling_probs", "logprobs", "top_logprobs", "return_progress", "stream_options")
# Only a request's first choice is compared, and a slot means something only to the server that had it.
_DROPPED = (*_REPORTING, "n", "n_cmpl", "id_slot")
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "seed")
_PROMPTS_ONLY = ("completions", "native")


def why_unfaithful(round_: Round, change: Change, profile: Profile) -> str | None:
    """A key of the reasons in `pairs.py`, or None if it can be replayed."""
    if round_.context is None:
        return "no_request"
    if round_.error or not round_.finish_reason:
        return "unfinished"
    if round_.api in ("gemini", "lmstudio_chat"):
        return "other_api"
    settings, text = round_.settings, to_json([round_.context.system, round_.context.messages]).decode()
    kinds = [as_text(tool.get("type")) for tool in as_objects(round_.context.tools)]
    offers_server_tools = settings.get("mcp_servers") or any(kind.startswith(_SERVER_TOOLS) for kind in kinds)
    reasons = {
        "images": _MEDIA.search(text) or any(map(settings.get, _MEDIA_FIELDS)),
        "hidden": HIDDEN in text,
        "server_state": settings.get("previous_response_id") or settings.get("conversation"),
        "server_tools": offers_server_tools and profile not in (LLAMA_SERVER, LLAMA_SWAP),
        "no_setting": not _takes(round_, change),
        # Last, so that the setting is named only where it would have helped.
        "tool_results": RESULT_NOT_STORED in text,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _takes(round_: Round, change: Change) -> bool:
    if round_.api in _PROMPTS_ONLY:
        return change.system is None and change.thinking is None and change.thinking_budget is None
    return change.thinking_budget is None or round_.api not in ("ollama_chat", "ollama_generate")


def recorded_body(round_: Round) -> Json:
    """For a round that `why_unfaithful` lets pass."""
    body = {name: _kept(value) for name, value in round_.settings.items() if name not in _DROPPED}
    if isinstance(body.get("include"), list):
        body["include"] = [each for each in body["include"] if each != INCLUDE_LOGPROBS]
    if round_.api in ("chat", "completions") and "stream_options" in round_.settings:
        body["stream_options"] = {"include_usage": True}
    return stored_body(replace(round_, settings=body)) or {}


def _kept(value: Any) -> Any:
    """A server would refuse the placeholder for a setting's text, or act on it."""
    if isinstance(value, dict):
        return {name: _kept(item) for name, item in value.items() if item != NOT_STORED}
    return [_kept(item) for item in value if item != NOT_STORED] if isinstance(value, list) else value


def changed(body: Json, change: Change, route: Route) -> Json:
    """The model and the server are not its business."""
    api = route.dialect.api
    editor = route.editor or EDITORS["ollama_chat" if api == "ollama_generate" else "chat"]
    if change.system is not None:
        body = body | {"system": change.system} if api == "ollama_generate" else _with_system(body, change, editor)
    if sampling := {name: value for name, value in change.given.items() if name in _SAMPLING}:
        body = editor.with_sampling(body, sampling)
    if change.max_tokens:
        body = editor.with_limit(body, change.max_tokens)
    if change.thinking is not None:
        body = _with_thinking(body, change.thinking, route)
    return route.with_budget(body, change.thinking_budget) if change.thinking_budget else body


def _with_system(body: Json, change: Change, editor: Editor) -> Json:
    """Where the prompt has a field of its own, a developer's message beside it is part of the conversation."""
    field, history = editor.system_field, editor.history(body)
    leading = [] if body.get(field) else [*takewhile(lambda item: item.get("role") in ("system", "developer"), history)]
    if field and not leading:
        return {name: body[name] for name in body if name != field} | ({field: change.system} if change.system else {})
    first = [{"role": leading[0]["role"] if leading else "system", "content": change.system}] if change.system else []
    return body | {editor.history_field: [*first, *history[len(leading) :]]}


def _with_thinking(body: Json, thinks: bool, route: Route) -> Json:
    if route.dialect.api in ("ollama_chat", "ollama_generate"):
        return body | {"think": thinks}
    if not thinks:
        return route.without_thinking(body)
    if body.get("reasoning_effort") == "none":
        body = {name: body[name] for name in body if name != "reasoning_effort"}
    if route.server.profile.switches_by_effort:
        return body
    return body | {"chat_template_kwargs": as_object(body.get("chat_template_kwargs")) | {"enable_thinking": True}}
