"""Editing `/v1/responses`, where added text must also be in every event that repeats the whole."""

from collections.abc import Iterator, Sequence

from proxy.records import Json, ToolCall, new_id
from proxy.wire.dialects.base import Tool
from proxy.wire.dialects.editor import Amendment, Editor, Step, named_event, parsed
from proxy.wire.loose_json import as_object, as_objects, as_text
from proxy.wire.reply import Reply

_TEXT_DONE, _PART_DONE, _ITEM_DONE = _ENDINGS = (
    "response.output_text.done",
    "response.content_part.done",
    "response.output_item.done",
)
# Where each kind of call has its arguments.
_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}


class ResponsesEditor(Editor):
    history_field = "input"
    system_field = "instructions"
    text_part = "input_text"
    result_field = "output"
    limit_fields = ("max_output_tokens",)

    def is_result(self, item: Json) -> bool:
        return as_text(item.get("type")).endswith("_call_output")

    def is_ending(self, event: Json) -> bool:
        return event.get("type") in _ENDINGS

    def text_in(self, event: Json) -> str:
        return as_text(event.get("delta")) if event.get("type") == "response.output_text.delta" else ""

    def starts_a_call(self, event: Json) -> bool:
        return as_object(event.get("item")).get("type") in _ARGUMENTS

    def retracted(self, events: list[bytes], reply: Reply) -> list[bytes]:
        values = [value for event in events if (value := parsed(event))]
        unsent = "".join(map(self.text_in, values))
        gone = {value["output_index"] for value in values if self.starts_a_call(value) and "output_index" in value}
        kept = []
        for value in values:
            is_arguments = as_text(value.get("type")).startswith(tuple(f"response.{kind}_" for kind in _ARGUMENTS))
            if self.text_in(value) or self.starts_a_call(value) or is_arguments:
                continue
            if "output_index" in value:  # SDKs count on items being numbered without a gap
                value["output_index"] -= sum(index < value["output_index"] for index in gone)
            output = as_objects(as_object(value.get("response")).get("output"))
            if output:
                value["response"]["output"] = [item for item in output if item.get("type") not in _ARGUMENTS]
            items = [*output, as_object(value.get("item"))]
            own = [value] if value.get("type") == _TEXT_DONE else [as_object(value.get("part"))]
            for holder in filter(None, (*own, *map(_last_text_part, items))):
                if "text" in holder:
                    holder["text"] = holder["text"].removesuffix(unsent)
            kept.append(named_event(value))
        return kept + [event for event in events if b"[DONE]" in event[:13]]

    def declared(self, tool: Tool) -> Json:
        described = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        return {"type": "function", **described, "strict": False}

    def step_items(self, step: Step) -> list[Json]:
        calls = (
            {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments} for c in step.calls
        )
        results = ({"type": "function_call_output", "call_id": call.id, "output": call.result} for call in step.calls)
        return [*([self._reply_item(step.text)] if step.text else []), *calls, *results]

    def joins(self, earlier: Json, item: Json) -> bool:
        is_call = as_text(item.get("type")).endswith("_call")
        if earlier.get("type") == "reasoning":
            return is_call or item.get("role") == "assistant"
        return is_call and (earlier.get("role") == "assistant" or as_text(earlier.get("type")).endswith("_call"))

    def following(self, body: Json, reply_id: str) -> Json:
        return body | {"previous_response_id": reply_id}

    def amend_stream(self, events: list[bytes], amendment: Amendment, reply: Reply) -> bytes:
        *values, last = [value for event in events if (value := parsed(event))]
        first_number = next((value["sequence_number"] for value in (*values, last) if "sequence_number" in value), None)
        output = last["response"].setdefault("output", [])
        text = amendment.text
        if text and _extend_held_message(values, text):
            _extend_output(output, text)
            text = ""
        for item in _new_items(text, amendment):
            values += _item_events(item, len(output))
            output.append(item)
        _settle(last["response"], amendment)
        ending = "completed" if amendment.completes else "incomplete" if amendment.cut_off else None
        values.append(last | {"type": f"response.{ending}"} if ending else last)
        if first_number is not None:
            values = [value | {"sequence_number": number} for number, value in enumerate(values, first_number)]
        return b"".join([*map(named_event, values), *(event for event in events if b"[DONE]" in event[:13])])

    def amend_whole(self, body: Json, amendment: Amendment) -> None:
        output = body.setdefault("output", [])
        if instead := amendment.instead:
            thought = [{"type": "reasoning_text", "text": instead.reasoning}]
            output[:] = [{"id": f"rs_{new_id()}", "type": "reasoning", "summary": [], "content": thought}]
            output[:] = output * bool(instead.reasoning) + [_message(instead.answer)] * bool(instead.answer)
        output += _new_items("" if _extend_output(output, amendment.text) else amendment.text, amendment)
        _settle(body, amendment)

    def _reply_item(self, text: str) -> Json:
        # llama-server refuses an assistant's item that does not name its type.
        return {"type": "message"} | super()._reply_item(text)


