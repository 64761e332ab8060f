"""One stretch of a Delivery in this Host: from its last checkpoint to its next stable point."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from jumar_actors.host import folders
from jumar_actors.host.engines.base import Thread
from jumar_actors.host.human_requests import HumanRequests
from jumar_actors.host.log import Log
from jumar_actors.host.parts import HostParts
from jumar_actors.host.spans import Spans
from jumar_actors.host.surroundings import Surroundings
from jumar_actors.host.worktree import Worktree
from jumar_actors.kernel import clock, telemetry
from jumar_actors.kernel.tasks import Locks
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import types
from jumar_actors.language.rules.context import Draft, context_of
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import Suspended
from jumar_actors.storage.throttle import WriteThrottle
from jumar_schemas.address import OUTERMOST
from jumar_schemas.channels.coordinator_host import StartThread
from jumar_schemas.ending import Ending
from jumar_schemas.errors import Refused
from jumar_schemas.events import Event, EventKind
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import Choice, Step

Visitor: TypeAlias = Callable[["Run", Frame, bool], Awaitable[Commit]]


class Run:
    def __init__(self, parts: HostParts, start: StartThread, log: Log, visit: Visitor) -> None:
        self.parts = parts
        self.plan = plan = start.plan
        self.delivery = plan.manifest.delivery
        self.log = log
        self.budget = plan.graphs[0].workflow.budget
        self.environment = parts.environment.also_hiding(plan.manifest.credentials)
        self.requests = HumanRequests(plan.manifest, log, self.environment, start.supervised)
        self.worktree = Worktree(parts, plan.manifest, log, self.requests, self.environment)
        self.root = Frame(OUTERMOST, plan.graphs[0], types.from_text(plan.manifest.inputs))
        self.spans = Spans(emit, plan.manifest, log) if (emit := telemetry.port()) else None
        self.locks = Locks()
        if slots := parts.slots:
            log.clock.on_stop = lambda: slots.give_up(plan.manifest.delivery)
        self.surroundings = Surroundings(plan.manifest, log, self.environment, parts.packages)
        self._visit = visit
        self.is_cleaning_up = start.cancelled
        self._throttle = WriteThrottle.current()

    def emit(self, kind: EventKind, step: str | None, text: str = "", place: str = "") -> None:
        self.parts.emit(Event(kind, self.delivery, step, self.environment.redact(text), place))

    def stop_if_cancelled(self) -> None:
        """Called before a program starts: the Coordinator hears from other processes only at its next poll."""
        if not self.is_cleaning_up and self.parts.is_cancelled(self.delivery):
            raise Suspended

    async def finish(self, frame: Frame, cancelled: bool = False) -> Ending:
        """Bring a new frame up to its last commit, and drive it to its end. Raises `Suspended`."""
        for past in self.log.commits[frame.key]:
            frame.apply(past)

        entered = clock.now()

        async def commit(commit: Commit, checkpoint: bytes | None) -> None:
            nonlocal entered
            if commit.target not in frame.graph.edges[commit.step]:
                raise Refused("undeclared_target", f"Step {commit.step} may not go to {commit.target!r}.")
            await self.log.commit(commit, checkpoint)
            step = frame.step
            frame.apply(commit)
            if self.spans:
                self.spans.step(frame, step, commit.key, entered, commit.error, commit.target)
                entered = clock.now()
            self._announce(step, commit)

        async def visit() -> Commit:
            if not cancelled:
                await self._throttle.wait_for_room()
            return await self._visit(self, frame, cancelled)

        if frame.ending is None:
            thread = Thread(
                snapshot=self.plan.manifest.snapshot,
                frame=frame,
                visit=visit,
                commit=commit,
                checkpoint=lambda: self.log.thread(frame.key),
            )
            async with self.surroundings.around(frame):
                await self.parts.engine_for(self.plan.manifest.engine).drive(thread)
        assert frame.ending
        return frame.ending

    def _announce(self, step: Step, commit: Commit) -> None:
        if commit.event and commit.error:
            at = "setup" if commit.error.code == "setup_failed" else commit.step
            self.emit("raised", at, f"{commit.event} -> {commit.target}: {commit.error.message}", commit.key)
        else:
            self.emit("committed", commit.step, f"{_ground(step, commit)}-> {commit.target}", commit.key)

    async def context(self, frame: Frame, texts: Iterable[str], draft: Draft | None = None) -> dict[str, Any]:
        return context_of(frame, await self.worktree.view(texts), draft)

    async def package(self, frame: Frame) -> Path:
        """The frame's `$JUMAR_PACKAGE`, as it was frozen."""
        folder = self.parts.packages / self.delivery / str(frame.graph.index)
        async with self.locks.hold("package"):
            await in_thread(folders.lay_out_package, folder, frame.graph.workflow.files, self.parts.resolver)
        return folder


def _ground(step: Step, commit: Commit) -> str:
    """The field of the result that chose the way, if one did."""
    field = step.next.expression.removeprefix("result.") if isinstance(step.next, Choice) else None
    if field is None or not isinstance(commit.result, dict) or field not in commit.result:
        return ""
    value = commit.result[field]
    return f"({field}: {value if isinstance(value, str) else types.to_text(value)}) "
