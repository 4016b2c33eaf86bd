"""What the monitor shows of a turn, and which of it one page has been sent."""

import asyncio
from dataclasses import asdict

from proxy.analysis.risk.headline import headline_fields
from proxy.records import WHY_NO_PROBS, Json, Round, ToolCall, Turn, Usage
from proxy.snapshot import Snapshot
from viewer.live.round import LiveRound
from viewer.reports.shades import pieces_of
from viewer.wording import explanations, plainly

_ROUNDS_SHOWN = 4
_LONGEST_QUESTION = 600
_LONGEST_ARGUMENTS = 1000
_LONGEST_RESULT = 300


class Card:
    """Each `follow` gives what has changed since the last: `facts` about the turn, and `rounds` by number."""

    def __init__(self) -> None:
        self._live: LiveRound | None = None
        self._stored: Turn | None = None
        self._rounds_sent = 0
        self._facts: Json = {}
        self._calls: dict[int, list[Json]] = {}

    async def follow_live(self, now: Snapshot, stored: Turn | None) -> Json:
        """`stored` is the turn before this round. Its review may have ended after the round began."""
        turn = now.turn
        if self._live is None or not self.follows(now):
            self._live, self._stored = LiveRound(now), None
        live = self._live
        rounds = await self._finished_rounds(turn, live.number, live.number + 1)
        if turn.kind != "background" and (change := live.advance(now) | self._changed_calls(live.number, now.calls)):
            rounds.append({"number": live.number} | change)
        facts = _facts(turn, live.number + 1) | {
            "stage": live.stage,
            "progress": now.progress if live.stage == "waiting" else None,
            "actions": _actions(now, live.stage),
            "model": now.model,
            "speed": live.speed,
            "context_used": _context_used(now.usage),
            "context_size": now.context_size,
            "flags": [asdict(flag) for flag in (stored or turn).flags],
            "explanations": explanations((stored or turn).flags),
        }
        return self._update(facts, rounds)

    async def follow_stored(self, turn: Turn) -> Json:
        if turn is self._stored:
            return {}
        self._live, self._stored = None, turn
        last = turn.rounds[-1]
        facts = _facts(turn, len(turn.rounds)) | {
            "stage": turn.status,
            "stored": True,
            "speed": _speed(last),
            "context_used": _context_used(last.usage),
            "context_size": turn.context_size,
            "confidence": turn.confidence,
            **headline_fields(turn.risk, turn.risk_signals),
            "duration_s": turn.duration_s,
            "why_no_probs": WHY_NO_PROBS.get(last.probs),
            "reviewed": turn.reviewed,
            "flags": [asdict(flag) for flag in turn.flags],
            "explanations": explanations(turn.flags),
        }
        return self._update(facts, await self._finished_rounds(turn, len(turn.rounds), len(turn.rounds)))

    def follows(self, now: Snapshot) -> bool:
        return self._live is not None and self._live.started == now.started

    async def _finished_rounds(self, turn: Turn, finished: int, count: int) -> list[Json]:
        if turn.kind == "background":
            return []
        changes = []
        for number in range(max(0, count - _ROUNDS_SHOWN), finished):
            round_ = turn.rounds[number]
            # A call's result arrives with the round after it.
            change = self._changed_calls(number, round_.tool_calls)
            if number >= self._rounds_sent:
                change |= await asyncio.to_thread(_whole_round, round_)
            if change:
                changes.append({"number": number} | change)
        self._rounds_sent = finished
        return changes

    def _changed_calls(self, number: int, calls: list[ToolCall]) -> Json:
        shown = [_call(call) for call in calls]
        if shown == self._calls.get(number, []):
            return {}
        self._calls[number] = shown
        self._calls.pop(number - _ROUNDS_SHOWN, None)
        return {"calls": shown}

    def _update(self, facts: Json, rounds: list[Json]) -> Json:
        update: Json = {"rounds": rounds} if rounds else {}
        if facts != self._facts:
            update["facts"] = self._facts = facts
        return update


def _facts(turn: Turn, round_count: int) -> Json:
    named = ("started_at", "agent", "model", "kind", "origin", "parent_id", "label", "meta")
    return {name: getattr(turn, name) for name in named} | {
        "question": _start(turn.user_text, _LONGEST_QUESTION),
        "first_round": max(0, round_count - _ROUNDS_SHOWN),
        "round_count": round_count,
    }


def _actions(now: Snapshot, stage: str) -> list[str]:
    may_answer = now.can_be_answered and not now.is_interrupted and stage in ("thinking", "blocking")
    return ["answer"] * may_answer + ["stop"] * now.can_be_ended


def _whole_round(round_: Round) -> Json:
    return {
        "thinking": {"afresh": True, "pieces": pieces_of(round_, "thinking")},
        "answer": {"afresh": True, "pieces": pieces_of(round_, "answer")},
        "error": round_.error and plainly(round_.error),
    }


def _call(call: ToolCall) -> Json:
    return {
        "name": call.name,
        "arguments": _start(call.arguments, _LONGEST_ARGUMENTS),
        "result": call.result and _start(call.result, _LONGEST_RESULT),
        "error": call.error,
    }


def _start(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"


def _context_used(usage: Usage) -> int | None:
    if usage.prompt_tokens is None or usage.completion_tokens is None:
        return None
    return usage.prompt_tokens + usage.completion_tokens


def _speed(round_: Round) -> float | None:
    """Tokens a second: the server's own figure, or else its count over the time that the stream took."""
    reported, tokens = round_.timings.get("predicted_per_second"), round_.usage.completion_tokens or 0
    if tokens < 2:
        return None
    if isinstance(reported, int | float) and reported > 0:
        return reported
    if round_.first_token_s is None or round_.duration_s is None or round_.duration_s <= round_.first_token_s:
        return None
    return (tokens - 1) / (round_.duration_s - round_.first_token_s)
