"""A workflow's `services`. They are started, in order, before a step needs them, and again if they have stopped."""

from contextlib import suppress
from pathlib import Path

import anyio

from jumar_actors.host import running_service
from jumar_actors.host.output import Blanker, Output, place
from jumar_actors.host.run import Run
from jumar_actors.host.running_service import RunningService
from jumar_actors.host.steps import stopping, variables
from jumar_actors.host.steps.context import StepContext
from jumar_actors.host.surroundings import OpenWorkflow
from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import task_group
from jumar_actors.kernel.time_limits import time_limit
from jumar_actors.language import durations, templates
from jumar_actors.language.rules import commands, databases, interventions
from jumar_actors.language.rules.frame import Frame
from jumar_actors.language.rules.signals import AttemptFailed, rendering
from jumar_actors.system.witness import witnessed
from jumar_schemas.channels.host_custody import Servers
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Variables, cut_mark
from jumar_schemas.snapshot import Command, Service

READY_TIMEOUT = 60.0
FIRST_PAUSE = 0.05
LONGEST_PAUSE = 1.0


async def bring_up(visit: StepContext, *, tries_broken: bool = True) -> None:
    """A service that cannot start fails the Delivery. If it once was ready, the Delivery is only interrupted.

    If the files have changed since, it goes on without the service, so that an agent can mend it: see `failure`.
    """
    run, files = visit.run, _files(visit.run)
    for level in run.surroundings.levels(visit.frame):
        if not level.tasks:
            continue
        async with run.locks.hold(f"services {level.frame.key}"):
            if level.broken and (level.broken[0] == files or not tries_broken):
                continue
            earlier, level.broken = run.log.find(Variables, level.key("ports")), None
            await stopped(run, level.frame)
            try:
                for service in level.frame.graph.workflow.services:
                    await _keep_up(visit, level, service)
            except AttemptFailed as failed:
                why = run.environment.redact(failed.error.message)
                if earlier and earlier.values.get("files", files) != files:
                    level.broken = (files, why)
                    run.emit("notice", None, why)
                    continue
                if earlier and not run.is_cleaning_up:
                    raise Refused("service_failed", why) from None
                raise AttemptFailed("failure", "service_failed", why) from None
            worked_on = earlier.values if earlier and _outdated(level, files) else {"files": files}
            if earlier != (now := Variables(level.key("ports"), worked_on, dict(level.ports))):
                await run.log.add(now)


async def bring_up_databases(visit: StepContext) -> None:
    """Ahead of the others, for migrations. If one does not start, `bring_up` says why."""
    for level, service in declared_databases(visit):
        if level.tasks:
            async with visit.run.locks.hold(f"services {level.frame.key}"):
                with suppress(AttemptFailed):
                    await _keep_up(visit, level, service)


def running_databases(visit: StepContext) -> Servers | None:
    """Those that are running. With `restart: true` the author says that the data need not last."""
    found = [
        (level.servers[each.name], each) for level, each in declared_databases(visit) if each.name in level.servers
    ]
    start = " ".join(running.id for running, _ in found)
    return Servers(start, any(service.restart for _, service in found)) if found else None


def declared_databases(visit: StepContext) -> list[tuple[OpenWorkflow, Service]]:
    levels = visit.run.surroundings.levels(visit.frame) if visit.run.has_services else ()
    services = ((level, each) for level in levels for each in level.frame.graph.workflow.services)
    return [(level, each) for level, each in services if databases.stores_data(each)]


def failure(visit: StepContext) -> str | None:
    """Why a service does not start on the files as they are now. No test may pass without it."""
    levels = visit.run.surroundings.levels(visit.frame) if visit.run.has_services else ()
    return next((level.broken[1] for level in levels if level.broken), None)


async def stop_outdated(visit: StepContext, *, lost_files: bool = False) -> None:
    """Or a test would pass on the code that they loaded. With `lost_files`, all may have used what was removed."""
    for level in visit.run.surroundings.levels(visit.frame) if visit.run.has_services else ():
        level.broken = None if lost_files else level.broken
        for name in reversed(_outdated(level, None if lost_files else _files(visit.run))):
            text = f"stopping the service {name} (see `restart`): the files have changed"
            visit.run.emit("activity", visit.step.id, text, visit.key)
            await _stop(level, name)


def _outdated(level: OpenWorkflow, files: str | None) -> list[str]:
    """Those that were started on other files, and may have loaded them."""
    services = filter(databases.runs_project, level.frame.graph.workflow.services)
    services = filter(lambda each: files is not None or not databases.stores_data(each), services)
    return [each.name for each in services if each.name in level.servers and level.servers[each.name].files != files]


def _files(run: Run) -> str:
    """Before a Gate, they have the attempt's changes."""
    return run.log.files or (run.log.savepoint.files if run.log.savepoint else "")


async def stopped(run: Run, frame: Frame) -> list[str]:
    """A message for each service that has exited since it was ready. Each is given once, and sent as a notice."""
    ends = []
    for level in run.surroundings.levels(frame):
        for name, running in list(level.servers.items()):
            code = await running.exit_code() if running.is_ready else None
            if code is not None and level.servers.get(name) is running:  # a branch beside us may have been first
                await _stop(level, name)
                ends.append(_with_output(run, f"The service {name} exited with {code}", running))
                run.emit("notice", None, ends[-1])
    return ends


