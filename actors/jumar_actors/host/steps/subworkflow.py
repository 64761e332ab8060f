"""A sub-workflow, once or for each item; and the unwinding of those that a cancellation finds open."""

import functools
from typing import Any

from jumar_actors.host.run import Run
from jumar_actors.host.steps.attempts import run_attempts
from jumar_actors.host.steps.barrier import run_together
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.kernel import clock
from jumar_actors.language import templates, types
from jumar_actors.language.rules import interventions, selection
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas import address
from jumar_schemas.address import FrameAddress
from jumar_schemas.channels.host_custody import Cause
from jumar_schemas.channels.host_invocation import AbortActions
from jumar_schemas.ending import Ending
from jumar_schemas.facts import Began, Commit, FilesObserved, Finished, Intent, Opened, Rejected, SavepointSet
from jumar_schemas.snapshot import StepEvent, Terminal, WorkflowStep

_EVENTS: dict[Terminal, StepEvent] = {"failure": "failure", "incomplete": "exhausted", "cancelled": "cancelled"}


async def run_subworkflow(visit: StepContext, step: WorkflowStep) -> Commit:
    run, frame = visit.run, visit.frame
    workflow = run.plan.graphs[step.workflow].workflow
    overlaps = step.each is not None and step.max_concurrency > 1
    texts = [text for _, text in step.inputs]

    async def run_one(key: FrameAddress, item: Any, number: int = 0) -> Any:
        if not (opened := run.log.find(Opened, key)):
            inputs = await templates.without_blocking(
                selection.inputs_for, step, workflow, await run.context(frame, texts) | {"item": item}
            )
            opened = await run.log.add(Opened(key, frame.key, step.workflow, inputs, item, visit.shared or overlaps))
            if step.each:
                text = f"item {number}: {types.to_text(item)[:200]}"
                run.emit("activity", step.id, text, visit.key)
        ending = await _finish(run, opened)
        if ending.status == "success":
            return ending.outputs
        name = f"{workflow.name}, for item {number}," if number else workflow.name
        code = ending.error.code if ending.error else "workflow_failed"
        raise AttemptFailed(
            _EVENTS[ending.status], code, f"{name} ended in {ending.status}. {ending.reason or ''}".strip()
        )

    async def run_item(attempt: AttemptContext, number: int, item: Any) -> Any:
        key = address.frame(attempt.key, number)
        began = await run.log.once(Began(key, run.log.savepoint, run.log.worked)) if not step.required else None
        try:
            return await run_one(key, item, number)
        except AttemptFailed as failed:
            if began is None or failed.then == "cancelled" or failed.error.code == "budget_exhausted":
                raise
            if run.worktree.exists and not (visit.shared or overlaps):
                await run.log.once(FilesObserved(key, None))
                await run.worktree.restore(key, step.id, failed.error.message, began.savepoint)
            return None

    async def work(attempt: AttemptContext) -> Draft:
        if step.each is None:
            return Draft(await run_one(address.frame(attempt.key), frame.item))
        items = await templates.without_blocking(
            selection.items, frame, step.each, await run.context(frame, [templates.as_template(step.each)])
        )
        pieces = [functools.partial(run_item, attempt, number, item) for number, item in enumerate(items, 1)]
        outputs = (
            await run_together(pieces, step.max_concurrency, run.log.clock)
            if overlaps
            else [await piece() for piece in pieces]
        )
        return Draft({"items": outputs})

    return await run_attempts(visit, work, checked=overlaps)


async def unwind(visit: StepContext) -> None:
    """Undo what a cancelled visit has done so far, and let its open sub-workflows clean up first."""
    run, log, step = visit.run, visit.run.log, visit.step
    moves = log.savepoint is not None and not visit.shared

    was_running, workspace = run.delivery in run.parts.cancelled_while_running, run.plan.manifest.workspace
    cause: Cause = "rejected" if was_running or log.writer else "stopped"

    async def may_roll_back() -> bool:
        """A worktree that is gone need not be made anew just to be dropped, and commits may be a person's.

        So may whatever has changed in their own worktree while nothing ran.
        """
        observed = await run.worktree.look()
        if observed.moved:
            run.emit("notice", None, f"HEAD has moved, to {observed.moved}, so your worktree is left as it is.")
        elif observed.changed and workspace and workspace.in_place and not was_running:
            paths = interventions.listed(observed.changed)
            run.emit("notice", None, f"Your worktree is left as it is, since these changes may be yours: {paths}")
            await log.once(SavepointSet(f"{visit.key}/cancel", log.savepoint))  # so that a clean-up asks about them
            return False
        return observed.files is not None and not observed.moved

    # Only the first time round, before any clean-up has begun. With nothing begun, what differs is a person's.
    if not visit.frame.key and not log.find(Intent, key := f"{visit.key}/cancel"):
        await run.parts.actions.call(AbortActions(run.delivery, visit.key))
        if moves and log.touched and await may_roll_back():
            await run.worktree.restore(key, step.id, "it was cancelled", cause=cause)
        await log.add(Intent(key))
        for cut in log.each(Began):
            if run.spans and address.parent(cut.key) == visit.key and not log.find(Rejected, cut.key):
                run.spans.attempt(step.id, cut.key, clock.now(), "cancelled")
    for opened in log.each(Opened):
        if opened.parent == visit.frame.key and address.is_within(opened.key, visit.key):
            await _finish(run, opened, cancelled=True)
    began = log.find(Began, address.attempt(visit.key, 1))
    if moves and began and step.kind.saves_inner_steps and began.savepoint != log.savepoint:
        if await may_roll_back():
            await run.worktree.restore(f"{visit.key}/cancelled", step.id, "it was cancelled", began.savepoint)
        else:
            await log.add(SavepointSet(f"{visit.key}/cancelled", began.savepoint))


async def _finish(run: Run, opened: Opened, cancelled: bool = False) -> Ending:
    frame = Frame(opened.key, run.plan.graphs[opened.workflow], opened.inputs, opened.item, opened.shared)
    started = clock.now()
    ending = await run.finish(frame, cancelled)
    if not run.log.find(Finished, frame.key):
        await run.log.add(Finished(frame.key))
        if run.spans:
            run.spans.subworkflow(frame, started, ending)
    return ending
