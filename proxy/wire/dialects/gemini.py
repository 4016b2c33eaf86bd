"""Gemini's `generateContent`. The URL names the model, and says whether and how the reply streams."""

from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic.alias_generators import to_snake

from proxy.records import Api, Context, Json, Round, ToolCall, to_json
from proxy.wire.dialects.base import RESULT_NOT_STORED, Dialect, Message, Request, Tool
from proxy.wire.framing import JSON_ARRAY, SSE
from proxy.wire.loose_json import as_count, as_json_text, as_object, as_objects, as_text
from proxy.wire.reply import MOST_CHOICES, Choice, Delta, Reply

_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")
_FINISH_REASONS = {"STOP": "stop", "MAX_TOKENS": "length", **dict.fromkeys(_FILTERS, "content_filter")}
_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 413: "INVALID_ARGUMENT"}
# Requests may spell any field either way.
_SNAKE_CASE = {
    name: to_snake(name)
    for name in (
        *("systemInstruction", "generationConfig", "thinkingConfig", "thinkingBudget", "candidateCount"),
        *("responseMimeType", "functionDeclarations", "parametersJsonSchema", "functionCall", "functionResponse"),
        *("inlineData", "codeExecutionResult"),
    )
}


@dataclass(slots=True)
class GeminiRequest(Request):
    model_in_url: str = ""
    streamed: bool = False

    @property
    def model(self) -> str:
        return self.model_in_url

    @property
    def stream(self) -> bool:
        return self.streamed

    @property
    def choices(self) -> int:
        return as_count(_get(self.body, "generationConfig", "candidateCount")) or 1

    @property
    def thinking_off(self) -> bool:
        return as_count(_get(self.body, "generationConfig", "thinkingConfig", "thinkingBudget")) == 0


class Gemini(Dialect):
    api: ClassVar[Api] = "gemini"
    context_fields = ("systemInstruction", "system_instruction", "contents", "tools")
    # Google's client takes a comment for the start of an error.
    heartbeat = b"\n"

    def __init__(self, model: str = "", *, streamed: bool = False, as_events: bool = True) -> None:
        self.model_in_url, self._streamed = model, streamed
        self.framing = JSON_ARRAY if streamed and not as_events else SSE

    def read_request(self, body: Json) -> Request:
        system = _text(_parts(_get(body, "systemInstruction")), "\n")
        messages = [Message("system", system)] if system else []
        for content in _several(body.get("contents")):
            _add_content(content, messages)
        return GeminiRequest(
            body,
            messages,
            [tool for entry in _several(body.get("tools")) for tool in _tools(entry)],
            max_tokens=Round.limit_in(body),
            constrained=_get(body, "generationConfig", "responseMimeType") not in (None, "text/plain"),
            may_drop_call_ids=True,
            model_in_url=self.model_in_url,
            streamed=self._streamed,
        )

    def context(self, body: Json, keep_results: bool) -> Context:
        system = as_object(_get(body, "systemInstruction"))
        contents = [_stored(content, keep_results) for content in _several(body.get("contents"))]
        return Context(_stored(system, keep_results) if system else None, contents, _several(body.get("tools")))

    def read_event(self, event: Json, reply: Reply) -> None:
        reply.describe({"id": event.get("responseId"), "model": event.get("modelVersion")})
        for candidate in as_objects(event.get("candidates")):
            _read_candidate(candidate, reply.choices[min(as_count(candidate.get("index")) or 0, MOST_CHOICES)])
        if as_object(event.get("promptFeedback")).get("blockReason"):
            reply.choices[0].finish_reason, reply.ended = "content_filter", True
        usage = as_object(event.get("usageMetadata"))
        said, thought = as_count(usage.get("candidatesTokenCount")), as_count(usage.get("thoughtsTokenCount"))
        reply.count(
            prompt_tokens=usage.get("promptTokenCount"),
            # The other APIs count the thinking as output too.
            completion_tokens=(said or 0) + thought if thought else said,
            cached_tokens=usage.get("cachedContentTokenCount"),
            reasoning_tokens=thought,
        )
        reply.closing = reply.finished

    def error_body(self, status: int, kind: str, message: str) -> Json:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "UNAVAILABLE")}}

    def error_event(self, body: Json, in_place_of: bytes = b"") -> bytes:
        if self.framing is SSE:
            return super().error_event(body)
        is_open = in_place_of.lstrip().startswith((b",", b"]"))
        return b"%b%b]" % (b"," if is_open else b"[", to_json(body))


