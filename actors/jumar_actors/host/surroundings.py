"""The environment of a Delivery's programs: the user's shell variables, and each open workflow's own."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from anyio.abc import TaskGroup

from jumar_actors.host import running_service
from jumar_actors.host.log import Log
from jumar_actors.host.redirect import variables as redirect
from jumar_actors.host.redirect.places import Places, worktrees
from jumar_actors.kernel.tasks import Locks, task_group
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language.rules.frame import Frame
from jumar_actors.system.environment import Environment
from jumar_schemas import address
from jumar_schemas.activation import Manifest, environments_folder
from jumar_schemas.address import SETUP
from jumar_schemas.facts import Variables

_SHELL = f"{SETUP}.shell"


@dataclass
class OpenWorkflow:
    """One run of one workflow, while it is open."""

    frame: Frame
    place: str
    """That of its workspace."""
    tasks: TaskGroup | None = None
    ports: dict[str, int] = field(default_factory=dict)
    """By variable."""
    servers: dict[str, running_service.RunningService] = field(default_factory=dict)
    broken: tuple[str, str] | None = None
    """The tree on which a service did not start, and why."""
    exporting: Variables | None = None
    """What its `setup` has written to `$JUMAR_ENV` so far, while that runs."""

    def key(self, what: str) -> str:
        return address.of_workflow(self.place, self.frame.graph.index, what)


class Surroundings:
    def __init__(self, manifest: Manifest, log: Log, environment: Environment, packages: Path) -> None:
        self._manifest = manifest
        self._log = log
        self._environment = environment
        self._packages = packages
        self._levels: dict[str, OpenWorkflow] = {}
        self._places: Places | None = None
        self._locks = Locks()
        self._moved: tuple[dict[str, str], dict[str, str]] = ({}, {})
        self._overlays: dict[object, dict[str, str]] = {}

    async def note_shell(self) -> None:
        """Store the search paths before the first step, since the run may be resumed from another shell."""
        workspace = self._manifest.workspace
        if workspace is None or workspace.in_place:
            return
        home = self._packages.parent.resolve()
        private = Path(environments_folder(str(home), self._manifest))
        found = await in_thread(worktrees, Path(workspace.common_dir))
        others = tuple(root for root in found if not root.is_relative_to(home))
        self._places = Places(Path(workspace.repo).resolve(), Path(workspace.worktree), home, private, others)
        if not self._log.find(Variables, _SHELL):
            kept = await in_thread(redirect.worth_keeping, self._environment.for_child(), self._places)
            if kept := {name: value for name, value in kept.items() if not re.search("[\ud800-\udfff]", value)}:
                await self._log.add(Variables(_SHELL, kept))

    @asynccontextmanager
    async def around(self, frame: Frame) -> AsyncIterator[OpenWorkflow]:
        """Its services end with the block."""
        level = self._levels[frame.key] = OpenWorkflow(frame, self._log.place)
        try:
            if not (services := frame.graph.workflow.services):
                yield level
                return
            earlier = self._log.find(Variables, level.key("ports"))
            for name in (service.port_variable for service in services):
                level.ports[name] = running_service.take_port(earlier.ports.get(name) if earlier else None)
            async with task_group() as level.tasks:
                yield level
                level.tasks.cancel_scope.cancel()
        finally:
            del self._levels[frame.key]
            for port in level.ports.values():
                running_service.free_port(port)

    def levels(self, frame: Frame) -> list[OpenWorkflow]:
        """From the outermost workflow to this one."""
        return [level for key, level in self._levels.items() if address.is_within(frame.key, key)]

    def exported(self, level: OpenWorkflow, ports: Mapping[str, int]) -> dict[str, str]:
        """What its `setup` wrote to `$JUMAR_ENV`. If a service has changed its port since, that is replaced."""
        if not (fact := level.exporting or self._log.find(Variables, level.key("env"))):
            return {}
        now = {str(port): str(ports.get(name, port)) for name, port in fact.ports.items()}
        number = re.compile(r"(?<![0-9A-Za-z])\d+(?![0-9A-Za-z])")
        moved = {name: number.sub(lambda old: now.get(old[0], old[0]), value) for name, value in fact.values.items()}
        return {name: self._environment.resolved(value) for name, value in moved.items()}

    async def redirected(self, declared: dict[str, str]) -> dict[str, str]:
        """The variables that override the inherited ones. Declared ones win, except that Python gets its overlay."""
        kept = self._log.find(Variables, _SHELL)
        if (places := self._places) is None:
            return declared
        shell = self._environment.for_child()
        wanted = redirect.restored(shell, kept.values if kept else {})
        # What a variable that leads into the checkout becomes depends on the files that the workspace has by now.
        if self._moved[0] != (given := shell | wanted) or places.has_met_checkout():
            self._moved = (given, await in_thread(redirect.moved, given, places))
        wanted |= self._moved[1]
        wanted |= declared
        if not (kept or "PATH" in declared or "VIRTUAL_ENV" in declared):
            return wanted
        key = (wanted.get("PATH"), wanted.get("VIRTUAL_ENV"), self._log.rebuilds)
        async with self._locks.hold("overlays"):
            if key not in self._overlays:
                self._overlays[key] = await in_thread(redirect.with_overlays, shell | wanted, places)
        own = {name: value for name, value in declared.items() if name not in ("PATH", "VIRTUAL_ENV")}
        return wanted | self._overlays[key] | own
