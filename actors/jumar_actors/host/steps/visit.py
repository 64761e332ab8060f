"""One visit: from a frame's position to the commit that moves it on."""

from collections.abc import Awaitable
from typing import assert_never

import msgspec

from jumar_actors.host.run import Run
from jumar_actors.host.steps import services
from jumar_actors.host.steps.agent import run_agent
from jumar_actors.host.steps.command import run_command
from jumar_actors.host.steps.context import StepContext
from jumar_actors.host.steps.parallel import run_parallel
from jumar_actors.host.steps.setup import set_up
from jumar_actors.host.steps.subworkflow import run_subworkflow, unwind
from jumar_actors.host.steps.wait import run_end, run_wait
from jumar_actors.language import templates
from jumar_actors.language.rules import decide
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import AgentStep, CommandStep, EndStep, ParallelStep, WaitStep, WorkflowStep


async def run_visit(run: Run, frame: Frame, cancelled: bool) -> Commit:
    visit = StepContext(run, frame, frame.step, frame.visit, frame.shared)
    try:
        if cancelled and not frame.cancelled:
            await unwind(visit)
            raise AttemptFailed("cancelled", "cancelled", f"It was cancelled at step {frame.position}.")
        if not frame.shared:
            await run.worktree.confirm(visit.key, frame.position)
        if frame.graph.workflow.setup or run.log.rebuilds:
            await set_up(visit)
        commit = await _with_services(visit)
    except AttemptFailed as failed:
        assert failed.then != "retry" and failed.then != "restart"
        delivery = await run.worktree.view(text for _, text in frame.graph.workflow.outputs if not cancelled)
        commit = await templates.without_blocking(decide.divert, frame, failed.then, failed.error, delivery)
    savepoint = None if frame.shared else commit.savepoint or run.log.savepoint
    return msgspec.structs.replace(commit, savepoint=savepoint, spent=run.log.spent)


async def _with_services(visit: StepContext) -> Commit:
    if visit.step.kind.does_work:
        await services.bring_up(visit)
    try:
        commit = await run_step(visit)
    except AttemptFailed as failed:
        ends = await services.stopped(visit.run, visit.frame)
        raise AttemptFailed(failed.then, failed.error.code, "\n".join([failed.error.message, *ends])) from None
    await services.stopped(visit.run, visit.frame)
    return commit


def run_step(visit: StepContext) -> Awaitable[Commit]:
    """Run a step or a branch. Raises `AttemptFailed` with an event."""
    decide.check_visits(visit.frame, visit.step)
    match visit.step:
        case AgentStep():
            return run_agent(visit, visit.step)
        case CommandStep():
            return run_command(visit, visit.step)
        case WaitStep():
            return run_wait(visit, visit.step)
        case ParallelStep():
            return run_parallel(visit, visit.step, run_step)
        case WorkflowStep():
            return run_subworkflow(visit, visit.step)
        case EndStep():
            return run_end(visit)
        case _:
            assert_never(visit.step)
