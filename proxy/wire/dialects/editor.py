"""What the editors share. A request's body is never changed in place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import ClassVar, NamedTuple

import orjson

from proxy.records import Json, Round, ToolCall
from proxy.wire.dialects.base import Tool
from proxy.wire.loose_json import as_object, as_objects, as_text, load_object, text_of
from proxy.wire.reply import Reply
from proxy.wire.settings import BUDGET_FIELDS
from proxy.wire.sse import payload

_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking")
_TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call")
_BACKGROUND_FIELDS = ("system", "instructions", "previous_response_id", "conversation", *_TOOL_FIELDS)
_THINKING_PARTS = ("thinking", "redacted_thinking", "reasoning")


@dataclass
class Amendment:
    """What is added to a reply. `instead` replaces a blocking reply's own text first."""

    text: str = ""
    calls: Sequence[ToolCall] = ()
    instead: Round | None = None
    # The reply was cut off, and what is added makes it whole.
    completes: bool = False
    # The reply ended on calls that are not sent, and what is added ran out of tokens.
    cut_off: bool = False
    # As the client declared them.
    tools: Sequence[Json] = ()


@dataclass
class Step:
    """A message of the model's that makes calls, each with its result."""

    text: str
    calls: list[ToolCall]
    reasoning: str = ""


class Rewrite(NamedTuple):
    """What the model sees for an earlier reply, and a note to join the user's message after it."""

    text: str
    drops_thinking: bool = False
    note: str = ""


