import json
import threading

import anyio
import anyio.lowlevel
import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

import jumar
from jumar.factory.wiring import open_home
from jumar.observation import observer
from tests.support import traced
from tests.support.lab import once

pytestmark = pytest.mark.anyio


def providing(exporter, **options):
    provider = TracerProvider(shutdown_on_exit=False, **options)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider


def rows(spans):
    return [
        (span.context.span_id, span.parent and span.parent.span_id, span.name, not span.status.is_ok) for span in spans
    ]


async def run_and_resume(lab, **options):
    async with lab.given(traced.WORKFLOW, traced.REPLIES, traced.FILES).open(**options) as system:
        await system.runner.execute(await lab.admit(system))
    return await lab.resume({"approved": True}, **options)


async def test_one_trace_spans_a_wait_and_lies_under_the_hosts_span(lab):
    provider = providing(exporter := InMemorySpanExporter())
    with provider.get_tracer("host").start_as_current_span("request") as request:
        report = await run_and_resume(lab, tracer_provider=provider)
    spans = [span for span in exporter.get_finished_spans() if not traced.is_mark(span.name)]
    host = request.get_span_context()
    assert traced.tree(rows(spans), host.span_id) == traced.TREE
    assert (len(spans), {span.context.trace_id for span in spans}) == (traced.TREE.count("\n") + 1, {host.trace_id})
    named = {span.name: span for span in spans}
    assert report.results["look"]["output"].startswith(
        f"00-{host.trace_id:032x}-{named['attempt look'].context.span_id:016x}-"
    )
    assert named["step panel"].start_time <= named["step look"].start_time < named["step ok"].end_time
    assert "SECRET" not in "".join(span.to_json() for span in spans)
    specified = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")}
    assert {name for span in spans for name in span.attributes if name.startswith("gen_ai.")} <= specified
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


@once
async def test_content_is_sent_on_request_and_never_a_key(lab, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    admit = lab.admit

    async def admit_before_the_key_is_set(system, **options):
        activation = await admit(system, **options)
        monkeypatch.setenv("DEEPSEEK_API_KEY", "SECRET PROMPT")
        return activation

    lab.admit = admit_before_the_key_is_set
    await run_and_resume(lab, tracer_provider=providing(exporter := InMemorySpanExporter()))
    _, said = (span.attributes for span in exporter.get_finished_spans() if span.name == "invoke_agent engineer")
    assert "[credential]" in json.loads(said["gen_ai.input.messages"])[0]["parts"][0]["content"]
    assert "SECRET RESULT" in said["gen_ai.output.messages"]


@once
async def test_a_sampler_keeps_or_drops_a_trace_whole(lab):
    provider = providing(exporter := InMemorySpanExporter(), sampler=ParentBasedTraceIdRatio(0.5))
    async with lab.given("steps: {a: {end: success}}").open(tracer_provider=provider) as system:
        for number in range(40):
            await system.runner.execute(await lab.admit(system, repo=None, id=f"d{number}"))
    names = [span.name for span in exporter.get_finished_spans()]
    assert 0 < names.count("invoke_workflow workflow") == names.count("step a") < 40


async def test_a_cancelled_attempt_has_its_span(lab):
    latch = lab.latch()
    await lab.given(f"steps: {{a: {{run: '{latch.hold}', next: success}}}}").interrupt_at(latch)
    async with lab.open(tracer_provider=providing(exporter := InMemorySpanExporter())) as system:
        await system.runner.cancel("d")
    assert (
        traced.tree(rows(exporter.get_finished_spans()))
        == "invoke_workflow workflow\n  publish\n  step a!\n    attempt a!\n"
    )


async def test_metrics(lab, monkeypatch):
    monkeypatch.setattr("jumar.observation.observer.SAMPLE_INTERVAL", float("inf"))  # only the last sample is read
    meters = MeterProvider([reader := InMemoryMetricReader()], shutdown_on_exit=False)
    await run_and_resume(lab, meter_provider=meters)
    async with open_home(jumar.Config(home=lab.home), {}, None, None, meters) as system:
        system.supervisor.kill("host")
        while not system.supervisor.crashes:
            await anyio.lowlevel.checkpoint()
        await system.admission.artifacts("d")  # it queues, since the new Host has yet to open its store
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    assert {point.attributes["jumar.status"]: point.value for point in points["jumar.deliveries"]} == {
        "waiting": 1,
        "success": 1,
    }
    assert {point.attributes["jumar.step"]: point.count for point in points["jumar.step.duration"]} == dict.fromkeys(
        ["work", "panel", "look", "inner", "ok"], 1
    )
    assert [(point.attributes["jumar.actor"], point.value) for point in points["jumar.actor.restarts"]] == [("host", 1)]
    assert {point.attributes["jumar.actor"]: point.value for point in points["jumar.mailbox.depth"]}["host"] == 1
    assert "host" in {point.attributes["jumar.store"] for point in points["jumar.store.batch.size"]}
    assert [point.value for point in points["jumar.events.dropped"]] == [0]
    assert not isinstance(metrics.get_meter_provider(), MeterProvider)


@pytest.mark.parametrize("fault", ["raises", "hangs"])
@pytest.mark.slow
async def test_invariant_13_a_broken_observer_changes_nothing(lab, fault, monkeypatch):
    monkeypatch.setattr(observer, "CAPACITY", 4)
    monkeypatch.setattr(observer, "EXIT_TIMEOUT", 0.05)
    released = threading.Event()

    def misbehave(*_):
        if fault == "hangs":
            released.wait()
        raise RuntimeError("broken")

    broken = type("Broken", (SpanExporter,), {"export": misbehave})()
    try:
        report = await run_and_resume(lab, tracer_provider=providing(broken), on_event=misbehave)
    finally:
        released.set()
    assert (report.status, report.path, report.error, lab.changed()) == ("success", ["work", "panel"], None, ["src/b"])
