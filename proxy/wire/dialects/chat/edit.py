"""Editing `/v1/chat/completions`."""

import time
from collections.abc import Sequence

import orjson

from proxy.records import Json, ToolCall
from proxy.wire.dialects.base import Tool
from proxy.wire.dialects.editor import Amendment, Editor, Step, parsed
from proxy.wire.loose_json import as_object, as_objects, as_text, text_of
from proxy.wire.reply import Reply
from proxy.wire.sse import payload


class ChatEditor(Editor):
    limit_fields = ("max_tokens", "max_completion_tokens", "n_predict")

    def amend_stream(self, events: list[bytes], amendment: Amendment, reply: Reply) -> bytes:
        at = next((index for index, event in enumerate(events) if _closes(event)), len(events))
        last = parsed(events[at]) if at < len(events) else {}
        after = events[at + 1 :] if last else events[at:]
        head = _head(reply) | {key: value for key, value in last.items() if key not in ("usage", "timings")}
        choice = next(iter(as_objects(last.get("choices"))), {"index": 0})
        deltas: list[Json] = [{"content": amendment.text}] if amendment.text else []
        deltas += [{"tool_calls": [{"index": index} | call]} for index, call in enumerate(_calls(amendment.calls))]
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        # Some servers put the last of the text on the finishing chunk, and ours must come after it.
        if choice.get("delta"):
            choices.insert(0, choice | {"finish_reason": None})
        ending = {"index": 0, "delta": {}, "finish_reason": _finish_reason(choice, amendment)}
        chunks = [*(head | {"choices": [each]} for each in choices), head | last | {"choices": [ending]}]
        after = [_with_finish_reason(event, _finish_reason(choice, amendment)) for event in after]
        return b"".join([*events[:at], *map(_event, chunks), *after])

    def amend_whole(self, body: Json, amendment: Amendment) -> None:
        choice = body["choices"][0]
        message = choice["message"]
        if instead := amendment.instead:
            field = "reasoning" if "reasoning" in message else "reasoning_content"
            thought = {field: instead.reasoning} if instead.reasoning else {}
            message = choice["message"] = {"role": "assistant", "content": instead.answer} | thought
            choice |= {"logprobs": None} if "logprobs" in choice else {}
        if isinstance(message.get("content"), list):
            message["content"].append({"type": "text", "text": amendment.text})
        elif amendment.text:
            message["content"] = as_text(message.get("content")) + amendment.text
        if amendment.calls:
            message["tool_calls"] = _calls(amendment.calls)
        choice["finish_reason"] = _finish_reason(choice, amendment)

    def text_in(self, event: Json) -> str:
        return text_of(_delta(event).get("content"), "")

    def starts_a_call(self, event: Json) -> bool:
        return bool(_delta(event).get("tool_calls"))

    def retracted(self, events: list[bytes], reply: Reply) -> list[bytes]:
        kept = []
        for event in events:
            chunk = parsed(event)
            if not self.text_in(chunk) and not self.starts_a_call(chunk):
                kept.append(event)
                continue
            choice = chunk["choices"][0]
            choice["delta"] = {k: v for k, v in choice["delta"].items() if k not in ("content", "tool_calls")}
            choice.pop("logprobs", None)
            if choice["delta"] or choice.get("finish_reason"):
                kept.append(_event(chunk))
        return kept

    def declared(self, tool: Tool) -> Json:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        return {"type": "function", "function": function}

    def step_items(self, step: Step) -> list[Json]:
        asking = {"role": "assistant", "content": step.text, "tool_calls": _calls(step.calls)}
        results = ({"role": "tool", "tool_call_id": call.id, "content": call.result} for call in step.calls)
        return [asking | ({"reasoning_content": step.reasoning} if step.reasoning else {}), *results]

    def further_event(self, reply: Reply, reasoning: Json, text: str) -> bytes:
        delta = reasoning | ({"content": text} if text else {})
        return _event(_head(reply) | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})

    def empty_event(self, reply: Reply) -> bytes:
        return self.further_event(reply, {}, "")


def _head(reply: Reply) -> Json:
    return {"id": reply.id, "object": "chat.completion.chunk", "created": int(time.time()), "model": reply.model}


def _delta(chunk: Json) -> Json:
    return as_object(next(iter(as_objects(chunk.get("choices"))), {}).get("delta"))


def _event(chunk: Json) -> bytes:
    return b"data: %b\n\n" % orjson.dumps(chunk)


def _closes(event: bytes) -> bool:
    finishes = any(as_object(choice).get("finish_reason") for choice in as_objects(parsed(event).get("choices")))
    return finishes or (payload(event) or b"").startswith(b"[DONE]")


def _with_finish_reason(event: bytes, reason: str) -> bytes:
    """Some servers repeat it with the usage, and a client believes the last that it hears."""
    chunk = parsed(event)
    stale = [each for each in as_objects(chunk.get("choices")) if each.get("finish_reason") not in (None, reason)]
    for choice in stale:
        choice["finish_reason"] = reason
    return _event(chunk) if stale else event


def _calls(calls: Sequence[ToolCall]) -> list[Json]:
    return [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in calls
    ]


def _finish_reason(choice: Json, amendment: Amendment) -> str:
    if amendment.calls:
        return "tool_calls"
    if amendment.cut_off:
        return "length"
    return "stop" if amendment.completes else as_text(choice.get("finish_reason")) or "stop"
