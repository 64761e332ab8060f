"""One visit: from a frame's position to the commit that moves it on."""

from functools import partial
from typing import assert_never

import msgspec

from jumar_actors.host.run import Run
from jumar_actors.host.steps import agent, call, command, merge, parallel, services, sleep, subworkflow, wait
from jumar_actors.host.steps.attempts import run_attempts
from jumar_actors.host.steps.context import AttemptContext, StepContext, StepWork
from jumar_actors.host.steps.setup import set_up
from jumar_actors.language import templates
from jumar_actors.language.rules import decide, lifecycle
from jumar_actors.language.rules.context import Draft
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import (
    AgentStep,
    CallStep,
    CommandStep,
    EndStep,
    MergeStep,
    ParallelStep,
    SleepStep,
    WaitStep,
    WorkflowStep,
)


async def run_visit(run: Run, frame: Frame, cancelled: bool) -> Commit:
    visit = StepContext(run, frame, frame.step, frame.visit, frame.shared)
    try:
        if cancelled and not frame.cancelled:
            await subworkflow.unwind(visit)
            raise AttemptFailed("cancelled", "cancelled", f"It was cancelled at step {frame.position}.")
        if not frame.shared:
            await run.worktree.confirm(visit.key, frame.position)
        if frame.graph.workflow.setup or run.log.rebuilds:
            await set_up(visit)
        commit = await (_with_services(visit) if run.has_services else run_step(visit))
    except AttemptFailed as failed:
        assert failed.then != "retry" and failed.then != "restart"
        delivery = await run.view(frame, (text for _, text in frame.graph.workflow.outputs if not cancelled))
        commit = await templates.without_blocking(decide.divert, frame, failed.then, failed.error, delivery)
    savepoint = None if frame.shared else commit.savepoint or run.log.savepoint
    return msgspec.structs.replace(commit, savepoint=savepoint, spent=run.log.spent)


async def _with_services(visit: StepContext) -> Commit:
    if visit.step.kind.does_work:
        await services.bring_up(visit, tries_broken=False)  # a broken one may need a build first
    try:
        commit = await run_step(visit)
    except AttemptFailed as failed:
        ends = await services.stopped(visit.run, visit.frame)
        raise AttemptFailed(failed.then, failed.error.code, "\n".join([failed.error.message, *ends])) from None
    await services.stopped(visit.run, visit.frame)
    return commit


async def run_step(visit: StepContext) -> Commit:
    """Run a step or a branch. Raises `AttemptFailed` with an event."""
    decide.check_visits(visit.frame, visit.step)
    if visit.step.produces:
        lifecycle.check_entry(visit.frame, visit.step)
    match step := visit.step:
        case AgentStep():
            work = StepWork(partial(agent.propose, step), step.attempts)
        case CommandStep():
            work = StepWork(partial(command.propose, step), step.attempts)
        case CallStep():
            work = StepWork(partial(call.propose, step), step.attempts)
        case MergeStep():
            work = await merge.prepare(visit, step)
        case WaitStep():
            work = _ready(await wait.ask(visit, step))
        case SleepStep():
            work = StepWork(partial(sleep.propose, step), checked=False)
        case ParallelStep():
            work = await parallel.prepare(visit, step, _with_services if step.isolate else run_step)
        case WorkflowStep():
            work = subworkflow.prepare(visit, step)
        case EndStep():
            work = _ready(Draft({}))
        case _:
            assert_never(step)
    return await run_attempts(visit, work)


def _ready(draft: Draft) -> StepWork:
    """For a step that has its result already. Only its Gates and updates remain."""

    async def propose(_: AttemptContext) -> Draft:
        return draft

    return StepWork(propose, checked=False)
