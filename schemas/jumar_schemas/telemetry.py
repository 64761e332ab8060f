"""What actors tell OpenTelemetry. Like events, these may be dropped, and nothing depends on them."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

Attributes: TypeAlias = Mapping[str, str | int | float | None]
"""One whose value is None is left out."""

Instrument: TypeAlias = Literal[
    "jumar.deliveries",
    "jumar.step.duration",
    "gen_ai.client.token.usage",
    "gen_ai.client.inference.usage.input_tokens",
    "gen_ai.client.inference.usage.output_tokens",
    "jumar.store.batch.size",
    "jumar.actor.restarts",
]


class Span(NamedTuple):
    """Told once, when it has ended, so no process has to keep it open across a wait or a restart."""

    name: str
    context: str
    """Its own W3C `traceparent`."""
    parent: str | None
    started: float
    ended: float
    attributes: Attributes
    error: str | None = None
    """An error's code. Its message may quote content, so it is not sent."""
    content: Mapping[str, Any] | None = None
    """Prompts and results, which are exported only on request."""


class Measure(NamedTuple):
    instrument: Instrument
    value: float
    attributes: Attributes
