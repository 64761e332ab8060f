"""The one-way port for spans and measures. Tasks inherit it from the factory; with nobody listening it is None.

A span's id is derived from its place in the Delivery, so any process names the same parent without being told.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from jumar_schemas.activation import Manifest
from jumar_schemas.telemetry import Attributes, Instrument, Measure, Span

Port: TypeAlias = Callable[[Span | Measure], None]
"""Never blocks and never raises."""

OWN_TRACE = "00-6a756d61"
"""Starts the `traceparent` of a trace whose root is a Delivery. Samplers go by the last bytes of an id."""

_port: ContextVar[Port | None] = ContextVar("telemetry", default=None)
port = _port.get


@contextmanager
def reporting_to(listener: Port | None) -> Iterator[None]:
    """For the tasks that are started in this block."""
    token = _port.set(listener)
    try:
        yield
    finally:
        _port.reset(token)


def measure(instrument: Instrument, value: float, attributes: Attributes) -> None:
    if tell := port():
        tell(Measure(instrument, value, attributes))


def root_of(manifest: Manifest) -> str:
    """The `traceparent` of the Delivery's own span."""
    own_trace = f"{OWN_TRACE}{_digest(manifest.nonce)[:24]}-{'0' * 16}-01"
    return below(manifest.traceparent or own_trace, manifest.nonce)


def below(context: str, key: str) -> str:
    version, trace, span, flags = context.split("-")
    return f"{version}-{trace}-{_digest(span + key)[:16]}-{flags}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