def _last_text_part(item: Json) -> Json | None:
    parts = as_objects(item.get("content")) if item.get("type") == "message" else []
    return parts[-1] if parts and "text" in parts[-1] else None


def _extend_output(output: list[Json], text: str) -> bool:
    part = next(filter(None, map(_last_text_part, reversed(output))), None)
    if part:
        part["text"] += text
    return part is not None


def _extend_held_message(values: list[Json], text: str) -> bool:
    dones = [v for v in values if v.get("type") == _ITEM_DONE and _last_text_part(as_object(v.get("item")))]
    if not dones:
        return False
    done, item = dones[-1], dones[-1]["item"]
    place = {"item_id": item.get("id"), "content_index": len(item["content"]) - 1}
    place |= {"output_index": done["output_index"]} if "output_index" in done else {}
    own = [
        value
        for value in values
        if value.get("type") in (_TEXT_DONE, _PART_DONE) and all(value.get(key, at) == at for key, at in place.items())
    ]
    delta = {"type": "response.output_text.delta", **place, "delta": text, "logprobs": []}
    values.insert(values.index([*own, done][0]), delta)
    for holder in (*(value.get("part", value) for value in own), item["content"][-1]):
        holder["text"] += text
    return True


def _message(text: str) -> Json:
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    return {"id": f"msg_{new_id()}", "type": "message", "role": "assistant", "status": "completed", "content": [part]}


def _call(call: ToolCall, tools: Sequence[Json]) -> Json:
    """A client finds the tool by the call's kind and namespace as well as by its name."""
    declared: list[tuple[Json, Json]] = [(tool, {}) for tool in tools]
    declared += [(tool, {"namespace": entry.get("name")}) for entry in tools for tool in as_objects(entry.get("tools"))]
    tool, place = next((each for each in declared if each[0].get("name") == call.name), ({}, {}))
    kind = "custom_tool_call" if tool.get("type") == "custom" else "function_call"
    fields = {"call_id": call.id, "name": call.name, _ARGUMENTS[kind]: call.arguments}
    return {"id": f"fc_{new_id()}", "type": kind, "status": "completed", **fields, **place}


def _new_items(text: str, amendment: Amendment) -> list[Json]:
    return [*([_message(text)] if text else []), *(_call(call, amendment.tools) for call in amendment.calls)]


def _item_events(item: Json, index: int) -> Iterator[Json]:
    place = {"item_id": item["id"], "output_index": index}
    empty: Json = {"content": []} if item["type"] == "message" else {_ARGUMENTS[item["type"]]: ""}
    yield {
        "type": "response.output_item.added",
        "output_index": index,
        "item": item | empty | {"status": "in_progress"},
    }
    if item["type"] == "message":
        part, place = item["content"][0], place | {"content_index": 0}
        yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
        yield {"type": "response.output_text.delta", **place, "delta": part["text"], "logprobs": []}
        yield {"type": _TEXT_DONE, **place, "text": part["text"], "logprobs": []}
        yield {"type": _PART_DONE, **place, "part": part}
    else:
        field = _ARGUMENTS[item["type"]]
        yield {"type": f"response.{item['type']}_{field}.delta", **place, "delta": item[field]}
        yield {"type": f"response.{item['type']}_{field}.done", **place, "name": item["name"], field: item[field]}
    yield {"type": _ITEM_DONE, "output_index": index, "item": item}


def _settle(response: Json, amendment: Amendment) -> None:
    if amendment.completes:
        response |= {"status": "completed", "incomplete_details": None}
    elif amendment.cut_off:
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