def _read_candidate(candidate: Json, choice: Choice) -> None:
    for part in _parts(candidate.get("content")):
        if call := _call(part):
            choice.add_call(len(choice.calls), call.id, call.name, call.arguments)
            choice.deltas.append(Delta(with_call=True))
        elif text := as_text(part.get("text")):
            choice.deltas.append(Delta(text) if part.get("thought") else Delta("", text))
    if reason := as_text(candidate.get("finishReason")):
        calls = reason == "STOP" and choice.calls
        choice.finish_reason = "tool_calls" if calls else _FINISH_REASONS.get(reason, reason.lower())


def _add_content(content: Json, messages: list[Message]) -> None:
    parts = _parts(content)
    if content.get("role") == "model":
        # Clients keep a streamed reply as one content for each of its events.
        if not messages or messages[-1].role != "assistant":
            messages.append(Message("assistant", ""))
        messages[-1].text += _text(parts, "")
        messages[-1].calls = [*messages[-1].calls, *filter(None, map(_call, parts))]
        return
    results = [result for part in parts if (result := as_object(_get(part, "functionResponse")))]
    messages += [Message("tool", _result_text(result), call_id=as_text(result.get("id"))) for result in results]
    if (text := _text(parts, "\n")) or not results:
        messages.append(Message("user", text))


def _result_text(result: Json) -> str:
    """A result has to be an object, so clients wrap a tool's text."""
    response = result.get("response")
    match list(as_object(response).items()):
        case [("output" | "result" | "content", inner)]:
            return as_json_text(inner)
    return as_json_text(response)


def _stored(content: Json, keep_results: bool) -> Json:
    return content | {"parts": [_stored_part(part, keep_results) for part in _parts(content)]}


def _stored_part(part: Json, keep_results: bool) -> Json:
    if _get(part, "inlineData"):
        return {"text": "[media not stored]"}
    if result := as_object(_get(part, "functionResponse")):
        kept = {key: value for key, value in result.items() if key != "parts"}  # those are media
        return {"functionResponse": kept if keep_results else kept | {"response": {"output": RESULT_NOT_STORED}}}
    if not keep_results and (ran := as_object(_get(part, "codeExecutionResult"))):
        return {"codeExecutionResult": ran | {"output": RESULT_NOT_STORED}}
    return part


def _tools(entry: Json) -> list[Tool]:
    """An entry without declarations is one of Google's own tools, such as `googleSearch`."""
    declared = [
        Tool(as_text(function.get("name")), as_text(function.get("description")), _schema(function))
        for function in _several(_get(entry, "functionDeclarations"))
    ]
    return declared or [Tool(name) for name, value in entry.items() if isinstance(value, dict)]


def _schema(function: Json) -> Json:
    return as_object(_get(function, "parametersJsonSchema")) or _as_json_schema(as_object(function.get("parameters")))


def _as_json_schema(schema: Json, depth: int = 20) -> Json:
    """Google's own schemas write their types in capitals."""
    if not depth:
        return {}
    changed: Json = {}
    if kind := as_text(schema.get("type")).lower():
        changed["type"] = [kind, "null"] if schema.get("nullable") else kind
    if items := as_object(schema.get("items")):
        changed["items"] = _as_json_schema(items, depth - 1)
    if options := as_objects(schema.get("anyOf")):
        changed["anyOf"] = [_as_json_schema(option, depth - 1) for option in options]
    if fields := as_object(schema.get("properties")):
        changed["properties"] = {name: _as_json_schema(as_object(each), depth - 1) for name, each in fields.items()}
    return schema | changed


def _call(part: Json) -> ToolCall | None:
    if not (call := as_object(_get(part, "functionCall"))):
        return None
    return ToolCall(as_text(call.get("name")), as_json_text(call.get("args")) or "{}", as_text(call.get("id")))


def _text(parts: list[Json], separator: str) -> str:
    return separator.join(text for part in parts if not part.get("thought") and (text := as_text(part.get("text"))))


def _parts(content: Any) -> list[Json]:
    return _several(as_object(content).get("parts"))


def _several(value: Any) -> list[Json]:
    """A list of one may be sent without its brackets."""
    return [value] if isinstance(value, dict) else as_objects(value)


def _get(value: Any, *names: str) -> Any:
    for name in names:
        holder = as_object(value)
        value = holder.get(name, holder.get(_SNAKE_CASE[name]))
    return value
