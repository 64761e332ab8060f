"""Runs a Delivery from its last checkpoint until it proposes an end or needs a person."""

from contextlib import suppress
from pathlib import Path

import anyio

from jumar_actors.host import folders
from jumar_actors.host.log import Log, progress
from jumar_actors.host.open_requests import OpenRequests
from jumar_actors.host.parts import HostParts
from jumar_actors.host.run import Run
from jumar_actors.host.thread import FrameThread
from jumar_actors.kernel.tasks import committing
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import inheritance
from jumar_actors.language.rules import artifacts, interventions
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import Suspended
from jumar_actors.system import runtime
from jumar_schemas.channels.coordinator_host import StartThread, Suspension
from jumar_schemas.channels.host_invocation import OpenRealms
from jumar_schemas.ending import Ending, Proposal
from jumar_schemas.errors import Refused, Unready
from jumar_schemas.facts import RunStopped, RuntimeChanged
from jumar_schemas.reports import Error


async def run_delivery(parts: HostParts, start: StartThread, log: Log, requests: OpenRequests) -> Proposal | Suspension:
    plan, cancelled = start.plan, start.cancelled
    fork = plan.manifest.fork
    inherited = (await in_thread(inheritance.read, parts.resolver, plan.manifest)).commits if fork else ()
    if cancelled and log.is_empty:
        return Proposal(Ending("cancelled", "It was cancelled before it began."), progress(inherited), None)
    run = Run(parts, start, log, requests, run_frame)
    log.clock.on_change = lambda is_working: parts.drain.note(plan.manifest.delivery, is_working=is_working)
    if fork:
        run.root.inherit(inherited, fork.step)
        if log.is_empty and run.root.artifacts and not run.worktree.exists:
            await _lay_out_inherited(run)
    # Cancelling must not need an API key, so a clean-up step checks its Provider only when it runs.
    if cancelled:
        await run.environment.fetch_if_possible()
    else:
        agents = {*plan.agents.values(), *(script for _, script in plan.manifest.stand_ins)}
        try:
            await run.environment.refresh()
            await parts.actions.call(OpenRealms(run.delivery, tuple(agents)))
        except Refused as refusal:
            raise Unready(refusal.code, refusal.message) from None
    if (earlier := log.runtime or plan.manifest.runtime) != runtime.RUNTIME:
        await log.add(RuntimeChanged("", runtime.RUNTIME))
        run.emit("notice", None, f"It goes on under {runtime.RUNTIME}. Until now it was under {earlier}.")
    await run.surroundings.note_shell()
    try:
        ending = await run_frame(run, run.root, cancelled)
    except Suspended as suspended:
        await log.add(RunStopped(""))
        if suspended.error:
            raise Refused(suspended.error.code, suspended.error.message) from None
        return Suspension(suspended.pending)
    except anyio.get_cancelled_exc_class():
        with committing(), suppress(Refused):
            await log.add(RunStopped(""))
        raise
    finally:
        if not cancelled and parts.is_cancelled(run.delivery):
            parts.cancelled_while_running.add(run.delivery)
    if ending.status == "success" and log.savepoint and (merge := log.savepoint.merge) and merge.conflicts:
        paths = interventions.listed(tuple(path.decode(errors="backslashreplace") for path in merge.conflicts))
        why = f"No step resolved the conflicts in {paths}, so nothing was published. Add a step that does."
        ending = Ending("failure", why, error=Error("unfinished_merge", why))
    return Proposal(ending, progress((*inherited, *log.commits[""])), log.savepoint)


async def run_frame(run: Run, frame: Frame, cancelled: bool) -> Ending:
    """Bring a new frame up to its last commit, and have the engine drive it to its end. Raises `Suspended`."""
    for past in run.log.commits[frame.key]:
        frame.apply(past)
    if frame.ending is None:
        async with run.surroundings.around(frame):
            await run.parts.engine_for(run.plan.manifest.engine).drive(FrameThread(run, frame, cancelled))
    assert frame.ending
    return frame.ending


async def _lay_out_inherited(run: Run) -> None:
    """With no workspace, git does not bring along the Artifacts that have a path, so they are written here."""
    frame, root = run.root, Path((await run.worktree.grant(run.root.visit, ())).authority.root)
    texts: dict[str, str | None] = {
        artifacts.path_of(frame, artifacts.declared(frame, name)): version.text
        for name, version in frame.artifacts.items()
    }
    await in_thread(folders.lay_out_artifacts, root, texts)
