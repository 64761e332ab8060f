"""Binds every route to an agent: from the request, else from `jumar.toml`; within each, the most specific wins."""

import os
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from jumar.admission.mcp_servers import check_variables
from jumar.admission.orders import Inherited, NamedScript
from jumar.config.settings import Settings
from jumar.package.loader import load_workflow
from jumar.package.locate import shipped_files
from jumar.package.script import load_script
from jumar_actors.kernel import signing
from jumar_actors.kernel.tasks import task_group
from jumar_actors.language.spelling import hint, nearest
from jumar_actors.providers.adapter import DEFAULT_MODEL
from jumar_actors.providers.catalog import PROGRAMS
from jumar_actors.providers.credentials import Realm
from jumar_actors.providers.readiness import Findings, ask_program
from jumar_actors.providers.registry import Providers, adapter_of, open_realm, was_default, with_default_model
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Agent, Binding, Manifest
from jumar_schemas.errors import Refused
from jumar_schemas.script import Script
from jumar_schemas.snapshot import EFFORTS, AgentStep, CommandStep, Definition, Effort, Route
from jumar_schemas.wording import either


class AgentSpec(NamedTuple):
    """`PROVIDER:MODEL`, and the folder from which a script's path is read."""

    spec: str | Script | NamedScript | Agent
    folder: Path = Path()


