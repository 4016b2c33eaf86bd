"""Reads a replay's pairs, one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlite_utils import Database

from proxy.records import Turn
from proxy.store import token_codec
from proxy.store.database import NotStoredError
from proxy.store.lab.pairs import PairRow, Vote, left_out_counts, pair_row, pair_rows
from proxy.store.read.turns import load_packed, load_turn

# Why a round is left out, and the setting that would have kept it.
_REASONS = {
    "no_request": ("the request was not stored", "thoughts.keep_context"),
    "tool_results": ("tool results were not stored", "thoughts.keep_tool_results"),
    "images": ("images, audio and files are never stored", None),
    "shortened": ("the question or the reply was too long to store whole", None),
    "server_state": ("the history was kept by the server, not sent", None),
    "server_tools": ("the server would run tools", None),
    "unfinished": ("the recorded reply failed or was broken off", None),
    "own_round": ("thinktap asked for the round, not the client", None),
    "no_setting": ("the request's API has no such setting", None),
    "other_api": ("requests on Gemini's and LM Studio's own APIs are only recorded", None),
    "hidden": ("a part of the history was deleted, or said off the record", None),
    "model_gone": ("the model that answered is not being served", None),
    "recording_off": ("recording is now off for the agent", "thoughts.enabled"),
    "deleted": ("the turn was deleted", None),
}


@dataclass(frozen=True)
class Pair:
    """`a` is the recorded turn, cut down to the round that `b` replays. So each has one round, without its context.

    The pairs of one tool loop share `a.id`, and are not independent. `b.status` is `error` if the server refused it.
    """

    position: int
    round: int
    # How many rounds the recorded turn has. Its rating is for all of them.
    rounds: int
    a: Turn
    b: Turn
    vote: Vote | None = None


@dataclass(frozen=True)
class LeftOut:
    reason: str
    rounds: int
    why: str
    setting: str | None

    @property
    def words(self) -> str:
        remedy = f" (`{self.setting} = true` keeps {'them' if self.reason == 'tool_results' else 'it'} from now on)"
        count = f"{self.rounds} request{'s were' if self.rounds != 1 else ' was'}"
        return f"{count} left out because {self.why}{remedy if self.setting else ''}"


def left_out(db: Database, job_id: str) -> list[LeftOut]:
    return explained(left_out_counts(db, job_id))


def explained(counts: dict[str, int]) -> list[LeftOut]:
    return [LeftOut(reason, count, *_REASONS[reason]) for reason, count in counts.items()]


def each_pair(db: Database, job_id: str, *, tokens: bool = True) -> Iterator[Pair]:
    reader = _Reader(db, tokens)
    return filter(None, map(reader.pair, pair_rows(db, job_id)))


def load_pair(db: Database, job_id: str, position: int, *, tokens: bool = True) -> Pair:
    if (pair := _Reader(db, tokens).pair(pair_row(db, job_id, position))) is None:
        raise NotStoredError(f"the replay has no pair {position}")
    return pair


class _Reader:
    """Keeps the last recorded turn, since the rounds of a tool loop follow each other."""

    def __init__(self, db: Database, tokens: bool) -> None:
        self._db, self._tokens = db, tokens
        self._last: tuple[Turn | None, list[bytes | None]] = None, []

    def pair(self, row: PairRow) -> Pair | None:
        if self._last[0] is None or self._last[0].id != row.turn_id:
            self._last = load_packed(self._db, row.turn_id, context=False)
        recorded, blobs = self._last
        replayed = load_turn(self._db, row.replay_id or "", tokens=self._tokens, context=False)
        if recorded is None or replayed is None:
            return None
        a = only_round(recorded, row.round)
        if self._tokens:
            a.rounds[0].tokens = token_codec.decode(blobs[row.round])
        return Pair(row.position, row.round, len(recorded.rounds), a, replayed, row.vote)


def only_round(turn: Turn, number: int) -> Turn:
    """The turn as if it had no other round. Its risk and confidence are about the last one."""
    round_ = replace(turn.rounds[number])
    if len(turn.rounds) == 1:
        return replace(turn, rounds=[round_])
    narrowed = replace(
        turn,
        rounds=[round_],
        answer=round_.answer,
        duration_s=round_.duration_s,
        flags=[replace(flag, round=0) for flag in turn.flags if flag.round == number],
        specifics=[],
        names=[],
    )
    if number == len(turn.rounds) - 1:
        return narrowed
    return replace(narrowed, risk=None, risk_signals=None, confidence=None, fact_confidence=None)
