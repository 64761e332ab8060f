"""Checks a Delivery's inputs against their types, and hands over Artifacts."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from jumar.admission.orders import Order
from jumar.package.given import Given, Written
from jumar_actors.language import models, types
from jumar_actors.language.rules.artifacts import is_stale
from jumar_actors.language.rules.lifecycle import handoff_problems
from jumar_actors.language.spelling import hint
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Version
from jumar_schemas.snapshot import Snapshot, Workflow
from jumar_schemas.wording import either

ReadArtifacts: TypeAlias = Callable[[str], Awaitable[Mapping[str, Version]]]


def with_plain_inputs(order: Order) -> Order:
    """The inputs, or any of them, may be given as a model."""
    if not order.inputs or not isinstance(order.workflow, Snapshot):
        return order
    given = dict(order.inputs) if isinstance(order.inputs, Mapping) else order.inputs
    return replace(order, inputs=models.plain(given, types.from_text(order.workflow.definition.workflows[0].inputs)))


async def resolve_inputs(
    workflow: Workflow, given: Mapping[str, Any], artifacts: ReadArtifacts, refusals: list[Refused]
) -> dict[str, Any]:
    schema = types.from_text(workflow.inputs)
    kinds: dict[str, Any] = schema.get("properties", {})
    inputs: dict[str, Any] = types.from_text(workflow.defaults)
    for name, value in given.items():
        try:
            if name not in kinds:
                raise Refused("unknown_input", f"{workflow.name} has no input {name!r}. {hint(str(name), kinds)}")
            inputs[name] = await _resolve(name, kinds[name], value, artifacts)
        except Refused as refusal:
            refusals.append(refusal)
    for name in schema.get("required", ()):
        if name not in given:
            kind = types.describe(kinds[name])
            example = "artifact:ID/NAME" if kind == "artifact" else "VALUE"
            why = f"{workflow.name} needs the input {name} ({kind}). Give it with: {_given_as(name, example)}"
            refusals.append(Refused("input_missing", why))
    advice = "Have a new version made, and hand that over."
    refusals += (Refused("handoff_refused", f"{why} {advice}") for why in handoff_problems(workflow, inputs))
    return {name: inputs[name] for name in kinds if name in inputs}


async def _resolve(name: str, kind: Any, value: Any, artifacts: ReadArtifacts) -> Any:
    schema = types.to_text(kind)
    if isinstance(value, Given):
        value = value.fields
    elif kind == types.ARTIFACT:
        return await _read_artifact(name, value.text if isinstance(value, Written) else value, artifacts)
    if isinstance(value, Written):
        value = _read(schema, value.text)
    if why := types.problem(schema, value):
        advice = ". Write it as JSON." if isinstance(value, str) and kind.get("type") in ("array", "object") else ""
        raise Refused("invalid_input", f"The input {name} must be {types.describe(kind)}: {why}{advice}")
    return value


def _given_as(name: str, example: str) -> str:
    return either(f"--input {name}={example}", f"inputs={{{name!r}: {example}}}")


def _read(schema: str, text: str) -> Any:
    if not types.problem(schema, text):
        return text
    try:
        return types.parse(text)
    except ValueError:
        # A file that holds one word of an enum ends in a line break.
        return text.strip()


async def _read_artifact(name: str, reference: Any, artifacts: ReadArtifacts) -> dict[str, Any]:
    """The version is copied into the Manifest with its digest, so a later one never reaches this Delivery."""
    if not isinstance(reference, str) or not reference.startswith("artifact:") or "/" not in reference:
        raise Refused("invalid_input", f"The input {name} takes an Artifact: {_given_as(name, 'artifact:ID/NAME')}")
    delivery, _, artifact = reference.removeprefix("artifact:").partition("/")
    versions = await artifacts(delivery)
    if (version := versions.get(artifact)) is None:
        raise Refused(
            "unknown_artifact", f"{delivery} has produced no Artifact {artifact!r}. {hint(artifact, versions)}"
        )
    return {
        "text": version.text,
        "digest": version.digest,
        "version": version.number,
        "state": version.state,
        "stale": is_stale(artifact, versions),
        "path": None,
    }
