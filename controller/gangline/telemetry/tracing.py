"""Turns tracing on when the standard OTEL_* variables ask for it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from gangline.errors import InputError
from gangline.telemetry.spans import NO_TRACING, Span, SpanRef, Tracer
from gangline.text import suggestion

__all__ = ["NO_TRACING", "Span", "SpanRef", "Tracer", "tracing_from_environment"]

_EXPORTERS = ("otlp", "console", "none")
_PROTOCOLS = ("grpc", "http/protobuf")


@contextmanager
def tracing_from_environment(*, flush_seconds: float = 5) -> Iterator[Tracer]:
    """A tracer, whose remaining spans get `flush_seconds` to leave on exit."""
    transports = requested_transports(os.environ)
    if not transports:
        yield NO_TRACING
        return
    # Imported late: OpenTelemetry costs start-up time and memory that most runs do not need.
    from gangline.telemetry.exporting import ExportingTracer

    try:
        tracer = ExportingTracer(transports)
    except (ValueError, OSError) as error:
        raise InputError(f"Cannot set up tracing: {error}. Check the OTEL_* variables.") from error
    try:
        yield tracer
    finally:
        tracer.close(flush_seconds)


def requested_transports(environment: Mapping[str, str]) -> list[str]:
    """Where spans should go: any of `console`, `grpc` and `http/protobuf`."""
    settings = {name: value.strip().lower() for name, value in environment.items() if value.strip()}
    if settings.get("OTEL_SDK_DISABLED") == "true":
        return []
    has_endpoint = _otlp_variable("ENDPOINT", settings) is not None
    listed = settings.get("OTEL_TRACES_EXPORTER", "otlp" if has_endpoint else "none")
    exporters = [name.strip() for name in listed.split(",") if name.strip()]
    for exporter in exporters:
        _require_known("OTEL_TRACES_EXPORTER", exporter, _EXPORTERS)

    transports = ["console"] if "console" in exporters else []
    if "otlp" in exporters:
        protocol = "http/protobuf"
        if variable := _otlp_variable("PROTOCOL", settings):
            protocol = settings[variable]
            _require_known(variable, protocol, _PROTOCOLS)
        transports.append(protocol)
    return transports


def _otlp_variable(option: str, settings: Mapping[str, str]) -> str | None:
    """The variable that sets an option: the one for traces wins over the general one."""
    names = (f"OTEL_EXPORTER_OTLP_TRACES_{option}", f"OTEL_EXPORTER_OTLP_{option}")
    return next((name for name in names if name in settings), None)


def _require_known(variable: str, value: str, known: tuple[str, ...]) -> None:
    if value not in known:
        raise InputError(f"{variable}: {value!r} is not supported. {suggestion(value, known)}")