class Choices:
    """Which agent each route is to have. Nothing is yet asked of a Provider, so a replay needs no key."""

    def __init__(
        self,
        definition: Definition,
        requested: Mapping[str, str | Script | NamedScript],
        files: list[Settings],
        providers: Providers,
        refusals: list[Refused],
        inherited: Inherited | None = None,
        efforts: Mapping[str, str] = {},
    ) -> None:
        self._definition = definition
        self._uses = list(_uses(definition))
        self._providers = providers
        self._refusals = refusals
        self._inherited = inherited
        self._scripts: dict[str, Script] = {}
        self.resources: dict[str, bytes] = {}
        self.agents: dict[tuple[str, str], Agent] = {}
        self._check_selectors({**requested, **efforts})
        self.efforts = self._efforts(efforts, inherited.efforts if inherited else {})
        layers = [
            {selector: AgentSpec(spec) for selector, spec in requested.items()},
            {selector: AgentSpec(spec, each.path.parent) for each in files for selector, spec in each.agents.items()},
        ]
        # Even one that no route uses: a mistake in it should not pass unseen, and a script may stand in for commands.
        agents = {id(given): self._agent(given) for given in layers[0].values()}
        asked_for = list(agents.values())
        if inherited:
            layers.insert(1, {selector: AgentSpec(agent) for selector, agent in inherited.agents.items()})
        for role, route in dict.fromkeys((step.role, route.name) for step, route in self._uses):
            specs = (layer.get(selector) for layer in layers for selector in _selectors(role, route))
            if (given := next(filter(None, specs), None)) is None:
                refusals.append(_unbound(role, route, definition))
                continue
            if id(given) not in agents:
                agents[id(given)] = self._agent(given)
            if agent := agents[id(given)]:
                self.agents[role, route] = agent
        scripted = [agent for agent in agents.values() if agent and agent.resource]
        if inherited:
            # The last script that names a command answers for it, and that must be a requested one if any does.
            scripted += map(self._inherit, () if "*" in requested else inherited.stand_ins)
            scripted.sort(key=lambda agent: agent in asked_for)
        self.stand_ins = self._stand_ins(scripted)
        # Only the repository's file, or the source of a fork, can have brought any other script.
        chosen = [*asked_for, *(inherited.standing_in if inherited else ())]
        chosen += [agents.get(id(each)) for each in layers[-1].values() if each.folder == files[0].path.parent]
        if any(agent not in chosen for _, agent in self.stand_ins) and _is_shipped(definition):
            self._keep_stand_ins([agent for agent in scripted if agent in chosen])
        self.unasked_stand_ins = [step for step, agent in self.stand_ins if agent not in asked_for]

    def uses(self) -> Iterator[tuple[AgentStep, Route, Agent]]:
        for step, route in self._uses:
            if agent := self.agents.get((step.role, route.name)):
                yield step, route, agent

    def bind(self) -> tuple[Binding, ...]:
        """Has each Provider check that it can run here and do what its routes need, and freezes its settings."""
        bound: dict[Agent, Agent] = {}
        has_cost_budget = self._definition.workflows[0].budget.cost is not None
        for step, route, chosen in self.uses():
            if not chosen.resource:
                chosen = msgspec.structs.replace(chosen, effort=self.efforts[step.role, route.name])
                self.agents[step.role, route.name] = chosen
            try:
                if chosen not in bound:
                    agent = chosen if chosen.resource else self._providers.bind(chosen.provider, chosen.model)
                    bound[chosen] = msgspec.structs.replace(agent, effort=chosen.effort)
                asks, keeps = step.ask is not None, step.session == "keep"
                self._providers.check_needs(bound[chosen], route.tools, asks, keeps, has_cost_budget, bool(route.mcp))
                if route.mcp and not chosen.resource:
                    check_variables(self._definition, route.mcp, self._providers.credentials)
            except Refused as refusal:
                self._refusals.append(refusal)
        return tuple(Binding(*key, bound.get(agent, agent)) for key, agent in self.agents.items())

    def with_mcp_urls(self) -> set[str]:
        """The Providers that must reach an MCP server by its URL."""
        return {agent.provider for _, route, agent in self.uses() if any(server.url for server in route.mcp)}

    def has_efforts_of(self, known: Manifest) -> bool:
        real = (each for each in known.bindings if not each.agent.resource)
        return all(each.agent.effort == self.efforts.get((each.role, each.route), each.agent.effort) for each in real)

    def _efforts(self, *layers: Mapping[str, str]) -> dict[tuple[str, str], Effort | None]:
        for level in layers[0].values():
            if level not in EFFORTS:
                self._refusals.append(
                    Refused("invalid_binding", f"There is no effort {level!r}. {hint(str(level), EFFORTS)}")
                )
        efforts = {}
        for key, route in {(step.role, route.name): route for step, route in self._uses}.items():
            given = (layer.get(selector) for layer in layers for selector in _selectors(*key))
            efforts[key] = next((level for level in given if level in EFFORTS), route.effort)
        return efforts

    def _agent(self, given: AgentSpec) -> Agent | None:
        try:
            if isinstance(given.spec, Agent) and self._inherited:
                return self._inherit(given.spec)
            if isinstance(given.spec, NamedScript):
                return self._scripted(*given.spec)
            if isinstance(given.spec, dict):
                return self._scripted("replies", given.spec)
            provider, _, model = str(given.spec).partition(":")
            if provider not in self._providers.keys:
                is_file = provider.endswith((".yaml", ".yml", ".json"))
                advice = f"For a script, write script:{provider}" if is_file else hint(provider, self._providers.keys)
                raise Refused("unknown_provider", f"There is no Provider {provider!r}. {advice}")
            if given.spec in self._providers.in_process:
                return Agent(provider, DEFAULT_MODEL)
            if not model.strip() or not model.isprintable():
                what = "FILE" if provider == "script" else "MODEL"
                raise Refused("invalid_binding", f"{given.spec!r} names no {what.lower()}. Write {provider}:{what}")
            if provider == "script":
                return self._scripted(model, load_script(given.folder / os.path.expanduser(model)))
            return Agent(provider, model)
        except Refused as refusal:
            self._refusals.append(refusal)
            return None

    def _inherit(self, agent: Agent) -> Agent:
        if self._inherited and (digest := agent.resource) and digest not in self._scripts:
            content = self.resources[digest] = self._inherited.scripts[digest]
            self._scripts[digest] = msgspec.json.decode(content, type=Script)
        return agent

    def _scripted(self, name: str, script: Script) -> Agent:
        steps = {step.id for workflow in self._definition.workflows for step in workflow.steps}
        # One script may serve several workflows, so only a name that looks like a typo is refused.
        for step in script.keys() - steps:
            if meant := nearest(step, steps - script.keys()):
                raise Refused("invalid_script", f"{name}: there is no step {step!r}. Did you mean {meant!r}?")
        content = msgspec.json.encode(script, order="deterministic")
        digest = signing.digest(content)
        self.resources[digest], self._scripts[digest] = content, script
        return Agent("script", name, resource=digest)

    def _stand_ins(self, scripted: list[Agent]) -> tuple[tuple[str, Agent], ...]:
        commands = {
            step.id: agent
            for workflow in self._definition.workflows
            for step in workflow.steps
            for agent in scripted
            if step.kind.is_action and not step.kind.uses_model and step.id in self._scripts[agent.resource or ""]
        }
        return tuple(commands.items())

    def _keep_stand_ins(self, scripted: list[Agent]) -> None:
        """The other commands run after all. One that has secrets acts outside, which its user may not expect."""
        before, self.stand_ins = dict(self.stand_ins), self._stand_ins(scripted)
        running = before.keys() - dict(self.stand_ins).keys()
        for step in (step for workflow in self._definition.workflows for step in workflow.steps):
            if step.id in running and isinstance(step, CommandStep) and step.secrets:
                script = f"script:{before[step.id].model}"
                why = f"The repository's {script} would stand in for {step.id}, which it may not in a shipped workflow."
                named = either(f"--agent {script}", f"agent={script!r}")
                self._refusals.append(Refused("invalid_binding", f"{why} If you want that, name it: {named}"))

    def _check_selectors(self, requested: Mapping[str, object]) -> None:
        roles = [role for workflow in self._definition.workflows for role in workflow.roles]
        known = {
            "*",
            *(role.name for role in roles),
            *(f"{role.name}.{each.name}" for role in roles for each in role.routes),
        }
        for selector in requested.keys() - known:
            why = f"The workflow has no Role or route {selector!r}. {hint(str(selector), sorted(known - {'*'}))}"
            self._refusals.append(Refused("unknown_role", why))


