"""A workflow's `setup`: run once in a fresh worktree, and again only if that has to be rebuilt."""

import itertools
from dataclasses import replace
from functools import partial
from pathlib import Path

from jumar_actors.host.run import Run
from jumar_actors.host.steps import builders, builds, programs, reboots, variables
from jumar_actors.host.steps.context import AttemptContext, StepContext
from jumar_actors.kernel import clock
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language.rules import commands
from jumar_actors.language.rules.signals import AttemptFailed
from jumar_schemas import address
from jumar_schemas.address import AttemptAddress, VisitAddress
from jumar_schemas.channels.host_custody import Violation
from jumar_schemas.facts import Began, Intent, Rejected, SavepointSet, Variables
from jumar_schemas.reports import Error


async def set_up(visit: StepContext) -> None:
    """Also runs the setup of the enclosing workflows, since a rebuilt worktree has lost that too."""
    workspace = visit.run.plan.manifest.workspace
    for level in () if workspace and workspace.in_place else visit.run.surroundings.levels(visit.frame):
        if level.frame.graph.workflow.setup:
            await _set_up_one(replace(visit, frame=level.frame))


async def _set_up_one(visit: StepContext) -> None:
    run = visit.run
    key = address.setup(visit.frame.graph.index, run.log.rebuilds, run.log.place)
    rolls_back = run.worktree.exists and not visit.shared
    async with run.locks.hold("setup"):
        for number in itertools.count(1):
            if run.log.find(SavepointSet, key):
                return
            attempt = address.attempt(key, number)
            if not (rejected := run.log.find(Rejected, attempt)):
                try:
                    await _run_commands(visit, key, attempt, rolls_back)
                    return
                except AttemptFailed as failed:
                    error = Error("setup_failed", f"Setup failed: {failed.error.message}")
                    rejected = await run.log.add(Rejected(attempt, error, failed.then, rolls_back))
            if rolls_back:
                await run.worktree.restore(attempt, "setup", rejected.error.message)
            if rejected.then != "restart":
                raise AttemptFailed("failure", rejected.error.code, rejected.error.message)
            if rolls_back:
                await run.worktree.confirm(visit.key, visit.step.id)


async def _run_commands(visit: StepContext, setup: VisitAddress, key: AttemptAddress, checked: bool) -> None:
    run = visit.run
    attempt = AttemptContext(visit, key, await run.worktree.grant(key, ()), None, label="setup")
    await run.log.once(Began(key, run.log.savepoint, run.log.worked, checked, clock.boot()))
    if reboots.has_rebooted(run.log, key):
        await reboots.check_files(attempt)
    await _run_each(attempt)
    savepoint = None
    if checked:
        saved = await run.worktree.save(attempt.capability, None, kind="setup")
        if isinstance(saved, Violation):
            raise AttemptFailed("failure", "out_of_scope", f"it may change only ignored files. {saved.why}")
        savepoint = saved.savepoint
    await run.log.add(SavepointSet(setup, savepoint))


async def _run_each(attempt: AttemptContext) -> None:
    """Each command sees what those before it wrote to `$JUMAR_ENV`."""
    run, frame, key = attempt.visit.run, attempt.visit.frame, attempt.key
    levels = run.surroundings.levels(frame)
    level, ports = levels[-1], {name: port for each in levels for name, port in each.ports.items()}
    workspace = run.plan.manifest.workspace
    folder = (
        Path(workspace.isolated_folder) if workspace and workspace.id else run.parts.packages.absolute() / run.delivery
    )
    file = folder / "exported" / address.file_name(key.removeprefix(run.log.place))
    if ports:  # after a stop, the file still has those that the first commands were given
        ports = (await run.log.once(Variables(f"{key}/ports", ports=ports))).ports
    await in_thread(_touch, file)
    exported = Variables(level.key("env"), ports=ports)
    written: dict[str, str] = {}
    is_tracked = builds.is_tracked(attempt.visit)
    if is_tracked and not run.log.find(Intent, f"{key}/1"):
        await run.worktree.note_output(None)
    try:
        for number, command in enumerate(frame.graph.workflow.setup, 1):
            level.exporting = exported
            program = await programs.Program.of(command, await run.context(frame, command.argv))
            program = replace(program, env={"JUMAR_ENV": str(file)}, on_survivors=partial(_report_survivors, run))
            await _run_one(attempt, f"{key}/{number}", program)
            if is_tracked and not run.log.find(Intent, f"{key}/{number + 1}"):
                await run.worktree.note_output(builders.of_setup(attempt.visit, number, key, program))
            written = await in_thread(variables.read_exported, file)
            values = {name: run.environment.by_reference(value) for name, value in written.items()}
            exported = Variables(exported.key, values, ports)
    finally:
        level.exporting = None
    if written != exported.values:  # the file stays until the Delivery ends, and must hold no secret
        await in_thread(_rewrite, file, exported.values)
    if exported.values or run.log.find(Variables, exported.key):
        await run.log.add(exported)


async def _run_one(attempt: AttemptContext, key: str, program: programs.Program) -> None:
    ran = await programs.run_once(attempt, key, program, None)
    if ran is None:
        await attempt.recover(
            key,
            known=f"setup started `{program.title}` in {attempt.root}, and none of its processes is left.",
            unknown="whether it finished: the run stopped first.",
            options={"restart": "run the setup again", "done": "that command did its work: go on after it"},
        )
    elif ran.exit_code:
        raise AttemptFailed("failure", "command_failed", commands.failure(f"`{program.title}`", ran, None))


def _rewrite(file: Path, values: dict[str, str]) -> None:
    draft = file.with_name(f"{file.name}.new")
    draft.write_bytes("".join(f"{name}={value}\n" for name, value in values.items()).encode())
    draft.replace(file)


def _touch(file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(0o600)


def _report_survivors(run: Run, survivors: list[str]) -> str:
    shown = ", ".join(f"`{run.environment.redact(line)[:120]}`" for line in survivors[:3])
    words = f"Setup left {shown} running, and that was stopped. Declare a server that steps need under `services`."
    run.emit("notice", None, words := words.encode(errors="replace").decode())
    return words
