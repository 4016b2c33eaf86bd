"""Sums a replay's scored replies, one at a time, and puts the figures into words."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby

from introspection.replay.rescoring.result import SCORING, NotScored, Obstacle, Parting
from introspection.replay.verdict.paired import FEWEST_TURNS, students_t
from proxy.store.lab.pairs import PairRow

_WHY: dict[Obstacle, str] = {
    "system": "the system prompt was changed, and the recorded probabilities belong to the old one",
    "not_llama": "B is not reached directly on llama-server, and no other server scores given tokens",
    "no_probabilities": "no probabilities were recorded (see thoughts.token_probs; some servers and APIs give none)",
    "post_sampling": "the client asked for probabilities after sampling, which are not the model's own",
    "no_ids": "the record has no token ids, as when it was imported or did not come from llama-server",
    "vocabulary": "B reads the recorded token ids as other text, so it is another model",
    "prompt": "B makes a prompt of another length from the request, so its chat template is not the same",
    "gaps": "the record has no token that is measured and can be placed exactly",
    "refused": "B's server refused",
    "unmeasured": "B's server gave no probabilities, as under speculative decoding",
}
_PLACES = 8


@dataclass
class _Ratio:
    """A sum over tokens, divided by their number. A turn's tokens are not independent, so turns give the spread."""

    turns: int = 0
    total: float = 0
    tokens: int = 0
    squares: float = 0
    products: float = 0
    token_squares: int = 0

    def add(self, total: float, tokens: int) -> None:
        self.turns, self.total, self.tokens = self.turns + 1, self.total + total, self.tokens + tokens
        self.squares += total**2
        self.products += total * tokens
        self.token_squares += tokens**2

    @property
    def mean(self) -> float:
        return self.total / self.tokens

    def interval(self, least: float = -math.inf, most: float = math.inf) -> tuple[float, float] | None:
        spread = self.squares - 2 * self.mean * self.products + self.mean**2 * self.token_squares
        if self.turns < FEWEST_TURNS or spread <= 0:
            return None
        margin = students_t(self.turns - 1) * math.sqrt(spread * self.turns / (self.turns - 1)) / self.tokens
        return max(least, self.mean - margin), min(most, self.mean + margin)


def parting_of(rows: Iterable[PairRow]) -> Parting | None:
    """None if scoring was not tried."""
    found, same, change = Parting(), _Ratio(), _Ratio()
    obstacles, details = Counter[Obstacle](), dict[Obstacle, str]()
    for turn_id, rounds in groupby(rows, lambda row: row.turn_id):
        tokens, same_top, changed = 0, 0, 0.0
        for row in rounds:
            if not row.rescored:
                continue
            one = SCORING.validate_json(row.rescored)
            found.seconds += one.seconds
            if one.obstacle:
                obstacles[one.obstacle] += 1
                details[one.obstacle] = one.detail
                continue
            tokens, same_top, changed = tokens + one.tokens, same_top + one.same_top, changed + one.change
            found.replies += 1
            found.unmeasured += one.unmeasured
            found.past_limit += one.past_limit
            places = found.places + [replace(place, turn=turn_id, round=row.round) for place in one.places]
            found.places = heapq.nlargest(_PLACES, places, key=lambda place: place.distance)
        if tokens:
            same.add(same_top, tokens)
            change.add(changed, tokens)
    for reason, count in obstacles.most_common():
        why = ": ".join(filter(None, (_WHY[reason], details[reason])))
        found.not_scored.append(NotScored(reason, count, f"{_replies(count)} not scored token by token: {why}."))
    if not found.replies:
        return found if obstacles else None
    found.tokens, found.seconds = same.tokens, round(found.seconds, 1)
    found.same_top, found.same_top_interval = same.mean, same.interval(0, 1)
    found.change_per_token, found.change_interval = change.mean, change.interval()
    found.change_per_reply = change.total / found.replies
    found.words, found.notes = _words(found, same.mean, change), _notes(found)
    return found


def _replies(count: int) -> str:
    return "1 reply was" if count == 1 else f"{count:,} replies were"


def _share(share: float) -> str:
    return f"{min(share, 0.999) if share < 1 else share:.1%}"


def _words(found: Parting, same_top: float, change: _Ratio) -> str:
    top, moved = found.same_top_interval, found.change_interval
    top_range = f" ({_share(top[0])} to {_share(top[1])})" if top else ""
    moved_range = f" ({moved[0]:+z.3f} to {moved[1]:+z.3f})" if moved else ""
    return (
        f"B has the same top token as A at {_share(same_top)}{top_range} of {found.tokens:,} positions. "
        f"Under B, the recorded replies' log probability changes by {change.mean:+z.3f} nats a token{moved_range}, "
        f"or {found.change_per_reply:+z.2f} a reply."
    )


def _notes(found: Parting) -> list[str]:
    scope = [f"{_replies(found.replies)} scored, in {found.seconds:,.0f} s."]
    if found.unmeasured:
        scope.append(f"Tokens left out for lack of a probability or an exact id: {found.unmeasured:,}.")
    if found.past_limit:
        scope.append(f"Tokens past the limit of --score-tokens: {found.past_limit:,}.")
    meaning = (
        "This is how far B is from A, not which is better: A chose these tokens, so any other file tends to find them "
        "less likely. The two share a vocabulary, as the sizes of one family also do."
    )
    return [meaning, " ".join(scope)]
