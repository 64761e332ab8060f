"""Before a command, a Gate or a function: old build output goes, builds run again, and services restart."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from jumar_actors.host.steps import builders, programs, sandboxing, services
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.language.rules import command_kinds, commands, interventions
from jumar_actors.language.rules.frame import Frame
from jumar_schemas import address
from jumar_schemas.channels.host_custody import Builder, Cleared, Purpose
from jumar_schemas.facts import Intent, Ran
from jumar_schemas.snapshot import CallStep, Command, CommandStep, ParallelStep, WorkflowStep

LONGEST_BUILD = 3600.0
_WHY = (
    "The files have changed, so the project had to be built again first, in the sandbox. {}\n[Jumar: if the change is "
    "not the cause, this command may work only once. A person can split the build from the rest of it, or name its "
    "output in the workflow's `keep`.]"
)
_NEEDS_NETWORK = "`{}` needs the network, so Jumar did not run it again after the change."
_NOTHING_TO_SHIP = (
    "This step did not run. An earlier step made {} before the files changed, and Jumar cannot repeat it. Make it "
    "after the last change, or name it in the workflow's `keep` to ship it as it was."
)
_UNAPPLIED = (
    "A test did not run, as it could pass on an old database. The database was migrated before {} changed, and "
    "Jumar cannot apply that change. Leave a migration that has run as it was, and add a new one. Or a person can have "
    "the test command reset the database, or give its service `restart: true` if that starts empty."
)


def is_tracked(visit: StepContext) -> bool:
    """Whether Custody can tell who builds. Work that shares a worktree is one builder, and in place the user builds."""
    return visit.run.worktree.exists and not (visit.run.worktree.is_in_place or visit.shared)


async def before_command(attempt: AttemptContext, step: CommandStep, program: programs.Program) -> Ran | None:
    """Gives the build that failed, if one did. For a test, also a service that did not start."""
    purpose = command_kinds.purpose(step)
    if _is_renewed(attempt.visit):
        builder = builders.of_command(attempt.visit, attempt.visit.frame, step, program, attempt.key)
        await _renew(attempt, builder, purpose, attempt.key)
    if purpose == "other" and not (step.may_fail or command_kinds.ships(step)):
        return None  # it may need no build, and the test that follows it can send the failure to an agent
    failed = _failed(attempt) if step.may_fail else _failed_build(attempt)
    return failed or _lacks_build(attempt, step, program.line)


async def before_call(attempt: AttemptContext, step: CallStep) -> Ran | None:
    if _is_renewed(attempt.visit):
        await _renew(attempt, builders.of_step(attempt, is_check=False), command_kinds.purpose(step), attempt.key)
    return _failed_build(attempt) or _lacks_build(attempt, step, "")


async def before_gates(attempt: AttemptContext, first_gate: str) -> Ran | None:
    if _is_renewed(attempt.visit) and not attempt.builder:
        gates = attempt.visit.step.gates
        purpose = command_kinds.purpose_of_checks(builders.lines_of(gates))
        await _renew(attempt, builders.of_step(attempt, is_check=True, commands=gates), purpose, first_gate, gates)
    return _failed(attempt)


async def before_shared_work(attempt: AttemptContext) -> None:
    """Once for all its branches or items, since none may lose its output to another. Each finds a failure by itself."""
    step, steps = attempt.visit.step, attempt.visit.frame.graph.steps
    if step.isolate or not _is_renewed(attempt.visit):
        return
    if isinstance(step, ParallelStep):
        branches = [steps[name] for name in step.branches]
        only_checks = not any(each.kind.name == "call" or each.kind.has_inner_steps for each in branches)
        run = (
            *(each.command for each in branches if isinstance(each, CommandStep)),
            *(gate for each in branches for gate in each.gates),
        )
        purposes = {command_kinds.purpose(each) for each in branches if isinstance(each, CommandStep | CallStep)}
        purposes |= {command_kinds.purpose_of_checks(builders.lines_of(each.gates)) for each in branches if each.gates}
        purpose: Purpose = "test" if "test" in purposes else "lint" if "lint" in purposes else "other"
        if run or not only_checks:
            await _renew(
                attempt, builders.of_step(attempt, is_check=only_checks, commands=run), purpose, attempt.key, run
            )
    elif isinstance(step, WorkflowStep) and step.each is not None and step.max_concurrency > 1:
        await _renew(attempt, builders.of_step(attempt, is_check=False), "other", attempt.key)


def _is_renewed(visit: StepContext) -> bool:
    """A clean-up after a cancellation must not wait for a build, or fail with one."""
    return visit.run.worktree.exists and not (visit.shared or visit.run.is_cleaning_up)


async def _renew(
    attempt: AttemptContext, builder: Builder, purpose: Purpose, work: str, run: Sequence[Command] = ()
) -> None:
    """`work` is the key of what runs next, and `run` its commands, if it has several."""
    visit, log = attempt.visit, attempt.visit.run.log
    attempt.builder = builder
    started = (each.key for each in (log.each(Intent) if attempt.is_resumed else ()) if each.command)
    if any(address.is_within(key, work) and not address.is_build(key) for key in started):
        return
    await services.stop_outdated(visit)
    if is_tracked(visit):
        await services.bring_up_databases(visit)
        repeats = (builder.name, *map(builders.name_of, run))
        await _build_again(attempt, purpose, repeats, follows_agent=work != attempt.key)
    if visit.run.has_services and not _failed_build(attempt):
        await services.bring_up(visit)
        if is_tracked(visit):
            await visit.run.worktree.note_output(None)  # what they have built is not the step's


async def _build_again(
    attempt: AttemptContext, purpose: Purpose, repeats: tuple[str, ...], *, follows_agent: bool
) -> None:
    visit, run, builder = attempt.visit, attempt.visit.run, attempt.builder
    assert builder
    places = builders.places(visit)
    is_plain = builder.kind == "command"
    if isinstance(visit.step, CommandStep):
        is_plain = not (visit.step.may_fail or command_kinds.only_builds(visit.step))
    clear = partial(
        run.worktree.clear_output,
        repeats=repeats,
        places=tuple(places),
        follows_agent=follows_agent,
        inherited=builders.inherited(visit),
        servers=services.running_databases(visit),
        may_report=is_plain,
    )
    outcome: dict[str, str] = {}  # what an earlier run built does not count, since it may not have reached the disk
    for number in itertools.count(1):
        due = None
        if not (intent := run.log.find(Intent, key := address.build(attempt.key, number))):
            await _note_loss(attempt, cleared := await clear(builder, purpose, **outcome))
            if cleared.unapplied:
                await run.log.add(Intent(key))
                refusal = await run.log.add(Ran(key, 1, _UNAPPLIED.format(interventions.listed(cleared.unapplied))))
                run.emit("notice", None, refusal.output)
                return
            if not (due := cleared.due):
                return
            await _build(attempt, key, due, *places[due.place])
        if (ran := run.log.find(Ran, key)) is None:
            await _recover(attempt, key, intent.command if intent else None)
        elif ran.exit_code and not _was_blocked(ran):
            # Or what it left would count as the step's own, and stay.
            await run.worktree.note_output(None, failed_for=builder.name if due else None)
            run.emit("notice", None, f"The build that ran again before {visit.step.id} failed.")
            return
        if ran and ran.exit_code and due:
            run.emit("notice", None, _NEEDS_NETWORK.format(due.line[:120]))
        outcome = {"blocked" if ran.exit_code else "passed": due.name} if ran and due else {}


async def _note_loss(attempt: AttemptContext, cleared: Cleared) -> None:
    visit = attempt.visit
    attempt.removed += cleared.removed
    attempt.withheld = cleared.withheld
    if removed := tuple(path for path in cleared.removed if path not in cleared.withheld):
        visit.run.emit(
            "activity", visit.step.id, f"removed old build output: {interventions.listed(removed)}", attempt.key
        )
    if cleared.withheld and not cleared.due:
        text = f"set aside old build output: {interventions.listed(cleared.withheld)}"
        visit.run.emit("activity", visit.step.id, text, attempt.key)
    if cleared.removed:
        await services.stop_outdated(visit, lost_files=True)


async def _build(attempt: AttemptContext, key: str, due: Builder, frame: Frame, command: Command) -> None:
    run, is_offline = attempt.visit.run, due.is_offline
    run.emit("activity", attempt.name, "building again" + (", with no network" if is_offline else ""), attempt.key)
    if recipe := due.recipe:
        program = programs.Program(list(recipe.argv), due.line, recipe.stdin, dict(recipe.env))
    else:
        program = await programs.Program.of(command, await run.context(frame, command.argv))
        program = replace(program, env={"JUMAR_ENV": "/dev/null"})  # steps keep the variables of the first run
    visit = replace(attempt.visit, frame=frame)
    own = replace(attempt, visit=visit, is_building=True, is_offline=is_offline, removed=())
    await programs.run_once(own, key, program, LONGEST_BUILD)


def _was_blocked(ran: Ran) -> bool:
    """It wanted the network, so it does more than build. That says nothing about the change."""
    return sandboxing.WAS_BLOCKED in ran.output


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


def _lacks_build(attempt: AttemptContext, step: CommandStep | CallStep, line: str) -> Ran | None:
    """A deploy might not notice, and put nothing in the place of what is live."""
    named = (path for path in attempt.removed if path.rstrip("/") in line and not (attempt.root / path).exists())
    missing = tuple(sorted({*attempt.withheld, *named}))
    if missing and command_kinds.purpose(step) == "ship":
        return Ran(attempt.key, 1, _NOTHING_TO_SHIP.format(interventions.listed(missing)))
    return None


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
            if (ran := run.log.find(Ran, intent.key)) and ran.exit_code and not _was_blocked(ran):
                if not intent.command:
                    return ran
                why = commands.failure(f"`{intent.command[:120]}`", ran, LONGEST_BUILD)
                return Ran(ran.key, ran.exit_code, _WHY.format(why))
        key = address.parent(key) if attempt.visit.shared else ""
    return None
