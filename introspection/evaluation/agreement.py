"""Scores the test of agreement on pairs of answers that are labelled as the same or not."""

from collections.abc import Iterable

from pydantic import BaseModel

from proxy.analysis.agreement.compare import Relation, compare
from proxy.records import Json
from proxy.statistics import share_of


class Pair(BaseModel):
    id: str | int
    question: str
    a: str
    b: str

    def relation(self) -> Relation:
        return compare(self.question, self.a, self.b)


class LabelledPair(Pair):
    same: bool


def score(rows: Iterable[LabelledPair]) -> Json:
    """Balanced accuracy is None unless both labels occur."""
    found: dict[bool, list[Relation]] = {True: [], False: []}
    for row in rows:
        found[row.same].append(row.relation())
    matched, merged = (_share(found[label], "same") for label in (True, False))
    return {
        "balanced_accuracy": (matched["share"] + 1 - merged["share"]) / 2 if all(found.values()) else None,
        "matched": matched,
        "merged": merged,
        "false_conflicts": _share(found[True], "different"),
        "conflicts": _share(found[False], "different"),
    }


def _share(relations: list[Relation], counted: Relation) -> Json:
    return share_of([relation == counted for relation in relations])
