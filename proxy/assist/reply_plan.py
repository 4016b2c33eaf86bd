"""What the client gets, where that is more than or other than the server's first reply.

A plan never changes. Middleware returns actions, and each gives a new plan, so a failure leaves the last one standing.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from proxy.conversation.history_edits import visible
from proxy.records import Round, ToolCall, Turn
from proxy.wire.dialects.editor import Amendment
from proxy.wire.tap import Tap
from proxy.wire.think_tags import Span

_GAP = "\n\n"


class Hold(IntEnum):
    """How much of a stream waits until the middleware has finished. The most that any of them asks for counts."""

    NOTHING = 0
    # Its closing events may wait for long, so the connection is kept alive.
    CLOSING = 1
    # So do the events that end its text, which can then be added to.
    ENDING = 2
    ALL = 3


class Refusal(NamedTuple):
    status: int
    kind: str
    message: str


@dataclass(frozen=True)
class ReplyPlan:
    """The first answer and then `paragraphs`. Of these `parts`, the model is later shown only its `own`."""

    # The turn whose answer counts in the end.
    standing: Turn
    first: Round
    paragraphs: tuple[str, ...] = ()
    own: Span = (0, 1)
    calls: tuple[ToolCall, ...] = ()
    # Holds the events of a sub-request's reply, which is `first` and is sent in place of the server's.
    replacement: Tap | None = None
    # Closes a think block that the first reply left open in its text.
    closing_tag: str = ""
    # The server's id for the sub-request that the conversation should go on from.
    resumes_from: str | None = None
    # The error that the client gets in place of what is still held.
    refusal: Refusal | None = None
    # It gets none of the reply.
    withheld: bool = False
    # The reply's own calls are not sent, nor are the `cuts` in its text.
    retracted: bool = False
    cuts: tuple[str, ...] = ()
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
        return _GAP.join(self.parts[slice(*self.own)]).strip()

    @property
    def own_span(self) -> Span | None:
        """In visible characters. None if the whole text is the model's own."""
        parts, (start, stop) = self.parts, self.own
        if not any(map(str.strip, parts[:start] + parts[stop:])):
            return None
        return visible("".join(parts[:start])), visible("".join(parts[:stop]))

    @property
    def all_calls(self) -> list[ToolCall]:
        return [*self._sent.tool_calls, *self.calls]

    @property
    def awaits_results(self) -> bool:
        """Half a call gets none."""
        return bool(self.calls or (self._sent.tool_calls and self._sent.finish_reason != "length"))

    @property
    def _sent(self) -> Round:
        sent = Round() if self.withheld else self.first
        return replace(sent, answer=self.cut(sent.answer), tool_calls=[]) if self.retracted else sent

    def cut(self, text: str) -> str:
        for cut in self.cuts:
            before, _, after = text.rpartition(cut)
            text = before + after
        return text.rstrip() if self.cuts else text

    def added_text(self, *more: str) -> str:
        text = _GAP.join(filter(None, (*self.paragraphs, *more)))
        if self.closing_tag or (text and self.parts[0].strip()):
            text = self.closing_tag + _GAP + text
        return text

    def amendment(self, streamed: bool, unsent: str = "", already_sent: int = 0) -> Amendment:
        """`unsent` is the text of the events that were retracted. `already_sent` counts added characters."""
        is_cut_off = self.standing.rounds[-1].finish_reason == "length"
        if (self.replacement or self.retracted) and not streamed:
            # The thinking is taken out of the text, so no tag is left to close.
            text = replace(self, closing_tag="").added_text()
            return Amendment(text, self.all_calls, self._sent, not is_cut_off, is_cut_off)
        completes = (self.retracted or not self.first.answer.strip()) and not is_cut_off
        text = self.added_text()[already_sent:] if already_sent else self.cut(unsent) + self.added_text()
        return Amendment(text, self.calls, None, completes, self.retracted and is_cut_off)
