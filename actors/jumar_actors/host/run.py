"""What all steps share while a Delivery runs in this Host, from its last checkpoint until it ends or must wait."""

import copy
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import anyio
from msgspec.structs import replace

from jumar_actors.host import folders
from jumar_actors.host.human_requests import HumanRequests
from jumar_actors.host.log import Log
from jumar_actors.host.open_requests import OpenRequests
from jumar_actors.host.parts import HostParts
from jumar_actors.host.spans import Spans
from jumar_actors.host.surroundings import Surroundings
from jumar_actors.host.worktree import Worktree
from jumar_actors.kernel import telemetry
from jumar_actors.kernel.tasks import Locks
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import templates, types
from jumar_actors.language.rules import changes
from jumar_actors.language.rules.context import Draft, context_of
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import Suspended
from jumar_schemas.address import OUTERMOST
from jumar_schemas.channels.coordinator_host import StartThread
from jumar_schemas.ending import Ending
from jumar_schemas.events import Event, EventKind
from jumar_schemas.facts import Isolated
from jumar_schemas.workspace import Savepoint

RunFrame: TypeAlias = Callable[["Run", Frame, bool], Awaitable[Ending]]


class Run:
    def __init__(
        self, parts: HostParts, start: StartThread, log: Log, requests: OpenRequests, run_frame: RunFrame
    ) -> None:
        self.parts = parts
        self.plan = plan = start.plan
        self.delivery = plan.manifest.delivery
        self.log = log
        self.budget = plan.graphs[0].workflow.budget
        self.environment = parts.environment.of(plan.manifest)
        self.requests = HumanRequests(start, log, self.environment)
        self.open_requests = requests
        self.worktree = Worktree(parts, plan.manifest, log, self.requests, self.environment)
        self.root = Frame(OUTERMOST, plan.graphs[0], types.from_text(plan.manifest.inputs))
        self.spans = Spans(port, plan.manifest, log) if (port := telemetry.port()) else None
        self.max_pause = parts.max_pause if start.max_pause is None else start.max_pause
        self.locks = self._package_locks = Locks()
        self.needs_person = anyio.Event()
        """Set when a step has stopped for a key, a login or a long limit."""
        if slots := parts.slots:
            log.clock.on_stop = lambda: slots.give_up(plan.manifest.delivery)
        self.surroundings = Surroundings(plan.manifest, log, self.environment, parts.packages)
        self.run_frame = run_frame
        """For a sub-workflow, which starts again from the top with a frame of its own."""
        self.has_services = any(graph.workflow.services for graph in plan.graphs)
        self.is_cleaning_up = start.cancelled

    def isolated(self, place: Isolated) -> "Run":
        """The same run, for the steps of an isolated branch or item: all that is about files is its own."""
        inner, manifest = copy.copy(self), replace(self.plan.manifest, workspace=place.workspace)
        inner.plan, inner.log, inner.locks = (
            replace(self.plan, manifest=manifest),
            self.log.isolated[place.key],
            Locks(),
        )
        inner.worktree = Worktree(self.parts, manifest, inner.log, self.requests, self.environment)
        inner.surroundings = Surroundings(manifest, inner.log, self.environment, self.parts.packages)
        return inner

    def emit(self, kind: EventKind, step: str | None, text: str = "", place: str = "") -> None:
        self.parts.emit(Event(kind, self.delivery, step, self.environment.redact(text), place))

    def stop_if_cancelled(self) -> None:
        """Called before a program starts: the Coordinator hears from other processes only at its next poll."""
        if not self.is_cleaning_up and self.parts.is_cancelled(self.delivery):
            raise Suspended

    async def context(self, frame: Frame, texts: Iterable[str], draft: Draft | None = None) -> dict[str, Any]:
        return context_of(frame, await self.view(frame, texts, draft), draft)

    async def view(
        self, frame: Frame, texts: Iterable[str], draft: Draft | None = None, at: Savepoint | None = None
    ) -> dict[str, Any]:
        """What `delivery` holds for these texts. What they need of `changes` is put in the frame."""
        if frame.changes or (draft and draft.changes):
            texts, known = list(texts), frame.changes | (draft.changes if draft else {})
            for wanted in await templates.without_blocking(changes.wanted, known, texts):
                if wanted not in frame.shown:
                    frame.shown[wanted] = await self.worktree.show(*wanted)
        return await self.worktree.view(texts, at)

    async def package(self, frame: Frame) -> Path:
        """The frame's `$JUMAR_PACKAGE`, with the files as they were at admission."""
        folder = self.parts.packages / self.delivery / str(frame.graph.index)
        if not frame.graph.workflow.files and folders.is_empty(folder):
            return folder
        async with self._package_locks.hold("package"):
            await in_thread(folders.lay_out_package, folder, frame.graph.workflow.files, self.parts.resolver)
        return folder
