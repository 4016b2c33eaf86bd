"""A turn's text in the message format of OpenTelemetry's GenAI conventions."""

from collections.abc import Sequence

from proxy.records import Json, Round, Turn
from proxy.wire.dialects.base import RESULT_NOT_STORED


def new_input(turn: Turn, number: int) -> list[Json]:
    """What a round saw that the one before did not. Whole histories would make a tool loop's trace quadratic."""
    if number == 0:
        return [{"role": "user", "parts": [{"type": "text", "content": turn.user_text}]}]
    return [
        {
            "role": "tool",
            "parts": [
                {
                    "type": "tool_call_response",
                    "id": call.id,
                    "response": RESULT_NOT_STORED if call.result is None else call.result,
                }
            ],
        }
        for call in turn.rounds[number - 1].tool_calls
    ]


def output(turn: Turn, rounds: Sequence[Round]) -> Json:
    parts: list[Json] = []
    for round_ in rounds:
        texts = (("reasoning", round_.reasoning), ("text", round_.answer))
        parts += [{"type": kind, "content": text} for kind, text in texts if text]
        parts += [
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
            for call in round_.tool_calls
        ]
    return {"role": "assistant", "parts": parts, "finish_reason": finish_reason(turn, rounds[-1])}


def finish_reason(turn: Turn, round_: Round) -> str:
    """Every output must have one, also where the server gave none."""
    if round_.error:
        return "error"
    if round_.finish_reason:
        return "tool_call" if round_.finish_reason == "tool_calls" else round_.finish_reason
    return turn.status if round_ is turn.rounds[-1] and turn.status != "complete" else "unknown"
