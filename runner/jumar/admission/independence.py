"""Holds each route to its `differs`: it may not have the Provider or model of the Roles whose work it judges."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jumar_actors.language import templates, types
from jumar_actors.providers.adapter import DEFAULT_MODEL
from jumar_actors.providers.catalog import PROGRAMS
from jumar_schemas.activation import Agent, Binding, Fork, Manifest
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import DEFAULT_ROUTE, Definition, Difference, WorkflowStep
from jumar_schemas.wording import either


def check_independence(
    definition: Definition,
    bindings: Sequence[Binding],
    inputs: Mapping[str, Any],
    fork: Fork | None,
    refusals: list[Refused],
) -> list[str]:
    """Gives the notices for rules that are not required. A script stands in for any agent, so it always differs."""
    real = {(each.role, each.route): each for each in bindings if not each.agent.resource}
    others = [(each, "") for each in real.values()]
    others += (
        [(each, f" in the work that this fork takes over from {fork.source}") for each in fork.authors] if fork else []
    )
    notices = []
    for index, role, route, rule in _rules(definition):
        if not (own := real.get((role, route))):
            continue
        clashes = (
            f"{_name(own)} {why} {_name(other)}{where}"
            for other, where in others
            if {other.role, f"{other.role}.{other.route}"}.intersection(rule.others)
            if (why := _clash(own.agent, other.agent, rule))
        )
        if not (clash := next(clashes, None)):
            continue
        how = either(f"--agent {_name(own)}=PROVIDER:MODEL", f"agent={{{_name(own)!r}: 'PROVIDER:MODEL'}}")
        if rule.required and (rule.only_if is None or _may_be_true(definition, index, rule.only_if, inputs)):
            refusals.append(Refused("not_independent", f"{clash}, and the workflow needs another. Bind one: {how}"))
        else:
            notices.append(f"{clash}. For a second opinion, bind another: {how}")
    return notices


def authors(source: Manifest, commits: Sequence[Commit]) -> tuple[Binding, ...]:
    """The agents whose work is in these commits, whichever Delivery of the line ran them."""
    earlier = source.fork.authors if source.fork else ()
    found = (
        Binding(each.role, each.route, Agent(each.agent.provider, each.agent.model))
        for commit in commits
        for routing in commit.routings
        for each in (earlier if commit.inherited else source.bindings)
        if (each.role, each.route) == (routing.role, routing.route) and not each.agent.resource
    )
    return tuple(dict.fromkeys(found))


def _rules(definition: Definition) -> Iterator[tuple[int, str, str, Difference]]:
    for index, workflow in enumerate(definition.workflows):
        for role in workflow.roles:
            yield from ((index, role.name, route.name, route.differs) for route in role.routes if route.differs)


def _clash(own: Agent, other: Agent, rule: Difference) -> str | None:
    if "provider" in rule.aspects and own.provider == other.provider:
        return f"has the same Provider, {own.provider}, as"
    if "model" not in rule.aspects:
        return None
    if None in (models := (_model(own), _model(other))):
        return "may have the same model, since a default is not known, as"
    return f"has the same model, {models[0]}, as" if models[0] == models[1] else None


def _model(agent: Agent) -> str | None:
    """One model is the same through any program, and some put its vendor in front of its name."""
    if agent.model != DEFAULT_MODEL:
        return agent.model.rpartition("/")[2].strip().casefold()
    return None if agent.provider in PROGRAMS else agent.provider


def _name(binding: Binding) -> str:
    return binding.role if binding.route == DEFAULT_ROUTE else f"{binding.role}.{binding.route}"


def _may_be_true(definition: Definition, index: int, name: str, inputs: Mapping[str, Any]) -> bool:
    """A sub-workflow's input is followed out to the Delivery's own. One that only the run will decide may be true."""
    if index == 0:
        return bool(inputs.get(name))
    for caller, workflow in enumerate(definition.workflows):
        for step in workflow.steps:
            if not (isinstance(step, WorkflowStep) and step.workflow == index):
                continue
            default = templates.literal(bool(types.from_text(definition.workflows[index].defaults).get(name)))
            text = dict(step.inputs).get(name, default)
            path = templates.lone_reference(text) or ()
            is_passed_on = len(path) == 2 and path[0] == "inputs"
            if _may_be_true(definition, caller, path[1], inputs) if is_passed_on else text != templates.literal(False):
                return True
    return False