async def _keep_up(visit: StepContext, level: OpenWorkflow, service: Service) -> None:
    run, name = visit.run, service.name
    if (running := level.servers.get(name)) and running.is_ready and running.rebuilds == run.log.rebuilds:
        return
    before = await run.worktree.look() if run.worktree.exists and not visit.shared else None
    variable = service.port_variable
    await _stop(level, name)
    if not running_service.can_listen(level.ports[variable]):
        _change_port(level, variable)
    may_be_refused = not running_service.can_listen(level.ports[variable], reusing=False)
    try:
        await _start(visit, level, service)
    except AttemptFailed:
        if not may_be_refused:
            raise
        _change_port(level, variable)
        await _start(visit, level, service)
    if before and (new := tuple(sorted({*(await run.worktree.look()).changed} - {*before.changed}))):
        raise _failure(
            f"The service {name} may change only ignored files, but it changed {interventions.listed(new)}. "
            "Have it write elsewhere, or name them in `scratch`."
        )


async def _start(visit: StepContext, level: OpenWorkflow, service: Service) -> None:
    while True:
        async with witnessed() as witness:
            try:
                return await _try_to_start(visit, level, service)
            except AttemptFailed:
                if not await witness.was_signalled(is_likely=True):
                    raise
        await stopping.after_signal(visit.run, visit.step.id)


async def _try_to_start(visit: StepContext, level: OpenWorkflow, service: Service) -> None:
    run, name = visit.run, service.name
    workspace = run.plan.manifest.workspace
    root = Path(workspace.worktree if workspace else (await run.worktree.grant(visit.key, ())).authority.root)
    if not workspace:
        root.mkdir(parents=True, exist_ok=True)
    argv = await _argv(run, level, service.run)
    ready = await _argv(run, level, service.ready) if service.ready else None
    env = await variables.of_program(run, level.frame, name, root, {})
    run.stop_if_cancelled()
    run.emit("activity", visit.step.id, f"starting the service {name} on port {env[service.port_variable]}", visit.key)
    assert level.tasks
    log = Output(place(run.parts.packages, run.delivery, level.key(f"service.{name}")), run.environment)
    log.add(cut_mark(f"starting on port {env[service.port_variable]}"))
    running = RunningService(run.log.rebuilds, _files(run), log, Blanker(run.environment))
    spawning = run.parts.processes.spawn(run.delivery, f"service {name}", argv, root, env, merged=True, lasting=True)
    with clock.outside():
        await level.tasks.start(running.serve, spawning)
        level.servers[name] = running
        answer, pause = bytearray(), FIRST_PAUSE
        async with time_limit(READY_TIMEOUT):
            while (code := await running.exit_code()) is None:
                if not ready or await _is_ready(run, name, ready, root, env, answer):
                    running.is_ready = True
                    return
                await anyio.sleep(pause)
                pause = min(pause * 1.5, LONGEST_PAUSE)
    await _stop(level, name)
    if code is not None:
        raise _failure(_with_output(run, f"The service {name} exited with {code} before it was ready", running))
    why = _with_output(run, f"The service {name} was not ready within {durations.show(READY_TIMEOUT)}", running)
    raise _failure(why + (f"\nIts `ready` last printed:\n{_text(run, answer)}" if answer.strip() else ""))


async def _is_ready(run: Run, name: str, argv: list[str], root: Path, env: dict[str, str], answer: bytearray) -> bool:
    """`answer` is left with what it printed."""

    async def collect() -> None:
        output = b""
        async for chunk in child.stdout:
            answer[:] = output = (output + chunk)[-running_service.OUTPUT_TAIL :]

    spawning = run.parts.processes.spawn(run.delivery, f"ready {name}", argv, root, env, merged=True)
    async with spawning as child, task_group() as tasks:
        tasks.start_soon(collect)
        with suppress(anyio.BrokenResourceError, ConnectionError):
            await child.stdin.aclose()
        code = await child.process.wait()
        await child.kill()
        tasks.cancel_scope.deadline = anyio.current_time() + 1
    return code == 0


async def _argv(run: Run, level: OpenWorkflow, command: Command) -> list[str]:
    with rendering("A service's command"):
        argv = await templates.without_blocking(commands.argv_of, command, await run.context(level.frame, command.argv))
    variables.check_passable(argv)
    return argv


async def _stop(level: OpenWorkflow, name: str) -> None:
    if running := level.servers.pop(name, None):
        await running.stop()


def _change_port(level: OpenWorkflow, variable: str) -> None:
    old, level.ports[variable] = level.ports[variable], running_service.take_port()
    running_service.free_port(old)


def _with_output(run: Run, what: str, running: RunningService) -> str:
    return f"{what}:\n{output}" if (output := _text(run, running.output)) else f"{what}, and printed nothing."


def _text(run: Run, output: bytearray) -> str:
    return commands.quoted(run.environment.redact(output.decode(errors="replace")))


def _failure(why: str) -> AttemptFailed:
    return AttemptFailed("failure", "service_failed", why)
