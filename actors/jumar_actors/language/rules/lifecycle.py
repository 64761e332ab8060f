"""Which state an Artifact may take next, and which Artifacts a workflow takes as inputs."""

from collections.abc import Iterator, Mapping
from typing import Any

from jumar_actors.language import templates
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.facts import Version
from jumar_schemas.snapshot import Artifact, Step, Workflow


def move_problem(artifact: Artifact, last: Version | None, state: str) -> str | None:
    """Why no new version in this state may follow the last."""
    if not artifact.moves:
        return None
    if last is None:
        first = artifact.states[0]
        return None if state == first else f"The Artifact {artifact.name} must begin as {first}, and not as {state}."
    if state in (allowed := dict(artifact.moves).get(last.state, ())):
        return None
    rule = f"it may become only: {', '.join(allowed)}" if allowed else "it has no further version"
    return f"The Artifact {artifact.name} cannot have a new version that is {state}. Once {last.state}, {rule}."


def check_entry(frame: Frame, step: Step) -> None:
    """A state that is written out is checked before anyone works, or answers, for nothing."""
    declared = {artifact.name: artifact for artifact in frame.graph.workflow.artifacts}
    for name, text in step.produces:
        last, state = frame.artifacts.get(name), text.strip()
        may_be_unchanged = last is not None and last.state == state
        if templates.is_constant(text) and not may_be_unchanged and (why := move_problem(declared[name], last, state)):
            raise AttemptFailed("failure", "illegal_state", why)


def handoff_problems(workflow: Workflow, inputs: Mapping[str, Any]) -> Iterator[str]:
    for name, states in workflow.requires:
        if (given := inputs.get(name)) is None:
            continue
        needs = f"{workflow.name} needs its input {name} to be {' or '.join(states)}"
        if given["state"] not in states:
            found = f"version {given['version']} is {given['state']}" if given["version"] else "it was never produced"
            yield f"{needs}, but {found}."
        elif given.get("stale"):
            yield f"{needs} and current, but version {given['version']} is stale: what it derives from has changed."
