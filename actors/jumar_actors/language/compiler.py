"""Indexes a Definition for execution, and checks once more that its graph is closed."""

import functools
from typing import NamedTuple

from jumar_actors.kernel import signing
from jumar_actors.language import templates
from jumar_schemas.errors import Refused
from jumar_schemas.plan import Graph
from jumar_schemas.snapshot import TERMINALS, AgentStep, Choice, Definition, Role, Step, Workflow


class Compiled(NamedTuple):
    digest: str
    graphs: tuple[Graph, ...]
    routes: frozenset[tuple[str, str]]
    """Each Role and route that some step may use."""


@functools.lru_cache(maxsize=64)
def compile_definition(definition: Definition) -> Compiled:
    routes = frozenset(
        (step.role, route)
        for workflow in definition.workflows
        for step in workflow.steps
        if step.role
        for route in step.routes
    )
    graphs = tuple(_graph(index, workflow) for index, workflow in enumerate(definition.workflows))
    return Compiled(signing.digest(signing.canonical(definition)), graphs, routes)


def _graph(index: int, workflow: Workflow) -> Graph:
    steps = {step.id: step for step in workflow.steps}
    branches = {branch for step in workflow.steps for branch in step.branches}
    edges = {step.id: _targets(step) for step in workflow.steps if step.id not in branches}
    undeclared = set[str]().union(*edges.values()).difference(edges, TERMINALS) | branches.difference(steps)
    if undeclared:
        raise Refused("snapshot_mismatch", f"The workflow {workflow.name} has no step {min(undeclared)!r}.")
    keeping = tuple(step for step in workflow.steps if isinstance(step, AgentStep) and step.session == "keep")
    roles = {role.name: role for role in workflow.roles}
    routes = {(role.name, route.name): route for role in workflow.roles for route in role.routes}
    counted_per: dict[str, tuple[str, ...]] = {}
    for step in workflow.steps:
        if step.max_visits and (per := step.max_visits.per):
            counted_per[per] = (*counted_per.get(per, ()), step.id)
    plain = (step.id for step in workflow.steps if isinstance(step, AgentStep) and _is_plain(step, roles[step.role]))
    return Graph(index, workflow, steps, roles, routes, edges, keeping, counted_per, frozenset(plain))


def _is_plain(step: AgentStep, role: Role) -> bool:
    return not any("{" in text for text in templates.of_agent_step(step, role))


def _targets(step: Step) -> frozenset[str]:
    chosen = [target for _, target in step.next.targets] if isinstance(step.next, Choice) else [step.next or ""]
    # Any step can lead to `failure`: that is where a failed setup goes.
    return frozenset((*chosen, step.on.failure, step.on.exhausted, step.on.expired, step.on.cancelled, "failure"))
