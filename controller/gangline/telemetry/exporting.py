"""The tracer that records, on the OpenTelemetry SDK. Imported only when tracing is on."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any, Self

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter

from gangline.telemetry.logs import get_logger, plain
from gangline.telemetry.spans import Span, SpanRef, Tracer, current_span

log = get_logger(__name__)


class ExportingTracer(Tracer):
    enabled = True

    def __init__(self, transports: Iterable[str]) -> None:
        resource = Resource.create({SERVICE_NAME: "gangline"})
        resource = resource.merge(OTELResourceDetector().detect())
        # The SDK's own exit hook would wait 30 s for a collector that is down.
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for transport in transports:
            self._provider.add_span_processor(BatchSpanProcessor(_exporter(transport)))
        self._tracer = self._provider.get_tracer("gangline")

    def span(self, name: str, /, *, parent: SpanRef | None = None, **attributes: object) -> Span:
        parent = parent or current_span.get()
        if parent and not parent.sampled:
            # The SDK would drop it too, but only after most of the work.
            return _CurrentSpan(parent)
        context = _context_under(parent)
        span = self._tracer.start_span(name, context, attributes=_attributes(attributes))
        return _RecordedSpan(span)

    def close(self, flush_seconds: float) -> None:
        # The SDK's shutdown takes no time limit, so it runs where it can be left behind.
        flush = threading.Thread(target=self._provider.shutdown, name="flush-spans", daemon=True)
        flush.start()
        flush.join(flush_seconds)
        if flush.is_alive():
            log.warning("Dropped the last spans: the collector did not take them in time")


class _CurrentSpan(Span):
    """It records nothing, and only lends its ids to the logs and spans within it."""

    def __init__(self, ref: SpanRef) -> None:
        self.ref = ref

    def __enter__(self) -> Self:
        self._outer = current_span.set(self.ref)
        return self

    def __exit__(self, *_: object) -> None:
        current_span.reset(self._outer)


class _RecordedSpan(_CurrentSpan):
    def __init__(self, span: trace.Span) -> None:
        self._span = span
        context = span.get_span_context()
        super().__init__(SpanRef(context.trace_id, context.span_id, context.trace_flags.sampled))

    def set(self, /, **attributes: object) -> None:
        self._span.set_attributes(_attributes(attributes))

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        _, error, _ = exception
        if isinstance(error, Exception):  # Being cancelled is not a failure.
            self._span.record_exception(error)
            self._span.set_status(trace.StatusCode.ERROR, f"{type(error).__name__}: {error}")
        self._span.end()


def _context_under(parent: SpanRef | None) -> Context:
    if parent is None:
        return Context()
    flags = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    ids = trace.SpanContext(parent.trace_id, parent.span_id, is_remote=False, trace_flags=flags)
    return trace.set_span_in_context(trace.NonRecordingSpan(ids), Context())


def _attributes(given: Mapping[str, object]) -> dict[str, Any]:
    """The SDK drops what is not a builtin, such as numpy's numbers."""
    return {key: plain(value) for key, value in given.items() if value is not None}


def _exporter(transport: str) -> SpanExporter:
    if transport == "console":
        return ConsoleSpanExporter()
    if transport == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    return over_http.OTLPSpanExporter()
