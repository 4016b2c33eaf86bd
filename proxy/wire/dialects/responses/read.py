"""`/v1/responses`."""

from typing import ClassVar

from proxy.records import Api, Context, Json, ToolCall
from proxy.upstream.profile import Profile
from proxy.wire.dialects.base import (
    RESULT_NOT_STORED,
    ROLES,
    Dialect,
    Message,
    Request,
    Withheld,
    is_constrained,
    read_tools,
)
from proxy.wire.loose_json import as_count, as_json_text, as_object, as_objects, as_text, text_of
from proxy.wire.probabilities import read_entries
from proxy.wire.reply import Choice, Delta, Reply

INCLUDE_LOGPROBS = "message.output_text.logprobs"
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_REASONING_DELTAS = (
    "response.reasoning_text.delta",
    "response.reasoning_summary_text.delta",
    "response.reasoning.delta",
)


class Responses(Dialect):
    api: ClassVar[Api] = "responses"
    context_fields = ("instructions", "input", "tools")

    def read_request(self, body: Json) -> Request:
        messages = [Message("system", instructions)] if (instructions := text_of(body.get("instructions"))) else []
        for item in _items(body):
            if _is_result(item):
                messages.append(Message("tool", text_of(item.get("output")), call_id=as_text(item.get("call_id"))))
            elif _is_call(item):
                if not messages or messages[-1].role != "assistant":
                    messages.append(Message("assistant", ""))
                messages[-1].calls = [*messages[-1].calls, _call(item)]
            elif "role" in item:
                messages.append(Message(ROLES.get(as_text(item["role"]), "user"), text_of(item.get("content"))))
        return Request(
            body,
            messages,
            read_tools(body.get("tools")),
            max_tokens=as_count(body.get("max_output_tokens")),
            constrained=is_constrained(body, as_object(body.get("text")).get("format")),
            previous_reply=as_text(body.get("previous_response_id")),
        )

    def context(self, body: Json, keep_results: bool) -> Context:
        items = [item if keep_results else _without_result(item) for item in _items(body)]
        return Context(body.get("instructions"), items, as_objects(body.get("tools")))

    def read_event(self, event: Json, reply: Reply) -> None:
        kind, choice = event.get("type"), reply.choices[0]
        item, reply.sequence_number = as_object(event.get("item")), as_count(event.get("sequence_number"))
        if item:
            reply.items[as_text(item.get("id") or item.get("call_id"))] = event, len(choice.deltas)
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            choice.deltas.append(Delta("", as_text(event.get("delta")), read_entries(event.get("logprobs"))))
        elif kind in _REASONING_DELTAS:
            choice.deltas.append(Delta(as_text(event.get("delta"))))
        elif kind == "response.reasoning_summary_part.added" and event.get("summary_index"):
            choice.deltas.append(Delta("\n\n"))
        elif kind == "response.output_item.added" and _is_call(item):
            call = _call(item)
            choice.add_call(item.get("id") or call.id, call.id, call.name, call.arguments)
        elif kind in ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"):
            choice.add_call(event.get("item_id"), "", "", as_text(event.get("delta")))
            choice.deltas.append(Delta(with_call=True))
        elif kind == "response.output_item.done" and _is_call(item):
            _settle_call(item, choice)
        elif kind == "response.created":
            reply.describe(as_object(event.get("response")))
        elif kind in _ENDINGS:
            # llama-server puts them beside the response in a stream.
            reply.time(event.get("timings"))
            self.read_whole(as_object(event.get("response")), reply)
        elif kind == "error":
            reply.fail(event)

    def read_whole(self, body: Json, reply: Reply) -> None:
        reply.describe(body)
        choice = reply.choices[0]
        # The closing event repeats the whole reply, and some servers send parts of it nowhere else.
        thought, said = any(d.reasoning for d in choice.deltas), any(d.content for d in choice.deltas)
        calls_streamed = bool(choice.calls)
        for number, item in enumerate(as_objects(body.get("output"))):
            if item.get("type") == "reasoning" and not thought:
                choice.deltas.append(Delta(text_of(item.get("content"), "") or text_of(item.get("summary"), "\n\n")))
            elif item.get("type") == "message" and not said:
                for part in as_objects(item.get("content")):
                    text = as_text(part.get("text") or part.get("refusal"))
                    choice.deltas.append(Delta("", text, read_entries(part.get("logprobs"))))
            elif _is_call(item) and not calls_streamed:
                call = _call(item)
                choice.add_call(number, call.id, call.name, call.arguments)
        if "timings" in body:
            reply.time(body["timings"])
        usage = as_object(body.get("usage"))
        reply.count(
            prompt_tokens=usage.get("input_tokens"),
            completion_tokens=usage.get("output_tokens"),
            cached_tokens=as_object(usage.get("input_tokens_details")).get("cached_tokens"),
            reasoning_tokens=as_object(usage.get("output_tokens_details")).get("reasoning_tokens"),
        )
        reply.closing = reply.ended = True
        if body.get("status") == "failed":
            reply.fail(body.get("error"))
        elif body.get("status") == "incomplete":
            reason = as_text(as_object(body.get("incomplete_details")).get("reason"))
            choice.finish_reason = "length" if reason in ("", "max_output_tokens") else reason
        else:
            choice.finish_reason = "tool_calls" if choice.calls else "stop"

    def ask_for_probs(self, body: Json, server: Profile, top: int) -> Json | None:
        included = body["include"] if isinstance(body.get("include"), list) else []
        if INCLUDE_LOGPROBS in included:
            return {}
        if self.api in server.apis_without_probs:
            return None
        return {"include": [*included, INCLUDE_LOGPROBS], "top_logprobs": body.get("top_logprobs") or top}

    def withhold(self, event: Json, added: Json) -> Withheld:
        if "include" not in added:
            return "nothing"
        response = as_object(event.get("response")) or event
        items = [as_object(event.get("item")), *as_objects(response.get("output"))]
        parts = [part for item in items for part in as_objects(item.get("content"))]
        holders = [holder for holder in (event, as_object(event.get("part")), *parts) if holder.get("logprobs")]
        for holder in holders:
            holder["logprobs"] = []
        return "part" if holders else "nothing"

    def error_event(self, body: Json, in_place_of: bytes = b"") -> bytes:
        """OpenAI's SDK raises on `error`. Codex reads only the failed response, and retries a `server_error`."""
        error = as_object(body.get("error"))
        code = "invalid_prompt" if error.get("code") in range(400, 500) else "server_error"
        failed = {"object": "response", "status": "failed", "output": [], "error": error | {"code": code}}
        return b"event: response.failed\n" + super().error_event({"type": "response.failed", "response": failed} | body)


def _items(body: Json) -> list[Json]:
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else as_objects(given)


def _is_result(item: Json) -> bool:
    return as_text(item.get("type")).endswith("_call_output")


def _without_result(item: Json) -> Json:
    """A tool that the server ran has its result in the call's own item."""
    if not as_text(item.get("type")).endswith(("_call", "_call_output")):
        return item
    return item | {key: RESULT_NOT_STORED for key in ("output", "outputs", "result", "results") if item.get(key)}


def _is_call(item: Json) -> bool:
    return item.get("type") in ("function_call", "custom_tool_call")


def _call(item: Json) -> ToolCall:
    arguments = as_json_text(item.get("arguments", item.get("input")))
    return ToolCall(as_text(item.get("name")), arguments, as_text(item.get("call_id")))


def _settle_call(item: Json, choice: Choice) -> None:
    """A finished item has the whole arguments, whether or not they were streamed."""
    done = _call(item)
    same = (call for call in reversed(choice.calls) if call.name == done.name and call.id == done.id)
    if (streamed := next(same, None)) is None:
        choice.add_call(item.get("id") or done.id, done.id, done.name, done.arguments)
    elif done.id or not any(streamed.pieces):
        streamed.pieces = [done.arguments]
