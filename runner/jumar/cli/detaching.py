"""`--detach`: a process of its own drives Deliveries to their ends, and the command exits at once.

That process is a fork of this one, made before any thread. So it has the caller's environment and options, and neither
is ever stored. It stays in the caller's terminal until its Deliveries have begun, so errors and Ctrl-C work as usual.
"""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import anyio

from jumar.cli.driving import Signals, config_of, drive, run_with_signals
from jumar.cli.progress import NoticePrinter, watching
from jumar.cli.shared import with_home
from jumar.cli.text import reports
from jumar.cli.text.output import print_json
from jumar.config.values import make_home
from jumar.factory.wiring import open_home
from jumar.scheduler import Scope
from jumar.system.home import Home
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused

Choose = Callable[[Home], Awaitable[Sequence[str]]]
LOG = "detached.log"
LOOK_INTERVAL = 0.5
READY_TIME = 0.5
"""Seconds in which a resume may still find that a key or a program is missing, and say so to the caller."""


def drive_or_detach(
    arguments: Namespace,
    begin: Callable[[Home], Awaitable[Activation]],
    execution: Callable[[], str | None] = lambda: None,
) -> int:
    """`execution` gives that of the Delivery in its Work, once it has begun."""

    async def choose(home: Home) -> list[str]:
        return [(await begin(home)).delivery]

    code = detach(arguments, choose) if arguments.detach else drive(arguments, begin)
    if id := execution():
        # The report is out, and the exit code is the Delivery's. If this fails, `work show` records the end later.
        with suppress(Refused):
            with_home(lambda home, _: home.work.observe(id), arguments)
    return code


def detach(arguments: Namespace, choose: Choose) -> int:
    """Returns in both processes: in the caller's at once, and in the other when its Deliveries have ended."""
    sys.stdout.flush()
    sys.stderr.flush()
    heard, told = os.pipe()
    if not (child := os.fork()):
        os.close(heard)
        inherited = _inherited()
        return run_with_signals(lambda signals: _keep(arguments, choose, told, inherited, signals))
    os.close(told)
    signal.signal(signal.SIGINT, lambda *_: os.kill(child, signal.SIGINT))
    with open(heard, "rb") as pipe:
        if pipe.read(1):
            return 0
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 128 - code


def _inherited() -> list[int]:
    """The caller's further pipes and locks, as with `3>&1` or under `flock`. Python's own are not inheritable."""
    found = []
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # that of the listing itself
            if descriptor > 2 and os.get_inheritable(descriptor):
                found.append(descriptor)
    return found


async def _keep(arguments: Namespace, choose: Choose, told: int, inherited: list[int], signals: Signals) -> int:
    config, code = config_of(arguments), 0
    with watching(notices := NoticePrinter()):
        async with open_home(config, {}, notices) as home, task_group() as tasks:

            async def stop_on_signal() -> None:
                nonlocal code
                home.scheduler.stop(for_good=(is_ctrl_c := await anext(signals) == signal.SIGINT))
                if home.notifier:
                    home.notifier.is_leaving = not is_ctrl_c
                code = 130
                tasks.cancel_scope.cancel()

            tasks.start_soon(stop_on_signal)
            home.admission.records.announces = False
            deliveries = await choose(home)
            kept = await _begin(home, deliveries, arguments)
            await _print(home, deliveries, kept, arguments)
            _leave_terminal(make_home(config) / LOG, told, inherited)
            async with task_group() as each:
                for delivery in kept:
                    each.start_soon(_see_through, home, delivery)
            tasks.cancel_scope.cancel()
    return code


async def _begin(home: Home, deliveries: Sequence[str], arguments: Namespace) -> set[str]:
    """Gives those that this process keeps, once each is under way. Raises `Refused` if a lone one cannot be."""
    scheduler, kept, is_lone = home.scheduler, set[str](), not getattr(arguments, "all", False)
    for delivery in deliveries:
        if not (outlook := await scheduler.outlook(delivery)).is_driven:
            max_pause = outlook.max_pause if arguments.max_pause is None else arguments.max_pause
            await scheduler.keep(delivery, max_pause)
            scheduler.start(delivery, max_pause=max_pause)
            kept.add(delivery)
        elif is_lone and not outlook.is_detached:
            raise Refused("busy", f"Another process is driving {delivery}. Watch it with: jumar attach {delivery}")
    scheduler.begin(Scope(lambda outlook: outlook.delivery in kept))
    for delivery in kept:
        while scheduler.duty(delivery) and (await scheduler.outlook(delivery)).status != "running":
            await anyio.sleep(0.01)
    with anyio.move_on_after(READY_TIME if arguments.verb == "resume" else 0):
        while scheduler.driven():
            await anyio.sleep(0.01)
    for delivery in list(kept):
        if (error := scheduler.error(report := await home.inspect(delivery))) and error != report.error:
            if is_lone:
                raise Refused(error.code, error.message)
            kept.remove(delivery)
    return kept


async def _print(home: Home, deliveries: Sequence[str], kept: set[str], arguments: Namespace) -> None:
    found = [await home.inspect(delivery) for delivery in deliveries]
    await anyio.to_thread.run_sync(home.sink.flush)
    with suppress(OSError):
        if arguments.json and getattr(arguments, "all", False):
            print_json({"deliveries": found})
        else:
            for report in found:
                watch, is_kept = [("watch", f"jumar attach {report.delivery}")], report.delivery in kept
                reports.print_report(report, reports.ReportDetails(is_kept=is_kept), arguments.json, more=watch)
        sys.stdout.flush()


def _leave_terminal(log: os.PathLike[str], told: int, inherited: list[int]) -> None:
    """Whoever reads the caller's output must see its end, and a closed terminal must not reach this process."""
    os.setsid()
    with open(os.devnull, "r+b") as nothing, open(log, "ab") as notices:
        for descriptor, file in enumerate((nothing, nothing, notices)):
            os.dup2(file.fileno(), descriptor)
        for descriptor in inherited:
            os.dup2(nothing.fileno(), descriptor, inheritable=False)
    with suppress(OSError), open(told, "wb") as pipe:
        pipe.write(b".")


async def _see_through(home: Home, delivery: str) -> None:
    """Until it has ended, only a person can resume it, or a later `--detach` has taken it over."""
    with suppress(Refused):
        while (status := (await home.wait(delivery)).status) in ("waiting", "intervention"):
            while True:
                await anyio.sleep(LOOK_INTERVAL)
                if (outlook := await home.scheduler.outlook(delivery)).is_kept_elsewhere:
                    return
                if outlook.status != status:
                    break
