"""The one record type. Its field names are those of the API and of exports."""

import re
import secrets
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field, TypeAdapter

Json = dict[str, Any]
Api = Literal[
    "chat",
    "completions",
    "native",
    "responses",
    "messages",
    "ollama_chat",
    "ollama_generate",
    "lmstudio_chat",
    "gemini",
]
Kind = Literal["chat", "agent", "structured", "background"]
Status = Literal["complete", "awaiting_tools", "cancelled", "interrupted", "error"]
Part = Literal["thinking", "answer", "tool_call", "other"]
Probs = Literal["raw", "post_sampling", "off", "background", "unsupported", "refused", "absent"]
Severity = Literal["warning", "note"]
Basis = Literal["behaviour", "account"]
Verdict = Literal["backed", "unsourced", "hedged", "from_memory"]
SourceKind = Literal["system", "user", "tool", "arithmetic"]
AssistKind = Literal[
    "vote",
    "rethink",
    "follow_through",
    "verify_claims",
    "stop_loops",
    "wind_up",
    "check",
    "hedge",
    "warn",
    "recall",
    "self_check",
    "replacement",
    "tools",
    "rescue",
    "no_tools",
    "stabilize",
]
CacheCause = Literal[
    "system_line",
    "system_edited",
    "tools_changed",
    "tools_reordered",
    "history_rewritten",
    "history_compacted",
    "thinking_dropped",
    "background",
    "other_client",
    "reloaded",
    "no_rollback",
    "cache_off",
    "unknown",
]
StepOutcome = Literal["worked", "failed", "unknown"]
RunKind = Literal["tests", "build", "lint"]
RiskLevel = Literal["low", "medium", "high"]
Rating = Literal["good", "bad"]
Receipt = Literal["tainted", "pending", "approved", "rejected"]
Decision = Literal["approved", "rejected", "timed_out", "hung_up", "stopped"]
Outcome = Literal[
    "held",
    "corrected",
    "unsure",
    "tool",
    "kept",
    "answered",
    "hedged",
    "failed",
    "timed_out",
    "yielded",
    "cancelled",
    "given",
    "ended",
    "approved",
    "rejected",
]
Logprob = Annotated[float, Field(le=0, gt=-9999)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Seconds = Annotated[float, Field(ge=0, lt=1e10)]

# Clients put their own name for the MCP server before a tool's, as in mcp__thinktap__introspect.
_LOOKS_INWARD = re.compile(r"(?:^|[^a-z])(?:introspect|(?:recent|new|search)_thoughts|conversation_trace)(?![a-z])")
_ITEMS_AT_ONCE = 2000
LISTED_ORIGINS = ("client", "import")
WHY_NO_PROBS: dict[Probs, str] = {
    "off": "thoughts.token_probs is off",
    "background": "background requests never ask for them",
    "unsupported": "this server gives none on this API",
    "refused": "the server refused the request for them",
    "absent": "the server sent none",
}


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
class Digest:
    """What is kept of a result even when results are not: how the step went, and the line that shows it."""

    outcome: StepOutcome = "unknown"
    line: str = ""
    # What a command ran. Null for other commands and other steps.
    kind: RunKind | None = None
    exit_code: int | None = None
    # Tests, as the runner counted them. Those that ended in an error count as failed.
    passed: Count | None = None
    failed: Count | None = None
    skipped: Count | None = None


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: str = ""
    id: str = ""
    result: str | None = None
    # The first line of a result that was an error. It is kept even when results are not.
    error: str | None = None
    # `proxied`: thinktap answered it, and the client never saw it. `rescued`: the model wrote it as text.
    proxied: bool = False
    rescued: bool = False
    # It is part of the answer's text, from which a client such as Cline or aider reads it.
    in_text: bool = False
    # The model server answered it, within one reply.
    by_server: bool = False
    # It was meant for the client, which never got it.
    withheld: bool = False
    # How far a `proxied` call got. One that stays `started` gave no result, and may or may not have acted.
    progress: Literal["not_run", "started", "finished"] | None = None
    # How its wait for approval ended. `decided_at` is when a person approved or rejected it.
    decision: Decision | None = None
    decided_at: datetime | None = None
    # Null until there is a result, and in older records.
    digest: Digest | None = None

    @property
    def is_for_client(self) -> bool:
        return not self.proxied and not self.by_server

    @property
    def is_unapproved(self) -> bool:
        """It needed approval and got none, which is no failure of the tool."""
        return self.decision not in (None, "approved")


@dataclass(slots=True)
class Spot:
    """A stretch of a round's reasoning or answer. Rounds count from 0."""

    round: Count
    part: Literal["thinking", "answer"]
    start: Count
    end: Count


@dataclass(slots=True)
class Flag:
    """Says "look here". `basis` is whether it rests on what the model did, or only on its own account."""

    code: str
    severity: Severity = "warning"
    detail: str = ""
    label: str = ""
    basis: Basis = "behaviour"
    evidence: str = ""
    round: Count = 0
    # Where the evidence stands in that round. For a call, `start` is its index.
    part: Literal["thinking", "answer", "tool_call"] | None = None
    start: Count | None = None
    end: Count | None = None
    dismissed: bool = False


@dataclass(slots=True)
class Fact:
    """A specific or a name in a round's answer. Names get no verdict."""

    text: str
    kind: str
    round: Count
    start: Count
    end: Count
    verdict: Verdict | None = None
    source: SourceKind | None = None
    # Its weakest token where the model first produced it. Null if it was copied from the prompt, or not measured.
    probability: Share | None = None
    first: Spot | None = None


@dataclass(slots=True)
class ClaimRisk:
    """A sentence of the answer, or the whole of a short one, with the least likely fact that it adds."""

    spot: Spot
    risk: Share
    level: RiskLevel
    # The name or number as the answer has it. Empty if the claim has none, or if none was measured.
    fact: str = ""
    # Its least likely word, where the model first wrote that, and how likely the whole word was there.
    word: str = ""
    first: Spot | None = None
    probability: Share | None = None
    # What else the model nearly wrote there, the likeliest first. A server gives only the start of each word.
    rivals: list[str] = field(default_factory=list)
    # Whether the model contradicted it in a claim check.
    contradicted: bool = False


@dataclass(slots=True)
class RiskSignals:
    """What a turn's `risk` rests on."""

    level: RiskLevel
    # The riskiest first.
    claims: list[ClaimRisk] = field(default_factory=list)
    # Words of doubt in the thinking, and the most frequent of them. Null without thinking.
    doubts: Count | None = None
    doubt: str = ""
    # Where the thinking admits that it does not know.
    admission: Spot | None = None
    # Whether the weights were fitted to this model. Only then may the risk be read as a chance.
    calibrated: bool = False
    # What asking the model again showed.
    checks: list[Literal["split_vote", "contradicted"]] = field(default_factory=list)


@dataclass(slots=True)
class Assist:
    """Something that thinktap did for a turn, how it went, and what it cost. `winner` is a child turn's id."""

    kind: AssistKind
    outcome: Outcome = "failed"
    summary: str = ""
    winner: str | None = None
    tokens: Count = 0
    seconds: float = 0
    # Whether it made a change that the client never got. Null in older records.
    unsent: bool | None = None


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


@dataclass(slots=True)
class Turn:
    """One user message and every round that it caused."""

    started_at: datetime
    user_text: str
    rounds: list[Round]
    id: str = ""
    agent: str = ""
    conversation: str = ""
    model: str = ""
    kind: Kind = "chat"
    origin: str = "client"
    parent_id: str | None = None
    status: Status = "complete"
    # The question or a reply passed a limit, so less is recorded than was relayed.
    shortened: bool = False
    answer: str = ""
    delivered: str | None = None
    # Why the client got no whole reply: an error that thinktap sent instead, or a hang-up.
    undelivered: str | None = None
    confidence: Share | None = None
    fact_confidence: Share | None = None
    # How likely the answer is to be wrong. Null if it states no facts, or there is nothing to judge it by.
    risk: Share | None = None
    risk_signals: RiskSignals | None = None
    flags: list[Flag] = field(default_factory=list)
    specifics: list[Fact] = field(default_factory=list)
    names: list[Fact] = field(default_factory=list)
    highlight: str = ""
    reviewed: bool = False
    assists: list[Assist] = field(default_factory=list)
    starred: bool = False
    note: str = ""
    rating: Rating | None = None
    # Null unless receipts were on and the turn had no reasoning. `decided_at` is when a person ruled on it.
    receipt: Receipt | None = None
    decided_at: datetime | None = None
    label: str = ""
    meta: Json = field(default_factory=dict)
    duration_s: float | None = None
    upstream: str = ""
    # Its kind, such as Ollama. Null in older and imported records.
    server: str | None = None
    model_file: str | None = None
    context_size: Count | None = None
    prompt_hash: str | None = None
    # The same for all versions of a prompt that differ only in a clock or a stamp. Null if it has none.
    prompt_key: str | None = None

    @property
    def flagged(self) -> bool:
        return any(flag.severity == "warning" and not flag.dismissed for flag in self.flags)

    def had(self, kind: AssistKind) -> bool:
        return any(assist.kind == kind for assist in self.assists)

    @property
    def introspected(self) -> bool:
        """Whether the model was shown its own thinking or answer, or called a tool that shows them."""
        names = (call.name for round_ in self.rounds for call in round_.tool_calls)
        return self.had("recall") or self.had("self_check") or any(map(_LOOKS_INWARD.search, names))

    @property
    def is_reviewable(self) -> bool:
        return self.kind != "background"


TURN = TypeAdapter(Turn)


def new_id() -> str:
    return secrets.token_hex(8)


def as_dismissed(flags: list[Flag], earlier: list[Flag]) -> list[Flag]:
    """`flags`, each dismissed exactly if the same finding is dismissed among the `earlier` ones."""
    dismissed = {(flag.code, flag.round, flag.evidence) for flag in earlier if flag.dismissed}
    return [replace(flag, dismissed=(flag.code, flag.round, flag.evidence) in dismissed) for flag in flags]


def joined_answer(rounds: list[Round]) -> str:
    return "\n\n".join(round_.answer for round_ in rounds if round_.answer.strip())


def to_json(value: object) -> bytes:
    if type(value) is list and len(value) > _ITEMS_AT_ONCE:
        # No other thread runs during one call, and that includes the one which relays replies.
        parts = (to_json(value[at : at + _ITEMS_AT_ONCE])[1:-1] for at in range(0, len(value), _ITEMS_AT_ONCE))
        return b"[%b]" % b",".join(parts)
    return orjson.dumps(value, option=orjson.OPT_UTC_Z)
