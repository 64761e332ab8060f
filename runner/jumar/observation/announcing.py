"""Says at once what a Delivery does, in log records and in marks. Its other spans are sent only at their end."""

import logging
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from jumar_actors.kernel import clock, telemetry
from jumar_actors.kernel.sink import Sink
from jumar_schemas.activation import Manifest
from jumar_schemas.errors import Refused
from jumar_schemas.events import Emit, Event, EventKind
from jumar_schemas.ports import Resolver
from jumar_schemas.reports import Report
from jumar_schemas.telemetry import Span, below, root_of

MAX_TEXT = 300
log = logging.getLogger("jumar.delivery")

_LINES: dict[EventKind, tuple[int, str]] = {
    "started": (logging.INFO, "started"),
    "attempt": (logging.INFO, "started"),
    "committed": (logging.INFO, "committed"),
    "suspended": (logging.INFO, "needs a person"),
    "rejected": (logging.WARNING, "was rejected"),
    "raised": (logging.WARNING, "did not commit"),
    "paused": (logging.WARNING, "is paused"),
    "notice": (logging.WARNING, "note"),
}
_ROUTINE = ("Sandbox: jumar ", "Sandbox: agent ")
"""The starts of the notices that every run has."""
_MARKS: dict[EventKind, str] = {"started": "started", "attempt": "started", "suspended": "asked"}


class LogLine(NamedTuple):
    level: int
    text: str
    context: str
    """The `traceparent` of its span."""
    fields: dict[str, Any]


class Announcer:
    """Stands in front of `emit`. With nobody listening, it does nothing more."""

    def __init__(self, emit: Emit, resolver: Resolver, lines: Sink[LogLine], on_change: Callable[[], None]) -> None:
        self._emit = emit
        self._resolver = resolver
        self._lines = lines
        self._on_change = on_change
        self._tell = telemetry.port()
        self._roots: dict[str, str] = {}
        """Of the Deliveries that are being driven."""

    def emit(self, event: Event) -> None:
        self._emit(event)
        if not (line := _LINES.get(event.kind)) or not (delivery := event.delivery):
            return
        if event.kind == "started":
            self._roots[delivery] = ""
        (level, what), mark = line, _MARKS.get(event.kind)
        level = logging.INFO if event.kind == "notice" and event.text.startswith(_ROUTINE) else level
        if not ((mark and self._tell) or log.isEnabledFor(level)) or not (root := self._root(delivery)):
            return
        context = below(root, event.place) if event.place else root
        if log.isEnabledFor(level):
            subject = f"{delivery}: step {event.step}" if event.step else delivery
            self._log(level, f"{subject} {what}", event.text, context, delivery=delivery, step=event.step)
        if mark and self._tell:
            now, about = clock.now(), {"jumar.delivery": delivery, "jumar.step": event.step}
            name = f"{mark} {event.step or event.text}"
            self._tell(Span(name, below(context, f"{name} {now}"), context, now, now, about))
            if event.kind != "attempt":
                self._on_change()

    def stopped(self, manifest: Manifest, report: Report | None) -> None:
        """A run has reached a stable point. There is no report if its caller cancelled it."""
        self._roots.pop(delivery := manifest.delivery, None)
        self._on_change()
        status, error = (report.status, report.error) if report else ("interrupted", None)
        level = logging.ERROR if error or status in ("failure", "incomplete") else logging.INFO
        level = logging.WARNING if status == "intervention" else level
        if log.isEnabledFor(level):
            why = f"{error.code}: {error.message}" if error else (report and report.reason) or ""
            fields = {"delivery": delivery, "step": None, "status": status, "error_code": error and error.code}
            self._log(level, f"{delivery} stopped as {status}", why, root_of(manifest), **fields)

    def _root(self, delivery: str) -> str | None:
        if root := self._roots.get(delivery):
            return root
        try:
            root = root_of(self._resolver.activation(delivery).manifest)
        except Refused:  # `emit` never raises
            return None
        if delivery in self._roots:
            self._roots[delivery] = root
        return root

    def _log(self, level: int, what: str, detail: str, context: str, **fields: Any) -> None:
        """Only the first line of the detail, since the rest may be a program's output."""
        first = "".join(each if each.isprintable() else " " for each in detail.partition("\n")[0][:MAX_TEXT])
        self._lines.emit(LogLine(level, f"{what}: {first}" if first else what, context, fields))


def write(line: LogLine) -> None:
    """On the sink's thread, so that a slow handler delays no Delivery."""
    _, trace_id, span_id, _ = line.context.split("-")
    with _under(line.context):
        record = log.makeRecord(log.name, line.level, __file__, 0, "%s (trace %s)", (line.text, trace_id), None)
        # Not as `extra`, which fails if the host's record factory has set one of these names.
        vars(record).update(line.fields, trace_id=trace_id, span_id=span_id)
        log.handle(record)


def _under(context: str) -> AbstractContextManager[object]:
    """OpenTelemetry's own log handler takes its ids from the current span. A host that has one has imported it."""
    if "opentelemetry.trace" not in sys.modules:
        return nullcontext()
    from opentelemetry import trace

    _, trace_id, span_id, flags = (int(part, 16) for part in context.split("-"))
    span = trace.SpanContext(trace_id, span_id, is_remote=False, trace_flags=trace.TraceFlags(flags))
    return trace.use_span(trace.NonRecordingSpan(span))
