"""One of Luna's thoughts as a turn. Older rows lack the later columns."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, BeforeValidator

from proxy.analysis.checks.registry import FLAG_LABELS
from proxy.records import Flag, Json, Round, Share, ToolCall, Turn
from proxy.transfer.source import stable_id, time_at

_NAME = "luna"
_HEADING = re.compile(r"^── round (\d{1,3}) of (\d{1,3})(?: · (.*?))? ──\r?$", re.MULTILINE)
_CALL = re.compile(r"([\w.-]+)\(")
_CUT_OFF = re.compile(r"\[cut off - ([^\]]*)\]")
_CODES = {label.lower(): code for code, label in FLAG_LABELS.items()} | {"leaked": "leaked"}
_Listed = Annotated[list[str], BeforeValidator(lambda v: orjson.loads(v or "[]") if isinstance(v, str) else v)]


class _Row(BaseModel):
    id: int | None = None
    source: str = ""
    user_text: str = ""
    reasoning: str = ""
    answer: str = ""
    tools: _Listed = []
    rounds: int = 1
    seconds: float | None = None
    mood_e: float | None = None
    mood_w: float | None = None
    starred: bool = False
    note: str = ""
    flags: _Listed = []
    agent: str = ""
    session: str = ""
    model: str = ""
    prompt_hash: str = ""
    conf: Share | None = None


def read_row(fields: Json) -> Turn:
    row = _Row.model_validate({name: value for name, value in fields.items() if value is not None})
    # From the time as it is written, so that the id does not depend on this machine's zone.
    turn_id = stable_id(_NAME, row.id, fields.get("timestamp"), row.user_text)
    kept: dict[str, Any] = row.model_dump(include={"source", "mood_e", "mood_w", "flags"}, exclude_defaults=True)
    turn = Turn(
        time_at(fields, "timestamp"),
        row.user_text,
        _rounds(row),
        id=turn_id,
        agent=row.agent or _NAME,
        conversation=row.session or turn_id,
        model=row.model,
        confidence=row.conf,
        starred=row.starred,
        note=row.note,
        meta={"imported_from": _NAME} | kept,
        duration_s=row.seconds,
        prompt_hash=row.prompt_hash or None,
    )
    _read_cut_offs(turn)
    _read_flags(turn, row.flags)
    return turn


def _rounds(row: _Row) -> list[Round]:
    headings = list(_HEADING.finditer(row.reasoning))
    count = max([1 + (bool(row.tools) and row.rounds > 1), *(int(n) for h in headings for n in h.group(1, 2))])
    rounds = [Round() for _ in range(count)]
    starts = [*(heading.start() for heading in headings), len(row.reasoning)]
    rounds[0].reasoning = row.reasoning[: starts[0]].strip()
    for heading, end in zip(headings, starts[1:], strict=True):
        round_ = rounds[int(heading[1]) - 1]
        round_.reasoning = f"{round_.reasoning}\n\n{row.reasoning[heading.end() : end].strip()}".strip()
        round_.tool_calls += _calls(heading[3] or "")
    named = Counter(call.name for round_ in rounds for call in round_.tool_calls)
    unheaded = next((round_ for round_ in rounds[:-1] if not round_.tool_calls), rounds[0])
    for name in row.tools:
        named[name] -= 1
        if named[name] < 0:
            unheaded.tool_calls.append(ToolCall(name))
    rounds[-1].answer = row.answer
    for round_ in rounds:
        round_.finish_reason = "tool_calls" if round_.tool_calls else "stop"
    return rounds


def _calls(outcome: str) -> list[ToolCall]:
    """From `then called a({...}), b({...})`. Arguments may have been cut short."""
    calls, at = [], 0
    while call := _CALL.search(outcome, at):
        following = re.compile(r"\)(?:, (?=[\w.-]+\()|$)").search(outcome, call.end())
        at = following.start() if following else len(outcome)
        with suppress(ValueError, RecursionError):
            at = json.JSONDecoder().raw_decode(outcome, call.end())[1]
        calls.append(ToolCall(call[1], outcome[call.end() : at]))
    return calls


def _read_cut_offs(turn: Turn) -> None:
    for round_ in turn.rounds:
        if mark := _CUT_OFF.search(round_.reasoning):
            round_.reasoning = _CUT_OFF.sub("", round_.reasoning).strip()
            if "token" in mark[1]:
                round_.finish_reason = "length"
            else:
                round_.finish_reason, turn.status = None, "cancelled"


def _read_flags(turn: Turn, flags: list[str]) -> None:
    calls = [call for round_ in turn.rounds for call in round_.tool_calls]
    for flag in flags:
        name, _, detail = flag.partition(":")
        if code := _CODES.get(name.strip().lower()):
            turn.flags.append(Flag(code, detail=detail.strip(), label=FLAG_LABELS[code]))
        if code == "tool_failed" and calls:
            next((call for call in calls if call.name in detail), calls[-1]).error = detail.strip() or flag
