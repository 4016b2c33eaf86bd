"""Exchanges that claim an action and hold no call. In a history, they teach the model to do the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from sqlite_utils import Database

from proxy.analysis.case import Case
from proxy.analysis.checks.promised_tool import promised_tool
from proxy.analysis.stored_case import stored_case
from proxy.assist.prompts import without_notes
from proxy.config.schema import Config
from proxy.conversation.omissions import omission_fingerprint
from proxy.errors import UserError
from proxy.records import Flag, Round, Turn
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import count_turns, each_turn, find_turn, load_turn, matching_ids
from proxy.wire.dialects.base import Message, Tool
from proxy.wire.stored_request import stored_request
from proxy.wire.think_tags import without_thinking


class Talk(NamedTuple):
    """A user's message and a reply in words alone. `position` is the reply's, counted from 1."""

    position: int
    question: str
    answer: str


@dataclass(frozen=True)
class Claim:
    """`turn` is None for an exchange that is known only from a request's history."""

    question: str
    answer: str
    quote: str
    turn: str | None = None
    message: int | None = None


def talks_in(messages: Sequence[Message], config: Config) -> Iterator[Talk]:
    starts = [index for index, message in enumerate(messages) if message.role == "user"]
    for start, end in pairwise([*starts, len(messages)]):
        replies = [index for index in range(start + 1, end) if messages[index].role != "system"]
        if replies and all(messages[index].role == "assistant" and not messages[index].calls for index in replies):
            texts = (without_thinking(messages[index].text, config.thoughts.tags) for index in replies)
            yield Talk(replies[-1] + 1, without_notes(messages[start].text), "\n\n".join(texts))


def claim_in(talk: Talk, messages: Sequence[Message], tools: Sequence[Tool], config: Config) -> Claim | None:
    turn = Turn(datetime.now(UTC), talk.question, [Round(answer=talk.answer, finish_reason="stop")], answer=talk.answer)
    flag = _said(list(promised_tool(Case(turn, config, messages[: talk.position - 1], tools))))
    return Claim(talk.question, talk.answer, flag.evidence, message=talk.position) if flag else None


def find_conversation(db: Database, typed: str) -> str:
    """By its id, or by any of its turns."""
    if count_turns(db, TurnFilter(conversation=typed.encode(errors="replace").decode())):
        return typed
    try:
        return find_turn(db, typed).conversation
    except UserError as error:
        raise UserError(f"no conversation has the id {typed!r}, and {error}") from None


def claims_of(db: Database, conversation: str, config: Config) -> dict[int, Claim]:
    """By fingerprint. Every request is read, because what is left out is missing from the later ones."""
    wanted = TurnFilter(conversation=conversation)
    tools = _latest_tools(db, wanted)
    claims: dict[int, Claim] = {}
    seen: set[tuple[str, str]] = set()
    recorded: set[int] = set()
    acted: set[int] = set()
    for turn in each_turn(db, wanted, tokens=False):
        case = stored_case(turn, config)
        for talk in talks_in(case.messages, config):
            if (talk.question, talk.answer) not in seen:
                seen.add((talk.question, talk.answer))
                fingerprint = omission_fingerprint(turn.agent, talk.question, talk.answer)
                if fingerprint not in recorded and (claim := claim_in(talk, case.messages, tools, config)):
                    claims.setdefault(fingerprint, claim)
        shown = turn.delivered or turn.answer
        # A stored history has the model's own words, without the lines that the client was given as well.
        forms = {shown, turn.answer, *(round_.answer for round_ in turn.rounds)}
        fingerprints = {omission_fingerprint(turn.agent, turn.user_text, form) for form in forms}
        recorded |= fingerprints
        if case.called or any(assist.outcome == "tool" for assist in turn.assists):
            acted |= fingerprints
        elif turn.rounds:
            flags = [flag for flag in turn.flags if flag.code == "promised_tool"]
            if flag := _said(flags or list(promised_tool(replace(case, tools=tools)))):
                claim = Claim(turn.user_text, shown, flag.evidence, turn.id)
                claims[omission_fingerprint(turn.agent, turn.user_text, shown)] = claim
    return {fingerprint: claim for fingerprint, claim in claims.items() if fingerprint not in acted}


def _said(flags: Sequence[Flag]) -> Flag | None:
    return next((flag for flag in flags if flag.part == "answer" and not flag.dismissed), None)


def _latest_tools(db: Database, wanted: TurnFilter) -> list[Tool]:
    for turn_id in reversed(matching_ids(db, wanted)):
        turn = load_turn(db, turn_id, tokens=False)
        if turn and turn.rounds and (request := stored_request(turn.rounds[-1])) and request.tools:
            return request.tools
    return []
