"""The installed command, with the standard variables and a receiver on loopback."""

import os
import socket
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from jumar.observation.switch import wants_export
from tests.support.lab import once

PLAIN = "steps: {work: {role: engineer, prompt: p, next: success}}"
WORK = "work: [{result: {summary: s}}]"


@contextmanager
def receiver(status):
    received = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received[self.path] = self.rfile.read(int(self.headers["content-length"]))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port, received
        server.shutdown()


@once
def test_the_standard_variables_turn_on_export_under_the_callers_span(lab):
    with receiver(200) as (port, received):
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "TRACEPARENT": f"00-{'a' * 32}-{'b' * 16}-01"}
        lab.given(PLAIN, WORK).json(*lab.run_arguments(), env=os.environ | env)
    (sent,) = ExportTraceServiceRequest.FromString(received["/v1/traces"]).resource_spans
    assert {each.key: each.value.string_value for each in sent.resource.attributes}["service.name"] == "jumar"
    root = sent.scope_spans[0].spans[-1]
    assert (root.name, root.trace_id.hex(), root.parent_span_id.hex()) == (
        "invoke_workflow workflow",
        "a" * 32,
        "b" * 16,
    )
    assert b"jumar.step.duration" in received["/v1/metrics"]


@once
@pytest.mark.slow
def test_invariant_13_an_absent_refusing_or_hung_collector_changes_no_report_and_holds_up_no_exit(lab, monkeypatch):
    def run(name):
        report = lab.json(*lab.run_arguments(name))
        return {key: value for key, value in report.items() if key not in ("delivery", "worktree", "publication")}

    lab.given(PLAIN, WORK)
    expected = run("off")
    # Longer than any test may last, so the exit cannot be owed to the exporter's giving up.
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")
    with receiver(503) as (refusing, _), socket.create_server(("127.0.0.1", 0)) as hung, socket.socket() as absent:
        absent.bind(("127.0.0.1", 0))
        for port in (absent.getsockname()[1], refusing, hung.getsockname()[1]):
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
            assert run(f"port{port}") == expected


@once
@pytest.mark.anyio
@pytest.mark.parametrize(("protocol", "said"), [("grpc", "pip install"), ("pigeon", "http/protobuf")])
async def test_settings_that_cannot_work_are_told_and_stop_nothing(lab, monkeypatch, protocol, said):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.grpc", None)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:9")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    assert (await lab.given(PLAIN, WORK).run(repo=None)).status == "success"
    assert said in lab.events[0].text


@pytest.mark.parametrize(
    ("variables", "wanted"),
    [
        ({}, [False, False]),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "x"}, [True, False]),
        ({"OTEL_METRICS_EXPORTER": "console, otlp"}, [False, True]),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_METRICS_EXPORTER": "none"}, [True, False]),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_SDK_DISABLED": "TRUE"}, [False, False]),
    ],
)
def test_which_variables_turn_it_on(monkeypatch, variables, wanted):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert [wants_export("TRACES"), wants_export("METRICS")] == wanted
