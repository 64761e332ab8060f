"""What the language allows, and an author rarely means."""

import re
from collections.abc import Iterator

import msgspec

from jumar.package.texts import ROOTS
from jumar_actors.language import globs, templates, types
from jumar_schemas.snapshot import (
    ActionStep,
    AgentStep,
    Budget,
    Choice,
    CommandStep,
    Definition,
    ParallelStep,
    Step,
    WaitStep,
    Workflow,
)

_REFERENCE = re.compile(r"\{\{-?\s*(" + "|".join(ROOTS) + r")\b")


def warnings(definition: Definition) -> Iterator[str]:
    for position, workflow in enumerate(definition.workflows):
        found = [*_untemplated(workflow), *_unwritable(workflow), *_unread(workflow), *_unarmed(workflow)]
        if position and workflow.budget != Budget():
            found.append("its budget does not count here. Only the outermost workflow's does.")
        yield from (f"{workflow.name}: {warning}" if position else warning for warning in found)


def _untemplated(workflow: Workflow) -> Iterator[str]:
    owners = {"setup": workflow.setup} | {
        f"step {step.id}": (*step.gates, *([step.command] if isinstance(step, CommandStep) else []))
        for step in workflow.steps
    }
    for owner, commands in owners.items():
        if any(_REFERENCE.search(command.shell or "") for command in commands):
            yield f"{owner} has {{{{ ... }}}} in a shell command, where it stays as written. Use a list, or env."


def _unwritable(workflow: Workflow) -> Iterator[str]:
    for artifact in workflow.artifacts:
        producers = [step for step in workflow.steps if artifact.name in dict(step.produces)]
        if not producers:
            yield f"no step produces the Artifact {artifact.name}."
        elif artifact.path and not any(_may_write(workflow, step, artifact.path) for step in producers):
            yield f"no step that produces the Artifact {artifact.name} may write {artifact.path}. Add it to 'write'."


def _unread(workflow: Workflow) -> Iterator[str]:
    texts = msgspec.json.encode(workflow).decode()
    for step in workflow.steps:
        field = None
        if isinstance(step, ParallelStep) and step.join.kind != "collect":
            field = "passed"
        elif isinstance(step, WaitStep) and list(types.from_text(step.result).get("properties", ())) == ["approved"]:
            field = "approved"
        is_used = (
            isinstance(step.next, Choice) or step.gates or step.set or step.produces or f"steps.{step.id}" in texts
        )
        if field and not is_used:
            advice = f"Write next: {{{field}: {{true: ..., false: ...}}}}."
            yield f"step {step.id} goes on to {step.next} even if {field} is false. {advice}"


def _unarmed(workflow: Workflow) -> Iterator[str]:
    routes = {(role.name, route.name): route for role in workflow.roles for route in role.routes}
    for step in workflow.steps:
        tools = [routes[step.role, name].tools for name in step.routes] if isinstance(step, AgentStep) else []
        if step.produces and any(map({"edit", "shell"}.isdisjoint, tools)):
            yield f"step {step.id} produces an Artifact, but has no tool to write one. Add edit to its Role's tools."
        elif isinstance(step, CommandStep) and re.search(r"^\$|^[\w.-]+ ", "".join(step.command.argv[:1])):
            yield f"step {step.id} runs a program named {step.command.argv[0]!r}. For a shell, write run as one string."


def _may_write(workflow: Workflow, step: Step, path: str) -> bool:
    """True where that depends on inputs."""
    if not isinstance(step, ActionStep):
        return False
    scope = [role.write for role in workflow.roles if isinstance(step, AgentStep) and role.name == step.role]
    scope += [] if step.write is None else [step.write]
    texts = (path, *(glob for patterns in scope for glob in patterns))
    return not all(map(templates.is_constant, texts)) or globs.allows(tuple(scope), path.removeprefix("./"))