def misspelt_roles(definition: Definition, files: list[Settings]) -> Iterator[str]:
    """A file may serve other workflows, so a name is remarked on only if it looks like one of these Roles misspelt."""
    for file in files:
        named = {selector.partition(".")[0] for selector in file.agents}
        roles = {role.name for workflow in definition.workflows for role in workflow.roles} if named else set()
        for name in sorted(named - roles - {"*"}):
            if meant := nearest(name, roles - named):
                yield f"{file.path} binds {name!r}, which is no Role of this workflow. Did you mean {meant!r}?"


def is_same_agent(known: Agent, chosen: Agent) -> bool:
    """What a replay must match: a script's replies, wherever it lies; a model's name, whatever the settings."""
    if known.provider != chosen.provider or known.resource or chosen.resource:
        return (known.provider, known.resource) == (chosen.provider, chosen.resource)
    return known.model == chosen.model or (chosen.model == DEFAULT_MODEL and was_default(known))


async def ask_programs(
    bindings: tuple[Binding, ...],
    home: Path,
    environment: Environment,
    refusals: list[Refused],
    with_urls: Container[str] = (),
) -> tuple[Binding, ...]:
    """Has each program confirm what `jumar doctor` checks, and puts its default model in the place of `default`."""
    real = {each.agent.provider: each.agent for each in bindings if each.agent.provider in PROGRAMS}
    found: dict[str, Findings] = {}

    async def ask(key: str, realm: Realm) -> None:
        is_wanted = any((each.agent.provider, each.agent.model) == (key, DEFAULT_MODEL) for each in bindings)
        found[key] = await ask_program(key, realm, home, environment, model=is_wanted, mcp_urls=key in with_urls)

    def resolved(agent: Agent) -> Agent:
        if not (findings := found.get(agent.provider)):
            return agent
        if findings.fault:
            refusals.append(findings.fault.refusal(agent.provider))
        elif agent.model == DEFAULT_MODEL and findings.default_model:
            return with_default_model(agent, findings.default_model)
        elif agent.model == DEFAULT_MODEL and not adapter_of(agent.provider).may_hide_default:
            why = f"The default model of {agent.provider} is not known: {findings.no_default}."
            named = either(f"--agent {agent.provider}:MODEL", f"agent='{agent.provider}:MODEL'")
            refusals.append(Refused("invalid_binding", f"{why} Name one: {named}"))
        return agent

    if not real:
        return bindings
    realms = {key: open_realm(agent) for key, agent in real.items()}
    async with task_group() as tasks:
        for key, realm in realms.items():
            tasks.start_soon(ask, key, realm)
    return tuple(msgspec.structs.replace(each, agent=resolved(each.agent)) for each in bindings)


def _is_shipped(definition: Definition) -> bool:
    file = shipped_files().get(definition.workflows[0].name)
    return file is not None and load_workflow(file).definition == definition


def _selectors(role: str, route: str) -> tuple[str, ...]:
    return f"{role}.{route}", role, "*"


def _uses(definition: Definition) -> Iterator[tuple[AgentStep, Route]]:
    for workflow in definition.workflows:
        routes = {(role.name, route.name): route for role in workflow.roles for route in role.routes}
        for step in workflow.steps:
            if isinstance(step, AgentStep):
                yield from ((step, routes[step.role, name]) for name in step.routes)


def _unbound(role: str, route: str, definition: Definition) -> Refused:
    has_routes = any(len(each.routes) > 1 for flow in definition.workflows for each in flow.roles if each.name == role)
    name = f"{role}.{route}" if has_routes else role
    every = either("--agent PROVIDER:MODEL", "agent='PROVIDER:MODEL'")
    one = either(f"--agent {name}=PROVIDER:MODEL", f"agent={{{name!r}: 'PROVIDER:MODEL'}}")
    return Refused(
        "unbound_role",
        f"No agent is bound to {name}. Use {every} for every Role, {one} for this one, or [agents] in jumar.toml.",
    )
