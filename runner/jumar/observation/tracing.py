"""Hands finished spans to a tracer, under the ids that they already have."""

import copy
import json
from importlib.metadata import version
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Tracer
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from jumar.observation.switch import is_set
from jumar_schemas.telemetry import OWN_TRACE, Span

MAX_CONTENT = 64 * 1024


class _GivenIds(IdGenerator):
    next = trace.INVALID_SPAN_CONTEXT

    def generate_span_id(self) -> int:
        return self.next.span_id

    def generate_trace_id(self) -> int:
        return self.next.trace_id


class Tracing:
    def __init__(self, provider: trace.TracerProvider) -> None:
        self._ids = _GivenIds()
        self._with_content = is_set("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
        self._tracer = provider.get_tracer("jumar", version("jumar"))
        if isinstance(self._tracer, Tracer):
            # A copy, since the provider gives the same tracer to every Runner. Its sampler and processors still apply.
            self._tracer = copy.copy(self._tracer)
            self._tracer.id_generator = self._ids

    def record(self, span: Span) -> None:
        self._ids.next = _parsed(span.context)
        if not self._is_sampled(span.context):
            return
        attributes = {name: value for name, value in span.attributes.items() if value is not None}
        if self._with_content:
            for name, value in (span.content or {}).items():
                attributes[name] = _clipped(value) if isinstance(value, str) else json.dumps(_clipped(value))
        context = Context()
        if span.parent:
            context = trace.set_span_in_context(trace.NonRecordingSpan(_parsed(span.parent)), context)
        made = self._tracer.start_span(span.name, context, attributes=attributes, start_time=int(span.started * 1e9))
        if span.error:
            made.set_attribute("error.type", span.error)
            made.set_status(trace.StatusCode.ERROR)
        made.end(int(span.ended * 1e9))

    def _is_sampled(self, context: str) -> bool:
        """A trace of our own has its root last, so the sampler's ruling on that root is asked for in advance."""
        if not isinstance(self._tracer, Tracer) or not context.startswith(OWN_TRACE):
            return True
        return self._tracer.sampler.should_sample(Context(), self._ids.next.trace_id, "").decision != Decision.DROP


def _parsed(traceparent: str) -> trace.SpanContext:
    _, trace_id, span_id, flags = (int(part, 16) for part in traceparent.split("-"))
    return trace.SpanContext(trace_id, span_id, is_remote=False, trace_flags=trace.TraceFlags(flags))


def _clipped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _clipped(item) for name, item in value.items()}
    return [_clipped(item) for item in value] if isinstance(value, list) else value[:MAX_CONTENT]
