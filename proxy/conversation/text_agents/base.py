"""What must be known of such an agent. The defaults are those of a client that is none."""

from collections.abc import Sequence

from proxy.records import Json, ToolCall, to_json
from proxy.wire.dialects.base import RESULT_NOT_STORED, Message

Answered = list[tuple[ToolCall, str | None]]
MOST_CALLS = 200


class TextAgent:
    def calls(self, reply: str) -> list[ToolCall]:
        return []

    def waits_for(self, calls: Sequence[ToolCall]) -> bool:
        """Whether a result is sure to follow."""
        return False

    def is_result(self, text: str) -> bool:
        """Whether a message in the user's name says how the last reply went."""
        return False

    def is_stock(self, message: Message) -> bool:
        """Whether the client made the message up, to show the model something."""
        return False

    def answered(self, calls: Sequence[ToolCall], text: str) -> Answered:
        """Each call with its part of a result, and after them whatever the client ran by itself."""
        return [(call, None) for call in calls]

    def unstored(self, text: str) -> str:
        """What stands for a result in the record."""
        return RESULT_NOT_STORED


def written_call(name: str, arguments: Json) -> ToolCall:
    return ToolCall(name, to_json(arguments).decode(), in_text=True)
