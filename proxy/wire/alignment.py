"""Finds each token's place in the reasoning or the answer.

Tokens and text do not line up: tags, tool markup and held-back text lose their entries, entries come early
or late, and a blocking reply has one flat list. A token that fits nowhere stays `other`; none is guessed.
"""

from collections.abc import Iterator
from typing import NamedTuple

from proxy.records import Part, Token
from proxy.wire.think_tags import TagPairs, split_thinking

_LOOK_AHEAD = 2000
_CONFIRMING_TOKENS = 3


class Arrival(NamedTuple):
    """Tokens that came together, and the stretch of reasoning + answer that came with them."""

    tokens: list[Token]
    start: int
    end: int
    with_call: bool


def align(arrivals: list[Arrival], reasoning: str, answer: str, has_calls: bool, pairs: TagPairs) -> list[Token]:
    """All tokens in order, with an unmeasured token for each stretch of text that had none."""
    layout = _Layout(reasoning, answer)
    texts = _without_tags([token for arrival in arrivals for token in arrival.tokens], pairs)
    if len(arrivals) == 1 and (spelled := "".join(texts).rstrip()):
        # The list may cover only the end, as after a prefill.
        layout.skip_to(layout.text.rfind(spelled, arrivals[0].start, arrivals[0].end))
    index = 0
    for tokens, start, end, with_call in arrivals:
        for token in tokens:
            text = texts[index]
            index += 1
            if not text:
                layout.add_aside(token, "other")
            elif with_call and start == end:
                layout.add_aside(token, "tool_call")
            elif not (
                (len(tokens) == 1 and end - len(text) >= start and layout.place(token, text, end - len(text)))
                or layout.place_near(token, text, start if len(tokens) == 1 else layout.cursor)
                or layout.place_ahead(token, texts[index - 1 : index - 1 + _CONFIRMING_TOKENS], start, end)
            ):
                layout.add_aside(token, "tool_call" if has_calls and layout.is_spent() else "other")
    layout.skip_to(len(layout.text))
    return layout.tokens


def _without_tags(tokens: list[Token], pairs: TagPairs) -> list[str]:
    texts = [token.text for token in tokens]
    tags = split_thinking("".join(texts), pairs).tags
    start = 0
    for index, text in enumerate(texts):
        if not tags or start >= tags[-1][1]:
            break
        for tag_start, tag_end in reversed(tags):
            if start < tag_end and tag_start < start + len(text):
                texts[index] = texts[index][: max(0, tag_start - start)] or texts[index][tag_end - start :]
        start += len(text)
    return texts


class _Layout:
    """Reasoning and answer as one text, covered by tokens from left to right."""

    def __init__(self, reasoning: str, answer: str) -> None:
        self.text, self.boundary = reasoning + answer, len(reasoning)
        self.cursor = 0
        self.tokens: list[Token] = []
        self._last_word_end = len(self.text.rstrip())
        self._aside_offsets: dict[Part, int] = {"other": 0, "tool_call": 0}

    def is_spent(self) -> bool:
        return self.cursor >= self._last_word_end

    def place(self, token: Token, text: str, at: int) -> bool:
        end = at + len(text)
        if at < self.cursor or at < self.boundary < end or not self.text.startswith(text, at):
            return False
        if at > self.cursor:
            self.skip_to(at)
        token.text = text
        token.part, token.offset = ("thinking", at) if at < self.boundary else ("answer", at - self.boundary)
        self.tokens.append(token)
        self.cursor = end
        return True

    def place_near(self, token: Token, text: str, at: int) -> bool:
        """Servers trim the white space around tags, so a token may have lost some of its own."""
        return any(
            self.place(token, form, position)
            for position in self._positions(max(at, self.cursor))
            for form in (text, text.lstrip(), text.rstrip(), text.strip())
            if form
        )

    def place_ahead(self, token: Token, run: list[str], start: int, end: int) -> bool:
        """After missing entries, a token is placed where it and its neighbours are found together."""
        start = max(start, self.cursor)
        if not run[0].strip() or start >= end:
            return False
        spelled = "".join(run)
        if start < self.boundary and self.text.startswith(spelled, self.boundary):
            return self.place(token, run[0], self.boundary)
        limit = min(end, start + _LOOK_AHEAD)
        at = self.text.find(spelled, start, limit + len(spelled) - len(run[0]))
        if at < 0 and self.text.count(run[0], start, limit) == 1 and limit - start < 64:
            at = self.text.find(run[0], start, limit)
        return self.place(token, run[0], at)

    def add_aside(self, token: Token, part: Part) -> None:
        token.part, token.offset = part, self._aside_offsets[part]
        self._aside_offsets[part] += len(token.text)
        self.tokens.append(token)

    def skip_to(self, at: int) -> None:
        if self.cursor < min(at, self.boundary):
            self.tokens.append(Token(self.text[self.cursor : min(at, self.boundary)], "thinking", self.cursor))
            self.cursor = min(at, self.boundary)
        if self.cursor < at:
            self.tokens.append(Token(self.text[self.cursor : at], "answer", self.cursor - self.boundary))
            self.cursor = at

    def _positions(self, at: int) -> Iterator[int]:
        yield at
        for position in range(at, min(at + 8, len(self.text))):
            if not self.text[position].isspace():
                return
            yield position + 1
