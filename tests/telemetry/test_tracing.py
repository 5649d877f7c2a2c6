import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import grpc
import numpy as np
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from e2e.otlp import OtlpReceiver, spans_in
from gangline.errors import InputError
from gangline.telemetry.tracing import NO_TRACING, requested_transports, tracing_from_environment

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
EXPORTER = "OTEL_TRACES_EXPORTER"
PROTOCOL = "OTEL_EXPORTER_OTLP_PROTOCOL"


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def receiver(monkeypatch):
    with OtlpReceiver() as receiver:
        monkeypatch.setenv(ENDPOINT, receiver.endpoint)
        yield receiver


@pytest.mark.parametrize(
    ("environment", "transports"),
    [
        ({}, []),
        ({ENDPOINT: "", EXPORTER: " "}, []),
        ({ENDPOINT: "x"}, ["http/protobuf"]),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "x", PROTOCOL: "grpc"}, ["grpc"]),
        ({EXPORTER: "otlp", PROTOCOL: "x", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}, ["grpc"]),
        ({EXPORTER: "console, OTLP"}, ["console", "http/protobuf"]),
        ({ENDPOINT: "x", EXPORTER: "none"}, []),
        ({ENDPOINT: "x", "OTEL_SDK_DISABLED": "TRUE"}, []),
    ],
)
def test_the_standard_variables_decide(environment, transports):
    assert requested_transports(environment) == transports


@pytest.mark.parametrize("environment", [{EXPORTER: "oltp"}, {ENDPOINT: "x", PROTOCOL: "http"}])
def test_an_unknown_setting_is_named(environment):
    with pytest.raises(InputError, match=r"OTEL_\w+: .* is not supported"):
        requested_transports(environment)


def test_when_off_nothing_is_imported():
    script = """
import sys
import gangline.telemetry.logs
from gangline.telemetry.tracing import tracing_from_environment
with tracing_from_environment() as tracer, tracer.span("cycle"):
    assert not tracer.enabled and "opentelemetry" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_when_off_one_span_serves_all():
    with pytest.raises(KeyError), NO_TRACING.span("a", pods=1) as span:
        span.set(name="x")
        assert span is NO_TRACING.span("b")
        assert span.ref is None
        raise KeyError


async def test_spans_nest_and_cross_tasks(receiver):
    async def bind(parent):
        with pytest.raises(KeyError), tracer.span("bind", parent=parent):
            raise KeyError

    with tracing_from_environment() as tracer:
        with tracer.span("cycle", name="a", nothing=None) as span, tracer.span("filter"):
            span.set(pods=np.int64(8), placed=True)
        with tracer.span("next cycle"):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(bind, span.ref)

    [cycle], [other] = receiver.named("cycle"), receiver.named("next cycle")
    assert cycle.attributes == {"name": "a", "pods": 8, "placed": True}
    assert (cycle.service, cycle.parent_id, other.parent_id) == ("gangline", "", "")
    assert cycle.trace_id != other.trace_id
    children = {(each.name, each.failed, each.trace_id) for each in receiver.children(cycle)}
    assert children == {("filter", False, cycle.trace_id), ("bind", True, cycle.trace_id)}


def test_the_service_can_be_renamed(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "shard-2")
    with tracing_from_environment() as tracer, tracer.span("cycle"):
        pass
    assert receiver.spans[0].service == "shard-2"


def test_children_of_an_unsampled_span_are_not_sent(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_always_off")
    with tracing_from_environment() as tracer, tracer.span("cycle"), tracer.span("bind"):
        pass
    assert receiver.spans == []


def test_spans_leave_over_grpc(monkeypatch):
    spans = []

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            spans.extend(spans_in(request))
            return trace_service_pb2.ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), server)
    monkeypatch.setenv(ENDPOINT, f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    monkeypatch.setenv(PROTOCOL, "grpc")
    server.start()
    try:
        with tracing_from_environment() as tracer, tracer.span("cycle"):
            pass
    finally:
        server.stop(None).wait()
    assert [span.name for span in spans] == ["cycle"]


def test_a_hung_collector_does_not_hold_up_exit(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(ENDPOINT, f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3")
        with tracing_from_environment(flush_seconds=0.1) as tracer, tracer.span("cycle"):
            started = time.monotonic()
        assert time.monotonic() - started < 2
