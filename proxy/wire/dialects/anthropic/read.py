"""`/v1/messages`, Anthropic's API."""

from typing import ClassVar

from proxy.records import Api, Context, Json, ToolCall
from proxy.wire.dialects.base import RESULT_NOT_STORED, ROLES, Dialect, Message, Request, is_constrained, read_tools
from proxy.wire.loose_json import as_count, as_json_text, as_object, as_objects, as_text, text_of
from proxy.wire.reply import Delta, Reply

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    413: "request_too_large",
}


class Messages(Dialect):
    api: ClassVar[Api] = "messages"
    context_fields = ("system", "messages", "tools")

    def read_request(self, body: Json) -> Request:
        messages = [Message("system", system)] if (system := text_of(body.get("system"))) else []
        for item in as_objects(body.get("messages")):
            blocks = as_objects(item.get("content"))
            results = [block for block in blocks if block.get("type") == "tool_result"]
            messages += [Message("tool", _result_text(r), call_id=as_text(r.get("tool_use_id"))) for r in results]
            text = text_of(item.get("content"))
            if text or not results:
                calls = [_call(block) for block in blocks if block.get("type") == "tool_use"]
                messages.append(Message(ROLES.get(as_text(item.get("role")), "user"), text, calls))
        output_format = as_object(body.get("output_config")).get("format") or body.get("output_format")
        return Request(
            body,
            messages,
            read_tools(body.get("tools")),
            max_tokens=as_count(body.get("max_tokens")),
            constrained=is_constrained(body, output_format),
        )

    def context(self, body: Json, keep_results: bool) -> Context:
        messages = [
            item | {"content": [_stored_block(block, keep_results) for block in as_objects(item["content"])]}
            if isinstance(item.get("content"), list)
            else item
            for item in as_objects(body.get("messages"))
        ]
        return Context(body.get("system"), messages, as_objects(body.get("tools")))

    def read_event(self, event: Json, reply: Reply) -> None:
        kind, choice = event.get("type"), reply.choices[0]
        delta = as_object(event.get("delta"))
        if kind == "content_block_delta" and "partial_json" in delta:
            if choice.calls:
                choice.add_call(event.get("index"), "", "", as_text(delta["partial_json"]))
        elif kind == "content_block_delta":
            choice.deltas.append(Delta(as_text(delta.get("thinking")), as_text(delta.get("text"))))
        elif kind == "content_block_start":
            block = as_object(event.get("content_block"))
            reply.blocks[as_count(event.get("index")) or 0] = as_text(block.get("type"))
            _read_block(event.get("index"), block, reply)
        elif kind == "content_block_stop":
            reply.closed_blocks.add(as_count(event.get("index")) or 0)
        elif kind == "message_start":
            reply.describe(as_object(event.get("message")))
            _read_usage(as_object(event.get("message")), reply)
        elif kind == "message_delta":
            _read_usage(event, reply)
            _read_ending(delta, reply)
        elif kind == "message_stop":
            reply.closing = reply.ended = True

    def read_whole(self, body: Json, reply: Reply) -> None:
        reply.describe(body)
        for index, block in enumerate(as_objects(body.get("content"))):
            _read_block(index, block, reply)
        _read_usage(body, reply)
        _read_ending(body, reply)

    def error_body(self, status: int, kind: str, message: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def error_event(self, body: Json, in_place_of: bytes = b"") -> bytes:
        return b"event: error\n" + super().error_event(body)


def _call(block: Json) -> ToolCall:
    return ToolCall(as_text(block.get("name")), as_json_text(block.get("input") or None), as_text(block.get("id")))


def _result_text(block: Json) -> str:
    text = text_of(block.get("content"))
    return f"Error: {text}" if block.get("is_error") and not text.lower().startswith("error") else text


def _stored_block(block: Json, keep_results: bool) -> Json:
    # Cache marks move with every request, so with them no message would be stored just once.
    stored = {key: value for key, value in block.items() if key != "cache_control"}
    is_result = as_text(block.get("type")).endswith("tool_result")
    return stored | {"content": RESULT_NOT_STORED} if is_result and not keep_results else stored


def _read_block(index: object, block: Json, reply: Reply) -> None:
    choice = reply.choices[0]
    if block.get("type") == "tool_use":
        call = _call(block)
        choice.add_call(index, call.id, call.name, call.arguments)
        choice.deltas.append(Delta(with_call=True))
    elif block.get("thinking") or block.get("text"):
        choice.deltas.append(Delta(as_text(block.get("thinking")), as_text(block.get("text"))))


def _read_ending(holder: Json, reply: Reply) -> None:
    choice = reply.choices[0]
    if reason := as_text(holder.get("stop_reason")):
        choice.finish_reason = _FINISH_REASONS.get(reason, reason)
        reply.closing = True
        for call in choice.calls:
            if not any(call.pieces):
                call.pieces = ["{}"]


def _read_usage(holder: Json, reply: Reply) -> None:
    usage = as_object(holder.get("usage"))
    reply.count(completion_tokens=usage.get("output_tokens"), cached_tokens=usage.get("cache_read_input_tokens"))
    if as_count(usage.get("input_tokens")) is not None:
        shares = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        reply.count(prompt_tokens=sum(as_count(usage.get(share)) or 0 for share in shares))