class Editor(ABC):
    history_field: ClassVar[str] = "messages"
    # Where the system prompt may stand, outside the history.
    system_field: ClassVar[str] = ""
    text_part: ClassVar[str] = "text"
    # Where a tool's result has its text.
    result_field: ClassVar[str] = "content"
    limit_fields: ClassVar[tuple[str, ...]] = ("max_tokens",)
    no_tool: ClassVar[str | Json] = "none"

    @abstractmethod
    def amend_stream(self, events: list[bytes], amendment: Amendment, reply: Reply) -> bytes:
        """`events` are those still held. They end with the closing ones."""

    @abstractmethod
    def amend_whole(self, body: Json, amendment: Amendment) -> None: ...

    @abstractmethod
    def text_in(self, event: Json) -> str:
        """The answer's text that a streamed event brings."""

    @abstractmethod
    def starts_a_call(self, event: Json) -> bool: ...

    @abstractmethod
    def retracted(self, events: list[bytes], reply: Reply) -> list[bytes]:
        """Held events without their calls and their text."""

    @abstractmethod
    def declared(self, tool: Tool) -> Json: ...

    @abstractmethod
    def step_items(self, step: Step) -> list[Json]: ...

    def text_of_events(self, events: list[bytes]) -> str:
        return "".join(self.text_in(parsed(event)) for event in events)

    def further_event(self, reply: Reply, reasoning: Json, text: str) -> bytes | None:
        """More of a reply whose ending is held. None where a reply cannot go on before that is sent."""
        return None

    def joins(self, earlier: Json, item: Json) -> bool:
        """Whether two items of a history are parts of one reply."""
        return False

    def with_tools(self, body: Json, without: Container[str], more: Sequence[Tool] = ()) -> Json:
        tools = [*_without(body.get("tools"), without), *map(self.declared, more)]
        if not tools:
            return self.without_tools(body)
        return (self.unforced(body) if _name_of(as_object(body.get("tool_choice"))) in without else body) | {
            "tools": tools
        }

    def with_tools_sorted(self, body: Json) -> Json:
        """The same object if they are in order already."""
        tools = _sorted(body.get("tools"))
        return body if tools == body.get("tools") else body | {"tools": tools}

    def system_texts(self, body: Json) -> list[str]:
        """Each text that comes before the conversation itself."""
        contents = [body.get(self.system_field), *(item.get("content") for item in self._system_items(body))]
        return [text for content in contents for text in _texts_in(content)]

    def with_system_texts(self, body: Json, texts: Sequence[str]) -> Json:
        """Takes one for each of the `system_texts`."""
        remaining = iter(texts)

        def filled(holder: Json, field: str) -> Json:
            content = holder.get(field)
            if isinstance(content, list):
                return holder | {field: [filled(part, "text") if isinstance(part, dict) else part for part in content]}
            return holder | {field: next(remaining)} if isinstance(content, str) else holder

        body = filled(body, self.system_field)
        items = [filled(item, "content") for item in self._system_items(body)]
        return body | {self.history_field: [*items, *self.history(body)[len(items) :]]} if items else body

    def _system_items(self, body: Json) -> list[Json]:
        return list(takewhile(lambda item: item.get("role") in ("system", "developer"), self.history(body)))

    def inputs(self, body: Json) -> dict[int, str]:
        """The text of each user's message and tool result, by its index in the history."""
        return {
            index: "".join(text_of(each.get(self._field_of(each))) for each in (item, *self._results_in(item)))
            for index, item in enumerate(self.history(body))
            if item.get("role") == "user" or self.is_result(item)
        }

    def with_notes_at(self, body: Json, notes: Mapping[int, str]) -> Json:
        """Takes notes for some of the `inputs`."""

        def noted(item: Json, note: str) -> Json:
            # Words beside a result would count as the user's, and templates drop the thinking before those.
            if results := self._results_in(item):
                return item | {"content": [noted(p, note) if p is results[-1] else p for p in item["content"]]}
            return self._with_note(item, note, self._field_of(item))

        history = [noted(item, notes[n]) if notes.get(n) else item for n, item in enumerate(self.history(body))]
        return body | {self.history_field: history}

    def _results_in(self, item: Json) -> list[Json]:
        return list(filter(self.is_result, as_objects(item.get("content"))))

    def _field_of(self, item: Json) -> str:
        return self.result_field if self.is_result(item) else "content"

    def without_tools(self, body: Json) -> Json:
        return {name: value for name, value in body.items() if name not in _TOOL_FIELDS}

    def unforced(self, body: Json) -> Json:
        return {name: value for name, value in body.items() if name != "tool_choice"}

    def in_words(self, body: Json) -> Json:
        """The tools stay listed, since taking them out would lose the prompt cache."""
        return body | {"tool_choice": self.no_tool}

    def with_step(self, body: Json, step: Step) -> Json:
        return body | {self.history_field: [*self.history(body), *self.step_items(step)]}

    def with_example(self, body: Json, asked: str, step: Step, said: str) -> Json:
        history = self.history(body)
        at = next((n for n, item in enumerate(history) if item.get("role") not in ("system", "developer")), 0)
        example = [{"role": "user", "content": asked}, *self.step_items(step), self._reply_item(said)]
        return body | {self.history_field: [*history[:at], *example, *history[at:]]}

    def is_ending(self, event: Json) -> bool:
        """Whether the event closes a text that may yet be added to."""
        return False

    def empty_event(self, reply: Reply) -> bytes | None:
        """An event that says nothing, for clients that cannot read a comment."""
        return None

    def has_budget(self, body: Json) -> bool:
        return any(name in body for name in BUDGET_FIELDS)

    def with_budget(self, body: Json, tokens: int) -> Json:
        return body | {"thinking_budget_tokens": tokens}

    def without_thinking(self, body: Json) -> Json:
        return body | {"chat_template_kwargs": as_object(body.get("chat_template_kwargs")) | {"enable_thinking": False}}

    def with_limit(self, body: Json, tokens: int) -> Json:
        given = [name for name in self.limit_fields if name in body]
        return body | dict.fromkeys(given or self.limit_fields[:1], tokens)

    def sampling(self, body: Json) -> Json:
        """The part of a request that holds its temperature, seed and the like."""
        return body

    def with_sampling(self, body: Json, settings: Json) -> Json:
        return body | settings

    def following(self, body: Json, reply_id: str) -> Json:
        """For a request that names the reply which it follows, and leaves the history to the server."""
        return body

    def continued(self, body: Json, said: str, asked: str) -> Json:
        more = [self._reply_item(said), {"role": "user", "content": asked}]
        return body | {self.history_field: [*self.history(body), *more]}

    def alone(self, body: Json, text: str) -> Json:
        """The same settings, with one message and nothing else to go by."""
        kept = {name: value for name, value in body.items() if name not in _BACKGROUND_FIELDS}
        return kept | {self.history_field: [{"role": "user", "content": text}]}

    def questions(self, body: Json) -> list[str]:
        return list(filter(None, map(_question_in, self.history(body))))

    def with_notes(self, body: Json, notes: Sequence[str]) -> Json:
        """Takes one note, which may be empty, for each of the `questions`."""
        remaining = iter(notes)
        history = [
            self._with_note(item, note) if _question_in(item) and (note := next(remaining)) else item
            for item in self.history(body)
        ]
        return body | {self.history_field: history}

    def is_result(self, item: Json) -> bool:
        return item.get("role") in ("tool", "function")

    def results(self, body: Json) -> list[str]:
        holders = (each for item in self.history(body) for each in (item, *as_objects(item.get("content"))))
        return [text_of(each.get(self.result_field)) for each in holders if self.is_result(each)]

    def with_result_notes(self, body: Json, notes: Sequence[str]) -> Json:
        """Takes one note, which may be empty, for each of the `results`."""
        remaining = iter(notes)

        def noted(item: Json) -> Json:
            if self.is_result(item):
                return self._with_note(item, note, self.result_field) if (note := next(remaining)) else item
            parts = as_objects(item.get("content"))
            return item | {"content": list(map(noted, parts))} if any(map(self.is_result, parts)) else item

        return body | {self.history_field: list(map(noted, self.history(body)))}

    def rewritten(self, body: Json, rewrite: Callable[[str, str], Rewrite | None]) -> Json | None:
        """`rewrite` is given each earlier reply's question and text. None if it changes nothing."""
        history: list[Json] = []
        question, note, changed = "", "", False
        for item in self.history(body):
            text = text_of(item.get("content"))
            if item.get("role") == "user" and text:
                question = text
                item, note = self._with_note(item, note) if note else item, ""
            elif item.get("role") == "assistant" and text and (found := rewrite(question, text)):
                if found.drops_thinking and history and history[-1].get("type") == "reasoning":
                    history.pop()
                item, note, changed = _with_text(item, found) if found.text != text else item, found.note, True
            history.append(item)
        return body | {self.history_field: history} if changed else None

    def _reply_item(self, text: str) -> Json:
        return {"role": "assistant", "content": text}

    def history(self, body: Json) -> list[Json]:
        given = body.get(self.history_field)
        return [{"role": "user", "content": given}] if isinstance(given, str) else as_objects(given)

    def _with_note(self, item: Json, note: str, field: str = "content") -> Json:
        content = item.get(field) or ""
        if isinstance(content, str):
            return item | {field: f"{content}\n\n{note}"}
        return item | {field: [*content, {"type": self.text_part, "text": note}]} if isinstance(content, list) else item


