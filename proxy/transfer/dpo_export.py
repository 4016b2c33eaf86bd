"""Blind votes and corrected replies as preference pairs, in the conversational form that TRL reads."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from sqlite_utils import Database

from proxy.analysis.text.endings import STOPPED_BY_SERVER
from proxy.records import Assist, Json, Round, Turn
from proxy.store.lab.pairs import PairRow, voted_rows
from proxy.store.read.turns import load_turn
from proxy.transfer.chat_messages import UnfitError, prompt_of, reply_of
from proxy.wire.stored_request import stored_request


class PreferenceSet:
    """Counts the pairs that it finds, and those that it leaves out or shortens by reason."""

    def __init__(self) -> None:
        self.found = 0
        self.left_out, self.shortened = Counter[str](), Counter[str]()
        self._votes: defaultdict[str, list[PairRow]] | None = None

    def examples(self, db: Database, turn: Turn) -> list[Json]:
        if self._votes is None:
            self._votes = defaultdict(list)
            for row in voted_rows(db):
                self._votes[row.turn_id].append(row)
        examples = []
        for make in _candidates(db, turn, self._votes.get(turn.id, [])):
            self.found += 1
            cuts: list[str] = []
            try:
                examples.append(make(cuts))
                self.shortened.update(cuts)
            except UnfitError as error:
                self.left_out[str(error)] += 1
        return examples


def _candidates(db: Database, turn: Turn, votes: list[PairRow]) -> Iterator[Callable[[list[str]], Json]]:
    for row in votes:
        yield partial(_from_vote, db, turn, row)
    for assist in turn.assists:
        if assist.winner and assist.outcome in ("corrected", "approved"):
            yield partial(_from_correction, db, turn, assist)


def _from_vote(db: Database, turn: Turn, row: PairRow, cuts: list[str]) -> Json:
    if row.vote == "tie":
        raise UnfitError("voted a tie")
    recorded, replayed = turn.rounds[row.round], _other_reply(db, turn, row.replay_id)
    first, second = stored_request(recorded), stored_request(replayed)
    if first and second and first.system != second.system:
        raise UnfitError("replies to two different system prompts")
    chosen, rejected = (recorded, replayed) if row.vote == "a" else (replayed, recorded)
    return _pair(prompt_of(recorded, turn.user_text, cuts), chosen, rejected)


def _from_correction(db: Database, turn: Turn, assist: Assist, cuts: list[str]) -> Json:
    """The prompt is the first reply's, since the second may have been asked for with a note of ours."""
    if turn.rating == "bad":
        raise UnfitError("corrected, but marked bad")
    better = _other_reply(db, turn, assist.winner)
    # A replacement that takes part in a tool loop becomes a round of the turn itself, after the one that it replaces.
    adopted = (before for before, each in pairwise(turn.rounds) if _said(each) == _said(better))
    worse = next(adopted, turn.rounds[-1])
    return _pair(prompt_of(worse, turn.user_text, cuts), better, worse)


def _other_reply(db: Database, turn: Turn, other_id: str | None) -> Round:
    other = load_turn(db, other_id or "", tokens=False)
    if other is None or not other.rounds or not turn.rounds:
        raise UnfitError("with a reply that is no longer stored")
    if turn.shortened or other.shortened:
        raise UnfitError("not recorded whole")
    return other.rounds[-1]


def _pair(prompt: tuple[list[Json], Json], chosen: Round, rejected: Round) -> Json:
    if chosen.error or rejected.error:
        raise UnfitError("with a reply that failed")
    if chosen.finish_reason in STOPPED_BY_SERVER or not (chosen.answer.strip() or chosen.tool_calls):
        raise UnfitError("with a chosen reply that is empty or cut off")
    replies = {"chosen": [reply_of(chosen)], "rejected": [reply_of(rejected)]}
    if _said(chosen) == _said(rejected):
        raise UnfitError("with the same reply twice")
    messages, tools = prompt
    return {"prompt": messages} | replies | tools


def _said(round_: Round) -> tuple[list[str], list[tuple[str, str]]]:
    return round_.answer.split(), [(call.name, call.arguments) for call in round_.tool_calls]
