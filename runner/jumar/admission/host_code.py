"""Finds which of the embedding program's code a Delivery needs, and freezes each by name and version."""

from collections.abc import Iterator

from jumar.admission.bindings import Choices
from jumar_actors.system.host_code import HostCode
from jumar_schemas.activation import Code, CodeKind
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import CallStep, Definition


def freeze_code(code: HostCode, definition: Definition, choices: Choices, refusals: list[Refused]) -> tuple[Code, ...]:
    frozen = []
    for kind, name in sorted(set(_needs(code, definition, choices))):
        try:
            frozen.append(code.choose(kind, name))
        except Refused as refusal:
            refusals.append(refusal)
    return tuple(frozen)


def _needs(code: HostCode, definition: Definition, choices: Choices) -> Iterator[tuple[CodeKind, str]]:
    scripted = dict(choices.stand_ins)
    for step in (step for workflow in definition.workflows for step in workflow.steps):
        if isinstance(step, CallStep) and step.id not in scripted:
            yield "function", step.function
    for _, route, agent in choices.uses():
        if not agent.resource:
            yield from (("tool", name) for name in route.host_tools)
        if agent.provider in code.names("provider"):
            yield "provider", agent.provider
