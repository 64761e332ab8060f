"""Jumar's instruments."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, get_args

from opentelemetry.metrics import MeterProvider

from jumar_schemas.telemetry import Instrument, Measure, Pool

_SECONDS = [0.001, 0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600]
_TOKENS = [4**power for power in range(14)]
_DOLLARS = [0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 50, 100, 500]
_WRITES = [2**power for power in range(13)]


class Metering:
    def __init__(self, provider: MeterProvider) -> None:
        meter = provider.get_meter("jumar", version("jumar"))

        def counter(name: Instrument, unit: str, description: str) -> None:
            self._record[name] = meter.create_counter(name, unit, description).add

        def histogram(name: Instrument, unit: str, description: str, buckets: list[Any]) -> None:
            made = meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets)
            self._record[name] = made.record

        def gauge(name: Instrument, unit: str, description: str) -> None:
            self._gauges[name] = meter.create_gauge(name, unit, description).set

        self._gauges: dict[Instrument, Callable[[float, Any], None]] = {}
        self._latest: dict[tuple[object, ...], Measure] = {}
        self._record: dict[Instrument, Callable[[float, Any], None]] = {}
        counter("jumar.deliveries", "{delivery}", "Runs of a Delivery, by the status that they stopped in.")
        counter("jumar.actor.restarts", "{restart}", "Actors that crashed.")
        counter("gen_ai.client.inference.usage.input_tokens", "{token}", "Input tokens used, cached ones included.")
        counter("gen_ai.client.inference.usage.output_tokens", "{token}", "Output tokens used.")
        histogram("jumar.step.duration", "s", "From entering a step to its checkpoint.", _SECONDS)
        histogram("gen_ai.client.token.usage", "{token}", "Number of input and output tokens used.", _TOKENS)
        histogram("jumar.store.batch.size", "{write}", "Writes that shared one commit.", _WRITES)
        counter("jumar.cost", "{USD}", "What agents reported that they cost.")
        histogram("jumar.delivery.cost", "{USD}", "Of a settled Delivery, if all of it is known.", _DOLLARS)
        histogram("jumar.delivery.duration", "s", "From admission to settlement.", _SECONDS)
        histogram("jumar.work.duration", "s", "An agent's turn, a program or a function, while at work.", _SECONDS)
        histogram("jumar.queue.duration", "s", "The wait for a free slot, or for a Delivery's first run.", _SECONDS)
        histogram("jumar.pause.duration", "s", "The wait for a model that is out of reach.", _SECONDS)
        histogram("gen_ai.invoke_agent.duration", "s", "An agent's turn, or a workflow.", _SECONDS)
        histogram("gen_ai.execute_tool.duration", "s", "An agent's call of a tool.", _SECONDS)
        gauge("jumar.delivery.count", "{delivery}", "Deliveries in the home, by their status now.")
        gauge("jumar.request.oldest.age", "s", "How long the oldest open request in the home has waited.")
        gauge("jumar.slots.used", "{slot}", "Slots of this process that are in use.")
        gauge("jumar.slots.queued", "{step}", "Steps that wait for a slot of this process.")
        self._depth = meter.create_gauge("jumar.mailbox.depth", "{message}", "The most that were lately queued.")
        self._dropped = meter.create_counter("jumar.events.dropped", "{event}", "Dropped as an observer lagged.")
        self._counted = 0
        for pool in get_args(Pool):
            self.record(Measure("jumar.slots.used", 0, {"jumar.pool": pool}))
            self.record(Measure("jumar.slots.queued", 0, {"jumar.pool": pool}))

    def record(self, measure: Measure) -> None:
        attributes = {name: value for name, value in measure.attributes.items() if value is not None}
        if set_gauge := self._gauges.get(measure.instrument):
            self._latest[measure.instrument, *attributes.values()] = measure
            set_gauge(measure.value, attributes)
        else:
            self._record[measure.instrument](measure.value, attributes)

    def sample(self, depths: Mapping[str, int], dropped: int) -> None:
        # The SDK exports a gauge only if it was set since the last export.
        for measure in list(self._latest.values()):
            self.record(measure)
        for actor, depth in depths.items():
            self._depth.set(depth, {"jumar.actor": actor})
        self._dropped.add(dropped - self._counted)
        self._counted = dropped
