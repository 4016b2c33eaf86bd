"""Editing Ollama's `/api/chat`."""

from collections.abc import Sequence
from datetime import UTC, datetime

from proxy.records import Json, ToolCall, to_json
from proxy.wire.dialects.chat.edit import ChatEditor
from proxy.wire.dialects.editor import Amendment, Step
from proxy.wire.loose_json import as_object, as_text, load_object
from proxy.wire.reply import Reply


class OllamaEditor(ChatEditor):
    def amend_stream(self, events: list[bytes], amendment: Amendment, reply: Reply) -> bytes:
        at = next((index for index, event in enumerate(events) if _parsed(event).get("done") is True), len(events))
        last = _parsed(events[at]) if at < len(events) else {}
        added: list[Json] = [{"content": amendment.text}] if amendment.text else []
        added += [{"tool_calls": _calls(amendment.calls)}] if amendment.calls else []
        lines = [_saying(reply, message) for message in added]
        # The closing line may bring the last of the text, and ours must come after it.
        if _says_something(last):
            lines.insert(0, _saying(reply, last["message"]) | {name: last[name] for name in last.keys() & {"logprobs"}})
            last.pop("logprobs", None)
        ending = {"message": _message({}), "done": True, "done_reason": _done_reason(last, amendment)}
        lines.append(_saying(reply, {}) | last | ending)
        return b"".join([*events[:at], *map(_line, lines), *events[at + 1 :]])

    def amend_whole(self, body: Json, amendment: Amendment) -> None:
        if instead := amendment.instead:
            thought = {"thinking": instead.reasoning} if instead.reasoning else {}
            body["message"] = _message({"content": instead.answer} | thought)
            body.pop("logprobs", None)
        message = body["message"]
        message["content"] = as_text(message.get("content")) + amendment.text
        if amendment.calls:
            message["tool_calls"] = _calls(amendment.calls)
        body["done_reason"] = _done_reason(body, amendment)

    def text_in(self, event: Json) -> str:
        return as_text(as_object(event.get("message")).get("content"))

    def text_of_events(self, events: list[bytes]) -> str:
        return "".join(self.text_in(_parsed(event)) for event in events)

    def starts_a_call(self, event: Json) -> bool:
        return bool(as_object(event.get("message")).get("tool_calls"))

    def retracted(self, events: list[bytes], reply: Reply) -> list[bytes]:
        kept = []
        for event in events:
            line = _parsed(event)
            if not self.text_in(line) and not self.starts_a_call(line):
                kept.append(event)
                continue
            line["message"].pop("tool_calls", None)
            line["message"]["content"] = ""
            line.pop("logprobs", None)
            if _says_something(line) or line.get("done"):
                kept.append(_line(line))
        return kept

    def step_items(self, step: Step) -> list[Json]:
        asking = _message({"content": step.text, "tool_calls": _calls(step.calls)})
        results = (
            {"role": "tool", "tool_name": call.name, "tool_call_id": call.id, "content": call.result}
            for call in step.calls
        )
        return [asking | ({"thinking": step.reasoning} if step.reasoning else {}), *results]

    def further_event(self, reply: Reply, reasoning: Json, text: str) -> bytes:
        thought = {"thinking": "".join(reasoning.values())} if reasoning else {}
        return _line(_saying(reply, {"content": text} | thought))

    def in_words(self, body: Json) -> Json:
        """It has no `tool_choice`."""
        return self.without_tools(body)

    def without_thinking(self, body: Json) -> Json:
        return body | {"think": False}

    def with_limit(self, body: Json, tokens: int) -> Json:
        return self.with_sampling(body, {"num_predict": tokens})

    def sampling(self, body: Json) -> Json:
        return as_object(body.get("options"))

    def with_sampling(self, body: Json, settings: Json) -> Json:
        return body | {"options": self.sampling(body) | settings}


def _parsed(event: bytes) -> Json:
    return load_object(event) or {}


def _line(value: Json) -> bytes:
    return to_json(value) + b"\n"


def _message(fields: Json) -> Json:
    return {"role": "assistant", "content": ""} | fields


def _saying(reply: Reply, fields: Json) -> Json:
    now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    return {"model": reply.model, "created_at": now, "message": _message(fields), "done": False}


def _says_something(line: Json) -> bool:
    return any(value for name, value in as_object(line.get("message")).items() if name != "role")


def _calls(calls: Sequence[ToolCall]) -> list[Json]:
    """Arguments are an object here. Ollama and its clients refuse anything else."""
    return [
        {
            "id": call.id,
            "function": {"index": index, "name": call.name, "arguments": load_object(call.arguments.encode()) or {}},
        }
        for index, call in enumerate(calls)
    ]


def _done_reason(last: Json, amendment: Amendment) -> str:
    """A reply that ends on calls has `stop` too."""
    if amendment.calls or amendment.completes:
        return "stop"
    return "length" if amendment.cut_off else as_text(last.get("done_reason")) or "stop"
