"""How a turn ended, for the checks that must not blame a model for what it had no chance to say."""

from proxy.records import Round, Turn

STOPPED_BY_SERVER = ("length", "content_filter")


def ran_to_its_end(turn: Turn, round_: Round) -> bool:
    if round_.error or round_.finish_reason in STOPPED_BY_SERVER:
        return False
    if round_ is not turn.rounds[-1] or round_.finish_reason:
        return True
    return turn.status in ("complete", "awaiting_tools") or (turn.status == "interrupted" and bool(round_.tool_calls))


def had_its_say(turn: Turn) -> bool:
    """Whether the model itself ended the turn, and was not waiting for a tool."""
    if turn.status != "complete" or not turn.rounds:
        return False
    return not turn.rounds[-1].tool_calls and ran_to_its_end(turn, turn.rounds[-1])
