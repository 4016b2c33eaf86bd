"""Whether the blind votes show a preference yet."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from introspection.replay.result import Tally
from introspection.replay.verdict.paired import CHANCE, log_choose
from proxy.store.lab.pairs import PairRow

# Once this share is ruled out for both sides, more votes are not worth the time.
_CLEAR_PREFERENCE = 0.7


def tally(rows: Iterable[PairRow]) -> Tally:
    """`rows` come in order. The rounds of one turn have one say between them."""
    votes, turns = Counter[str](), Counter[str]()
    for _, rounds in groupby((row for row in rows if row.vote), lambda row: row.turn_id):
        own = Counter(row.vote or "" for row in rounds)
        votes += own
        if own["a"] != own["b"]:
            turns["a" if own["a"] > own["b"] else "b"] += 1
    a, b = turns["a"], turns["b"]
    score = f"{max(a, b)} to {min(a, b)}" + (" by turn" if (a, b) != (votes["a"], votes["b"]) else "")
    winner: Literal["a", "b"] | None = None
    if not votes:
        words = "There are no votes yet."
    elif _rules_out(a, b, 0.5):
        winner = "a" if a > b else "b"
        words = f"There are enough votes to tell: you prefer {winner.upper()}, {score}."
    elif max(a, b) < _CLEAR_PREFERENCE * (a + b) and _rules_out(max(a, b), min(a, b), _CLEAR_PREFERENCE):
        words = f"There are enough votes to tell: at {score}, you prefer neither as much as 7 times in 10."
    else:
        more = 1
        while not _rules_out(max(a, b) + more, min(a, b), 0.5):
            more += 1
        words = f"There are not enough votes to tell yet. It takes at least {more} more."
    return Tally(votes["a"], votes["b"], votes["tie"], winner, words)


def _rules_out(wins: int, losses: int, share: float) -> bool:
    """Whether all shares together explain the votes 20 times as well as this one does.

    If this one is true, the chance that they ever do is at most 5% (Ville's inequality). So, unlike an ordinary test,
    it may be read after every vote.
    """
    any_share = -log_choose(wins + losses, wins) - math.log(wins + losses + 1)
    return any_share - wins * math.log(share) - losses * math.log(1 - share) >= -math.log(CHANCE)
