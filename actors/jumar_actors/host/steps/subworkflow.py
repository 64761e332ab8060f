"""A sub-workflow, once or for each item; and the unwinding of those that a cancellation finds open."""

import functools
from typing import Any

from jumar_actors.host.run import Run
from jumar_actors.host.steps import isolation
from jumar_actors.host.steps.barrier import run_together
from jumar_actors.host.steps.context import AttemptContext, StepContext, StepWork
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
from jumar_schemas.facts import Began, FilesObserved, Finished, Intent, IsolationEnded, Opened, Rejected, SavepointSet
from jumar_schemas.snapshot import StepEvent, Terminal, WorkflowStep

_EVENTS: dict[Terminal, StepEvent] = {"failure": "failure", "incomplete": "exhausted", "cancelled": "cancelled"}


def prepare(visit: StepContext, step: WorkflowStep) -> StepWork:
    run, frame = visit.run, visit.frame
    workflow = run.plan.graphs[step.workflow].workflow
    overlaps = step.each is not None and step.max_concurrency > 1 and not step.isolate
    is_shared = (visit.shared or overlaps) and not step.isolate
    texts = [text for _, text in step.inputs]

    async def run_one(key: FrameAddress, item: Any, number: int = 0, run: Run = run) -> Any:
        if not (opened := run.log.find(Opened, key)):
            context = await run.context(frame, texts) | {"item": item}
            inputs = await templates.without_blocking(selection.inputs_for, step, workflow, context)
            opened = await run.log.add(Opened(key, frame.key, step.workflow, inputs, item, is_shared))
            if step.each:
                run.emit("activity", step.id, f"item {number}: {types.to_text(item)[:200]}", visit.key)
        ending = await _finish(run, opened)
        if ending.status == "success":
            return ending.outputs
        name = f"{workflow.name}, for item {number}," if number else workflow.name
        code = ending.error.code if ending.error else "workflow_failed"
        why = f"{name} ended in {ending.status}. {ending.reason or ''}".strip()
        raise AttemptFailed(_EVENTS[ending.status], code, why)

    async def run_item(attempt: AttemptContext, number: int, item: Any) -> Any:
        key = address.frame(attempt.key, number)
        began = await run.log.once(Began(key, run.log.savepoint, run.log.worked)) if not step.required else None
        try:
            return await run_one(key, item, number)
        except AttemptFailed as failed:
            if began is None or _ends_all(failed):
                raise
            if run.worktree.exists and not is_shared:
                await run.log.once(FilesObserved(key, None))
                await run.worktree.restore(key, step.id, failed.error.message, began.savepoint)
            return None

    async def run_isolated(attempt: AttemptContext, number: int, item: Any) -> IsolationEnded:
        key = address.frame(attempt.key, number)
        try:
            return await isolation.run(visit, key, functools.partial(run_one, key, item, number))
        except AttemptFailed as failed:
            if step.required or _ends_all(failed):
                raise
            return IsolationEnded(key)

    async def propose_isolated(attempt: AttemptContext, items: list[Any]) -> Draft:
        isolation.begin(visit)
        pieces = [functools.partial(run_isolated, attempt, number, item) for number, item in enumerate(items, 1)]
        ends = await run_together(pieces, step.max_concurrency, run, hold_places=True)
        await isolation.close_all(visit, attempt.key)
        return Draft({"items": [end.outputs for end in ends]}, changes={step.id: [end.change for end in ends]})

    async def propose(attempt: AttemptContext) -> Draft:
        if step.each is None:
            return Draft(await run_one(address.frame(attempt.key), frame.item))
        context = await run.context(frame, [templates.as_template(step.each)])
        items = await templates.without_blocking(selection.items, frame, step.each, context)
        if step.isolate:
            return await propose_isolated(attempt, items)
        pieces = [functools.partial(run_item, attempt, number, item) for number, item in enumerate(items, 1)]
        if overlaps:
            return Draft({"items": await run_together(pieces, step.max_concurrency, run)})
        return Draft({"items": [await piece() for piece in pieces]})

    return StepWork(propose, checked=overlaps)


def _ends_all(failed: AttemptFailed) -> bool:
    """Even if the item is not required."""
    return failed.then == "cancelled" or failed.error.code == "budget_exhausted"


async def unwind(visit: StepContext) -> None:
    """Undo what a cancelled visit has done so far, and let its open sub-workflows clean up first."""
    run, log, step = visit.run, visit.run.log, visit.step
    has_savepoint = log.savepoint is not None and not visit.shared

    was_running, workspace = run.delivery in run.parts.cancelled_while_running, run.plan.manifest.workspace
    cause: Cause = "rejected" if was_running or log.writer else "stopped"

    async def may_roll_back() -> bool:
        """False if the worktree is gone, or if the changes in it may be the user's."""
        observed = await run.worktree.look()
        if observed.moved:
            run.emit("notice", None, f"HEAD has moved, to {observed.moved}, so your worktree is left as it is.")
        elif observed.changed and workspace and workspace.in_place and (step.isolate or not was_running):
            paths = interventions.listed(observed.changed)
            run.emit("notice", None, f"Your worktree is left as it is, since these changes may be yours: {paths}")
            await log.once(SavepointSet(f"{visit.key}/cancel", log.savepoint))  # so that a clean-up asks about them
            return False
        return observed.files is not None and not observed.moved

    # Done once, before any clean-up step. If no attempt has started, any changes are the user's, and they stay.
    if not visit.frame.key and not log.find(Intent, key := f"{visit.key}/cancel"):
        await run.parts.actions.call(AbortActions(run.delivery, visit.key))
        if has_savepoint and log.touched and await may_roll_back():
            await run.worktree.restore(key, step.id, "it was cancelled", cause=cause)
        await log.add(Intent(key))
        for began in log.each(Began):
            if run.spans and address.parent(began.key) == visit.key and not log.find(Rejected, began.key):
                run.spans.attempt(step.id, began.key, clock.now(), "cancelled")
    for opened in log.each(Opened):
        if opened.parent == visit.frame.key and address.is_within(opened.key, visit.key):
            await _clean_up(visit, opened)
    await isolation.close_all(visit, visit.key)
    first = log.find(Began, address.attempt(visit.key, 1))
    if has_savepoint and first and step.kind.saves_inner_steps and first.savepoint != log.savepoint:
        if await may_roll_back():
            await run.worktree.restore(f"{visit.key}/cancelled", step.id, "it was cancelled", first.savepoint)
        else:
            await log.add(SavepointSet(f"{visit.key}/cancelled", first.savepoint))


async def _clean_up(visit: StepContext, opened: Opened) -> None:
    if not (place := isolation.around(visit.run, opened.key)):
        await _finish(visit.run, opened, cancelled=True)
    elif not visit.run.log.find(IsolationEnded, place.key):
        async with isolation.entered(visit, inner := visit.run.isolated(place)):
            await isolation.roll_back(inner, visit.step.id)
            await _finish(inner, opened, cancelled=True)


async def _finish(run: Run, opened: Opened, cancelled: bool = False) -> Ending:
    frame = Frame(opened.key, run.plan.graphs[opened.workflow], opened.inputs, opened.item, opened.shared)
    started = clock.now()
    ending = await run.run_frame(run, frame, cancelled)
    if not run.log.find(Finished, frame.key):
        await run.log.add(Finished(frame.key))
        if run.spans:
            run.spans.subworkflow(frame, started, ending)
    return ending
