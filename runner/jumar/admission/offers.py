"""What the page may start: shipped workflows, and the packages, repositories and agents that this home has used.

A name from a browser is only ever looked up among these, and is never opened as a path or run as a program.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from jumar.admission.orders import NamedScript, Order
from jumar.admission.parts import AdmissionParts
from jumar.admission.summaries import PackageUse
from jumar.config.settings import Settings, read_settings
from jumar.package.loader import load_workflow
from jumar.package.locate import shipped_files
from jumar_actors.language import types
from jumar_schemas.activation import Activation, Manifest
from jumar_schemas.errors import Refused
from jumar_schemas.history import Filter
from jumar_schemas.script import Script
from jumar_schemas.snapshot import DEFAULT_ROUTE, AgentStep, Definition, Snapshot

RECENT = 200
"""Agents are offered from so many of the latest Deliveries, and from the latest of each package."""


class OfferedPackage(NamedTuple):
    key: str
    name: str
    file: str | None
    """None for a shipped workflow, and for a package whose file is not known: the copy that was frozen runs then."""
    is_shipped: bool


class Offers:
    """Blocking."""

    def __init__(self, admission: AdmissionParts) -> None:
        self._admission, self._shipped = admission, shipped_files()
        self._used = [
            (use, activation)
            for use in admission.records.summaries.uses()
            for activation in self._if_startable(use.delivery)
            if use.repo is None or os.path.isdir(use.repo)
        ]
        self.repos = list(dict.fromkeys(use.repo for use, _ in self._used))
        """Latest first. None stands for no repository."""
        packages = [self._package(use) for use, _ in self._used]
        packages += (OfferedPackage(name, name, None, True) for name in self._shipped)
        self.packages = {each.key: each for each in packages}

    def choices(self) -> dict[str, Any]:
        def repos_of(key: str) -> list[str | None]:
            return [use.repo for use, _ in self._used if self._package(use).key == key]

        packages = [each._asdict() | {"repos": repos_of(key)} for key, each in self.packages.items()]
        return {"packages": packages, "repos": self.repos}

    def form(self, package: str, repo: str | None) -> dict[str, Any]:
        """What a run of it needs, and what to fill in at first."""
        definition, last = self._snapshot(package, repo).definition, self._last(package, repo)
        workflow, files = definition.workflows[0], self._settings(repo)
        agents = self._agents(workflow.name, files)
        configured = {selector: agent for each in files for selector, agent in each.agents.items()}
        earlier = {(each.role, each.route): each.agent for each in last.bindings} if last else {}
        roles = []
        for role, route in _routes(definition):
            selectors = (f"{role}.{route}", role, "*")
            used = (agent := earlier.get((role, route))) and f"{agent.provider}:{agent.model}"
            roles.append(
                {
                    "selector": role if route == DEFAULT_ROUTE else selectors[0],
                    "configured": next(filter(None, map(configured.get, selectors)), None),
                    "last": used if used in agents else None,
                }
            )
        return {
            "name": workflow.name,
            "description": workflow.description,
            "inputs": types.from_text(workflow.inputs),
            "defaults": types.from_text(workflow.defaults),
            "roles": roles,
            "agents": list(agents),
            "copy": last.workspace.copy if last and last.workspace else (),
            "last": last and last.delivery,
        }

    def order(self, package: str, repo: str | None, inputs: Any, agents: Mapping[str, str], id: str) -> Order:
        """It has the engine and the `copy` of the last run of that package there."""
        snapshot, last = self._snapshot(package, repo), self._last(package, repo)
        known = self._agents(snapshot.name, self._settings(repo))
        for name in agents.values():
            _check("agent", name, name in known)
        return Order(
            snapshot,
            inputs,
            repo,
            {selector: known[name] for selector, name in agents.items()},
            id,
            copy=last.workspace.copy if last and last.workspace else (),
            engine=last.engine if last else "langgraph",
        )

    def _snapshot(self, key: str, repo: str | None) -> Snapshot:
        _check("package", key, key in self.packages)
        _check("repository", repo, repo in self.repos)
        package = self.packages[key]
        if package.is_shipped or package.file:
            return load_workflow(package.file or self._shipped[key])
        latest = next(activation for use, activation in self._used if self._package(use).key == key)
        return self._admission.records.snapshot(latest)

    def _package(self, use: PackageUse) -> OfferedPackage:
        if use.file:
            return OfferedPackage(f"file:{use.file}", use.workflow, use.file, False)
        if use.workflow in self._shipped:
            return OfferedPackage(use.workflow, use.workflow, None, True)
        # Two repositories may each have a package of their own with this name.
        return OfferedPackage(f"frozen:{use.workflow}:{use.repo or ''}", use.workflow, None, False)

    def _last(self, package: str, repo: str | None) -> Manifest | None:
        found = (each.manifest for use, each in self._used if (self._package(use).key, use.repo) == (package, repo))
        return next(found, None)

    def _settings(self, repo: str | None) -> list[Settings]:
        return [self._admission.settings, *([read_settings(Path(repo))] if repo else [])]

    def _agents(self, workflow: str, files: list[Settings]) -> dict[str, str | NamedScript]:
        """By name. A script is offered to the workflow that it has served, with the replies that were frozen then."""
        records, found = self._admission.records, dict[str, str | NamedScript]()
        recent = records.catalogue.page(Filter(), None, RECENT)
        activations = [each for row in recent for each in self._if_startable(row.delivery)]
        for activation in (*activations, *(each for _, each in self._used)):
            for agent in (binding.agent for binding in activation.manifest.bindings):
                if (name := f"{agent.provider}:{agent.model}") in found:
                    continue
                if not agent.resource:
                    found[name] = name
                elif activation.definition.workflows[0].name == workflow:
                    replies = msgspec.json.decode(records.resource(agent.resource), type=Script)
                    found[name] = NamedScript(agent.model, replies)
        configured = (name for each in files for name in each.agents.values() if not name.startswith("script:"))
        return found | {name: name for name in configured}

    def _if_startable(self, delivery: str) -> Iterator[Activation]:
        """Not a fleet's, not one that needs an embedding program, and not one that is damaged or was just pruned."""
        with suppress(Refused):
            manifest = (activation := self._admission.records.activation(delivery)).manifest
            if not (manifest.code or manifest.own_environment or (manifest.workspace and manifest.workspace.remote)):
                yield activation


def _routes(definition: Definition) -> list[tuple[str, str]]:
    steps = (step for workflow in definition.workflows for step in workflow.steps if isinstance(step, AgentStep))
    return list(dict.fromkeys((step.role, route) for step in steps for route in step.routes))


def _check(what: str, name: str | None, is_offered: bool) -> None:
    if not is_offered:
        why = f"This home has not used the {what} {name!r:.200}. Run it once from a terminal, and it is offered here."
        raise Refused("invalid_argument", why)
