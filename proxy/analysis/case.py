"""Everything that a check may look at."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast

from proxy.analysis.text.fiction import invites_invention
from proxy.analysis.text.sentences import Prose
from proxy.records import Basis, Flag, Round, Severity, Turn
from proxy.upstream.fixes import fix_for
from proxy.wire.dialects.base import Message, Tool

if TYPE_CHECKING:  # the settings are validated against the checks, which import this file
    from proxy.config.schema import Config

_LONGEST_QUOTE = 300
Missing = Literal["request", "sources"]
TextPart = Literal["thinking", "answer"]
_T = TypeVar("_T")


class Passage(NamedTuple):
    """One round's thinking or answer."""

    round: int
    part: TextPart
    prose: Prose

    def flag(self, severity: Severity, detail: str, start: int, end: int, basis: Basis = "behaviour") -> Flag:
        """A flag whose evidence is this stretch of the passage. The check adds its code and label."""
        end = min(end, start + _LONGEST_QUOTE)
        quote = self.prose.original[start:end]
        return Flag("", severity, detail[:_LONGEST_QUOTE], "", basis, quote, self.round, self.part, start, end)


def round_flag(severity: Severity, detail: str, number: int, evidence: str, call: int | None = None) -> Flag:
    """A flag about a round as a whole, or about one of its calls."""
    detail, evidence, part = detail[:_LONGEST_QUOTE], evidence[:_LONGEST_QUOTE], call is not None
    return Flag("", severity, detail, "", "behaviour", evidence, number, "tool_call" if part else None, call)


@dataclass
class Case:
    """`messages` are those of the turn's last request, so they hold its tool results and earlier rounds too."""

    turn: Turn
    config: "Config"
    messages: Sequence[Message] = ()
    tools: Sequence[Tool] = ()
    max_tokens: int | None = None
    # What was not stored, when a turn is reviewed again later.
    missing: frozenset[Missing] = field(default_factory=frozenset)
    # The rounds before this one were reviewed already, and their findings are on the turn.
    since: int = 0
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def back(self, rounds: int) -> "Case":
        """The same case, in which that many earlier rounds are new again."""
        if not rounds or not self.since:
            return self
        earlier = replace(self, since=max(0, self.since - rounds))
        earlier._shared = self._shared
        return earlier

    def once(self, work: Callable[["Case"], _T]) -> _T:
        """For a result that several steps of one review need."""
        if (work, self.since) not in self._shared:
            self._shared[work, self.since] = work(self)
        return cast(_T, self._shared[work, self.since])

    def fix(self, problem: str) -> str:
        """What to do about it on the server that answered."""
        return fix_for(problem, self.turn.server)

    def forget(self) -> None:
        """What was shared refers back to the case, and would keep the request in memory until the collector runs."""
        self._shared.clear()

    @cached_property
    def system(self) -> str:
        return "\n\n".join([message.text for message in self.messages if message.role == "system"])

    @cached_property
    def is_fiction(self) -> bool:
        said = [message.text for message in self.messages if message.role == "user"]
        return invites_invention(self.turn.user_text, self.system, said)

    @cached_property
    def earlier_replies(self) -> list[str]:
        """What the model said before this turn, and any prefill."""
        replies = [message.text for message in self.messages if message.role == "assistant"]
        return [text for text in replies[: max(0, len(replies) - len(self.turn.rounds) + 1)] if text]

    @cached_property
    def called(self) -> set[str]:
        return {call.name for round_ in self.turn.rounds for call in round_.tool_calls}

    @property
    def new_rounds(self) -> Iterator[tuple[int, Round]]:
        return enumerate(self.turn.rounds[self.since :], self.since)

    @cached_property
    def thinking(self) -> list[Passage]:
        """Of the new rounds."""
        return [found for number, _ in self.new_rounds if (found := self.passage(number, "thinking"))]

    @cached_property
    def answers(self) -> list[Passage]:
        """Of the new rounds."""
        return [found for number, _ in self.new_rounds if (found := self.passage(number, "answer"))]

    def passage(self, number: int, part: TextPart) -> Passage | None:
        round_ = self.turn.rounds[number]
        text = round_.answer if part == "answer" else round_.reasoning
        if not text or text.isspace():
            return None
        if (number, part) not in self._shared:
            self._shared[number, part] = Passage(number, part, Prose(text))
        return cast(Passage, self._shared[number, part])

    def passages(self, first: int, last: int) -> list[Passage]:
        """Of these rounds and those between, in the order of writing."""
        rounds = range(max(0, first), last + 1)
        return [found for n in rounds for found in (self.passage(n, "thinking"), self.passage(n, "answer")) if found]

    def latest(self, part: TextPart, count: int = 1) -> list[Passage]:
        """The turn's last few passages of this part, the last one first."""
        found = (self.passage(number, part) for number in reversed(range(len(self.turn.rounds))))
        return list(islice(filter(None, found), count))
