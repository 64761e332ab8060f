"""One visit: from a frame's position to the commit that moves it on."""

from collections.abc import Awaitable
from typing import assert_never

import msgspec

from jumar_actors.host.run import Run
from jumar_actors.host.steps import services
from jumar_actors.host.steps.agent import run_agent
from jumar_actors.host.steps.command import run_command
from jumar_actors.host.steps.parallel import run_parallel
from jumar_actors.host.steps.setup import set_up
from jumar_actors.host.steps.site import StepContext
from jumar_actors.host.steps.subworkflow import run_subworkflow, unwind
from jumar_actors.host.steps.wait import run_end, run_wait
from jumar_actors.language import templates
from jumar_actors.language.rules import decide
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas.facts import Commit
from jumar_schemas.snapshot import AgentStep, CommandStep, EndStep, ParallelStep, WaitStep, WorkflowStep


async def visit(run: Run, frame: Frame, cancelled: bool) -> Commit:
    site = StepContext(run, frame, frame.step, frame.visit, frame.shared)
    try:
        if cancelled and not frame.cancelled:
            await unwind(site)
            raise AttemptFailed("cancelled", "cancelled", f"It was cancelled at step {frame.position}.")
        if not frame.shared:
            await run.worktree.confirm(site.key, frame.position)
        if frame.graph.workflow.setup or run.log.rebuilds:
            await set_up(site)
        commit = await _with_services(site)
    except AttemptFailed as setback:
        assert setback.then != "retry" and setback.then != "restart"
        delivery = await run.worktree.view(text for _, text in frame.graph.workflow.outputs if not cancelled)
        commit = await templates.without_blocking(decide.divert, frame, setback.then, setback.error, delivery)
    savepoint = None if frame.shared else commit.savepoint or run.log.savepoint
    return msgspec.structs.replace(commit, savepoint=savepoint, spent=run.log.spent)


async def _with_services(site: StepContext) -> Commit:
    if site.step.kind.does_work:
        await services.bring_up(site)
    try:
        commit = await enter(site)
    except AttemptFailed as setback:
        ends = await services.stopped(site.run, site.frame)
        raise AttemptFailed(setback.then, setback.error.code, "\n".join([setback.error.message, *ends])) from None
    await services.stopped(site.run, site.frame)
    return commit


def enter(site: StepContext) -> Awaitable[Commit]:
    """Run a step or a branch. Raises `Setback` with an event."""
    decide.check_visits(site.frame, site.step)
    match site.step:
        case AgentStep():
            return run_agent(site, site.step)
        case CommandStep():
            return run_command(site, site.step)
        case WaitStep():
            return run_wait(site, site.step)
        case ParallelStep():
            return run_parallel(site, site.step, enter)
        case WorkflowStep():
            return run_subworkflow(site, site.step)
        case EndStep():
            return run_end(site)
        case _:
            assert_never(site.step)
