"""Reads into an older record what a newer one holds: calls that were written as text, and digests of results."""

from collections.abc import Sequence
from dataclasses import replace

from proxy.analysis.agent.digests import note_result
from proxy.conversation.boilerplate import own_words
from proxy.conversation.text_agents.aider import Aider
from proxy.conversation.text_agents.base import TextAgent
from proxy.conversation.text_agents.cline import Cline
from proxy.records import ToolCall, Turn

_READERS: tuple[TextAgent, ...] = (Cline(""), Aider("SEARCH/REPLACE block"))


def brought_up_to_date(turns: Sequence[Turn]) -> list[Turn]:
    """Copies. Where calls were text, each result was stored as the next turn's question."""
    questions = [turn.user_text for turn in turns[1:]]
    return [_with_written_calls(_with_digests(turn), then) for turn, then in zip(turns, [*questions, ""], strict=False)]


def _with_digests(turn: Turn) -> Turn:
    rounds = [
        replace(round_, tool_calls=[_noted(call, call.result or call.error) for call in round_.tool_calls])
        for round_ in turn.rounds
    ]
    return replace(turn, rounds=rounds)


def _with_written_calls(turn: Turn, following: str) -> Turn:
    is_older = turn.server is None and turn.origin == "client"
    if not is_older or turn.kind != "agent":
        return turn
    turn = replace(turn, user_text=own_words(turn.user_text))
    for reader in _READERS if len(turn.rounds) == 1 and not turn.rounds[0].tool_calls else ():
        if calls := reader.calls(turn.rounds[0].answer):
            if reader.is_result(following):
                calls = [_noted(call, result) for call, result in reader.answered(calls, following)]
            return replace(turn, rounds=[replace(turn.rounds[0], tool_calls=calls)])
    return turn


def _noted(call: ToolCall, result: str | None) -> ToolCall:
    if call.digest is None and result is not None:
        note_result(call := replace(call), result, failed=bool(call.error))
    return call
