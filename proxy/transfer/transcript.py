"""One agent's line of turns, put together from the steps of a transcript."""

from collections import deque
from collections.abc import Iterator
from datetime import datetime

from proxy.analysis.agent.digests import note_result
from proxy.records import Round, ToolCall, Turn
from proxy.transfer.source import Found
from proxy.wire.dialects.base import Message, Role

# About what a large context holds. Review looks no further back than this.
_MOST_CHARACTERS, _MOST_MESSAGES = 1_000_000, 2000


class Thread:
    def __init__(self) -> None:
        self.turn: Turn | None = None
        self.spawned: list[str] = []
        self.spawned_as: list[str] = []
        # Since the model last replied.
        self.was_compacted = False
        self._seen: deque[Message] = deque()
        self._characters = 0

    def see(self, role: Role, text: str) -> None:
        """Notes something that was put before the model."""
        self._seen.append(Message(role, text))
        self._characters += len(text)
        while len(self._seen) > _MOST_MESSAGES or (self._characters > _MOST_CHARACTERS and len(self._seen) > 1):
            self._characters -= len(self._seen.popleft().text)

    def reached(self, moment: datetime) -> None:
        if self.turn:
            elapsed = (moment - self.turn.started_at).total_seconds()
            self.turn.duration_s = max(self.turn.duration_s or 0, elapsed)

    def answer(self, call: ToolCall, result: str, failed: bool) -> None:
        call.result = result
        note_result(call, result, failed)

    def so_far(self) -> Iterator[Found]:
        """The open turn, once the model has replied or been stopped."""
        if (turn := self.turn) and (turn.rounds or turn.status == "cancelled"):
            if not turn.rounds:
                turn.rounds.append(Round())
            if turn.status != "cancelled":
                last = turn.rounds[-1]
                calling = last.tool_calls or last.finish_reason == "tool_calls"
                turn.status = "error" if last.error else "awaiting_tools" if calling else "complete"
            yield Found(turn, list(self._seen), list(self.spawned), self.spawned_as)

    def close(self) -> Iterator[Found]:
        for found in self.so_far():
            if found.turn.status == "awaiting_tools":
                found.turn.status = "interrupted"
            yield found
            for round_ in found.turn.rounds:
                for call in round_.tool_calls:
                    self.see("tool", call.result or "")
        self.turn, self.spawned = None, []
