"""What actors tell OpenTelemetry. Like events, these may be dropped, and nothing depends on them."""

import hashlib
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from jumar_schemas.activation import Manifest

Attributes: TypeAlias = Mapping[str, str | int | float | None]
"""One whose value is None is left out."""

Instrument: TypeAlias = Literal[
    "jumar.deliveries",
    "jumar.delivery.count",
    "jumar.delivery.duration",
    "jumar.delivery.cost",
    "jumar.request.oldest.age",
    "jumar.step.duration",
    "jumar.work.duration",
    "jumar.queue.duration",
    "jumar.pause.duration",
    "jumar.slots.used",
    "jumar.slots.queued",
    "jumar.cost",
    "gen_ai.invoke_agent.duration",
    "gen_ai.execute_tool.duration",
    "gen_ai.client.token.usage",
    "gen_ai.client.inference.usage.input_tokens",
    "gen_ai.client.inference.usage.output_tokens",
    "jumar.store.batch.size",
    "jumar.actor.restarts",
]
Pool: TypeAlias = Literal["agents", "commands"]


def workflow_attributes(name: str) -> Attributes:
    """Version 0.1 of the GenAI conventions names a workflow as it does an agent. Earlier ones had a name for each."""
    return {"gen_ai.operation.name": "invoke_workflow", "gen_ai.agent.name": name, "gen_ai.workflow.name": name}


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


OWN_TRACE = "00-6a756d61"
"""Starts the `traceparent` of a trace whose root is a Delivery. Samplers go by the last bytes of an id."""


def root_of(manifest: Manifest) -> str:
    """The `traceparent` of the Delivery's own span."""
    own_trace = f"{OWN_TRACE}{_digest(manifest.nonce)[:24]}-{'0' * 16}-01"
    return below(manifest.traceparent or own_trace, manifest.nonce)


def below(context: str, key: str) -> str:
    """A span's id comes from its place in the Delivery, so any process names the same parent without being told."""
    version, trace, span, flags = context.split("-")
    return f"{version}-{trace}-{_digest(span + key)[:16]}-{flags}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
