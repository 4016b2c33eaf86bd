"""The fitted model: a logistic curve over three signals, with weights for each mix of them that a reply can have."""

import math
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from proxy.records import RiskLevel

Evidence = Literal["both", "probabilities", "thinking"]
_WORTH_CHECKING = 0.4


class Features(NamedTuple):
    """What the weights multiply. None where the reply does not show it."""

    surprise: float | None
    doubt: float | None
    admission: bool = False

    @property
    def evidence(self) -> Evidence | None:
        if self.surprise is None:
            return None if self.doubt is None else "thinking"
        return "probabilities" if self.doubt is None else "both"


class Weights(BaseModel):
    """`model` is empty for the shipped ones."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = ""
    evidence: Evidence
    bias: float = Field(ge=-50, le=50)
    surprise: float = Field(0, ge=0, le=50)
    doubt: float = Field(0, ge=0, le=50)
    admission: float = Field(0, ge=0, le=50)
    warn_above: float = Field(ge=0, le=1)

    def risk(self, features: Features) -> float:
        surprise, doubt = features.surprise or 0, features.doubt or 0
        score = self.bias + self.surprise * surprise + self.doubt * doubt + self.admission * features.admission
        return round(1 / (1 + math.exp(-score)), 4)

    def level(self, risk: float, claims: int = 1) -> RiskLevel:
        """Each claim is one more chance of a false alarm, so the odds that it takes grow with their number."""
        if risk * (1 - self.warn_above) > claims * self.warn_above * (1 - risk):
            return "high"
        return "medium" if risk >= _WORTH_CHECKING else "low"
