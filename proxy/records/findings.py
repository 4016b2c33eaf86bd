"""What review found in a turn: flags, facts and risk."""

from dataclasses import dataclass, field, replace
from typing import Literal

from proxy.records.values import Basis, Count, RiskLevel, Severity, Share, SourceKind, Verdict


@dataclass(slots=True)
class Spot:
    """A stretch of a round's reasoning or answer. Rounds count from 0."""

    round: Count
    part: Literal["thinking", "answer"]
    start: Count
    end: Count


@dataclass(slots=True)
class Flag:
    """Says "look here". `basis` is whether it rests on what the model did, or only on its own account."""

    code: str
    severity: Severity = "warning"
    detail: str = ""
    label: str = ""
    basis: Basis = "behaviour"
    evidence: str = ""
    round: Count = 0
    # Where the evidence stands in that round. For a call, `start` is its index.
    part: Literal["thinking", "answer", "tool_call"] | None = None
    start: Count | None = None
    end: Count | None = None
    dismissed: bool = False


@dataclass(slots=True)
class Fact:
    """A specific or a name in a round's answer. Names get no verdict."""

    text: str
    kind: str
    round: Count
    start: Count
    end: Count
    verdict: Verdict | None = None
    source: SourceKind | None = None
    # Its weakest token where the model first produced it. Null if it was copied from the prompt, or not measured.
    probability: Share | None = None
    first: Spot | None = None


@dataclass(slots=True)
class ClaimRisk:
    """A sentence of the answer, or the whole of a short one, with the least likely fact that it adds."""

    spot: Spot
    risk: Share
    level: RiskLevel
    # The name or number as the answer has it. Empty if the claim has none, or if none was measured.
    fact: str = ""
    # Its least likely word, where the model first wrote that, and how likely the whole word was there.
    word: str = ""
    first: Spot | None = None
    probability: Share | None = None
    # What else the model nearly wrote there, the likeliest first. A server gives only the start of each word.
    rivals: list[str] = field(default_factory=list)
    # Whether the model contradicted it in a claim check.
    contradicted: bool = False


@dataclass(slots=True)
class RiskSignals:
    """What a turn's `risk` rests on."""

    level: RiskLevel
    # The riskiest first.
    claims: list[ClaimRisk] = field(default_factory=list)
    # Words of doubt in the thinking, and the most frequent of them. Null without thinking.
    doubts: Count | None = None
    doubt: str = ""
    # Where the thinking admits that it does not know.
    admission: Spot | None = None
    # Whether the weights were fitted to this model. Only then may the risk be read as a chance.
    calibrated: bool = False
    # What asking the model again showed.
    checks: list[Literal["split_vote", "contradicted"]] = field(default_factory=list)


def as_dismissed(flags: list[Flag], earlier: list[Flag]) -> list[Flag]:
    """`flags`, each dismissed exactly if the same finding is dismissed among the `earlier` ones."""
    dismissed = {(flag.code, flag.round, flag.evidence) for flag in earlier if flag.dismissed}
    return [replace(flag, dismissed=(flag.code, flag.round, flag.evidence) in dismissed) for flag in flags]
