"""`/v1/chat/completions`."""

from itertools import takewhile
from typing import Any, ClassVar

from proxy.records import Api, Context, Json, Round, ToolCall
from proxy.upstream.profile import Profile
from proxy.wire.dialects.base import (
    RESULT_NOT_STORED,
    ROLES,
    Dialect,
    Message,
    Request,
    Role,
    Withheld,
    is_constrained,
    read_tools,
)
from proxy.wire.loose_json import as_count, as_json_text, as_object, as_objects, as_text, text_of
from proxy.wire.probabilities import entries_of, read_entries
from proxy.wire.reply import MOST_CHOICES, Choice, Delta, Reply


class Chat(Dialect):
    api: ClassVar[Api] = "chat"
    context_fields: ClassVar[tuple[str, ...]] = ("messages", "tools")

    def read_request(self, body: Json) -> Request:
        messages = [
            Message(_role(item), text_of(item.get("content")), _calls(item), as_text(item.get("tool_call_id")))
            for item in as_objects(body.get("messages"))
        ]
        return Request(
            body,
            messages,
            read_tools(body.get("tools") or body.get("functions")),
            max_tokens=Round.limit_in(body),
            constrained=is_constrained(body, body.get("response_format")),
        )

    def context(self, body: Json, keep_results: bool) -> Context:
        items = as_objects(body.get("messages"))
        system = list(takewhile(lambda item: _role(item) == "system", items))
        messages = [
            item | {"content": RESULT_NOT_STORED} if _role(item) == "tool" and not keep_results else item
            for item in items[len(system) :]
        ]
        return Context(system or None, messages, as_objects(body.get("tools")))

    def read_event(self, event: Json, reply: Reply) -> None:
        if not reply.id:
            reply.describe(event)
        choices = as_objects(event.get("choices"))
        for item in choices:
            choice = reply.choices[min(as_count(item.get("index")) or 0, MOST_CHOICES)]
            self._read_choice(item, choice, reply)
            if finish_reason := item.get("finish_reason"):
                choice.finish_reason = as_text(finish_reason)
            reply.closing = choice.finish_reason is not None and reply.finished
        if "timings" in event:
            reply.time(event["timings"])
        if (usage := as_object(event.get("usage"))) and not (choices and is_placeholder(usage)):
            reply.count(
                prompt_tokens=usage.get("prompt_tokens"),
                completion_tokens=usage.get("completion_tokens"),
                cached_tokens=as_object(usage.get("prompt_tokens_details")).get("cached_tokens"),
                reasoning_tokens=as_object(usage.get("completion_tokens_details")).get("reasoning_tokens"),
            )

    def _read_choice(self, item: Json, choice: Choice, reply: Reply) -> None:
        delta = as_object(item.get("delta") or item.get("message"))
        reasoning = as_text(delta.get("reasoning_content") or delta.get("reasoning"))
        if not reasoning and (details := delta.get("reasoning_details")):
            reasoning = "".join(as_text(part.get("text") or part.get("summary")) for part in as_objects(details))
        if not reply.id and reasoning and not choice.deltas:
            reasoning = reply.banner.without(reasoning)
            reply.timings |= reply.banner.timings
        content = delta.get("content") or item.get("text") or delta.get("refusal") or ""
        if not isinstance(content, str):
            thought, content = _typed_parts(content)
            reasoning = reasoning or thought
        fragments = as_objects(delta["tool_calls"]) if "tool_calls" in delta else []
        if delta.get("function_call"):
            fragments.append({"function": delta["function_call"]})
        for number, fragment in enumerate(fragments):
            call = read_call(fragment)
            choice.add_call(number if "message" in item else fragment.get("index"), call.id, call.name, call.arguments)
        tokens = None
        if logprobs := item.get("logprobs"):
            entries = entries_of(as_object(logprobs))
            tokens = read_entries(entries)
            reply.post_sampling = "prob" in entries[0] if tokens else reply.post_sampling
        if reasoning or content or tokens or fragments:
            choice.deltas.append(Delta(reasoning, content, tokens, bool(fragments)))

    def ask_for_probs(self, body: Json, server: Profile, top: int) -> Json | None:
        asked = self._has_asked(body)
        if server.takes_n_probs:
            # It refuses `logprobs` beside tools in a stream, and its timings already hold the usage.
            return {} if asked or body.get("n_probs") else llama_fields(body, top)
        if body.get("n_probs"):
            return {}
        fields = {} if asked else self._openai_fields(top)
        options = as_object(body.get("stream_options"))
        if body.get("stream") is True and not options.get("include_usage"):
            fields["stream_options"] = options | {"include_usage": True}
        return fields

    def _has_asked(self, body: Json) -> bool:
        return bool(body.get("logprobs"))

    def _openai_fields(self, top: int) -> Json:
        return {"logprobs": True, "top_logprobs": top}

    def withhold(self, event: Json, added: Json) -> Withheld:
        choices = as_objects(event.get("choices"))
        if not choices:
            return "all" if "stream_options" in added and event.get("usage") else "nothing"
        withheld: Withheld = "nothing"
        if "n_probs" in added or "logprobs" in added:
            for choice in choices:
                if choice.get("logprobs") is not None:
                    self._drop_logprobs(choice)
                    withheld = "part"
        return withheld

    def _drop_logprobs(self, choice: Json) -> None:
        del choice["logprobs"]


def is_placeholder(usage: Json) -> bool:
    """Asked for the usage of a raw prompt, Ollama puts one of zeros into every chunk before the real one."""
    return bool(usage) and not any(usage.values())


def llama_fields(body: Json, top: int) -> Json:
    # After sampling, every token of a greedy reply would look certain.
    return {"n_probs": top} | ({"post_sampling_probs": False} if body.get("post_sampling_probs") else {})


def _role(item: Json) -> Role:
    return ROLES.get(as_text(item.get("role")), "user")


def read_call(item: Json) -> ToolCall:
    function = as_object(item.get("function"))
    return ToolCall(as_text(function.get("name")), as_json_text(function.get("arguments")), as_text(item.get("id")))


def _calls(item: Json) -> list[ToolCall]:
    if item.get("function_call"):
        return [read_call({"function": item["function_call"]})]
    return [read_call(call) for call in as_objects(item.get("tool_calls"))]


def _typed_parts(content: Any) -> tuple[str, str]:
    reasoning = answer = ""
    for part in as_objects(content):
        if part.get("type") in ("thinking", "reasoning"):
            reasoning += text_of(part.get("thinking") or part.get("reasoning") or part.get("text"), "")
        else:
            answer += as_text(part.get("text"))
    return reasoning, answer
