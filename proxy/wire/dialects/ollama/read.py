"""Ollama's own `/api/chat` and `/api/generate`, which stream JSON lines."""

from typing import ClassVar

from proxy.records import Api, Context, Json, Round, to_json
from proxy.upstream.profile import Profile
from proxy.wire.dialects.base import Message, Request, Withheld
from proxy.wire.dialects.chat.read import Chat, read_call
from proxy.wire.dialects.completions import prompt_pieces
from proxy.wire.framing import JSON_LINES
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text, without_field
from proxy.wire.probabilities import read_entries
from proxy.wire.reply import Delta, Reply

_NANOSECONDS_IN_MS = 10**6


class OllamaRequest(Request):
    @property
    def stream(self) -> bool:
        return self.body.get("stream") is not False

    @property
    def choices(self) -> int:
        return 1

    @property
    def thinking_off(self) -> bool:
        return self.body.get("think") is False


class OllamaChat(Chat):
    api: ClassVar[Api] = "ollama_chat"
    framing = JSON_LINES
    # Its clients parse every line, even an empty one.
    heartbeat = b" "

    def runs_model(self, body: Json) -> bool:
        return bool(body.get("messages"))

    def read_request(self, body: Json) -> Request:
        chat = super().read_request(body)
        return OllamaRequest(
            body, chat.messages, chat.tools, chat.max_tokens, bool(body.get("format")), may_drop_call_ids=True
        )

    def read_event(self, event: Json, reply: Reply) -> None:
        if not reply.model:
            reply.describe(event)
        choice, delta = reply.choices[0], _delta(event)
        for call in map(read_call, as_objects(as_object(event.get("message")).get("tool_calls"))):
            choice.add_call(len(choice.calls), call.id, call.name, call.arguments or "{}")
        if any(delta):
            choice.deltas.append(delta)
        if event.get("done") is True:
            reason = as_text(event.get("done_reason")) or "stop"
            choice.finish_reason = "tool_calls" if reason == "stop" and choice.calls else reason
            reply.count(prompt_tokens=event.get("prompt_eval_count"), completion_tokens=event.get("eval_count"))
            reply.timings = _timings(event)
            reply.closing = reply.ended = True

    def ask_for_probs(self, body: Json, server: Profile, top: int) -> Json | None:
        if self._has_asked(body):
            return {}
        return None if self.api in server.apis_without_probs else self._openai_fields(top)

    def withhold(self, event: Json, added: Json) -> Withheld:
        if event.pop("logprobs", None) is None:
            return "nothing"
        # Unasked, Ollama sends no line for a token that its parser keeps back.
        is_empty = "message" in event and event.get("done") is False and not any(_delta(event))
        return "all" if is_empty else "part"

    def spliced(self, data: bytes, remainder: object) -> bytes | None:
        return without_field(data, "logprobs", remainder)

    def error_body(self, status: int, kind: str, message: str) -> Json:
        return {"error": message}

    def error_event(self, body: Json, in_place_of: bytes = b"") -> bytes:
        return to_json(body) + b"\n"


class OllamaGenerate(OllamaChat):
    api: ClassVar[Api] = "ollama_generate"
    # `context` is an earlier exchange as token ids, which is not stored.
    context_fields = ("system", "prompt", "suffix", "context")

    def runs_model(self, body: Json) -> bool:
        return bool(body.get("prompt"))

    def read_request(self, body: Json) -> Request:
        messages = [Message("system", system)] if (system := as_text(body.get("system"))) else []
        return OllamaRequest(
            body,
            [*messages, Message("user", as_text(body.get("prompt")))],
            max_tokens=Round.limit_in(body),
            constrained=bool(body.get("format")),
            raw=bool(body.get("raw") or body.get("suffix")),
        )

    def context(self, body: Json, keep_results: bool) -> Context:
        suffix = [{"suffix": body["suffix"]}] if body.get("suffix") else []
        return Context(body.get("system"), [*prompt_pieces(as_text(body.get("prompt"))), *suffix])


def _delta(event: Json) -> Delta:
    message = as_object(event.get("message"))
    return Delta(
        as_text(message.get("thinking") or event.get("thinking")),
        as_text(message.get("content") or event.get("response")),
        read_entries(event.get("logprobs")),
        bool(message.get("tool_calls")),
    )


def _timings(event: Json) -> Json:
    """Under llama-server's names, by which timings are read everywhere else."""
    names = {"load_duration": "load_ms", "prompt_eval_duration": "prompt_ms", "eval_duration": "predicted_ms"}
    timings = {name: spent / _NANOSECONDS_IN_MS for key, name in names.items() if (spent := as_count(event.get(key)))}
    if (count := as_count(event.get("eval_count"))) and "predicted_ms" in timings:
        timings |= {"predicted_n": count, "predicted_per_second": 1000 * count / timings["predicted_ms"]}
    return timings
