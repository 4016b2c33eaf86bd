"""A turn, and what thinktap did for it."""

import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import TypeAdapter

from proxy.records.findings import Fact, Flag, RiskSignals
from proxy.records.round import (
    Round,
)
from proxy.records.values import (
    AssistKind,
    Count,
    Json,
    Kind,
    Outcome,
    Rating,
    Receipt,
    Share,
    Status,
)

# Clients put their own name for the MCP server before a tool's, as in mcp__thinktap__introspect.
_LOOKS_INWARD = re.compile(r"(?:^|[^a-z])(?:introspect|(?:recent|new|search)_thoughts|conversation_trace)(?![a-z])")
LISTED_ORIGINS = ("client", "import")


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
