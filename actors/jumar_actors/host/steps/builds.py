"""Before a command, a Gate or a function: stale build output goes, and the setup that had built it runs again."""

import hashlib
import itertools
from dataclasses import replace

from jumar_actors.host.steps import programs
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.language.rules import commands, interventions
from jumar_actors.language.rules.frame import Frame
from jumar_schemas import address
from jumar_schemas.channels.host_custody import Builder
from jumar_schemas.facts import Intent, Ran
from jumar_schemas.snapshot import Command, CommandStep, ParallelStep, WorkflowStep

LONGEST_BUILD = 3600.0
_WHY = (
    "The files have changed, so `setup` had to build again first, in the sandbox. {}\n"
    "[Jumar: if what this command makes need not be made again, name that in the workflow's `keep`.]"
)


def is_tracked(visit: StepContext) -> bool:
    """Whether Custody can tell who builds. Work that shares a worktree is one builder, and in place the user builds."""
    return visit.run.worktree.exists and not (visit.run.worktree.is_in_place or visit.shared)


def setup_name(frame: Frame, number: int) -> str:
    return f"setup {frame.graph.index}.{number}"


async def before_command(attempt: AttemptContext, step: CommandStep, program: programs.Program) -> Ran | None:
    """Gives the build that failed, if one did."""
    if is_tracked(attempt.visit):
        await _renew(attempt, step.may_fail, (program.argv, program.env, program.stdin), attempt.key)
    return _failed(attempt)


async def before_call(attempt: AttemptContext) -> Ran | None:
    if is_tracked(attempt.visit):
        await _renew(attempt, False, _step_name(attempt), attempt.key)
    return _failed(attempt)


async def before_gates(attempt: AttemptContext, first_gate: str) -> Ran | None:
    if is_tracked(attempt.visit) and not attempt.builder:
        await _renew(attempt, True, _step_name(attempt), first_gate)
    return _failed(attempt)


async def before_shared_work(attempt: AttemptContext) -> None:
    """Once for all its branches or items, since none may lose its output to another. Each finds a failure by itself."""
    step, steps = attempt.visit.step, attempt.visit.frame.graph.steps
    if step.isolate or not is_tracked(attempt.visit):
        return
    if isinstance(step, ParallelStep):
        branches = [steps[name] for name in step.branches]
        only_checks = not any(each.kind.name == "call" or each.kind.has_inner_steps for each in branches)
        if not only_checks or any(isinstance(each, CommandStep) or each.gates for each in branches):
            await _renew(attempt, only_checks, _step_name(attempt), attempt.key)
    elif isinstance(step, WorkflowStep) and step.each is not None and step.max_concurrency > 1:
        await _renew(attempt, False, _step_name(attempt), attempt.key)


async def _renew(attempt: AttemptContext, is_check: bool, name: object, work: str) -> None:
    """`work` is the key of what runs next."""
    visit, log = attempt.visit, attempt.visit.run.log
    digest = hashlib.sha256(repr(name).encode()).hexdigest()[:16]
    attempt.builder = builder = Builder("check" if is_check else "command", digest, attempt.key)
    started = (each.key for each in (log.each(Intent) if attempt.is_resumed else ()) if each.command)
    if any(address.is_within(key, work) and not address.is_build(key) for key in started):
        return
    setup = {
        setup_name(level.frame, number): (level.frame, command)
        for level in visit.run.surroundings.levels(visit.frame)
        for number, command in enumerate(level.frame.graph.workflow.setup, 1)
    }
    passed = None  # what an earlier run built does not count, since it may not have reached the disk
    for number in itertools.count(1):
        if not (intent := log.find(Intent, key := address.build(attempt.key, number))):
            cleared = await visit.run.worktree.clear_output(
                builder, tuple(setup), follows_agent=work != attempt.key, passed=passed
            )
            if cleared.removed:
                attempt.removed += cleared.removed
                text = f"removed old build output: {interventions.listed(cleared.removed)}"
                visit.run.emit("activity", visit.step.id, text, attempt.key)
            if not cleared.due:
                return
            await _build(attempt, key, *setup[cleared.due])
            passed = cleared.due
        if (ran := log.find(Ran, key)) is None:
            passed = None
            await _recover(attempt, key, intent.command if intent else None)
        elif ran.exit_code:
            await visit.run.worktree.note_output(None)  # or what it left would count as the step's own, and stay
            return


async def _build(attempt: AttemptContext, key: str, frame: Frame, command: Command) -> None:
    program = await programs.Program.of(command, await attempt.visit.run.context(frame, command.argv))
    program = replace(program, env={"JUMAR_ENV": "/dev/null"})  # steps keep the variables of the first run
    own = replace(attempt, visit=replace(attempt.visit, frame=frame), is_building=True, removed=())
    await programs.run_once(own, key, program, LONGEST_BUILD)


async def _recover(attempt: AttemptContext, key: str, line: str | None) -> None:
    """As a Gate does, it simply runs again, unless its step asks for a person."""
    step = attempt.visit.step
    if step.recovery == "intervene":
        await attempt.recover(
            key,
            known=f"a setup command was building again for step {step.id}{f': `{line[:120]}`' if line else ''}.",
            unknown="how that ended: the run stopped first.",
            options={"continue": "build again, and go on", "restart": f"roll {step.id} back and run all of it again"},
        )


def _failed(attempt: AttemptContext) -> Ran | None:
    """In this attempt, or in the one whose worktree it shares."""
    run, key = attempt.visit.run, str(attempt.key)
    while key and run.worktree.exists:
        for number in itertools.count(1):
            if not (intent := run.log.find(Intent, address.build(key, number))):
                break
            if (ran := run.log.find(Ran, intent.key)) and ran.exit_code:
                why = commands.failure(f"`{(intent.command or '')[:120]}`", ran, LONGEST_BUILD)
                return Ran(ran.key, ran.exit_code, _WHY.format(why))
        key = address.parent(key) if attempt.visit.shared else ""
    return None


def _step_name(attempt: AttemptContext) -> object:
    frame = attempt.visit.frame
    return frame.graph.index, attempt.visit.step.id, frame.item
