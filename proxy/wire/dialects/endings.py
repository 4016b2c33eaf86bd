"""Endings for a stream that we hung up on. Each is what its API sends at a token limit, which clients know."""

import time
from collections.abc import Callable, Iterator

from proxy.records import Api, Json, new_id
from proxy.wire.dialects.editor import Amendment, named_event
from proxy.wire.dialects.editors import EDITORS
from proxy.wire.loose_json import as_object
from proxy.wire.reply import Reply

_CUT_OFF = Amendment(cut_off=True)


def _chat(reply: Reply) -> Iterator[bytes]:
    reply.id = reply.id or f"chatcmpl-{new_id()}"
    yield EDITORS["chat"].amend_stream([], _CUT_OFF, reply)
    yield b"data: [DONE]\n\n"


def _ollama(reply: Reply) -> Iterator[bytes]:
    yield EDITORS["ollama_chat"].amend_stream([], _CUT_OFF, reply)


def _messages(reply: Reply) -> Iterator[bytes]:
    if not reply.id:
        message = {"id": f"msg_{new_id()}", "type": "message", "role": "assistant", "model": reply.model, "content": []}
        usage = {"input_tokens": 0, "output_tokens": 0}
        yield named_event({"type": "message_start", "message": message | {"stop_reason": None, "usage": usage}})
    for index in [index for index in reply.blocks if index not in reply.closed_blocks]:
        yield named_event({"type": "content_block_stop", "index": index})
    # The API requires a count, and the server has given none.
    delta = {"stop_reason": "max_tokens", "stop_sequence": None}
    yield named_event({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 0}})
    yield named_event({"type": "message_stop"})


def _responses(reply: Reply) -> Iterator[bytes]:
    response: Json = {"id": reply.id or f"resp_{new_id()}", "object": "response", "model": reply.model, "output": []}
    response |= {"created_at": int(time.time())}
    events: list[Json] = []
    if not reply.id:
        events.append({"type": "response.created", "response": response | {"status": "in_progress"}})
    output = []
    for index, (event, start) in enumerate(reply.items.values()):
        item = as_object(event.get("item"))
        if event.get("type") != "response.output_item.done":
            if item.get("type") not in ("message", "reasoning"):
                continue  # a client would run half a call
            events += _item_endings(item := _as_written(item, reply, start), index)
        output.append(item)
    why = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": output}
    events.append({"type": "response.incomplete", "response": response | why})
    if reply.sequence_number is not None:
        events = [event | {"sequence_number": n} for n, event in enumerate(events, reply.sequence_number + 1)]
    return map(named_event, events)


def _as_written(item: Json, reply: Reply, start: int) -> Json:
    deltas = reply.choices[0].deltas[start:]
    part: Json = {"type": "reasoning_text", "text": "".join(delta.reasoning for delta in deltas)}
    if item["type"] == "message":
        part = {"type": "output_text", "text": "".join(delta.content for delta in deltas), "annotations": []}
    return item | {"status": "incomplete", "content": [part]}


def _item_endings(item: Json, index: int) -> Iterator[Json]:
    if item["type"] == "message":
        place, part = {"item_id": item.get("id"), "output_index": index, "content_index": 0}, item["content"][0]
        yield {"type": "response.output_text.done", **place, "text": part["text"], "logprobs": []}
        yield {"type": "response.content_part.done", **place, "part": part}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


ENDINGS: dict[Api, Callable[[Reply], Iterator[bytes]]] = {
    "chat": _chat,
    "ollama_chat": _ollama,
    "messages": _messages,
    "responses": _responses,
}
