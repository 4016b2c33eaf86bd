"""LM Studio's own `/api/v1/chat`. The server keeps the history, and runs the tools itself."""

from typing import ClassVar

from proxy.records import Api, Context, Json, Round
from proxy.wire.dialects.base import Dialect, Message, Request
from proxy.wire.loose_json import as_count, as_json_text, as_object, as_objects, as_text
from proxy.wire.reply import Choice, Delta, PartialCall, Reply


class LMStudioRequest(Request):
    @property
    def thinking_off(self) -> bool:
        return self.body.get("reasoning") == "off"


class LMStudioChat(Dialect):
    api: ClassVar[Api] = "lmstudio_chat"
    context_fields = ("system_prompt", "input")

    def read_request(self, body: Json) -> Request:
        messages = [Message("system", system)] if (system := as_text(body.get("system_prompt"))) else []
        # `text` is that of the note which is stored in place of an image.
        texts = (as_text(part.get("content") or part.get("text")) for part in _input(body))
        return LMStudioRequest(
            body,
            [*messages, Message("user", "\n".join(filter(None, texts)))],
            max_tokens=Round.limit_in(body),
            previous_reply=as_text(body.get("previous_response_id")),
        )

    def context(self, body: Json, keep_results: bool) -> Context:
        return Context(body.get("system_prompt"), _input(body))

    def read_event(self, event: Json, reply: Reply) -> None:
        kind = as_text(event.get("type"))
        if kind == "chat.end":
            self.read_whole(as_object(event.get("result")), reply)
        elif kind == "chat.start":
            reply.model = as_text(event.get("model_instance_id"))
        else:
            _read_part(kind, event, reply.choices[0])

    def read_whole(self, body: Json, reply: Reply) -> None:
        reply.id = as_text(body.get("response_id"))
        reply.model = as_text(body.get("model_instance_id")) or reply.model
        choice = reply.choices[0]
        if not choice.deltas:  # a stream's last event repeats it all
            for item in as_objects(body.get("output")):
                _read_part(as_text(item.get("type")), item, choice)
        stats = as_object(body.get("stats"))
        reply.count(
            prompt_tokens=stats.get("input_tokens"),
            completion_tokens=stats.get("total_output_tokens"),
            reasoning_tokens=stats.get("reasoning_output_tokens"),
        )
        reply.timings = _timings(stats)
        choice.finish_reason = "stop" if "output" in body and not reply.error else None
        reply.closing = reply.ended = True


def _input(body: Json) -> list[Json]:
    given = body.get("input")
    return [{"type": "text", "content": given}] if isinstance(given, str) else as_objects(given)


def _read_part(kind: str, part: Json, choice: Choice) -> None:
    """An event of a stream, or an item of a whole reply."""
    if kind in ("reasoning", "reasoning.delta", "message", "message.delta"):
        if text := as_text(part.get("content")):
            choice.end_round_after_calls()
            choice.deltas.append(Delta(reasoning=text) if kind.startswith("reasoning") else Delta(content=text))
    elif kind.startswith("tool_call") or kind == "invalid_tool_call":
        call, failed = _open_call(choice), as_object(part.get("metadata"))
        call.name = as_text(part.get("tool") or failed.get("tool_name")) or call.name
        if (arguments := part.get("arguments", failed.get("arguments"))) is not None:
            call.pieces = [as_json_text(arguments)]
        if kind in ("tool_call", "tool_call.success"):
            call.result = as_json_text(part.get("output"))
        elif kind in ("invalid_tool_call", "tool_call.failure"):
            call.result = f"Error: {as_text(part.get('reason')) or 'the call was invalid'}"


def _open_call(choice: Choice) -> PartialCall:
    """Calls have no ids. One follows another, and ends with its result."""
    if not choice.calls or choice.calls[-1].result is not None:
        choice.calls.append(PartialCall("", "", by_server=True))
        choice.deltas.append(Delta(with_call=True))
    return choice.calls[-1]


def _timings(stats: Json) -> Json:
    """Under llama-server's names, by which timings are read everywhere else."""
    timings: Json = {}
    if isinstance(speed := stats.get("tokens_per_second"), int | float):
        timings = {"predicted_n": as_count(stats.get("total_output_tokens")) or 0, "predicted_per_second": speed}
    if isinstance(load_s := stats.get("model_load_time_seconds"), int | float):
        timings["load_ms"] = 1000 * load_s
    return timings
