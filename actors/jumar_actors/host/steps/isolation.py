"""A branch or an item in a workspace of its own.

The workspace is made when it begins, and removed once its end is a fact. Its commits are held back from the repository
until the barrier, so that no sibling sees them.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from jumar_actors.host import folders
from jumar_actors.host.run import Run
from jumar_actors.host.steps.context import StepContext
from jumar_actors.host.steps.setup import set_up
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language.rules import artifacts, interventions
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas import address
from jumar_schemas.address import VisitAddress
from jumar_schemas.channels.host_custody import Cause
from jumar_schemas.facts import Commit, Intent, Isolated, IsolationEnded
from jumar_schemas.reports import Error
from jumar_schemas.workspace import Change, Savepoint

_GIVEN_UP = Error("cancelled", "its step ended first")


def begin(visit: StepContext) -> None:
    """Call it before an isolated step's first branch or item."""
    _refuse_conflicts(visit.run.worktree.savepoint, "Resolve them before an isolated step")
    if not visit.shared:
        visit.run.worktree.doubt()  # no step watches these files meanwhile, so a person's edits are looked for after


async def run(visit: StepContext, key: str, work: Callable[[Run], Awaitable[Any]]) -> IsolationEnded:
    """Does the work once for this key. `work` gives a branch's commit or an item's outputs. Raises `AttemptFailed`."""
    log = visit.run.log
    if not (place := log.find(Isolated, key)):
        place = await log.add(Isolated(key, await visit.run.worktree.isolate(key)))
        visit.run.emit("activity", visit.step.id, f"making the workspace {place.workspace.worktree}", visit.key)
    inner = visit.run.isolated(place)
    if not (ended := log.find(IsolationEnded, key)):
        try:
            async with entered(visit, inner):
                await inner.worktree.confirm(key, visit.step.id)
                await set_up(replace(visit, run=inner, key=VisitAddress(key), shared=False))
                await _lay_out_artifacts(visit, Path(place.workspace.worktree))
                made = await work(inner)
            commit = made if isinstance(made, Commit) else None
            savepoint = (commit and commit.savepoint) or inner.worktree.savepoint
            _refuse_conflicts(savepoint, "Add a step that resolves them")
            change = await inner.worktree.finish(savepoint, succeeded=True)
            ended = IsolationEnded(key, change, commit, None if commit else made)
        except AttemptFailed as failed:
            error = Error(failed.error.code, inner.environment.redact(failed.error.message))
            ended = IsolationEnded(key, await _so_far(inner), error=error, then=failed.then)
        await log.add(structs.replace(ended, spent=log.spent))
    elif ended.spent:
        log.note_spent(ended.spent)
    await _discard(inner, ended)
    if ended.error:
        raise AttemptFailed(ended.then, ended.error.code, ended.error.message)
    return ended


@asynccontextmanager
async def entered(visit: StepContext, inner: Run) -> AsyncIterator[None]:
    """The enclosing workflows, with ports and services of this workspace's own. Those end with the block."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback(inner.worktree.unload)
        await inner.surroundings.note_shell()
        for level in visit.run.surroundings.levels(visit.frame):
            await stack.enter_async_context(inner.surroundings.around(level.frame))
        yield


def around(run: Run, key: str) -> Isolated | None:
    """The workspace that a key lies in, if that is not this run's own."""
    places = (each for each in run.log.each(Isolated) if address.is_within(key, each.key))
    return next((each for each in places if len(each.key) > len(run.log.place)), None)


async def roll_back(inner: Run, step: str) -> None:
    """Undo an attempt that was cut short, once."""
    log, key = inner.log, f"{inner.log.place}/cancel"
    if not log.find(Intent, key):
        if log.savepoint and log.touched and inner.worktree.is_there:
            cause: Cause = "rejected" if inner.delivery in inner.parts.cancelled_while_running else "stopped"
            await inner.worktree.restore(key, step, "it was given up", cause=cause)
        await log.add(Intent(key))


async def close_all(visit: StepContext, within: str) -> None:
    """The barrier: end the workspaces that are still open, and hand every commit to the repository."""
    log = visit.run.log
    places = [each for each in log.each(Isolated) if address.is_within(each.key, within)]
    for place in sorted(places, key=lambda each: -len(each.workspace.isolation)):
        inner = visit.run.isolated(place)
        if not (ended := log.find(IsolationEnded, place.key)):
            await roll_back(inner, visit.step.id)
            ended = await log.add(IsolationEnded(place.key, await _so_far(inner), error=_GIVEN_UP, then="cancelled"))
        await _discard(inner, ended)
        await inner.worktree.release()


async def _lay_out_artifacts(visit: StepContext, root: Path) -> None:
    """Those of the enclosing workflows that git does not bring along, since a text may have passed on their paths."""
    frames = (level.frame for level in visit.run.surroundings.levels(visit.frame))
    texts: dict[str, str | None] = {
        path: version.text
        for frame in frames
        for name, version in frame.artifacts.items()
        if (declared := artifacts.declared(frame, name)).path is None
        and not (root / (path := artifacts.path_of(frame, declared))).exists()
    }
    if texts:
        await in_thread(folders.lay_out_artifacts, root, texts)


async def _so_far(inner: Run) -> Change | None:
    """What the accepted steps of one that failed had made. It can be read, and never merged."""
    return await inner.worktree.finish(inner.log.savepoint, succeeded=False) if inner.log.savepoint else None


async def _discard(inner: Run, ended: IsolationEnded) -> None:
    await inner.worktree.discard((ended.commit and ended.commit.savepoint) or inner.log.savepoint)


def _refuse_conflicts(savepoint: Savepoint, advice: str) -> None:
    """A commit with their markers would become a parent of the result."""
    if savepoint.merge and savepoint.merge.conflicts:
        paths = interventions.listed(
            tuple(each.decode(errors="backslashreplace") for each in savepoint.merge.conflicts)
        )
        raise AttemptFailed("failure", "unfinished_merge", f"there are conflicts in {paths}. {advice}.")
