"""Drives a Delivery from a terminal, until it stops or a signal comes."""

import signal
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import anyio
from msgspec.structs import replace

from jumar.cli import asking, attaching, slow_imports
from jumar.cli.progress import ProgressPrinter, watching
from jumar.cli.text import reports
from jumar.cli.text.output import can_draw
from jumar.config.values import Config
from jumar.factory.wiring import open_home
from jumar.system.home import Home
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.activation import Activation
from jumar_schemas.errors import Refused
from jumar_schemas.events import Event
from jumar_schemas.ports import Bridge
from jumar_schemas.reports import Report, RequestKind, Usage
from jumar_schemas.snapshot import TERMINALS

T = TypeVar("T")
Signals = AsyncIterator[signal.Signals]


@asynccontextmanager
async def opened(config: Config | None = None, progress: ProgressPrinter | None = None) -> AsyncIterator[Home]:
    """A home that shows its progress, and puts its questions to the person at the terminal."""
    asker = asking.Asker(progress := progress or ProgressPrinter())
    bridges: dict[RequestKind, Bridge] = {"question": asker, "wait": asker} if asking.is_interactive() else {}
    async with open_home(config, bridges, progress) as home:
        asker.flush = home.sink.flush
        yield home


def config_of(arguments: Namespace, **more: int) -> Config:
    given = {name: getattr(arguments, name, None) for name in ("engine", "max_pause")}
    return replace(Config(), **{name: value for name, value in given.items() if value is not None}, **more)


def drive(arguments: Namespace, begin: Callable[[Home], Awaitable[Activation]]) -> int:
    """Executes the activation that `begin` gives, prints the report, and gives the exit code."""

    async def execute(home: Home, progress: ProgressPrinter, signals: Signals) -> Report:
        home.admission.records.announces = False
        return await _execute(home, await begin(home), progress, signals)

    return _show(arguments, execute)


def attach(arguments: Namespace) -> int:
    return _show(arguments, lambda home, *more: _follow(home, home.history.resolve(arguments.id), *more))


def _show(arguments: Namespace, action: Callable[[Home, ProgressPrinter, Signals], Awaitable[Report]]) -> int:
    async def run(signals: Signals) -> int:
        with watching(progress := _best_progress()):
            async with opened(config_of(arguments), progress) as home:
                report = await action(home, progress, signals)
                details = await reports.details_of(home, report, arguments.json)
            if home.sink.dropped:
                missed = f"Some progress was not shown. All of it is in: jumar logs {report.delivery}"
                progress(Event("notice", report.delivery, text=missed))
        # The exit code is the Delivery's, whether or not anyone still reads.
        with suppress(OSError):
            reports.print_report(report, details, arguments.json)
        return reports.exit_code(report)

    return run_with_signals(run)


def _best_progress() -> ProgressPrinter:
    if not can_draw(sys.stderr):
        return ProgressPrinter()
    from jumar.cli.live.view import LiveView

    return LiveView()


async def _execute(home: Home, activation: Activation, progress: ProgressPrinter, signals: Signals) -> Report:
    spent = (before := await home.inspect(activation.delivery)).usage
    tokens, cost = spent.get("tokens", 0), spent.get("cost", 0)
    progress.follow(activation, Usage(tokens, cost, tokens or 0, cost or 0))
    try:
        report = await unless_signalled(signals, lambda: home.resume(activation.delivery), progress)
    except Refused as refusal:
        if refusal.code != "busy" or not await _was_overtaken(home, before):
            raise
        return await _follow(home, activation.delivery, progress, signals)
    return report or await home.inspect(activation.delivery)


async def _was_overtaken(home: Home, before: Report) -> bool:
    """Whether a scheduler got there first, as it may between an `answer` and its `resume`."""
    outlook = await home.scheduler.outlook(before.delivery)
    was_kept_running = outlook.is_kept_elsewhere and before.status == "running"
    return outlook.status in TERMINALS or (outlook.is_detached and not was_kept_running)


async def _follow(home: Home, delivery: str, progress: ProgressPrinter, signals: Signals) -> Report:
    report = await unless_signalled(signals, lambda: attaching.follow(home, delivery, progress), progress)
    return report or await home.inspect(delivery)


def run_with_signals(action: Callable[[Signals], Awaitable[T]]) -> T:
    """Runs an event loop in which the signals that say stop go to the action, and no longer end the process."""
    # A hang-up that the caller has chosen to ignore, as nohup does, stays ignored.
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []

    async def run() -> T:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hang_up) as signals:
            return await action(signals)

    for package in slow_imports.PACKAGES:
        slow_imports.put_off(package)
    return anyio.run(run)


async def unless_signalled(
    signals: Signals, work: Callable[[], Awaitable[T]], progress: ProgressPrinter | None = None
) -> T | None:
    """None if a signal has cancelled the work."""
    value = None
    async with task_group() as tasks:

        async def stop_on_signal() -> None:
            await anext(signals)
            if progress:
                progress.is_stopping = True
            tasks.cancel_scope.cancel()

        tasks.start_soon(stop_on_signal)
        value = await work()
        tasks.cancel_scope.cancel()
    return value
