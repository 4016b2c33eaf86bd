"""One run of the model: what it saw, what it wrote and what that cost."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from proxy.records.calls import ToolCall
from proxy.records.values import Api, CacheCause, Count, Json, Logprob, Part, Probs, Seconds


@dataclass(slots=True)
class Alternative:
    text: str
    logprob: Logprob
    id: Count | None = None


@dataclass(slots=True)
class Token:
    """A piece of output. A round's thinking tokens spell its reasoning, and its answer tokens its answer.

    Text that came without a probability is a token too, with no `logprob`, so gaps are explicit.
    """

    text: str
    part: Part
    offset: Count = 0
    logprob: Logprob | None = None
    id: Count | None = None
    alternatives: list[Alternative] = field(default_factory=list)
    forced: bool = False


@dataclass(slots=True)
class Usage:
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    cached_tokens: Count | None = None
    reasoning_tokens: Count | None = None


@dataclass(slots=True)
class Truncation:
    """The server read less of a prompt than was sent, because it did not fit the `context_size`."""

    context_size: Count
    read_tokens: Count
    # An estimate: these servers count only what they read. Null if there is nothing to base one on.
    sent_tokens: Count | None = None
    # How many of the oldest messages were left out, system messages aside. Null if that is not known.
    dropped_messages: Count | None = None
    # Whether what was left was still too long, and lost a part of its text.
    cut_inside: bool = False


@dataclass(slots=True)
class TimeSplit:
    """Where a round's time went. All but `tools_s` and `extra_s` are parts of its `duration_s`."""

    waiting_s: Seconds = 0
    loading_s: Seconds = 0
    prompt_s: Seconds = 0
    thinking_s: Seconds = 0
    answer_s: Seconds = 0
    # Before it: from the end of the previous round until the results of its calls came.
    tools_s: Seconds = 0
    # After it: how long the reply waited for thinktap's own requests.
    extra_s: Seconds = 0
    # What no figure accounts for.
    other_s: Seconds = 0
    # The names of the parts that were worked out, since neither the server nor a clock gave them.
    inferred: list[str] = field(default_factory=list)


@dataclass(slots=True)
class CacheLoss:
    """The server read again what it had already seen."""

    cause: CacheCause
    summary: str
    tokens: Count
    seconds: Seconds
    fix: str = ""
    # The line that changed, as it is and as it was, and with the part that changes left out.
    line: str = ""
    was: str = ""
    pattern: str = ""
    # The server gave no count of cached tokens, so the loss was worked out from the time.
    inferred: bool = False
    # The turn whose request it was compared with.
    previous_turn: str | None = None


@dataclass(slots=True)
class Context:
    """What the model saw, in the API's own JSON, without images, credentials or (by default) tool results."""

    system: Any = None
    messages: list[Any] = field(default_factory=list)
    tools: list[Any] = field(default_factory=list)


@dataclass(slots=True)
class Round:
    """One run of the model."""

    reasoning: str = ""
    answer: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str | None = None
    error: str | None = None
    usage: Usage = field(default_factory=Usage)
    timings: Json = field(default_factory=dict)
    first_token_s: float | None = None
    duration_s: float | None = None
    api: Api = "chat"
    upstream_id: str | None = None
    settings: Json = field(default_factory=dict)
    probs: Probs = "absent"
    tokens: list[Token] = field(default_factory=list)
    context: Context | None = None
    truncation: Truncation | None = None
    time: TimeSplit | None = None
    cache_loss: CacheLoss | None = None

    @property
    def token_limit(self) -> int | None:
        return self.limit_in(self.settings)

    @staticmethod
    def limit_in(settings: Json) -> int | None:
        """The most tokens that a request on any API allows. To Ollama, 0 is no limit."""
        limits = [*map(settings.get, ("n_predict", "max_completion_tokens", "max_tokens", "max_output_tokens"))]
        for group in map(settings.get, ("options", "generationConfig", "generation_config")):
            if isinstance(group, dict):
                limits += (group.get(name) or None for name in ("num_predict", "maxOutputTokens", "max_output_tokens"))
        return next((limit for limit in limits if type(limit) is int and 0 <= limit < 2**53), None)

    def tokens_by_part(self) -> Counter[str]:
        """Counted, never estimated: from the tokens that the server listed, or else from its usage."""
        parts = Counter[str](token.part for token in self.tokens if token.logprob is not None or token.id is not None)
        if parts:
            return parts
        total, thought = self.usage.completion_tokens or 0, self.usage.reasoning_tokens
        has_calls = not all(call.in_text for call in self.tool_calls)
        spoken = [part for part, output in (("answer", self.answer.strip()), ("tool_call", has_calls)) if output]
        if not thought and self.reasoning.strip():
            thought = None if spoken else total
        elif not thought:
            thought = 0
        parts["thinking"] = thought or 0
        if thought is not None and len(spoken) == 1:
            parts[spoken[0]] = total - thought
        return +parts

    @property
    def outcome(self) -> str:
        """What the round went on to do, in words."""
        if self.tool_calls:
            return "called " + ", ".join(call.name for call in self.tool_calls)
        if self.error:
            return "failed"
        if self.finish_reason == "length":
            return "ran out of tokens"
        return "answered" if self.answer.strip() else "gave no answer"


def joined_answer(rounds: list[Round]) -> str:
    return "\n\n".join(round_.answer for round_ in rounds if round_.answer.strip())
