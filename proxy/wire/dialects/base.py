"""What every API's dialect provides, and a request in terms that are the same for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from proxy.records import Api, Context, Json, Round, ToolCall, to_json
from proxy.upstream.profile import Profile
from proxy.wire.framing import SSE, Framing
from proxy.wire.loose_json import as_count, as_object, as_objects, as_text
from proxy.wire.reply import Reply

Role = Literal["system", "user", "assistant", "tool"]
Withheld = Literal["nothing", "part", "all"]
RESULT_NOT_STORED = "[tool result not stored]"
ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


@dataclass(slots=True)
class Message:
    role: Role
    text: str
    calls: Sequence[ToolCall] = ()
    call_id: str = ""


@dataclass(slots=True)
class Tool:
    name: str
    description: str = ""
    schema: Json = field(default_factory=dict)


@dataclass(slots=True)
class Request:
    body: Json
    messages: list[Message]
    tools: list[Tool] = field(default_factory=list)
    max_tokens: int | None = None
    constrained: bool = False
    raw: bool = False
    previous_reply: str = ""
    prompts: int = 1
    # Whether the API lets a client send a call back without the id that the server gave it.
    may_drop_call_ids: bool = False

    @property
    def model(self) -> str:
        return as_text(self.body.get("model"))

    @property
    def stream(self) -> bool:
        return self.body.get("stream") is True

    @property
    def choices(self) -> int:
        return self.prompts * (as_count(self.body.get("n_cmpl")) or as_count(self.body.get("n")) or 1)

    @property
    def system(self) -> str:
        return "\n\n".join(message.text for message in self.messages if message.role == "system")

    @property
    def user_text(self) -> str:
        return next((message.text for message in reversed(self.messages) if message.role == "user"), "")

    @property
    def prefill(self) -> str | None:
        """The text that the model is asked to continue."""
        last = self.messages[-1] if self.messages else None
        return last.text if last and (self.raw or last.role == "assistant") else None

    @property
    def is_plain(self) -> bool:
        """Whether it asks for one reply, which the model writes freely and from its start."""
        return self.choices == 1 and not self.constrained and self.prefill is None

    @property
    def thinking_off(self) -> bool:
        return as_object(self.body.get("chat_template_kwargs")).get("enable_thinking") is False

    @property
    def thinks_inline(self) -> bool:
        """Whether llama-server is told to leave the thinking in the text, and nothing may have switched it off."""
        switches = as_object(self.body.get("chat_template_kwargs")).values()
        thinking_on = all(switches) and self.body.get("reasoning_effort") != "none"
        return self.body.get("reasoning_format") == "none" and thinking_on


class Dialect(ABC):
    api: ClassVar[Api]
    # The request's fields that are context; all the others are settings.
    context_fields: ClassVar[tuple[str, ...]]
    framing: Framing = SSE
    # Bytes between two events that the API's clients pass over.
    heartbeat: ClassVar[bytes] = b": thinktap\n\n"
    model_in_url = ""

    def runs_model(self, body: Json) -> bool:
        """False for a request that only loads or unloads one."""
        return True

    @abstractmethod
    def read_request(self, body: Json) -> Request: ...

    @abstractmethod
    def context(self, body: Json, keep_results: bool) -> Context: ...

    @abstractmethod
    def read_event(self, event: Json, reply: Reply) -> None: ...

    def read_whole(self, body: Json, reply: Reply) -> None:
        self.read_event(body, reply)

    def ask_for_probs(self, body: Json, server: Profile, top: int) -> Json | None:
        """Fields to add: none if the client has asked already, and None if asking would bring nothing."""
        return None

    def withhold(self, event: Json, added: Json) -> Withheld:
        """Takes out of an event whatever is there only because of the `added` fields."""
        return "nothing"

    def spliced(self, data: bytes, remainder: object) -> bytes | None:
        """The `remainder` of `withhold` in the server's own bytes, where writing it out again would change them."""
        return None

    def error_body(self, status: int, kind: str, message: str) -> Json:
        return {"error": {"code": status, "message": message, "type": kind}}

    def error_event(self, body: Json, in_place_of: bytes = b"") -> bytes:
        """An `error_body` as the last event of a stream, `in_place_of` the events that were held."""
        return b"data: %b\n\n" % to_json(body)


def server_steps(rounds: Sequence[Round]) -> list[Message]:
    """The calls that a server answered itself, as the messages which a client would have sent back."""
    messages = []
    for round_ in rounds:
        if calls := [call for call in round_.tool_calls if call.by_server]:
            messages.append(Message("assistant", round_.answer, calls))
            messages += (Message("tool", RESULT_NOT_STORED if call.result is None else call.result) for call in calls)
    return messages


def read_tools(tools: Any) -> list[Tool]:
    found = []
    for entry in as_objects(tools):
        tool = as_object(entry.get("function")) or entry
        schema = as_object(tool.get("parameters") or tool.get("input_schema"))
        found.append(Tool(as_text(tool.get("name") or tool.get("type")), as_text(tool.get("description")), schema))
        found += read_tools(tool.get("tools"))  # a namespace
    return found


def is_constrained(body: Json, output_format: Any) -> bool:
    """Whether a grammar or a schema decides what the model may write."""
    shaped = as_object(output_format).get("type") not in (None, "text")
    return shaped or bool(body.get("grammar")) or body.get("json_schema") is not None
