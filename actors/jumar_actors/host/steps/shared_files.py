"""Read-only work that shares a worktree. A file that one piece writes and puts back may have been seen by another."""

import os
import re
from collections.abc import Awaitable, Callable

from jumar_actors.host import watch
from jumar_actors.host.steps import sandboxing
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.kernel.tasks import cleaning_up, task_group
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language.globs import is_lock_file
from jumar_actors.language.rules import interventions
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.channels.host_custody import SavedPaths, UnignoredPaths
from jumar_schemas.facts import FilesTouched
from jumar_schemas.snapshot import ParallelStep, WorkflowStep

_TEMPORARY = re.compile(
    r"^\.|^te?mp(?![a-z])|^tmp|[._-](te?mp|cache|timestamp)(?![a-z])|(~|\.(lock|pid|bak|orig)|-(journal|wal|shm))$",
    re.IGNORECASE,
)
"""The names of files that tools make and remove by themselves."""


def needs_watching(visit: StepContext) -> bool:
    """Whether its commands or agents overlap. If they run one at a time, the files are compared after each."""
    step = visit.step
    if step.isolate:
        return False
    if isinstance(step, ParallelStep):
        has_inner_steps = any(visit.frame.graph.steps[branch].kind.has_inner_steps for branch in step.branches)
        return has_inner_steps or min(step.max_concurrency or 2, len(step.branches)) > 1
    return isinstance(step, WorkflowStep) and step.each is not None and step.max_concurrency > 1


async def watched(work: Callable[[AttemptContext], Awaitable[Draft]], attempt: AttemptContext) -> Draft:
    """A write is journalled when it is seen, since a result that rests on it outlives a crash."""
    run = attempt.visit.run
    address = (run.delivery, run.plan.manifest)
    saved = await run.parts.workspaces.call(SavedPaths(*address, run.worktree.savepoint))
    known, has_leavings = frozenset(saved), sandboxing.may_leave_files(attempt)

    async def note(*, last: bool) -> None:
        with cleaning_up():
            found = await in_thread(lambda: watcher.take(last=last))
            paths = found & known
            if has_leavings:
                paths = {path for path in paths if not is_lock_file(path)}
            elif gone := tuple(path for path in found - known if not _is_temporary(path, saved)):
                paths.update(await run.parts.workspaces.call(UnignoredPaths(*address, gone)))
            earlier = run.log.find(FilesTouched, attempt.key)
            names = {os.fsencode(path).decode(errors="backslashreplace") for path in paths}
            if names and (last or not earlier):
                await run.log.add(
                    FilesTouched(attempt.key, tuple(sorted(names.union(earlier.paths if earlier else ()))))
                )

    async def follow() -> None:
        while not run.log.find(FilesTouched, attempt.key):
            await watcher.wait_for_change()
            await note(last=False)

    watcher = await in_thread(watch.watch, attempt.root, saved)
    try:
        async with task_group() as tasks:
            tasks.start_soon(follow)
            draft = await work(attempt)
            tasks.cancel_scope.cancel()
    finally:
        with cleaning_up():
            try:
                await note(last=True)
            finally:
                await in_thread(watcher.close)
    if touched := run.log.find(FilesTouched, attempt.key):
        await check_files(attempt)
        why = (
            f"These files were written and then put back: {interventions.listed(touched.paths)}. Read-only work that "
            "runs side by side shares one worktree, so a result may rest on that draft. Try changes in a copy outside "
            "the worktree, and name a tool's temporary files in `scratch`."
        )
        raise AttemptFailed("retry", "out_of_scope", why)
    return draft


async def check_files(attempt: AttemptContext) -> None:
    await sandboxing.drop_leavings(attempt)
    if violation := (await attempt.visit.run.worktree.look()).violation:
        raise AttemptFailed("retry", "out_of_scope", violation)


def _is_temporary(path: str, saved: tuple[str, ...]) -> bool:
    if not _TEMPORARY.search(os.path.basename(path.rstrip("/"))):
        return False
    return not (path.endswith("/") and any(file.startswith(path) for file in saved))
