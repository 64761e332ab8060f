from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.observation.test_spans_and_metrics import providing
from tests.support.lab import once


@once
def test_the_trace_says_why_an_attempt_paused_and_until_when(lab):
    lab.given("steps: {work: {role: engineer, prompt: p, next: success}}", "work: {limit: 4h, result: {summary: s}}")
    exporter = InMemorySpanExporter()

    async def main():
        async with lab.open(tracer_provider=providing(exporter)) as system:
            await system.runner.execute(await lab.admit(system, repo=None))

    lab.virtually(main)
    spans = {span.name: span for span in reversed(exporter.get_finished_spans())}
    turn, pause = spans["invoke_agent engineer"], spans["pause work"]
    assert pause.attributes["jumar.pause.reason"] == turn.attributes["error.type"] == "usage_limit"
    assert pause.attributes["jumar.pause.until"] == turn.attributes["jumar.pause.until"]
    assert pause.parent.span_id == spans["attempt work"].context.span_id
    assert round((pause.end_time - pause.start_time) / 3600e9) == 4
