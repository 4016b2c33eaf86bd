"""What the client gets, where that is more than or other than the server's first reply."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from proxy.conversation.history_edits import visible
from proxy.records import Round, ToolCall, Turn
from proxy.wire.dialects.editor import Amendment
from proxy.wire.tap import Tap
from proxy.wire.think_tags import Span

_GAP = "\n\n"


class Refusal(NamedTuple):
    status: int
    kind: str
    message: str


UNCHECKED = Refusal(500, "receipt_unchecked", "the reply was withheld, because its trace could not be checked")


class Replacement(NamedTuple):
    """A look whose whole reply is sent. Its tap holds the events."""

    round: Round
    tap: Tap


@dataclass
class Delivery:
    """The first answer and then `paragraphs`. Of these `parts`, the model is later shown only its `own`."""

    standing: Turn
    first: Round
    paragraphs: list[str] = field(default_factory=list)
    own: slice = field(default_factory=lambda: slice(0, 1))
    calls: list[ToolCall] = field(default_factory=list)
    replacement: Replacement | None = None
    # Closes a think block that the first reply left open in its text.
    closing_tag: str = ""
    # The server's id for the look that the conversation should go on from.
    resumes_from: str | None = None
    # The client gets an error, and none of the reply.
    withheld: bool = False
    # The reply's own calls are not sent, nor are the `cuts` in its text.
    retracted: bool = False
    cuts: list[str] = field(default_factory=list)
    # How much of the added text the client has had already.
    streamed: int = 0
    # The parts before `own` are put back into the history, each with the calls that it led to.
    has_steps: bool = False

    @property
    def changes_reply(self) -> bool:
        return bool(self.paragraphs or self.calls or self.replacement or self.withheld or self.retracted)

    @property
    def parts(self) -> list[str]:
        return [self._sent.answer, *self.paragraphs]

    @property
    def text(self) -> str:
        return _GAP.join(part for part in self.parts if part.strip())

    @property
    def own_text(self) -> str:
        return _GAP.join(self.parts[self.own]).strip()

    @property
    def own_span(self) -> Span | None:
        """In visible characters. None if the whole text is the model's own."""
        parts, own = self.parts, self.own
        if not any(map(str.strip, parts[: own.start] + parts[own.stop :])):
            return None
        return visible("".join(parts[: own.start])), visible("".join(parts[: own.stop]))

    @property
    def all_calls(self) -> list[ToolCall]:
        return self._sent.tool_calls + self.calls

    @property
    def _sent(self) -> Round:
        sent = Round() if self.withheld else self.replacement.round if self.replacement else self.first
        return replace(sent, answer=self.cut(sent.answer), tool_calls=[]) if self.retracted else sent

    def cut(self, text: str) -> str:
        for cut in self.cuts:
            before, _, after = text.rpartition(cut)
            text = before + after
        return text.rstrip() if self.cuts else text

    def take_calls(self) -> list[ToolCall]:
        calls, self.calls = self.all_calls, []
        self.retracted |= bool(self._sent.tool_calls)
        return calls

    def replace_with(self, look: Turn, tap: Tap) -> None:
        self.standing, self.resumes_from = look, look.rounds[-1].upstream_id
        self.replacement = Replacement(look.rounds[-1], tap)
        self.paragraphs, self.calls, self.own, self.closing_tag = [], [], slice(0, 1), ""
        self.retracted, self.cuts = False, []

    def added_text(self, *more: str) -> str:
        text = _GAP.join(filter(None, (*self.paragraphs, *more)))
        if self.closing_tag or (text and self.parts[0].strip()):
            text = self.closing_tag + _GAP + text
        return text

    def amendment(self, streamed: bool, unsent: str = "") -> Amendment:
        """`unsent` is the text of the events that were retracted."""
        is_cut_off = self.standing.rounds[-1].finish_reason == "length"
        if (self.replacement or self.retracted) and not streamed:
            # The thinking is taken out of the text, so no tag is left to close.
            text = replace(self, closing_tag="").added_text()
            return Amendment(text, self.all_calls, self._sent, not is_cut_off, is_cut_off)
        completes = (self.retracted or not self.first.answer.strip()) and not is_cut_off
        text = self.added_text()[self.streamed :] if self.streamed else self.cut(unsent) + self.added_text()
        return Amendment(text, self.calls, None, completes, self.retracted and is_cut_off)
