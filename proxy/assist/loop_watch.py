"""Gives a reply's thinking and its answer, as they arrive, each to a finder of loops."""

from typing import Literal

from proxy.analysis.text.loops import LoopFinder, asks_for_repeats
from proxy.exchange import Exchange

Part = Literal["thinking", "answer"]


class LoopWatch:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._tags = exchange, exchange.config.thoughts.tags
        self._longest_tag = max((len(tag) for pair in self._tags for tag in pair), default=0)
        self._thinking, self._answer = LoopFinder("thinking", to_cut=True), LoopFinder("answer", to_cut=True)
        self._read = 0
        # What the reply's text is at the moment. None until its start shows whether it opens a think block.
        self._text_is: Part | None = None
        self._tail = ""
        self._part: Part | None = None
        self._is_wanted: bool | None = None
        # Characters of thinking so far.
        self.thought = 0

    def looping_part(self) -> Part | None:
        """The part that is being written, if it is in a loop."""
        choice = self._exchange.reply.choices[0]
        fresh, self._read = choice.deltas[self._read :], len(choice.deltas)
        for delta in fresh:
            if delta.reasoning:
                self._feed("thinking", delta.reasoning)
            if delta.content:
                self._read_text(delta.content)
        if choice.calls or not (self._thinking if self._part == "thinking" else self._answer).found:
            return None
        if self._part == "answer" and self._is_wanted is None:
            self._is_wanted = asks_for_repeats(self._exchange.request.user_text)
        return None if self._part == "answer" and self._is_wanted else self._part

    def _read_text(self, piece: str) -> None:
        seen = self._tail + piece
        if self._text_is is None:
            self._tail = piece = seen = seen.lstrip()
            if any(opening.startswith(seen) for opening, _ in self._tags):
                return
            is_open = self._exchange.prompt_opens_thinking(self._exchange.reply.choices[0])
            is_open = is_open or any(seen.startswith(opening) for opening, _ in self._tags)
            self._text_is = "thinking" if is_open else "answer"
        self._feed(self._text_is, piece)
        self._tail = seen[-self._longest_tag - 1 :]
        if self._text_is == "thinking" and any(closing in seen for _, closing in self._tags):
            self._text_is = self._part = "answer"

    def _feed(self, part: Part, piece: str) -> None:
        self._part = part
        if part == "thinking":
            self.thought += len(piece)
        (self._thinking if part == "thinking" else self._answer).feed(piece)
