"""Warnings about what the language allows but an author rarely means."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from jumar.package.read.texts import ROOTS
from jumar_actors.language import globs, templates, types
from jumar_schemas.snapshot import (
    Budget,
    Choice,
    Command,
    CommandStep,
    Definition,
    ParallelStep,
    Step,
    Workflow,
    WorkflowStep,
)

_REFERENCE = re.compile(r"\{\{-?\s*(" + "|".join(ROOTS) + r")\b")
_SHELL_SYNTAX = re.compile(r"&&|\|\|?|>>?|2>&1|\$\{?[A-Z_]+\}?(/.*)?")
_SHELLS = ("sh", "bash", "zsh")
_LAUNCHERS = ("bundle", "cargo", "git", "go", "make", "node", "npm", "npx", "pip", "pnpm", "poetry", "uv", "yarn")
"""Programs whose next word is far more often an argument than another command."""


def warnings(definition: Definition) -> Iterator[str]:
    of_commands = (_shell_or_list_mixed_up, _split_commands, _unexpanded_variables)
    checks = (*of_commands, _wrapped_types, _unwritable_artifacts, _ignored_verdicts, _missing_tool_or_program)
    for position, workflow in enumerate(definition.workflows):
        found = [warning for check in checks for warning in check(workflow)]
        found += _impossible_handoffs(workflow, definition)
        if position and workflow.budget != Budget():
            found.append("its budget does not count here. Only the outermost workflow's does.")
        yield from (f"{workflow.name}: {warning}" if position else warning for warning in found)


def _shell_or_list_mixed_up(workflow: Workflow) -> Iterator[str]:
    """A string has a shell and no templates; a list has templates and no shell."""
    owners = {"setup": workflow.setup} | {
        f"step {step.id}": (*step.gates, *([step.command] if isinstance(step, CommandStep) else []))
        for step in workflow.steps
    }
    owners |= {f"service {each.name}": (each.run, each.ready or Command()) for each in workflow.services}
    for owner, commands in owners.items():
        if any(_REFERENCE.search(command.shell or "") for command in commands):
            yield f"{owner} has {{{{ ... }}}} in a shell command, where it stays as written. Use a list, or env."
        arguments = [argument for command in commands for argument in _arguments(command)]
        if literal := next(filter(_SHELL_SYNTAX.fullmatch, arguments), None):
            yield f"{owner} passes {literal!r} as it is, since a list has no shell. Write the command as one string."
        if any(argument.startswith("${{") for argument in arguments):
            yield f"{owner} passes the $ of ${{{{ ... }}}} too. Leave out the $."


def _unexpanded_variables(workflow: Workflow) -> Iterator[str]:
    for name, text in workflow.env:
        for variable in (name, *(service.port_variable for service in workflow.services)):
            if re.search(rf"\$\{{?{variable}\b", text):
                advice = f'Set it in setup: echo "{name}=...${variable}..." >> "$JUMAR_ENV"'
                yield f"env gives {name} the text ${variable}, since no shell reads it. {advice}"


def _arguments(command: Command) -> tuple[str, ...]:
    """The arguments that no shell will read."""
    return () if any(word.rpartition("/")[2] in _SHELLS for word in command.argv) else command.argv[1:]


def _split_commands(workflow: Workflow) -> Iterator[str]:
    owners = {"setup": workflow.setup} | {f"step {step.id}": step.gates for step in workflow.steps}
    for owner, commands in owners.items():
        for first, second in pairwise(command.shell or "" for command in commands):
            if first in _LAUNCHERS and re.fullmatch(r"[\w./-]+", second):
                yield f"{owner} runs {first} and {second} as two commands. For one, write [[{first}, {second}]]."


def _wrapped_types(workflow: Workflow) -> Iterator[str]:
    for schema in filter(None, (workflow.inputs, *(step.result for step in workflow.steps))):
        for name, field in _fields(types.from_text(schema)):
            for meant in ("string", "integer", "number", "boolean"):
                if field.get("properties") == {"type": {"type": meant}}:
                    yield f"{name} is an object with a field named type. For a plain {meant}, write {name}: {meant}."


def _fields(schema: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """The fields of an object, at any depth."""
    if isinstance(schema, dict):
        yield from _fields(schema.get("items"))
        for name, field in schema.get("properties", {}).items():
            if isinstance(field, dict):
                yield name, field
                yield from _fields(field)


def _unwritable_artifacts(workflow: Workflow) -> Iterator[str]:
    for artifact in workflow.artifacts:
        producers = [step for step in workflow.steps if artifact.name in dict(step.produces)]
        if not producers:
            yield f"no step produces the Artifact {artifact.name}."
        elif artifact.path and not any(_may_write(workflow, step, artifact.path) for step in producers):
            yield f"no step that produces the Artifact {artifact.name} may write {artifact.path}. Add it to 'write'."


def _impossible_handoffs(workflow: Workflow, definition: Definition) -> Iterator[str]:
    states = {f"artifacts.{artifact.name}": artifact.states for artifact in workflow.artifacts}
    states |= {f"inputs.{name}": wanted for name, wanted in workflow.requires}
    for step in (each for each in workflow.steps if isinstance(each, WorkflowStep)):
        for name, wanted in definition.workflows[step.workflow].requires:
            given = ".".join(templates.lone_reference(dict(step.inputs).get(name, "")) or ())
            if given in states and set(states[given]).isdisjoint(wanted):
                yield f"step {step.id} must hand over {name} as {' or '.join(wanted)}, which {given} never is."


def _ignored_verdicts(workflow: Workflow) -> Iterator[str]:
    texts = msgspec.json.encode(workflow).decode()
    for step in workflow.steps:
        field = None
        if isinstance(step, ParallelStep) and step.join.kind != "collect":
            field = "passed"
        elif step.kind.asks_person and list(types.from_text(step.result or "{}").get("properties", ())) == ["approved"]:
            field = "approved"
        is_used = (
            isinstance(step.next, Choice) or step.gates or step.set or step.produces or f"steps.{step.id}" in texts
        )
        if field and not is_used:
            advice = f"Write next: {{{field}: {{true: ..., false: ...}}}}."
            yield f"step {step.id} goes on to {step.next} even if {field} is false. {advice}"


def _missing_tool_or_program(workflow: Workflow) -> Iterator[str]:
    routes = {(role.name, route.name): route for role in workflow.roles for route in role.routes}
    for step in workflow.steps:
        tools = [routes[step.role or "", name].tools for name in step.routes]
        if step.produces and any(map({"edit", "shell"}.isdisjoint, tools)):
            yield f"step {step.id} produces an Artifact, but has no tool to write one. Add edit to its Role's tools."
        elif isinstance(step, CommandStep) and re.search(r"^\$|^[\w.-]+ ", "".join(step.command.argv[:1])):
            yield f"step {step.id} runs a program named {step.command.argv[0]!r}. For a shell, write run as one string."


def _may_write(workflow: Workflow, step: Step, path: str) -> bool:
    """Also true if the answer depends on the inputs."""
    if not step.kind.is_action:
        return False
    scope = [role.write for role in workflow.roles if role.name == step.role]
    scope += [] if step.write is None else [step.write]
    texts = (path, *(glob for patterns in scope for glob in patterns))
    return not all(map(templates.is_constant, texts)) or globs.allows(tuple(scope), path.removeprefix("./"))
