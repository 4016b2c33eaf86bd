"""What Prometheus is told."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from proxy.events import TurnEnded

_MOST_LABEL_VALUES = 50
_LONGEST_LABEL_VALUE = 100


class BoundedLabel:
    """Clients choose model and agent names, and must not be able to make series without end."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, value: str) -> str:
        value = value[:_LONGEST_LABEL_VALUE] or "unknown"
        if len(self._seen) < _MOST_LABEL_VALUES:
            self._seen.add(value)
        return value if value in self._seen else "other"


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._model, self._agent = BoundedLabel(), BoundedLabel()
        self._turns = Counter("thinktap_turns", "Finished turns of clients.", ["model", "agent"], registry=registry)
        self.in_flight = Gauge("thinktap_requests_in_flight", "Requests being relayed.", registry=registry)
        self.upstream_up = Gauge("thinktap_upstream_up", "1 if the model server answers.", registry=registry)
        self.waiting = Gauge("thinktap_recording_queue_length", "Writes waiting for the database.", registry=registry)
        self._recording_failures = Counter(
            "thinktap_recording_failures",
            "Writes that were retried, dropped from a full queue, or failed.",
            ["reason"],
            registry=registry,
        )
        for reason in ("retry", "overflow", "error"):
            self._recording_failures.labels(reason)
        self.middleware_failures = Counter(
            "thinktap_middleware_failures", "Errors in a middleware.", ["middleware"], registry=registry
        )

    def recording_failed(self, reason: str) -> None:
        self._recording_failures.labels(reason).inc()

    def count_turn(self, event: TurnEnded) -> None:
        turn = event.turn
        if turn.origin == "client" and turn.kind != "background":
            self._turns.labels(self._model(turn.model), self._agent(turn.agent)).inc()
