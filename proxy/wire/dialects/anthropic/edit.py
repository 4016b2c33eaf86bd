"""Editing `/v1/messages`."""

import math
from typing import ClassVar

from proxy.records import Json, ToolCall
from proxy.wire.dialects.base import Tool
from proxy.wire.dialects.editor import Amendment, Editor, Step, named_event, parsed
from proxy.wire.loose_json import as_object, as_text, load_object
from proxy.wire.reply import Reply


class MessagesEditor(Editor):
    system_field = "system"
    no_tool: ClassVar[str | Json] = {"type": "none"}

    def is_result(self, item: Json) -> bool:
        return item.get("type") == "tool_result"

    def text_in(self, event: Json) -> str:
        return as_text(as_object(event.get("delta")).get("text"))

    def starts_a_call(self, event: Json) -> bool:
        return as_object(event.get("content_block")).get("type") == "tool_use"

    def retracted(self, events: list[bytes], reply: Reply) -> list[bytes]:
        # SDKs count on blocks being numbered without a gap, so those after a call go too.
        first_call = min((index for index, kind in reply.blocks.items() if kind == "tool_use"), default=math.inf)
        reply.blocks = {index: kind for index, kind in reply.blocks.items() if index < first_call}
        values = zip(events, map(parsed, events), strict=True)
        return [event for event, value in values if value.get("index", -1) < first_call and not self.text_in(value)]

    def declared(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.schema}

    def step_items(self, step: Step) -> list[Json]:
        said = [{"type": "text", "text": step.text}] if step.text else []
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": call.result} for call in step.calls]
        return [
            {"role": "assistant", "content": [*said, *map(_tool_use, step.calls)]},
            {"role": "user", "content": results},
        ]

    def is_ending(self, event: Json) -> bool:
        return event.get("type") == "content_block_stop"

    def empty_event(self, reply: Reply) -> bytes:
        return named_event({"type": "ping"})

    def has_budget(self, body: Json) -> bool:
        thinking = as_object(body.get("thinking"))
        return "budget_tokens" in thinking or thinking.get("type") == "disabled"

    def with_budget(self, body: Json, tokens: int) -> Json:
        if tokens < 0:
            return {name: value for name, value in body.items() if name != "thinking"}
        return body | {"thinking": as_object(body.get("thinking")) | {"type": "enabled", "budget_tokens": tokens}}

    def amend_stream(self, events: list[bytes], amendment: Amendment, reply: Reply) -> bytes:
        text, out = amendment.text, []
        last_text = max((index for index, kind in reply.blocks.items() if kind == "text"), default=None)
        for event in events:
            value = parsed(event)
            if text and value.get("type") == "content_block_stop" and value.get("index") == last_text:
                out.append(_delta(value["index"], {"type": "text_delta", "text": text}))
                text = ""
            elif value.get("type") == "message_delta":
                blocks: list[tuple[Json, Json]] = []
                if text:
                    blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": text}))
                for call in amendment.calls:
                    whole = {"type": "input_json_delta", "partial_json": call.arguments}
                    blocks.append((_tool_use(call) | {"input": {}}, whole))
                for index, (block, delta) in enumerate(blocks, max(reply.blocks, default=-1) + 1):
                    out.append(named_event({"type": "content_block_start", "index": index, "content_block": block}))
                    out += (_delta(index, delta), named_event({"type": "content_block_stop", "index": index}))
                _settle(value["delta"], amendment)
                event = named_event(value)
            out.append(event)
        return b"".join(out)

    def amend_whole(self, body: Json, amendment: Amendment) -> None:
        blocks = body["content"]
        if instead := amendment.instead:
            blocks[:] = [{"type": "thinking", "thinking": instead.reasoning, "signature": ""}] * bool(instead.reasoning)
            blocks += [{"type": "text", "text": instead.answer}] * bool(instead.answer)
        if blocks and blocks[-1].get("type") == "text":
            blocks[-1]["text"] += amendment.text
        elif amendment.text:
            blocks.append({"type": "text", "text": amendment.text})
        blocks += map(_tool_use, amendment.calls)
        _settle(body, amendment)


def _delta(index: int, delta: Json) -> bytes:
    return named_event({"type": "content_block_delta", "index": index, "delta": delta})


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": load_object(call.arguments.encode()) or {}}


def _settle(holder: Json, amendment: Amendment) -> None:
    if amendment.calls or amendment.completes:
        holder["stop_reason"] = "tool_use" if amendment.calls else "end_turn"
    elif amendment.cut_off:
        holder["stop_reason"] = "max_tokens"
