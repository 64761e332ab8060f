"""Passes Jumar a tracer provider, and prints the name of each span. Run it in this folder."""

import anyio
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import jumar

tracers = TracerProvider()
tracers.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(formatter=lambda span: span.name + "\n")))


async def main():
    async with jumar.open(tracer_provider=tracers) as system:  # and meter_provider=
        with tracers.get_tracer("my-service").start_as_current_span("request"):
            activation = await system.admit(jumar.load_workflow("hello.yaml"), repo=None)
            await system.runner.execute(activation)


anyio.run(main)
