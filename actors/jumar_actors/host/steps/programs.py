"""Runs a command, Gate or setup command at most once for its key. Values reach it as argv, environment or stdin."""

import shlex
import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import anyio
from anyio.abc import ByteReceiveStream

from jumar_actors.host.output import LIMIT, Blanker, Output, place
from jumar_actors.host.steps import sandboxing, services, stopping, variables
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel import clock, fault_points, telemetry
from jumar_actors.kernel.tasks import committing, task_group
from jumar_actors.kernel.time_limits import time_limit
from jumar_actors.language import templates, types
from jumar_actors.language.rules import databases, interventions
from jumar_actors.language.rules.commands import TIMED_OUT, argv_of
from jumar_actors.language.rules.signals import rendering
from jumar_actors.storage.store import Statement
from jumar_actors.system.environment import Environment
from jumar_actors.system.output_pipe import OutputPipe
from jumar_actors.system.processes import ChildProcess
from jumar_actors.system.witness import witnessed
from jumar_schemas import address
from jumar_schemas.base import Pairs
from jumar_schemas.events import EventKind
from jumar_schemas.facts import Intent, Ran
from jumar_schemas.snapshot import Command

MAX_LINE = 2000
DRAIN_TIMEOUT = 5.0
_WAS_REMOVED = (
    "\n[Jumar: old build output was removed before this ran, as a fresh clone would lack it: {}. If this command does "
    "not build it, a person can add the build to it or to `setup`, or name the output in the workflow's `keep`.]\n"
)
_WAS_WITHHELD = (
    "\n[Jumar: this ran without {}. An earlier step made that before the files changed, and Jumar cannot run that step "
    "again. If this command needs a new one, a person can build it here or in `setup`, or give `recovery: restart` "
    "to a build that is safe to run twice. If it needs the old one, they can name it in the workflow's `keep`.]\n"
)


@dataclass(frozen=True)
class Program:
    argv: list[str]
    line: str
    """As a person would type it."""
    stdin: str = ""
    env: dict[str, str] = field(default_factory=dict)
    keeps_stdout: bool = False
    secrets: tuple[str, ...] = ()
    on_survivors: Callable[[list[str]], str] | None = None
    """Called with the processes that outlive it, before they are killed. The text is added to its output."""

    @classmethod
    async def of(cls, command: Command, context: templates.Context, stdin: str = "", env: Pairs = ()) -> Self:
        with rendering("A command"):
            argv = await templates.without_blocking(argv_of, command, context)
            own = await templates.without_blocking(templates.render_each, env, context)
        variables.check_passable((*argv, *(f"{name}={value}" for name, value in own.items())))
        return cls(argv, command.shell or shlex.join(argv), stdin, own)

    @property
    def title(self) -> str:
        return textwrap.shorten(self.line[:400], 120, placeholder=" ...")


async def run_once(
    attempt: AttemptContext, key: str, program: Program, timeout: float | None, announce: EventKind = "activity"
) -> Ran | None:
    """How it ended, now or in an earlier run. None if it was started, and its own end was not seen."""
    ran, worktree = await _run_once(attempt, key, program, timeout, announce), attempt.visit.run.worktree
    # Of several commands, it may be a later one that failed.
    has_failed = ran and ran.exit_code and databases.is_one_command(program.line)
    if worktree.exists and not has_failed and (migrates := databases.migrates(f"{attempt.name} {program.line}")):
        await worktree.note_migration(migrates, services.running_databases(attempt.visit))
    return ran


