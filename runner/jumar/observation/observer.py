"""Reads the port on a thread of its own, so that no provider, exporter or collector can change or delay a Delivery."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

from jumar.observation import otlp
from jumar.observation.metering import Metering
from jumar.observation.switch import Signal, wants_export
from jumar.observation.tracing import Tracing
from jumar_actors.kernel.sink import Sink
from jumar_schemas.events import Event
from jumar_schemas.telemetry import Measure, Span

T = TypeVar("T")

CAPACITY = 32_768
SAMPLE_INTERVAL = 1.0
EXIT_TIMEOUT = 2.5
"""How long a closing Runner gives the last export."""

log = logging.getLogger("jumar.observation")


class Observer:
    """Making and closing it block."""

    def __init__(self, tracers: TracerProvider | None, meters: MeterProvider | None, events: Sink[Event]) -> None:
        self.depths: Callable[[], Mapping[str, int]] = dict
        self._events = events
        self._shutdowns: list[Callable[[], object]] = []
        self._sampled = time.monotonic()
        self._tracing = self._start("TRACES", lambda: Tracing(tracers or self._own(otlp.tracer_provider())), tracers)
        self._metering = self._start("METRICS", lambda: Metering(meters or self._own(otlp.meter_provider())), meters)
        self.sink: Sink[Span | Measure | None] = Sink(self._record, CAPACITY)

    @property
    def has_metrics(self) -> bool:
        return self._metering is not None

    def close(self) -> None:
        deadline = time.monotonic() + EXIT_TIMEOUT
        self.sink.emit(None)
        self.sink.flush(EXIT_TIMEOUT)
        self.sink.close()
        threads = [threading.Thread(target=_quietly, args=(each,), daemon=True) for each in self._shutdowns]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(deadline - time.monotonic())

    def _start(self, signal: Signal, make: Callable[[], T], given: object) -> T | None:
        try:
            return make() if given or wants_export(signal) else None
        except Exception as error:  # noqa: BLE001 - bad telemetry settings must not stop a Delivery
            log.warning("no %s are exported: %s", signal.lower(), error)
            self._events.emit(Event("notice", None, text=f"No {signal.lower()} are exported: {error}"))
            return None

    def _own(self, provider: Any) -> Any:
        """One that we have made, and so must shut down."""
        self._shutdowns.append(provider.shutdown)
        return provider

    def _record(self, item: Span | Measure | None) -> None:
        """None asks for a last sample."""
        if isinstance(item, Span) and self._tracing:
            self._tracing.record(item)
        if self._metering:
            if isinstance(item, Measure):
                self._metering.record(item)
            if item is None or time.monotonic() > self._sampled + SAMPLE_INTERVAL:
                self._sampled = time.monotonic()
                self._metering.sample(self.depths(), self.sink.dropped + self._events.dropped)


def _quietly(shut_down: Callable[[], object]) -> None:
    try:
        shut_down()
    except Exception:
        log.warning("the last export failed", exc_info=True)
