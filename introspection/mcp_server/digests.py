"""Turns boiled down for whoever carries on: in full, as a reflection, or as a handoff."""

from dataclasses import asdict

from introspection.mcp_server.wording import answered, conclusion, warnings, work_lines
from proxy.analysis.agent.summary.build import is_agents_work, summarise
from proxy.analysis.risk.headline import headline_fields
from proxy.analysis.text.wording import clipped
from proxy.analysis.thinking.omitted_thoughts import unsaid
from proxy.received import received, round_outcomes
from proxy.records import Json, Turn

_COPIED = ("id", "started_at", "agent", "conversation", "model", "status", "user_text", "answer", "confidence")


def thought(turn: Turn) -> Json:
    got, outcomes = received(turn), zip(turn.rounds, round_outcomes(turn), strict=True)
    rounds = [{"reasoning": round_.reasoning, "outcome": outcome} for round_, outcome in outcomes]
    return {name: getattr(turn, name) for name in _COPIED} | {
        **headline_fields(turn.risk, turn.risk_signals),
        "received": got.in_words if got.is_other else None,
        "rounds": rounds,
        "conclusion": conclusion(turn),
        "unsaid": [asdict(point) for point in unsaid(turn)],
        "warnings": warnings(turn),
        "receipt": turn.receipt,
    }


def conclusions(turns: list[Turn]) -> list[Json]:
    return [_about(turn, text) for turn in turns if (text := conclusion(turn))]


def handoff(turns: list[Turn]) -> Json:
    """A point that was raised in several turns is listed once, with the latest."""
    points = {point.text: (point.kind, turn) for turn in turns for point in unsaid(turn)}
    listed = [_about(turn, text) | {"kind": kind} for text, (kind, turn) in points.items()]
    return {
        "work": _work(turns),
        "decisions": conclusions(turns),
        "open_questions": [point for point in listed if point["kind"] != "alternative"],
        "alternatives": [point for point in listed if point["kind"] == "alternative"],
        "warnings": [_about(turn, ", ".join(codes)) for turn in turns if (codes := warnings(turn))],
        "last_turn": _where_it_stopped(turns[-1]) if turns else None,
    }


def _work(turns: list[Turn]) -> list[str]:
    """Of the last conversation in which an agent worked. Another one may have been about other files."""
    last = next(filter(is_agents_work, reversed(turns)), None)
    own = [turn for turn in turns if last and turn.conversation == last.conversation]
    return work_lines(summarise(own), 20) if own else []


def _where_it_stopped(turn: Turn) -> Json:
    outcome = round_outcomes(turn)[-1] if turn.rounds else "gave no answer"
    return _about(turn, answered(turn, 400)) | {"status": turn.status, "outcome": outcome}


def _about(turn: Turn, text: str) -> Json:
    return {"turn": turn.id, "asked": clipped(turn.user_text, 80), "text": text}
