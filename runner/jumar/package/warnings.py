"""What the language allows, and an author rarely means."""

import re
from collections.abc import Iterator

from jumar.package.texts import ROOTS
from jumar_actors.language import globs, templates
from jumar_schemas.snapshot import ActionStep, AgentStep, Budget, CommandStep, Definition, Step, Workflow

_REFERENCE = re.compile(r"\{\{-?\s*(" + "|".join(ROOTS) + r")\b")


def warnings(definition: Definition) -> Iterator[str]:
    for position, workflow in enumerate(definition.workflows):
        found = [*_untemplated(workflow), *_unwritable(workflow)]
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


def _may_write(workflow: Workflow, step: Step, path: str) -> bool:
    """True where that depends on inputs."""
    if not isinstance(step, ActionStep):
        return False
    scope = [role.write for role in workflow.roles if isinstance(step, AgentStep) and role.name == step.role]
    scope += [] if step.write is None else [step.write]
    texts = (path, *(glob for patterns in scope for glob in patterns))
    return not all(map(templates.is_constant, texts)) or globs.allows(tuple(scope), path.removeprefix("./"))