def _name_of(entry: Json) -> str:
    return as_text((as_object(entry.get("function")) or entry).get("name") or entry.get("type"))


def _without(tools: object, names: Container[str]) -> list[Json]:
    """An entry with tools of its own is a namespace."""
    kept = [entry for entry in as_objects(tools) if _name_of(entry) not in names]
    kept = [entry | {"tools": _without(entry["tools"], names)} if "tools" in entry else entry for entry in kept]
    return [entry for entry in kept if entry.get("tools") != []]


def _sorted(tools: object) -> object:
    """An entry with tools of its own is a namespace. A list that is malformed is for the server to complain about."""
    if not isinstance(tools, list) or len(as_objects(tools)) != len(tools):
        return tools
    entries = (entry | {"tools": _sorted(entry["tools"])} if "tools" in entry else entry for entry in tools)
    return sorted(entries, key=_name_of)


def _texts_in(content: object) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [text for part in as_objects(content) for text in _texts_in(part.get("text"))]


def _question_in(item: Json) -> str:
    return text_of(item.get("content")) if item.get("role") == "user" else ""


def _with_text(item: Json, rewrite: Rewrite) -> Json:
    if rewrite.drops_thinking:
        item = {name: value for name, value in item.items() if name not in _THINKING_FIELDS}
    if isinstance(item["content"], str):
        return item | {"content": rewrite.text}
    parts = [
        p for p in as_objects(item["content"]) if not (rewrite.drops_thinking and p.get("type") in _THINKING_PARTS)
    ]
    first = next(part for part in parts if "text" in part)
    kept = [
        part | {"text": rewrite.text} if part is first else part
        for part in parts
        if part is first or "text" not in part
    ]
    return item | {"content": kept}


def parsed(event: bytes) -> Json:
    return load_object(payload(event) or b"") or {}


def named_event(value: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (str(value.get("type")).encode(), orjson.dumps(value))
