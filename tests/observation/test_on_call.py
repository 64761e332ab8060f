"""What can be seen of a Delivery while it runs, and where its time went."""

import json
import logging
import os
import queue
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import grpc
import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from jumar_actors.kernel.sink import Sink
from tests.observation.test_spans_and_metrics import providing
from tests.providers.test_acp import AGENT, HELLO, ends, says
from tests.support.lab import finish, once
from tests.support.repos import write

pytestmark = once


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A closing Runner must not give up on its observers, however slow the machine is."""
    monkeypatch.setattr("jumar.observation.observer.EXIT_TIMEOUT", 200)
    monkeypatch.setattr("jumar.observation.census.LAST_TIMEOUT", 200)
    monkeypatch.setattr(Sink.flush, "__defaults__", (200,))


class Meters:
    def __init__(self):
        self._reader = InMemoryMetricReader()
        self.provider = MeterProvider([self._reader], shutdown_on_exit=False)
        self._points = {}

    def by(self, name, attribute=None):
        data = self._reader.get_metrics_data()
        for metric in data.resource_metrics[0].scope_metrics[0].metrics if data else ():
            for point in metric.data.data_points:
                self._points[metric.name, frozenset(point.attributes.items())] = point
        points = (point for (each, _), point in self._points.items() if each == name)
        return {each.attributes.get(attribute): each.sum if hasattr(each, "sum") else each.value for each in points}

    async def until(self, name, attribute, key, value):
        """A reader is not told of a new value, so it has to ask."""
        while self.by(name, attribute).get(key) != value:
            await anyio.sleep(0.02)


@pytest.mark.slow
def test_a_collector_hears_over_grpc_of_a_step_that_is_still_running(lab, monkeypatch):
    spans, metrics = queue.SimpleQueue(), []

    class Traces(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, _):
            for span in request.resource_spans[0].scope_spans[0].spans:
                spans.put(span)
            return trace_service_pb2.ExportTraceServiceResponse()

    class Metrics(metrics_service_pb2_grpc.MetricsServiceServicer):
        def Export(self, request, _):
            metrics.extend(each.name for each in request.resource_metrics[0].scope_metrics[0].metrics)
            return metrics_service_pb2.ExportMetricsServiceResponse()

    latch = lab.latch()
    with ThreadPoolExecutor(2) as threads:
        server = grpc.server(threads)
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Traces(), server)
        metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(Metrics(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        monkeypatch.setenv("OTEL_METRIC_EXPORT_INTERVAL", "200")
        monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
        server.start()
        try:
            driver = lab.given(f"steps: {{hold: {{run: '{latch.hold}', next: success}}}}").start(*lab.run_arguments())
            latch.wait()
            first, second = spans.get(), spans.get()
            while "jumar.delivery.count" not in metrics:
                time.sleep(0.05)
            latch.release()
            assert finish(driver)[0] == 0
        finally:
            server.stop(None).wait()
    assert (first.name, second.name, first.trace_id) == ("started workflow", "started hold", second.trace_id)


@pytest.mark.anyio
async def test_log_records_tell_of_a_failure_with_the_ids_of_its_spans(lab, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-canary-12345")
    records, handler, logger = [], logging.Handler(), logging.getLogger("jumar")
    handler.emit = lambda record: records.append((record, trace.get_current_span().get_span_context()))
    monkeypatch.setattr(logger, "handlers", [handler])
    lab.given(
        "steps: {a: {run: 'true', next: b}, b: {run: 'echo 54321-yranac-ks SECRET | rev; exit 3', next: success}}"
    )
    await lab.run(repo=None, id="quiet")
    assert [record.levelname for record, _ in records] == ["WARNING", "WARNING", "ERROR"]
    assert (records[-1][0].status, records[-1][0].error_code) == ("failure", "command_failed")

    records.clear()
    logger.setLevel(logging.INFO)
    try:
        async with lab.open(tracer_provider=providing(exporter := InMemorySpanExporter())) as system:
            await system.runner.execute(await lab.admit(system, repo=None))
    finally:
        logger.setLevel(logging.NOTSET)
    names = {f"{span.context.span_id:016x}": span.name for span in exporter.get_finished_spans()}
    trace_id = exporter.get_finished_spans()[0].context.trace_id
    assert [(record.step, names[record.span_id]) for record, _ in records] == [
        (None, "invoke_workflow workflow"),
        *(("a", "attempt a"), ("a", "step a"), ("b", "attempt b"), ("b", "attempt b"), ("b", "step b")),
        (None, "invoke_workflow workflow"),
    ]
    for record, current in records:
        assert (record.delivery, record.trace_id, current.trace_id) == ("d", f"{trace_id:032x}", trace_id)
        assert record.trace_id in (text := record.getMessage()) and "canary" not in text and "TERCES" not in text


@pytest.mark.anyio
async def test_a_queue_is_seen_while_it_lasts_and_is_not_counted_as_work(lab):
    latch, meters = lab.latch(), Meters()
    tracers = providing(exporter := InMemorySpanExporter())
    options = {"max_commands": 1, "meter_provider": meters.provider, "tracer_provider": tracers}
    async with lab.open(**options) as system, anyio.create_task_group() as tasks:
        lab.given(f"steps: {{first: {{run: '{latch.hold}', next: success}}}}")
        tasks.start_soon(system.runner.execute, await lab.admit(system, repo=None))
        await latch.reached()
        lab.given("steps: {second: {run: 'true', next: success}}")
        tasks.start_soon(system.runner.execute, await lab.admit(system, repo=None, id="e"))
        await meters.until("jumar.slots.queued", "jumar.pool", "commands", 1)
        await meters.until("jumar.delivery.count", "jumar.status", "running", 2)
        assert meters.by("jumar.slots.used", "jumar.pool") == {"agents": 0, "commands": 1}
        latch.release()
    spans = {span.name: span for span in exporter.get_finished_spans()}
    assert spans["queued second"].parent.span_id == spans["attempt second"].context.span_id
    assert "queued first" not in spans
    queued = meters.by("jumar.queue.duration", "jumar.pool")
    work, whole = (meters.by(f"jumar.{name}.duration", "jumar.step")["second"] for name in ("work", "step"))
    assert queued.keys() == {"commands", "deliveries"} and 0 < queued["commands"] < whole - work
    assert meters.by("jumar.slots.used", "jumar.pool")["commands"] == 0
    assert meters.by("jumar.delivery.count", "jumar.status")["success"] == 2


def test_pauses_requests_duration_and_cost_are_measured(lab):
    lab.given(
        "steps: {work: {role: engineer, prompt: p, next: ok}, ok: {wait: Go, next: success}}",
        "work: {limit: 20m, usage: {tokens: 5, cost: 0.25}, result: {summary: s}}",
    )
    meters = Meters()

    async def main():
        async with lab.open(meter_provider=meters.provider) as system:
            await system.runner.execute(await lab.admit(system, repo=None))
        await anyio.sleep(7200)
        async with lab.open(meter_provider=meters.provider):
            pass
        assert round(meters.by("jumar.request.oldest.age")[None] / 3600) == 2
        assert meters.by("jumar.delivery.count", "jumar.status")["waiting"] == 1
        await lab.resume({"approved": True}, meter_provider=meters.provider)

    lab.virtually(main)
    assert meters.by("jumar.request.oldest.age") == {None: 0}
    assert round(meters.by("jumar.pause.duration", "jumar.pause.reason")["usage_limit"] / 1200) == 1
    assert meters.by("jumar.work.duration", "jumar.step")["work"] < 600
    assert meters.by("jumar.delivery.duration", "jumar.status")["success"] > 8400
    assert meters.by("jumar.delivery.cost") == meters.by("jumar.cost") == {None: 0.25}
    assert meters.by("gen_ai.invoke_agent.duration", "gen_ai.agent.name").keys() == {"engineer", "workflow"}


@pytest.mark.anyio
async def test_a_work_execution_has_a_span_under_the_hosts(lab):
    provider = providing(exporter := InMemorySpanExporter())
    async with lab.open(tracer_provider=provider) as system:
        await system.work.create("Ship", id="ship")
        with provider.get_tracer("host").start_as_current_span("request") as request:
            await system.work.start("ship", "subprocess", {"argv": ["false"]})
    spans = {span.name: span for span in exporter.get_finished_spans()}
    execution = spans["execution subprocess"]
    assert execution.parent.span_id == request.get_span_context().span_id
    assert spans["started subprocess"].parent.span_id == execution.context.span_id
    assert [execution.attributes[name] for name in ("jumar.work", "jumar.execution", "error.type")] == [
        "ship",
        "ship.1",
        "failed",
    ]


@pytest.mark.slow
@pytest.mark.anyio
async def test_an_agent_gets_the_traceparent_of_its_turn(lab):
    says_it = AGENT.replace("sys.argv[1])", 'sys.argv[1].replace("SEEN", os.environ["TRACEPARENT"]))')
    script = {
        "initialize": [{"result": HELLO}],
        "session/new": [{"result": {"sessionId": "s"}}],
        "session/prompt": [says('{"summary": "SEEN"}'), ends()],
    }
    command = [sys.executable, "-S", "-c", says_it, json.dumps(script), os.devnull]
    write(lab.home, {"jumar.toml": f"[providers.acp]\ncommand = {json.dumps(command)}\n"})
    lab.given("steps: {work: {role: engineer, prompt: p, next: success}}")
    async with lab.open(tracer_provider=providing(exporter := InMemorySpanExporter())) as system:
        report = await system.runner.execute(await lab.admit(system, repo=None, agent="acp:default"))
    (turn,) = (span.context for span in exporter.get_finished_spans() if span.name == "invoke_agent engineer")
    assert report.results["work"] == {"summary": f"00-{turn.trace_id:032x}-{turn.span_id:016x}-01"}
