"""Flag rates, with their counts and intervals."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal

from sqlite_utils import Database

from proxy.analysis.checks.registry import codes_in
from proxy.records import Json
from proxy.statistics import wilson
from proxy.store.read.filters import TurnFilter

Grouping = Literal["model", "agent", "prompt", "day"]
KEYS: dict[Grouping, str] = {
    "model": "t.model",
    "agent": "t.agent",
    "prompt": "t.prompt_hash",
    "day": "date(t.seq / 1000, 'unixepoch', 'localtime')",
}


@dataclass
class Tally:
    turns: int = 0
    reviewed: int = 0
    flagged: int = 0
    measured: int = 0
    confidence_sum: float = 0
    warnings: Counter[str] = field(default_factory=Counter)

    def add(self, reviewed: bool, warnings: int, turns: int, measured: int, confidence_sum: float) -> None:
        self.turns += turns
        self.measured += measured
        self.confidence_sum += confidence_sum
        if reviewed:
            self.reviewed += turns
            self.flagged += turns if warnings else 0
            self.warnings.update(dict.fromkeys(codes_in(warnings), turns))

    def as_json(self) -> Json:
        return self.totals() | {"flags": {code: self._rate(count) for code, count in self.warnings.most_common()}}

    def totals(self) -> Json:
        """A rate's base is the reviewed turns, since the others could not have been flagged."""
        rate = self._rate(self.flagged)
        return {
            "turns": self.turns,
            "reviewed": self.reviewed,
            "flagged": self.flagged,
            "flag_rate": rate["rate"],
            "interval": rate["interval"],
            "confidence": round(self.confidence_sum / self.measured, 4) if self.measured else None,
        }

    def _rate(self, count: int) -> Json:
        rate = round(count / self.reviewed, 4) if self.reviewed else None
        return {"count": count, "rate": rate, "interval": wilson(count, self.reviewed)}


def flag_rates(db: Database, wanted: TurnFilter, by: Grouping) -> Json:
    sql, values, _ = wanted.select()
    query = f"SELECT {KEYS[by]}, reviewed, warnings, count(*), count(confidence), total(confidence) {sql}"
    total, groups = Tally(), defaultdict[str | None, Tally](Tally)
    for key, *counts in db.execute(f"{query} GROUP BY 1, 2, 3", values):
        total.add(*counts)
        groups[key].add(*counts)
    ordered = list(groups.items()) if by == "day" else sorted(groups.items(), key=lambda group: -group[1].turns)
    return total.as_json() | {"by": by, "groups": [{"key": key} | tally.as_json() for key, tally in ordered]}
