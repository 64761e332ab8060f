"""Jumar's instruments."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from opentelemetry.metrics import MeterProvider

from jumar_schemas.telemetry import Instrument, Measure

_SECONDS = [0.001, 0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600]
_TOKENS = [4**power for power in range(14)]
_WRITES = [2**power for power in range(13)]


class Metering:
    def __init__(self, provider: MeterProvider) -> None:
        meter = provider.get_meter("jumar", version("jumar"))

        def counter(name: Instrument, unit: str, description: str) -> None:
            self._record[name] = meter.create_counter(name, unit, description).add

        def histogram(name: Instrument, unit: str, description: str, buckets: list[Any]) -> None:
            made = meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets)
            self._record[name] = made.record

        self._record: dict[Instrument, Callable[[float, Any], None]] = {}
        counter("jumar.deliveries", "{delivery}", "Runs of a Delivery, by the status that they stopped in.")
        counter("jumar.actor.restarts", "{restart}", "Actors that crashed.")
        counter("gen_ai.client.inference.usage.input_tokens", "{token}", "Input tokens used, cached ones included.")
        counter("gen_ai.client.inference.usage.output_tokens", "{token}", "Output tokens used.")
        histogram("jumar.step.duration", "s", "From entering a step to its checkpoint.", _SECONDS)
        histogram("gen_ai.client.token.usage", "{token}", "Number of input and output tokens used.", _TOKENS)
        histogram("jumar.store.batch.size", "{write}", "Writes that shared one commit.", _WRITES)
        self._depth = meter.create_gauge("jumar.mailbox.depth", "{message}", "The most that were lately queued.")
        self._dropped = meter.create_counter("jumar.events.dropped", "{event}", "Dropped as an observer lagged.")
        self._counted = 0

    def record(self, measure: Measure) -> None:
        attributes = {name: value for name, value in measure.attributes.items() if value is not None}
        self._record[measure.instrument](measure.value, attributes)

    def sample(self, depths: Mapping[str, int], dropped: int) -> None:
        for actor, depth in depths.items():
            self._depth.set(depth, {"jumar.actor": actor})
        self._dropped.add(dropped - self._counted)
        self._counted = dropped
