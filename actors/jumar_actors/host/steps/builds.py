"""Before a command, a Gate or a function: old build output goes, builds run again, and services restart."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

from jumar_actors.host.steps import programs, services
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.language.rules import command_kinds, commands, interventions
from jumar_actors.language.rules.frame import Frame
from jumar_schemas import address
from jumar_schemas.channels.host_custody import Builder
from jumar_schemas.facts import Intent, Ran
from jumar_schemas.snapshot import Command, CommandStep, ParallelStep, WorkflowStep

LONGEST_BUILD = 3600.0
_ADVICE = (
    "If the change is not the cause, give the build a command of its own, apart from what can run only once, or name "
    "what need not be made again in the workflow's `keep`."
)
_WHY = (
    "The files have changed, so the project had to be built again first, in the sandbox. {}\n[Jumar: " + _ADVICE + "]"
)


def is_tracked(visit: StepContext) -> bool:
    """Whether Custody can tell who builds. Work that shares a worktree is one builder, and in place the user builds."""
    return visit.run.worktree.exists and not (visit.run.worktree.is_in_place or visit.shared)


def of_setup(frame: Frame, number: int, attempt: str) -> Builder:
    is_unseen = command_kinds.builds_unseen(frame.graph.workflow.setup[number - 1])
    return Builder("setup", _setup_name(frame.graph.index, number), attempt, is_unseen)


async def before_command(attempt: AttemptContext, step: CommandStep, program: programs.Program) -> Ran | None:
    """Gives the build that failed, if one did. For a test, also a service that did not start."""
    if _is_renewed(attempt.visit):
        name = _name(program.argv, program.env, program.stdin)
        builder = Builder("check" if step.may_fail else "command", name, attempt.key)
        if _only_builds(attempt.visit, step):
            builder = Builder("setup", name, attempt.key, command_kinds.builds_unseen(step.command))
        await _renew(attempt, builder, attempt.key)
    return _failed(attempt) if step.may_fail else _failed_build(attempt)


async def before_call(attempt: AttemptContext) -> Ran | None:
    if _is_renewed(attempt.visit):
        await _renew(attempt, _of_step(attempt, is_check=False), attempt.key)
    return _failed_build(attempt)


async def before_gates(attempt: AttemptContext, first_gate: str) -> Ran | None:
    if _is_renewed(attempt.visit) and not attempt.builder:
        await _renew(attempt, _of_step(attempt, is_check=True), first_gate, attempt.visit.step.gates)
    return _failed(attempt)


async def before_shared_work(attempt: AttemptContext) -> None:
    """Once for all its branches or items, since none may lose its output to another. Each finds a failure by itself."""
    step, steps = attempt.visit.step, attempt.visit.frame.graph.steps
    if step.isolate or not _is_renewed(attempt.visit):
        return
    if isinstance(step, ParallelStep):
        branches = [steps[name] for name in step.branches]
        only_checks = not any(each.kind.name == "call" or each.kind.has_inner_steps for each in branches)
        run = [each.command for each in branches if isinstance(each, CommandStep)]
        run += [gate for each in branches for gate in each.gates]
        if run or not only_checks:
            await _renew(attempt, _of_step(attempt, is_check=only_checks), attempt.key, run)
    elif isinstance(step, WorkflowStep) and step.each is not None and step.max_concurrency > 1:
        await _renew(attempt, _of_step(attempt, is_check=False), attempt.key)


def _is_renewed(visit: StepContext) -> bool:
    """A clean-up after a cancellation must not wait for a build, or fail with one."""
    return visit.run.worktree.exists and not (visit.shared or visit.run.is_cleaning_up)


async def _renew(attempt: AttemptContext, builder: Builder, work: str, run: Sequence[Command] = ()) -> None:
    """`work` is the key of what runs next, and `run` its commands, if it has several."""
    visit, log = attempt.visit, attempt.visit.run.log
    attempt.builder = builder
    started = (each.key for each in (log.each(Intent) if attempt.is_resumed else ()) if each.command)
    if any(address.is_within(key, work) and not address.is_build(key) for key in started):
        return
    await services.stop_outdated(visit)
    if is_tracked(visit):
        repeats = (builder.name, *map(_command_name, run))
        await _build_again(attempt, repeats, follows_agent=work != attempt.key)
    if visit.run.has_services and not _failed_build(attempt):
        await services.bring_up(visit)
        if is_tracked(visit):
            await visit.run.worktree.note_output(None)  # what they have built is not the step's


async def _build_again(attempt: AttemptContext, repeats: tuple[str, ...], *, follows_agent: bool) -> None:
    visit, run, builder = attempt.visit, attempt.visit.run, attempt.builder
    assert builder
    setup = _repeatable(visit)
    passed = None  # what an earlier run built does not count, since it may not have reached the disk
    for number in itertools.count(1):
        if not (intent := run.log.find(Intent, key := address.build(attempt.key, number))):
            cleared = await run.worktree.clear_output(
                builder, repeats, tuple(setup), follows_agent=follows_agent, passed=passed
            )
            if cleared.removed:
                attempt.removed += cleared.removed
                text = f"removed old build output: {interventions.listed(cleared.removed)}"
                run.emit("activity", visit.step.id, text, attempt.key)
                await services.stop_outdated(visit, lost_files=True)
            if not cleared.due:
                return
            run.emit("activity", visit.step.id, "building again", attempt.key)
            await _build(attempt, key, *setup[cleared.due])
            passed = cleared.due
        if (ran := run.log.find(Ran, key)) is None:
            passed = None
            await _recover(attempt, key, intent.command if intent else None)
        elif ran.exit_code:
            # Or what it left would count as the step's own, and stay.
            await run.worktree.note_output(None, failed_for=None if intent else builder.name)
            run.emit("notice", None, f"The build that ran again before {visit.step.id} failed. {_ADVICE}")
            return


def _repeatable(visit: StepContext) -> dict[str, tuple[Frame, Command]]:
    """By name and in order, the commands that may run again. A build step further down will run by itself."""
    found, frames = {}, [level.frame for level in visit.run.surroundings.levels(visit.frame)]
    for frame in frames:
        for number, command in enumerate(frame.graph.workflow.setup, 1):
            found[_setup_name(frame.graph.index, number)] = frame, command
        for step in frame.graph.workflow.steps:
            if step.id == frame.position:
                break
            if isinstance(step, CommandStep) and _only_builds(visit, step):
                found[_command_name(step.command)] = frame, step.command
    for graph in (graph for graph in visit.run.plan.graphs if not graph.workflow.env):  # those that have ended
        for number, command in enumerate(graph.workflow.setup, 1):
            if command_kinds.stands_alone(command):
                found.setdefault(_setup_name(graph.index, number), (visit.frame, command))
    return {name: each for name, each in found.items() if not command_kinds.only_downloads(each[1])}


def _only_builds(visit: StepContext, step: CommandStep) -> bool:
    return command_kinds.only_builds(step) and step.id not in dict(visit.run.plan.manifest.stand_ins)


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
            known=f"a build was running again for step {step.id}{f': `{line[:120]}`' if line else ''}.",
            unknown="how that ended: the run stopped first.",
            options={"continue": "build again, and go on", "restart": f"roll {step.id} back and run all of it again"},
        )


def _failed(attempt: AttemptContext) -> Ran | None:
    if (build := _failed_build(attempt)) or not (why := services.failure(attempt.visit)):
        return build
    return Ran(attempt.key, 1, why)


def _failed_build(attempt: AttemptContext) -> Ran | None:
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


def _of_step(attempt: AttemptContext, *, is_check: bool) -> Builder:
    frame = attempt.visit.frame
    name = _name(frame.graph.index, attempt.visit.step.id, frame.item)
    return Builder("check" if is_check else "command", name, attempt.key)


def _setup_name(workflow: int, number: int) -> str:
    return f"setup {workflow}.{number}"


def _command_name(command: Command) -> str:
    """That of a step which has no `env` or `stdin`, if the command has no value to fill in."""
    return _name(list(command.argv) or ["/bin/sh", "-c", command.shell], {}, "")


def _name(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
