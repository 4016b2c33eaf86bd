"""Everything that a check may look at."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from proxy.analysis.checks.registry import FLAG_LABELS
from proxy.analysis.text.fiction import invites_invention
from proxy.analysis.text.sentences import Prose
from proxy.config.schema import Config
from proxy.records import Basis, Flag, Severity, Turn
from proxy.wire.dialects.base import Message, Tool

_LONGEST_QUOTE = 300
Missing = Literal["request", "sources"]


class Passage(NamedTuple):
    """One round's thinking or answer."""

    round: int
    part: Literal["thinking", "answer"]
    prose: Prose

    def flag(
        self, code: str, severity: Severity, detail: str, start: int, end: int, basis: Basis = "behaviour"
    ) -> Flag:
        """A flag whose evidence is this stretch of the passage."""
        end = min(end, start + _LONGEST_QUOTE)
        quote = self.prose.original[start:end]
        label = FLAG_LABELS.get(code, code)
        return Flag(code, severity, detail[:_LONGEST_QUOTE], label, basis, quote, self.round, self.part, start, end)


@dataclass
class Case:
    """`messages` are those of the turn's last request, so they hold its tool results and earlier rounds too."""

    turn: Turn
    config: Config
    messages: Sequence[Message] = ()
    tools: Sequence[Tool] = ()
    max_tokens: int | None = None
    # What was not stored, when a turn is reviewed again later.
    missing: frozenset[Missing] = field(default_factory=frozenset)
    # The rounds before this one were reviewed already, and their findings are on the turn.
    since: int = 0

    @cached_property
    def system(self) -> str:
        return "\n\n".join(message.text for message in self.messages if message.role == "system")

    @cached_property
    def is_fiction(self) -> bool:
        return invites_invention(self.turn.user_text, self.system)

    @cached_property
    def earlier_replies(self) -> list[str]:
        """What the model said before this turn, and any prefill."""
        replies = [message.text for message in self.messages if message.role == "assistant"]
        return [text for text in replies[: max(0, len(replies) - len(self.turn.rounds) + 1)] if text]

    @cached_property
    def thinking(self) -> list[Passage]:
        rounds = enumerate(self.turn.rounds)
        return [Passage(n, "thinking", Prose(r.reasoning)) for n, r in rounds if r.reasoning.strip()]

    @cached_property
    def answers(self) -> list[Passage]:
        rounds = enumerate(self.turn.rounds)
        return [Passage(n, "answer", Prose(r.answer)) for n, r in rounds if r.answer.strip()]

    @cached_property
    def called(self) -> set[str]:
        return {call.name for round_ in self.turn.rounds for call in round_.tool_calls}


Check = Callable[[Case], Iterable[Flag]]


def round_flag(code: str, severity: Severity, detail: str, number: int, evidence: str, call: int | None = None) -> Flag:
    """A flag about a round as a whole, or about one of its calls."""
    detail, evidence, part = detail[:_LONGEST_QUOTE], evidence[:_LONGEST_QUOTE], call is not None
    label = FLAG_LABELS[code]
    return Flag(code, severity, detail, label, "behaviour", evidence, number, "tool_call" if part else None, call)
