"""The one-way port for spans and measures. Tasks inherit it from the factory; with nobody listening it is None."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias

from jumar_actors.kernel import clock
from jumar_schemas.telemetry import Attributes, Instrument, Measure, Span

Port: TypeAlias = Callable[[Span | Measure], None]
"""Never blocks and never raises."""

_port: ContextVar[Port | None] = ContextVar("telemetry", default=None)
port = _port.get
_UNTIMED = nullcontext()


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


def working(kind: str, step: str) -> AbstractContextManager[None]:
    """The time in which an agent, a program or a function is at work, with no queue and no pause in it."""
    return _timed(kind, step) if port() else _UNTIMED


@contextmanager
def _timed(kind: str, step: str) -> Iterator[None]:
    started = clock.monotonic()
    try:
        yield
    finally:
        measure("jumar.work.duration", clock.monotonic() - started, {"jumar.work.kind": kind, "jumar.step": step})
