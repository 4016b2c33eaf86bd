"""Blind votes on a replay's pairs. No answer here says which side is which, or which of them leads."""

import random
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import Literal

from aiohttp import web
from pydantic import Field
from sqlite_utils import Database

from introspection.replay.judging import job_tally
from introspection.replay.pairs import Pair, load_pair
from proxy.records import Json, Turn
from proxy.store.database import NotStoredError
from proxy.store.lab.pairs import Vote, pair_row, pair_rows, set_vote
from viewer.api.compare import plain_calls, question, rendered_reply, stored_turn
from viewer.api.replays import find_replay
from viewer.context import SITE, Body, json_response, read_body

# The maker in "I am an assistant, trained by Some Company".
_MAKER = re.compile(
    r"(\bI(?: am|.m| was)\b[^.!?\n]{0,100}?\b(?:created|developed|trained|made|built) by )[A-Z][\w-]*(?: [A-Z][\w-]+)*"
)


class Choice(Body):
    position: int = Field(ge=0, lt=2**63)
    # None takes the vote back.
    choice: Literal["first", "second", "tie"] | None


async def get_next(request: web.Request) -> web.Response:
    readers = request.app[SITE].readers
    job = await readers.run(find_replay, request.match_info["id"])
    return json_response(await readers.run(_state, job.id, None))


async def vote(request: web.Request) -> web.Response:
    readers, chosen = request.app[SITE].readers, await read_body(request, Choice)
    job = await readers.run(find_replay, request.match_info["id"])
    await readers.run(_store, job.id, chosen)
    return json_response(await readers.run(_state, job.id, None if chosen.choice else chosen.position))


def _store(db: Database, job_id: str, chosen: Choice) -> None:
    first, second = _order(pair_row(db, job_id, chosen.position).replay_id or "")
    votes: dict[str | None, Vote | None] = {"first": first, "second": second, "tie": "tie", None: None}
    set_vote(db, job_id, chosen.position, votes[chosen.choice])


def _order(replay_id: str) -> tuple[Vote, Vote]:
    """The id is random and is never shown, so the sides need not be stored, and stay put across a restart."""
    return ("a", "b") if sha256(replay_id.encode()).digest()[0] % 2 else ("b", "a")


def _state(db: Database, job_id: str, position: int | None) -> Json:
    pair = _any_pair(db, job_id) if position is None else load_pair(db, job_id, position, tokens=False)
    tally = job_tally(db, job_id)
    return {
        "next": pair and _ballot(db, pair),
        "votes": tally.a + tally.b + tally.tie,
        "words": "There are enough votes to tell." if tally.winner else tally.words,
    }


def _any_pair(db: Database, job_id: str) -> Pair | None:
    positions = [row.position for row in pair_rows(db, job_id) if row.vote is None]
    random.shuffle(positions)
    for position in positions:
        with suppress(NotStoredError):
            pair = load_pair(db, job_id, position, tokens=False)
            if pair.b.status != "error" and _said(pair.a) != _said(pair.b):
                return pair
    return None


def _said(turn: Turn) -> object:
    return turn.answer.strip(), plain_calls(turn)


def _ballot(db: Database, pair: Pair) -> Json:
    turns = {"a": pair.a, "b": pair.b}
    hide = _hiding([name or "" for turn in turns.values() for name in (turn.model, turn.model_file)], pair.a.user_text)
    first, second = (
        rendered_reply(replace(turns[side], answer=hide(turns[side].answer))) for side in _order(pair.b.id)
    )
    return {"position": pair.position, "first": first, "second": second} | question(
        stored_turn(db, pair.a.id), pair.round
    )


def _hiding(models: list[str], asked: str) -> Callable[[str], str]:
    """A model may name itself or its maker. "org/Qwen3-8B.gguf" hides "Qwen" and "qwen2.5", unless asked about."""
    families = [re.match(r"[A-Za-z]{3,}", re.split(r"[/\\]", model)[-1]) for model in models]
    names = [each[0] for each in families if each and not re.search(rf"\b{each[0]}", asked, re.IGNORECASE)]
    # In small letters and without a number, a name such as "llama" or "small" is an ordinary word.
    pattern = "|".join(rf"\b(?:(?=[A-Z])(?i:{name})|{name.lower()}(?=-?\d))(?:-?\d(?:[.:-]?\w)*)?\b" for name in names)
    return lambda text: _MAKER.sub(r"\1[maker]", re.sub(pattern, "[model]", text) if names else text)
