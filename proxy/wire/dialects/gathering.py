"""Makes one body of a stream, for a client that asked for none while we asked for one in order to watch it."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from proxy.records import Api, Json, to_json
from proxy.wire.dialects.base import Dialect
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text, load_object
from proxy.wire.reply import Reply


def as_a_stream(body: Json, api: Api) -> Json | None:
    """None where the gathered body would lack something that the client asked for."""
    if any(map(body.get, ("logprobs", "n_probs", "audio", "background", "verbose"))):
        return None
    return body | {"stream": True} | ({"stream_options": {"include_usage": True}} if api == "chat" else {})


def gathered(dialect: Dialect, stream: bytes, reply: Reply) -> bytes:
    splitter = dialect.framing.splitter()
    payloads = map(dialect.framing.payload, [*splitter.feed(stream), splitter.end()])
    events = [event for data in payloads if data and (event := load_object(data))]
    return to_json(_GATHERERS[dialect.api](events, reply))


def _joined(deltas: Iterable[Json]) -> Json:
    """Texts and lists are put end to end. Of any other value the last counts."""
    values = defaultdict(list)
    for delta in deltas:
        for name, value in delta.items():
            if value is not None:
                values[name].append(value)
    whole = {name: pieces[-1] for name, pieces in values.items()}
    for name, pieces in values.items():
        if all(isinstance(piece, str) for piece in pieces):
            whole[name] = "".join(pieces)
        elif all(isinstance(piece, list) for piece in pieces):
            whole[name] = [item for piece in pieces for item in piece]
    return whole


def _latest(objects: Iterable[Json]) -> Json:
    return {name: value for each in objects for name, value in each.items() if value is not None}


def _chat(events: list[Json], reply: Reply) -> Json:
    choices = [choice for event in events for choice in as_objects(event.get("choices"))]
    message = {"content": ""} | _joined(as_object(choice.get("delta")) for choice in choices) | {"role": "assistant"}
    if calls := reply.choices[0].calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": "".join(call.pieces)}}
            for call in calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": reply.choices[0].finish_reason or "stop"}
    return _latest(events) | {"object": "chat.completion", "choices": [choice]}


def _ollama(events: list[Json], reply: Reply) -> Json:
    message = _joined(as_object(event.get("message")) for event in events)
    return _latest(events) | {"message": message | {"role": "assistant"}}


def _responses(events: list[Json], reply: Reply) -> Json:
    return next((as_object(event["response"]) for event in reversed(events) if "response" in event), {})


def _messages(events: list[Json], reply: Reply) -> Json:
    message: Json = {}
    pieces: defaultdict[int | None, list[Json]] = defaultdict(list)
    for event in events:
        kind, delta = event.get("type"), as_object(event.get("delta"))
        if kind == "message_start":
            message = as_object(event.get("message"))
        elif kind == "message_delta":
            message |= delta | {"usage": as_object(message.get("usage")) | as_object(event.get("usage"))}
        elif kind in ("content_block_start", "content_block_delta"):
            delta.pop("type", None)
            pieces[as_count(event.get("index"))].append(as_object(event.get("content_block")) or delta)
    blocks = list(map(_joined, pieces.values()))
    for block in blocks:
        if block.get("type") == "tool_use" or "partial_json" in block:
            block["input"] = load_object(as_text(block.pop("partial_json", "")).encode()) or block.get("input") or {}
    return message | {"content": blocks}


_GATHERERS: dict[Api, Callable[[list[Json], Reply], Json]] = {
    "chat": _chat,
    "ollama_chat": _ollama,
    "responses": _responses,
    "messages": _messages,
}