async def _run_once(
    attempt: AttemptContext, key: str, program: Program, timeout: float | None, announce: EventKind
) -> Ran | None:
    run, step = attempt.visit.run, attempt.name
    if run.log.find(Intent, key):
        return run.log.find(Ran, key)
    processes = run.parts.processes
    kind = attempt.label or (address.SETUP if attempt.is_building else "command" if key == attempt.key else "gate")
    if not (attempt.label or attempt.is_building):
        await services.bring_up(attempt.visit)
    slot, ran = processes.slots.hold("commands", step, _parent_span(attempt)), None
    async with (
        stopping.in_slot(run, slot, starts_step=key == attempt.key),
        OutputPipe() as out,
        OutputPipe() as err,
        OutputPipe() as orders,
        witnessed(orders, out, err) as witness,
    ):
        if not run.worktree.exists:
            attempt.root.mkdir(parents=True, exist_ok=True)
        env = await variables.of_program(run, attempt.visit.frame, step, attempt.root, program.env, program.secrets)
        # A command has its attempt's key, and so its span. A Gate and a setup command get their own.
        spans, started = run.spans, clock.now()
        env |= {"TRACEPARENT": spans.context(key)} if spans else {}
        confined = await sandboxing.command(attempt, program.argv, env)

        file = place(run.parts.packages, run.delivery, key)

        async def journal(child: ChildProcess, child_record: Statement) -> None:
            run.stop_if_cancelled()
            deadline, blanking = timeout and time.time() + timeout, run.environment.for_caretaker()
            witness.instruct(trace=child.trace, deadline=deadline, file=str(file), limit=LIMIT, **blanking)
            await run.log.add(Intent(key, run.environment.redact(program.line)[:MAX_LINE]), child_record)
            run.emit(announce, step, f"$ {program.title}", attempt.key)

        output, stdout = Output(file, run.environment), bytearray()
        merged = not program.keeps_stdout
        async with (
            confined as (argv, inside, temporary),
            processes.spawn(
                run.delivery,
                key,
                argv,
                attempt.root,
                inside,
                merged=merged,
                pipes=(out, err),
                temporary=temporary,
                write=journal,
            ) as child,
        ):
            async with output.written():
                with telemetry.working(kind, step):
                    code = await _communicate(child, program, timeout, output, stdout, run.environment)
                if code:
                    output.add(
                        sandboxing.explanation(attempt, output.tail, code) + _missing_output(attempt, output.tail)
                    )
            if key == attempt.key and not attempt.label:
                await fault_points.reach(step)
            if not await stopping.was_cut_short(run, witness, code):
                witness.dismiss()
                # Journalled even if a stop has just come, since an end that is known must not become unknown.
                with committing():
                    fits = program.keeps_stdout and len(stdout) <= types.MAX_VALUE_BYTES
                    whole = run.environment.redact(stdout.decode("utf-8-sig", errors="replace")) if fits else None
                    exit_code = TIMED_OUT if code is None else code if code >= 0 else 128 - code
                    ran = Ran(key, exit_code, output.tail, whole, code is None, output.size)
                    await run.log.add(ran, processes.forgetting(run.delivery, child))
    if ran is None:
        await stopping.after_signal(run, step)
    elif spans and key != attempt.key:
        error = "timeout" if ran.timed_out else "command_failed" if ran.exit_code else None
        name, parent = (attempt.label, "") if attempt.label else (f"{kind} {step}", attempt.key)
        spans.part(name, key, started, error, {"jumar.step": step, "process.exit.code": ran.exit_code}, parent)
    return ran


def _missing_output(attempt: AttemptContext, output: str) -> str:
    """What to add to the output of a program that failed, if it seems to have wanted what was removed."""
    if withheld := tuple(path for path in attempt.withheld if not (attempt.root / path).exists()):
        return _WAS_WITHHELD.format(interventions.listed(withheld))
    named = (path for path in attempt.removed if Path(path).stem in output or "no such table" in output)
    missing = tuple(path for path in named if not (attempt.root / path).exists())
    return _WAS_REMOVED.format(interventions.listed(missing)) if missing else ""


def _parent_span(attempt: AttemptContext) -> str | None:
    """A run of `setup` has no span of its own."""
    spans = attempt.visit.run.spans
    return spans.context("" if attempt.label else attempt.key) if spans else None


async def _communicate(
    child: ChildProcess,
    program: Program,
    timeout: float | None,
    output: Output,
    stdout: bytearray,
    environment: Environment,
) -> int | None:
    """The exit status, or None after a timeout."""

    async def feed() -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError):
            await child.stdin.send(program.stdin.encode())
            await child.stdin.aclose()

    async def collect(stream: ByteReceiveStream, whole: bytearray | None) -> None:
        blanker = Blanker(environment)
        async for chunk in stream:
            output.add(blanker.feed(chunk))
            if whole is not None and len(whole) <= types.MAX_VALUE_BYTES:
                whole.extend(chunk)
        output.add(blanker.feed(b"", is_last=True))

    code, warning = None, ""
    async with task_group() as tasks:
        tasks.start_soon(feed)
        tasks.start_soon(collect, child.stdout, stdout if program.keeps_stdout else None)
        tasks.start_soon(collect, child.stderr, None)
        async with time_limit(timeout):
            code = await child.process.wait()
        if program.on_survivors and (survivors := await child.survivors()):
            warning = f"\n{program.on_survivors(survivors)}\n"
        await child.kill()
        # The pipes may have been handed to a service that is not ours to kill.
        tasks.cancel_scope.deadline = anyio.current_time() + DRAIN_TIMEOUT
    output.add(environment.redact(warning))
    return code
