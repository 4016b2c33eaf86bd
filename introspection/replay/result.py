"""What a replay showed. The command and the API both give this as JSON. A is the record, and B the replay."""

from dataclasses import dataclass, field
from typing import Literal

from introspection.replay.rescoring.result import Parting
from proxy.analysis.agreement.compare import Relation

Unit = Literal["share", "risk", "tokens", "seconds", "tokens_per_s"]
Finding = Literal["better", "worse", "more", "fewer"]
# `untested`: there are too few turns, or they were picked by how they went and there is nothing fair to set B against.
Outcome = Literal["better", "worse", "mixed", "no_difference", "untested"]
TimeMark = Literal["other_day", "other_cache"]


@dataclass
class Difference:
    """One measure, over the turns that have it on both sides.

    `change` is B less A. For the two times it is B over A, and `a` and `b` are geometric means.
    """

    # `warnings`, `warning:CODE`, `risk`, `valid_calls`, `cut_off`, `reference`, `thinking`, `first_token` or `speed`.
    name: str
    label: str
    unit: Unit
    turns: int
    a: float
    b: float
    change: float
    # 95%, for this measure alone. Null with one turn.
    interval: tuple[float, float] | None
    # Null unless it stands once all the measures are allowed for. Thinking is only ever `more` or `fewer`.
    finding: Finding | None = None
    # Why it cannot be taken at face value, or what it leaves out.
    caveat: str = ""
    # False if it is shown only for what it is worth, and could not have been a finding.
    is_fair: bool = True
    # The figures as they are shown, such as "40%", "10%", "-30 points" and "-48 to -9".
    a_text: str = ""
    b_text: str = ""
    change_text: str = ""
    interval_text: str = ""
    # The same change when the model was replayed on itself. Empty if that is not known.
    noise_text: str = ""


@dataclass
class Pair:
    """`a` and `b` are the ids of the recorded turn and of its replay. `round` is the one of `a` that was replayed."""

    a: str
    b: str
    round: int
    verdict: Relation
    # Its place in the replay, from 0.
    position: int = 0
    # The start of the question, and what each side did, such as "answered" or "called read_file".
    prompt: str = ""
    a_step: str = ""
    b_step: str = ""
    # From 0 to 1, for putting those that differ most first.
    distance: float = 0
    # A was rated good, so B is held against it.
    is_reference: bool = False
    time_marks: list[TimeMark] = field(default_factory=list)


@dataclass
class Agreement:
    same: int = 0
    different: int = 0
    unclear: int = 0

    @property
    def total(self) -> int:
        return self.same + self.different + self.unclear


@dataclass
class Noise:
    """How the recorded model differed from itself, in the replay `job`."""

    job: str
    turns: int
    agreement: Agreement
    words: str


@dataclass
class Tally:
    """Blind votes. `winner` is null until there are enough to tell."""

    a: int
    b: int
    tie: int
    winner: Literal["a", "b"] | None
    words: str


@dataclass
class Result:
    job: str
    a_name: str
    b_name: str
    # A few sentences, to be shown first.
    verdict: str
    outcome: Outcome
    # Whether B is worse in any measure of the answers. Times and thinking do not count.
    worse: bool
    turns: int
    agreement: Agreement
    differences: list[Difference]
    # What the reader should know about the figures, one sentence or two each.
    notes: list[str]
    # Those that differ most, first. None of them is `same`.
    most_different: list[Pair]
    # Over the turns that were rated good. Null if there are none.
    reference: Agreement | None
    noise: Noise | None
    tally: Tally
    # The recorded replies, scored token by token under B. Null if that was not tried.
    parting: Parting | None = None
    # Every pair, in the order in which they were made. Empty unless they were asked for.
    pairs: list[Pair] = field(default_factory=list)
