"""Which recorded rounds a replay is about."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from sqlite_utils import Database

from introspection.replay.pairs import LeftOut, explained
from introspection.replay.params import Change, ReplayParams
from introspection.replay.requests import why_unfaithful
from proxy.records import Round
from proxy.store.database import transaction
from proxy.store.read.filters import TurnFilter
from proxy.store.read.turns import load_round
from proxy.upstream.profile import ANY_SERVER, LLAMA_SERVER, LLAMA_SWAP, Profile

_AT_ONCE = 100


class Recorded(NamedTuple):
    """A turn, without its text."""

    seq: int
    id: str
    agent: str
    kind: str
    status: str
    rounds: int
    shortened: bool
    model: str
    model_file: str | None
    upstream: str
    server: str | None


class Choice(NamedTuple):
    left_out: str | None
    seconds: float


@dataclass
class Preview:
    """`seconds` is how long the rounds took when they were recorded."""

    turns: int
    rounds: int
    seconds: float
    left_out: list[LeftOut]


_SELECT = """SELECT seq, id, agent, kind, status, round_count, shortened, model, model_file, upstream, server
             FROM turns JOIN details USING (seq)"""


def older_turns(db: Database, wanted: TurnFilter, before: Recorded | None = None) -> list[Recorded]:
    """The next few that match, newest first."""
    sql, values, seq = wanted.select()
    matching = f"SELECT t.seq {sql} AND {seq} < ? ORDER BY {seq} DESC LIMIT {_AT_ONCE}"
    rows = db.execute(
        f"{_SELECT} WHERE seq IN ({matching}) ORDER BY seq DESC", [*values, before.seq if before else 2**62]
    )
    return [Recorded(*row) for row in rows]


def recorded_round(db: Database, turn_id: str, number: int) -> tuple[Recorded, Round] | None:
    with transaction(db, "DEFERRED"):
        row = db.execute(f"{_SELECT} WHERE id = ?", [turn_id]).fetchone()
        round_ = load_round(db, row[0], number) if row else None
    return (Recorded(*row), round_) if round_ else None


def choose_rounds(db: Database, turn: Recorded, change: Change, profile: Profile) -> list[Choice]:
    """One for each round. `profile` is that of the server which would be asked."""
    choices, follows_a_call = [], True
    for number in range(turn.rounds):
        with transaction(db, "DEFERRED"):
            round_ = load_round(db, turn.seq, number)
        if round_ is None:
            return []
        reasons = {
            "own_round": not follows_a_call,
            "shortened": turn.shortened,
            "unfinished": turn.status == "cancelled" and number == turn.rounds - 1,
            "server_tools": any(call.by_server for call in round_.tool_calls),
        }
        reason = next((each for each, holds in reasons.items() if holds), None)
        choices.append(Choice(reason or why_unfaithful(round_, change, profile), round_.duration_s or 0))
        follows_a_call = any(not call.by_server for call in round_.tool_calls)
    return choices


def preview(db: Database, params: ReplayParams) -> Preview:
    """Asks no server, so it takes each turn's model to be there still."""
    found, reasons, last = Preview(0, 0, 0, []), Counter[str](), None
    while found.turns < params.limit and (turns := older_turns(db, params.filter, last)):
        for last in turns:
            profile = LLAMA_SERVER if last.server in (LLAMA_SERVER.name, LLAMA_SWAP.name) else ANY_SERVER
            choices = choose_rounds(db, last, params.change, profile)
            reasons.update(each.left_out for each in choices if each.left_out)
            if times := [each.seconds for each in choices if not each.left_out]:
                found.turns, found.rounds = found.turns + 1, found.rounds + len(times)
                found.seconds += sum(times)
            if found.turns == params.limit:
                break
    found.left_out = explained(dict(reasons.most_common()))
    return found
