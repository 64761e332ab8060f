"""Finds the step that an address belongs to."""

from jumar_schemas import address
from jumar_schemas.snapshot import Definition, Step, WorkflowStep


def step_at(definition: Definition, key: str) -> Step | None:
    """The innermost step of a visit or an attempt. None for a Gate, and for `setup`."""
    workflow, step = definition.workflows[0], None
    for level in address.levels(key):
        if isinstance(step, WorkflowStep):
            workflow = definition.workflows[step.workflow]
        step = next((each for each in workflow.steps if each.id == level.step), None)
    return step
