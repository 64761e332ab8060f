"""Providers of our own, made from the standard `OTEL_*` variables. They are never set as the global ones."""

import importlib
import os
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from jumar.observation.switch import Signal
from jumar_actors.system.extras import install_command

SPAN_DELAY_MS = 1000
"""The SDK's own 5 seconds is long for a sign that a step has started."""
_TRANSPORTS = {"http/protobuf": "http", "grpc": "grpc"}


def tracer_provider() -> TracerProvider:
    exporter = _exporters("TRACES", "trace_exporter").OTLPSpanExporter()
    provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
    delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else SPAN_DELAY_MS
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=delay))
    return provider


def meter_provider() -> MeterProvider:
    reader = PeriodicExportingMetricReader(_exporters("METRICS", "metric_exporter").OTLPMetricExporter())
    return MeterProvider([reader], resource=_resource(), shutdown_on_exit=False)


def _resource() -> Resource:
    return Resource.create({"service.name": "jumar"}).merge(OTELResourceDetector().detect())


def _exporters(signal: Signal, module: str) -> Any:
    names = (f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    protocol = next(filter(None, map(os.environ.get, names)), "http/protobuf")
    if protocol not in _TRANSPORTS:
        raise ValueError(f"the OTLP protocol {protocol!r} is not supported. Use http/protobuf or grpc")
    transport = _TRANSPORTS[protocol]
    try:
        return importlib.import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}")
    except ImportError:
        command = install_command(f"opentelemetry-exporter-otlp-proto-{transport}>=1.46")
        raise ValueError(f"the OTLP exporter is not installed. Get it with: {command}") from None
