"""Whether a changed package can take over what a Delivery had made before the step that it is forked from."""

from collections.abc import Iterator, Sequence
from typing import Any

from jumar.admission.fork.cut import enclosing
from jumar_actors.language import types
from jumar_actors.language.compiler import compile_definition
from jumar_actors.language.rules import artifacts, commands
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.activation import Activation
from jumar_schemas.address import OUTERMOST
from jumar_schemas.base import JsonText
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import CommandStep, Definition, ParallelStep, Step, WorkflowStep
from jumar_schemas.wording import either


def check(source: Activation, commits: Sequence[Commit], step: str, changed: Definition, given: dict[str, Any]) -> None:
    inputs = types.from_text(source.manifest.inputs)
    old = Frame(OUTERMOST, compile_definition(source.definition).graphs[0], inputs)
    old.inherit(commits, step)
    new = Frame(
        OUTERMOST,
        compile_definition(changed).graphs[0],
        types.from_text(changed.workflows[0].defaults) | inputs | given,
    )
    outermost = [commit for commit in commits if not commit.frame]
    problems = [
        *_steps(old, new, changed, outermost),
        *_results(old, new, source.definition, changed),
        *_inputs(old, new),
        *_state(new, outermost),
        *_artifacts(old, new),
    ]
    if problems:
        listed = "".join(f"\n  - {problem}" for problem in problems)
        raise Refused(
            "incompatible_package",
            f"The package {new.graph.workflow.name} cannot take over {source.delivery} at {step!r}:{listed}\n"
            f"Fix the package, fork from an earlier step, or start a "
            f"new run with: {either('jumar run', 'system.admit')}",
        )


def _steps(old: Frame, new: Frame, changed: Definition, commits: Sequence[Commit]) -> Iterator[str]:
    outermost = dict.fromkeys([old.start, *(commit.step for commit in commits)])
    for name in outermost | old.results:
        what = "where the fork begins" if name == old.start else "which has already run"
        if name not in new.graph.steps:
            yield f"steps.{name}, {what}, is missing. Keep a step with that id."
        elif name in outermost and (parents := enclosing(changed, name)):
            yield f"steps.{name}, {what}, is now a branch of {parents[0]!r}. Keep it a step of its own."


def _results(old: Frame, new: Frame, was: Definition, changed: Definition) -> Iterator[str]:
    for name, result in old.results.items():
        if name in new.graph.steps:
            kind = _result_type(changed, new.graph.steps[name])
            if kind != _result_type(was, old.graph.steps[name]) and (why := types.problem(kind, result)):
                yield f"steps.{name}: its result does not fit the new type ({why}). A new field can be optional: NAME?"


def _result_type(definition: Definition, step: Step) -> JsonText:
    match step:
        case CommandStep():
            stated = types.from_text(commands.stated_schema(step))
            return types.to_text(stated | {"required": list(types.COMMAND_FIELDS)})
        case ParallelStep():
            return types.to_text({"required": ["passed", "selected"]})
        case WorkflowStep():
            outputs = {"required": [name for name, _ in definition.workflows[step.workflow].outputs]}
            each = {"required": ["items"], "properties": {"items": {"type": "array", "items": outputs}}}
            return types.to_text(each if step.each else outputs)
    return step.result or "{}"


def _inputs(old: Frame, new: Frame) -> Iterator[str]:
    schema = types.from_text(new.graph.workflow.inputs)
    for name in old.inputs:
        kind = schema.get("properties", {}).get(name)
        yield from _fit(f"inputs.{name}", None if kind is None else types.to_text(kind), new.inputs[name])
    for name in schema.get("required", ()):
        if name not in new.inputs:
            yield f"inputs.{name} has no value. Give it one with {either('--input', 'inputs=')}, or under `defaults`."


def _state(new: Frame, commits: Sequence[Commit]) -> Iterator[str]:
    kinds = {variable.name: variable.type for variable in new.graph.workflow.state}
    for name, value in {name: value for commit in commits for name, value in (commit.state or {}).items()}.items():
        yield from _fit(f"state.{name}", kinds.get(name), value)


def _fit(place: str, kind: JsonText | None, value: Any) -> Iterator[str]:
    if kind is None:
        yield f"{place} has a value, and is no longer declared. Keep it declared."
    elif why := types.problem(kind, value):
        yield f"{place}: its value does not fit the new type ({why}). Give it a type that takes that value."


def _artifacts(old: Frame, new: Frame) -> Iterator[str]:
    declared = {artifact.name: artifact for artifact in new.graph.workflow.artifacts}
    for name, version in old.artifacts.items():
        if (artifact := declared.get(name)) is None:
            yield f"artifacts.{name} has been produced, and is no longer declared. Keep it declared."
            continue
        if version.state not in artifact.states:
            yield f"artifacts.{name} is in the state {version.state!r}, which is gone. Keep that in its `states`."
        earlier = artifacts.declared(old, name)
        path = artifacts.path_of(old, earlier)
        try:
            if artifacts.path_of(new, artifact) != path:
                where = f"lies at {path}" if earlier.path else "has no path"
                yield f"artifacts.{name} {where}, and would be elsewhere. Keep its `path` as it was."
        except AttemptFailed as failed:
            yield f"artifacts.{name}: {failed.error.message}"
