"""Whether telemetry is wanted, and under which span a new Delivery belongs."""

import os
import re
import sys
from typing import Literal, TypeAlias

Signal: TypeAlias = Literal["TRACES", "METRICS"]

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def is_set(name: str) -> bool:
    return os.environ.get(name, "").strip().lower() == "true"


def wants_export(signal: Signal) -> bool:
    """OTLP's default endpoint is never tried unasked."""
    if is_set("OTEL_SDK_DISABLED"):
        return False
    if exporters := os.environ.get(f"OTEL_{signal}_EXPORTER"):
        return "otlp" in exporters.lower().replace(" ", "").split(",")
    return bool(
        os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")
    )


def current_traceparent() -> str | None:
    """The host's current span, else the one that this process was started under."""
    # A host that has not imported it has no span.
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry import trace

        if (span := trace.get_current_span().get_span_context()).is_valid:
            return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
    inherited = os.environ.get("TRACEPARENT", "").strip()
    return inherited if _TRACEPARENT.fullmatch(inherited) else None
