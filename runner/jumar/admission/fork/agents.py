"""The agents that a fork takes over, with each script set to the reply that it had reached."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import msgspec

from jumar.admission.orders import Inherited
from jumar_actors.language import types
from jumar_schemas.activation import Activation, Agent
from jumar_schemas.ports import Resolver


def inherited(activation: Activation, resolver: Resolver, moved: Mapping[str, int]) -> Inherited:
    """`moved` counts each step's attempts from the source's own start to the fork's, which may lie before it."""
    source = activation.manifest
    bound = {binding.agent for binding in source.bindings}
    standing_in = dict.fromkeys(agent for _, agent in source.stand_ins)
    positioned = {agent: _at_position(agent, moved) for agent in (*bound, *standing_in)}
    agents = {f"{binding.role}.{binding.route}": positioned[binding.agent] for binding in source.bindings}
    by_role = defaultdict(set)
    for binding in source.bindings:
        by_role[binding.role].add(positioned[binding.agent])
    # So that a route which a fixed package adds has its Role's agent.
    agents |= {role: each.pop() for role, each in by_role.items() if len(each) == 1}
    scripts = {agent.resource: resolver.resource(agent.resource) for agent in positioned if agent.resource}
    roles = (role for workflow in activation.definition.workflows for role in workflow.roles)
    declared = {(role.name, route.name, route.effort) for role in roles for route in role.routes}
    efforts = {
        f"{each.role}.{each.route}": each.agent.effort
        for each in source.bindings
        if each.agent.effort and (each.role, each.route, each.agent.effort) not in declared
    }
    unbound = tuple(positioned[agent] for agent in standing_in if agent not in bound)
    return Inherited(agents, unbound, scripts, efforts, tuple(positioned[agent] for agent in standing_in))


def moved_by(before_source: Iterable[tuple[int, str]], before_fork: Iterable[tuple[int, str]]) -> Counter[str]:
    moved = Counter(step for _, step in before_fork)
    moved.subtract(step for _, step in before_source)
    return moved


def _at_position(agent: Agent, moved: Mapping[str, int]) -> Agent:
    """A real agent gets its Provider's settings as they are now, like that of any new Delivery."""
    if agent.resource is None:
        return Agent(agent.provider, agent.model)
    played = Counter[str](types.from_text(agent.settings).get("played", {})) + Counter(moved)
    return msgspec.structs.replace(agent, settings=types.to_text({"played": played} if played else {}))
