"""Follows a reply that is still arriving. It is given one snapshot after another."""

from bisect import bisect_right
from dataclasses import replace

from proxy.analysis.confidence import mark_forced
from proxy.records import Json, Token
from proxy.snapshot import Snapshot
from proxy.wire.reply import Delta
from proxy.wire.think_tags import Span, split_thinking
from viewer.reports.shades import Piece, Prose, piece_of

# Catching up on a long reply is spread over several polls, so that it does not hold up the event loop.
_DELTAS_PER_POLL = 2000
_SHORTEST_TIMING_S = 0.3


class LiveRound:
    def __init__(self, first: Snapshot) -> None:
        self.started, self.number = first.started, len(first.turn.rounds)
        self.stage = "waiting" if first.streamed else "blocking"
        self.speed: float | None = None
        self._deltas_read = 0
        self._tokens_counted = 0
        self._reasoning, self._content = _Field(), _Field()
        self._sent: dict[Prose, str] = {"thinking": "", "answer": ""}

    def advance(self, now: Snapshot) -> Json:
        """What is new in the thinking and the answer, for each that has changed."""
        deltas = now.deltas[self._deltas_read : self._deltas_read + _DELTAS_PER_POLL]
        if not deltas:
            return {}
        self._read(deltas, now.constrained)
        # From the tokens that the server listed. A chunk may hold any number of them, so chunks are not counted.
        is_caught_up, elapsed = self._deltas_read == len(now.deltas), now.writing_s or 0
        if is_caught_up and self._tokens_counted > 1 and elapsed >= _SHORTEST_TIMING_S:
            self.speed = (self._tokens_counted - 1) / elapsed
        changes = {part: self._change(part, stretches) for part, stretches in self._layout(now).items()}
        self.stage = "calling" if now.calls else "answering" if self._sent["answer"].strip() else "thinking"
        return {part: change for part, change in changes.items() if change}

    def _read(self, deltas: tuple[Delta, ...], constrained: bool) -> None:
        reasoning: list[Piece] = []
        content: list[Piece] = []
        for delta in deltas:
            tokens = delta.tokens or []
            if constrained:
                tokens = [replace(token) for token in tokens]
                mark_forced(tokens)
            self._tokens_counted += len(tokens)
            reasoning += _pieces(delta.reasoning, [] if delta.content else tokens)
            content += _pieces(delta.content, tokens)
        self._reasoning.extend(reasoning)
        self._content.extend(content)
        self._deltas_read += len(deltas)

    def _layout(self, now: Snapshot) -> dict[Prose, list[tuple["_Field", Span]]]:
        in_field, content = self._reasoning.text, self._content.text
        split = split_thinking(content, now.tags, opened=now.prompt_opens_thinking, in_field=bool(in_field.strip()))
        thinking = [(self._reasoning, (0, len(in_field)))]
        if content[slice(*split.thinking)] not in in_field:
            thinking.append((self._content, split.thinking))
        return {"thinking": thinking, "answer": [(self._content, span) for span in split.answer]}

    def _change(self, part: Prose, stretches: list[tuple["_Field", Span]]) -> Json | None:
        """A late closing tag shows that text sent as answer was thinking, and then the part starts afresh."""
        text, sent = "".join(field.text[start:end] for field, (start, end) in stretches), self._sent[part]
        if text == sent:
            return None
        skip = len(sent) if text.startswith(sent) else 0
        change: Json = {"afresh": not skip, "pieces": []}
        for field, (start, end) in stretches:
            change["pieces"] += field.between(start + skip, end)
            skip = max(0, skip - (end - start))
        self._sent[part] = text
        return change


class _Field:
    """All the reasoning, or all the content, that has arrived."""

    def __init__(self) -> None:
        self.text = ""
        self._bounds = [0]
        self._chances: list[float | None] = []

    def extend(self, pieces: list[Piece]) -> None:
        for text, chance in pieces:
            self._bounds.append(self._bounds[-1] + len(text))
            self._chances.append(chance)
        self.text += "".join(text for text, _ in pieces)

    def between(self, start: int, end: int) -> list[Piece]:
        pieces = []
        index = bisect_right(self._bounds, start) - 1
        while start < end:
            stop = min(end, self._bounds[index + 1])
            pieces.append((self.text[start:stop], self._chances[index]))
            start, index = stop, index + 1
        return pieces


def _pieces(text: str, tokens: list[Token]) -> list[Piece]:
    """Text that the server held back comes before the tokens of its chunk, and is unmeasured."""
    if not text:
        return []
    pieces = [piece_of(token) for token in tokens]
    spelled = "".join(written for written, _ in pieces)
    pieces = [(text.removesuffix(spelled), None), *pieces] if text.endswith(spelled) else [(text, None)]
    return [piece for piece in pieces if piece[0]]
