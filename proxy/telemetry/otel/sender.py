"""Sends turns over OTLP/HTTP with the OpenTelemetry SDK. It blocks, and belongs to one thread."""

import logging
import socket
from collections.abc import Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Self

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, StatusCode, Tracer, set_span_in_context

from proxy.config.schema import OtelConfig
from proxy.records import Turn
from proxy.telemetry.otel.spans import spans_of, trace_id

log = logging.getLogger(__name__)
_exporter_log = logging.getLogger(OTLPSpanExporter.__module__)


class _ChosenIds(IdGenerator):
    trace = span = 0

    def generate_trace_id(self) -> int:
        return self.trace

    def generate_span_id(self) -> int:
        return self.span


class Sender:
    def __init__(self) -> None:
        self._ids = _ChosenIds()
        self._finished = InMemorySpanExporter()
        self._exporter: OTLPSpanExporter | None = None
        self._endpoint = ""
        self._failing = False

    def __enter__(self) -> Self:
        _exporter_log.addFilter(self._is_news)
        return self

    def __exit__(self, *error: object) -> None:
        self._disconnect()
        _exporter_log.removeFilter(self._is_news)

    def send(self, turns: Sequence[Turn], config: OtelConfig) -> bool:
        try:
            exporter = self._exporter_for(config.endpoint)
            for turn in turns:
                self._trace(turn, config.include_text)
            sent = exporter.export(self._finished.get_finished_spans()) is SpanExportResult.SUCCESS
        except Exception as error:  # Among them, the SDK's complaints about its environment variables.
            sent = False
            if not self._failing:
                log.warning("Cannot make traces: %r", error)
        self._finished.clear()
        if not sent and not self._failing:
            log.warning("Traces are not reaching otel.endpoint. Replies and the record are not affected.")
        elif sent and self._failing:
            log.warning("Traces are reaching otel.endpoint again.")
        self._failing = not sent
        return sent

    @cached_property
    def _tracer(self) -> Tracer:
        ours = {"service.name": "thinktap", "service.version": version("thinktap"), "host.name": socket.gethostname()}
        resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._ids)
        provider.add_span_processor(SimpleSpanProcessor(self._finished))
        return provider.get_tracer("thinktap")

    def _trace(self, turn: Turn, include_text: bool) -> None:
        began_ns = int(turn.started_at.timestamp() * 1e9)
        self._ids.trace = trace_id(turn)
        for span in spans_of(turn, include_text):
            self._ids.span, context = span.id, Context()
            if span.parent_id:
                parent = SpanContext(self._ids.trace, span.parent_id, is_remote=False)
                context = set_span_in_context(NonRecordingSpan(parent), context)
            kind = SpanKind.CLIENT if span.calls_the_model else SpanKind.INTERNAL
            start_ns, end_ns = began_ns + int(span.start_s * 1e9), began_ns + int(span.end_s * 1e9)
            made = self._tracer.start_span(span.name, context, kind, span.attributes, start_time=start_ns)
            if span.error is not None:
                made.set_status(StatusCode.ERROR, span.error)
            made.end(end_ns)

    def _exporter_for(self, endpoint: str) -> OTLPSpanExporter:
        if endpoint != self._endpoint:
            self._disconnect()
            self._endpoint, self._failing = endpoint, False
        self._exporter = self._exporter or OTLPSpanExporter(_traces_url(endpoint))
        return self._exporter

    def _disconnect(self) -> None:
        if self._exporter:
            self._exporter.shutdown()  # type: ignore[no-untyped-call]
            self._exporter = None

    def _is_news(self, record: logging.LogRecord) -> bool:
        """The exporter logs every retry. The cause is worth reading once in an outage."""
        return not self._failing


def _traces_url(endpoint: str) -> str:
    return endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
