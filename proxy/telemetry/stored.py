"""Gauges of what the record holds. Unlike the counters, they follow dismissals and deletions, and survive a restart."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import orjson
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlite_utils import Database

from proxy.analysis.checks.registry import FLAG_LABELS, OWN_CHECKS, codes_in
from proxy.store.read.filters import TurnFilter
from proxy.telemetry.labels import BoundedLabel

_GAUGES = {
    "turns": ("Turns in the record, as the viewer lists them.", ["model", "origin"]),
    "reviewed_turns": ("Those that have been reviewed.", ["model", "origin"]),
    "flagged_turns": ("Those with a warning that was not dismissed.", ["model", "origin"]),
    "flags": ("Those with such a warning of this code.", ["flag", "model", "origin"]),
}
Counts = dict[str, Counter[tuple[str, ...]]]


class StoredTurns(Collector):
    """A scrape runs on the event loop, so it shows `counts` and reads nothing."""

    def __init__(self) -> None:
        self.counts: Counts = {}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, (meaning, labels) in _GAUGES.items():
            family = GaugeMetricFamily(f"thinktap_stored_{name}", meaning, labels=labels)
            for values, turns in self.counts.get(name, {}).items():
                family.add_metric(values, turns)
            yield family


def stored_counts(db: Database) -> Counts:
    """From the table `tallies`, so no turn is read."""
    sql, values, _ = TurnFilter().select("tallies")
    query = f"""SELECT model, origin, reviewed, warnings, dismissed, own_flags, sum(turns) {sql}
                GROUP BY 1, 2, 3, 4, 5, 6"""
    rows, sizes = db.execute(query, values).fetchall(), Counter[str]()
    for model, *_, turns in rows:
        sizes[model] += turns
    # The commonest models are the ones that keep their names.
    model_label, own_label, built_in = BoundedLabel(), BoundedLabel(), cache(codes_in)
    models = {model: model_label(model) for model, _ in sizes.most_common()}
    counts: Counts = {name: Counter() for name in _GAUGES}
    for model, origin, reviewed, warnings, dismissed, own_flags, turns in rows:
        labels = models[model], origin
        counts["turns"][labels] += turns
        counts["reviewed_turns"][labels] += turns if reviewed else 0
        counts["flagged_turns"][labels] += turns if warnings else 0
        own = orjson.loads(own_flags)
        standing = {*built_in(warnings), *(code for code, _, warns, _ in own if warns)}
        # A dismissed flag stays as a 0, so that its line on a graph falls and does not just end.
        named = {*standing, *built_in(dismissed), *(code for code, *_, unfair in own if unfair)} - {OWN_CHECKS}
        shown = {code: code if code in FLAG_LABELS else own_label(code) for code in sorted(named)}
        warned = {label for code, label in shown.items() if code in standing}
        for label in set(shown.values()):
            counts["flags"][label, *labels] += turns if label in warned else 0
    return counts
