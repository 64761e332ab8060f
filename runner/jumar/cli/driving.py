"""What the verbs share: opening the Runner that a Delivery names, and driving it until a signal says stop."""

import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from typing import TypeVar

import anyio

from jumar.cli import asking, reports
from jumar.cli.progress import Progress
from jumar.config import Config
from jumar.factory import Assembly, assemble
from jumar.system import System
from jumar_actors.kernel.tasks import task_group
from jumar_schemas.activation import Activation, EngineKey
from jumar_schemas.ports import Bridge
from jumar_schemas.reports import RequestKind

T = TypeVar("T")


@asynccontextmanager
async def opened(delivery: str | None, engine: EngineKey = "langgraph", asks: bool = False) -> AsyncIterator[Assembly]:
    """`engine` is for a new Delivery; one that is known keeps its own."""
    progress = Progress()
    asker = asking.Asker(progress)
    bridges: dict[RequestKind, Bridge] = {"question": asker, "wait": asker} if asks and asking.is_interactive() else {}
    while True:
        async with assemble(Config(engine=engine), bridges, progress) as assembly:
            known = assembly.admission.records.find(delivery) if delivery else None
            if known is None or known.manifest.engine == engine:
                asker.flush = assembly.sink.flush
                yield assembly
                return
        engine = known.manifest.engine


async def drive(
    delivery: str | None, engine: EngineKey, as_json: bool, begin: Callable[[System], Awaitable[Activation]]
) -> int:
    """`begin` gives the activation to execute."""
    with stop_signals() as signals:
        async with opened(delivery, engine, asks=True) as assembly:
            system = assembly.system
            activation = await begin(system)
            report = await unless_signalled(signals, lambda: system.runner.execute(activation))
            report = report or await system.runner.inspect(activation.delivery)
        # The exit code is the Delivery's, whether or not anyone still reads.
        with suppress(OSError):
            reports.print_report(report, activation.manifest.workspace, as_json)
    return reports.exit_code(report)


def stop_signals() -> AbstractContextManager[AsyncIterator[signal.Signals]]:
    # A hang-up that the caller has chosen to ignore, as nohup does, stays ignored.
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    return anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hang_up)


async def unless_signalled(signals: AsyncIterator[signal.Signals], work: Callable[[], Awaitable[T]]) -> T | None:
    value = None
    async with task_group() as tasks:

        async def stop_on_signal() -> None:
            await anext(signals)
            tasks.cancel_scope.cancel()

        tasks.start_soon(stop_on_signal)
        value = await work()
        tasks.cancel_scope.cancel()
    return value
