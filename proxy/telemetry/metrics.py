"""What Prometheus is told."""

from collections import Counter as Tally
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cachetools import LRUCache
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from proxy.analysis.cache.causes import CAUSES
from proxy.analysis.checks.registry import FLAG_LABELS
from proxy.analysis.time_split import PARTS
from proxy.events import TurnEnded
from proxy.records import Round, Severity, Turn
from proxy.telemetry.labels import BoundedLabel
from proxy.telemetry.stored import StoredTurns

_MOST_PAIRS = 50
_MOST_OPEN_TURNS = 256
_SHARES = [step / 10 for step in range(1, 11)]
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class _Counted(NamedTuple):
    """How much of a turn is counted already. One of aider's ends again after each retry."""

    rounds: int = 0
    assists: int = 0
    flagged: bool = False
    flags: frozenset[tuple[str, Severity]] = frozenset()


class _UpstreamHealth(Collector):
    """Read at each scrape, so that a server which leaves the settings leaves the metrics too."""

    def __init__(self, are_up: Callable[[], dict[str, bool]]) -> None:
        self._are_up = are_up

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily("thinktap_upstream_up", "1 if the model server answers.", labels=["upstream"])
        for name, is_up in self._are_up().items():
            family.add_metric([name], is_up)
        yield family


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.stored = StoredTurns()
        registry.register(self.stored)
        self._model, self._agent, self._own_flag = BoundedLabel(), BoundedLabel(), BoundedLabel()
        self._pairs: set[tuple[str, str]] = set()
        self._costed: set[str] = set()
        self._counted = LRUCache[str, _Counted](_MOST_OPEN_TURNS)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"thinktap_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str) -> Histogram:
            buckets = _SECONDS if name.endswith("seconds") else _SHARES
            return Histogram(f"thinktap_{name}", meaning, ["model"], registry=registry, buckets=buckets)

        self._turns = counter("turns", "Finished turns of clients.", "model", "agent")
        self._flagged = counter("flagged_turns", "Turns with a warning.", "model", "agent")
        self._flags = counter("flags", "Turns with a warning of this code.", "flag", "model", "agent")
        self._notes = counter("notes", "Turns with a note of this code.", "flag", "model", "agent")
        self._tokens = counter("tokens", "Tokens generated.", "part", "model")
        self._assists = counter("assists", "What thinktap did for a turn, such as a vote.", "kind", "outcome", "model")
        self._extra_tokens = counter("extra_tokens", "Tokens generated for those.", "kind", "model")
        self._time = counter("time_seconds", "Where the time of clients' requests went.", "part", "model")
        self._prompt_tokens = counter("prompt_tokens", "Prompt tokens, by where they came from.", "source", "model")
        self._lost = counter("cache_lost_seconds", "Time spent on reading prompts again.", "cause", "model")
        self._risk = histogram("risk_ratio", "How much an answer looks like a guess.")
        self._confidence = histogram("confidence_ratio", "Mean probability of an answer's tokens.")
        self._fact_confidence = histogram("fact_confidence_ratio", "Probability of an answer's weakest fact.")
        self._first_token = histogram("time_to_first_token_seconds", "From a turn's request to its first token.")
        self._duration = histogram("turn_duration_seconds", "From a turn's request to the end of its last round.")
        self.in_flight = Gauge("thinktap_requests_in_flight", "Requests being relayed.", registry=registry)
        self.waiting = Gauge("thinktap_recording_queue_length", "Writes waiting for the database.", registry=registry)
        self.approvals = Gauge("thinktap_approvals_waiting", "Requests waiting for a decision.", registry=registry)
        self.middleware_failures = counter("middleware_failures", "Errors in a middleware or a check.", "middleware")
        self._recording_failures = counter("recording_failures", "Writes retried, dropped or failed.", "reason")
        for reason in ("retry", "overflow", "error", "damaged", "replaced"):
            self._recording_failures.labels(reason)

    def watch_upstreams(self, are_up: Callable[[], dict[str, bool]]) -> None:
        self.registry.register(_UpstreamHealth(are_up))

    def recording_failed(self, reason: str) -> None:
        self._recording_failures.labels(reason).inc()

    def count_turn(self, event: TurnEnded) -> None:
        turn = event.turn
        if turn.origin != "client":
            return
        if turn.kind == "background":
            self._count_costs(turn.rounds, self._model(turn.model))
            return
        model, agent = self._labels(turn)
        before, flags = self._counted.get(turn.id, _Counted()), {(flag.code, flag.severity) for flag in turn.flags}
        if turn.kind == "agent":
            counted = _Counted(
                len(turn.rounds), len(turn.assists), before.flagged or turn.flagged, before.flags | flags
            )
            self._counted[turn.id] = counted
        self._turns.labels(model, agent).inc(not before.rounds)
        if turn.flagged and not before.flagged:
            self._flagged.labels(model, agent).inc()
        for code, severity in flags - before.flags:
            counter = self._flags if severity == "warning" else self._notes
            counter.labels(code if code in FLAG_LABELS else self._own_flag(code), model, agent).inc()
        for part, count in _tokens_by_part(turn.rounds[before.rounds :]).items():
            self._tokens.labels(part, model).inc(count)
        self._count_costs(turn.rounds[before.rounds :], model)
        for assist in turn.assists[before.assists :]:
            self._assists.labels(assist.kind, assist.outcome, model).inc()
            self._extra_tokens.labels(assist.kind, model).inc(assist.tokens)
        for histogram, value in (
            (self._risk, turn.risk),
            (self._confidence, turn.confidence),
            (self._fact_confidence, turn.fact_confidence),
            (self._first_token, turn.rounds[0].first_token_s),
            (self._duration, turn.duration_s),
        ):
            if value is not None and not before.rounds:
                histogram.labels(model).observe(value)

    def _count_costs(self, rounds: list[Round], model: str) -> None:
        if model not in self._costed:
            self._costed.add(model)
            # A series that begins above 0 would hide its first loss from rate().
            for cause in CAUSES:
                self._lost.labels(cause, model)
        times = [round_.time for round_ in rounds if round_.time]
        for name in PARTS:
            self._time.labels(name.removesuffix("_s"), model).inc(sum(getattr(time, name) for time in times))
        for round_ in rounds:
            sent, cached = round_.usage.prompt_tokens or 0, round_.usage.cached_tokens
            sources = {"unknown": sent} if cached is None else {"cache": cached, "read": max(0, sent - cached)}
            for source, tokens in sources.items():
                self._prompt_tokens.labels(source, model).inc(tokens)
            if loss := round_.cache_loss:
                self._lost.labels(loss.cause, model).inc(loss.seconds)

    def _labels(self, turn: Turn) -> tuple[str, str]:
        pair = self._model(turn.model), self._agent(turn.agent)
        if pair not in self._pairs and len(self._pairs) >= _MOST_PAIRS:
            pair = "other", "other"
        if pair not in self._pairs:
            self._pairs.add(pair)
            # A series that begins at 1 would hide its first flag from rate().
            self._flagged.labels(*pair)
            for code in FLAG_LABELS:
                self._flags.labels(code, *pair)
        return pair


def _tokens_by_part(rounds: list[Round]) -> Tally[str]:
    """What the server counted, but gave no way to assign to a part, is `other`."""
    total: Tally[str] = Tally()
    for round_ in rounds:
        parts = round_.tokens_by_part()
        total.update(parts)
        total["other"] += max(0, (round_.usage.completion_tokens or 0) - parts.total())
    return +total
