"""How recorded replies scored under another file of the model, one by one and in sum. A is the record."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

Obstacle = Literal[
    "system",
    "not_llama",
    "no_probabilities",
    "post_sampling",
    "no_ids",
    "vocabulary",
    "prompt",
    "gaps",
    "refused",
    "unmeasured",
]


@dataclass
class Choice:
    """An empty `text` is the end of the reply. A probability is null if it is not among the few that were listed."""

    text: str
    a_probability: float | None
    b_probability: float | None


@dataclass
class Place:
    """After the same text, the two files put different tokens first. `index` is among the round's tokens."""

    index: int
    before: str
    a_top: Choice
    b_top: Choice
    # What the reply has there. Sampling may have picked neither of the two.
    written: Choice
    # The sum of how far each file's first choice leads the other's, at the least.
    distance: float
    # The recorded turn and its round. They are filled in when replies are summed.
    turn: str = ""
    round: int = 0


@dataclass
class Scoring:
    """One reply. Only tokens that both files measured are counted in `tokens`."""

    obstacle: Obstacle | None = None
    detail: str = ""
    tokens: int = 0
    same_top: int = 0
    # The sum over those tokens of B's log probability less A's.
    change: float = 0
    unmeasured: int = 0
    past_limit: int = 0
    seconds: float = 0
    places: list[Place] = field(default_factory=list)


@dataclass
class NotScored:
    reason: Obstacle
    replies: int
    words: str


@dataclass
class Parting:
    """Over the tokens that both files measured. The figures are null if there are none.

    Changes are B's log probability less A's, in nats. Intervals are 95%, with the turn as the unit.
    """

    replies: int = 0
    tokens: int = 0
    same_top: float | None = None
    same_top_interval: tuple[float, float] | None = None
    change_per_token: float | None = None
    change_interval: tuple[float, float] | None = None
    change_per_reply: float | None = None
    unmeasured: int = 0
    past_limit: int = 0
    seconds: float = 0
    # The figures in a sentence or two, and what the reader should know about them.
    words: str = ""
    notes: list[str] = field(default_factory=list)
    not_scored: list[NotScored] = field(default_factory=list)
    # Where they part furthest, first.
    places: list[Place] = field(default_factory=list)


SCORING = TypeAdapter(Scoring)
