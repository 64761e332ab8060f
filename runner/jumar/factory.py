"""Builds a Runner: it picks each part by exact key, wires the channels, and publishes it only if all have started."""

import inspect
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from jumar import inbox
from jumar.admission import records
from jumar.admission.admit import Admission
from jumar.config import Config, make_home
from jumar.observation.switch import wants_export
from jumar.operator import Operator
from jumar.operator.owners import Owners
from jumar.operator.works import Works
from jumar.runner import Runner
from jumar.settings import read_settings
from jumar.system import System
from jumar.work_providers import work_core
from jumar_actors.coordinator.actor import Coordinator
from jumar_actors.coordinator.peers import Peers
from jumar_actors.custody.actor import Custody
from jumar_actors.host.actor import Host
from jumar_actors.interpreter.actor import Interpreter
from jumar_actors.invocation.actor import Invocation
from jumar_actors.invocation.providers.registry import Providers
from jumar_actors.kernel import telemetry
from jumar_actors.kernel.environment import Environment
from jumar_actors.kernel.files import Life
from jumar_actors.kernel.formats import open_home
from jumar_actors.kernel.guest import Guest
from jumar_actors.kernel.pacer import Pacer
from jumar_actors.kernel.sink import Sink
from jumar_actors.kernel.store import open_store, statements
from jumar_actors.kernel.supervisor import Supervisor
from jumar_actors.kernel.tasks import in_thread
from jumar_schemas.channels.coordinator_custody import CoordinatorToCustody
from jumar_schemas.channels.coordinator_host import CoordinatorToHost
from jumar_schemas.channels.coordinator_interpreter import CoordinatorToInterpreter
from jumar_schemas.channels.coordinator_invocation import CoordinatorToInvocation
from jumar_schemas.channels.host_custody import HostToCustody
from jumar_schemas.channels.host_invocation import HostToInvocation
from jumar_schemas.channels.operator import (
    HostRecords,
    OperatorToCoordinator,
    OperatorToCustody,
    OperatorToHost,
    OperatorToInvocation,
)
from jumar_schemas.channels.runner_coordinator import RunnerToCoordinator
from jumar_schemas.errors import Refused, io_refusal
from jumar_schemas.events import Event
from jumar_schemas.ports import Bridge, Slots
from jumar_schemas.reports import RequestKind

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from jumar.observation.observer import Observer

logging.getLogger("jumar").addHandler(logging.NullHandler())

STORES = {
    "admission": "jumar.admission.records",
    "inbox": "jumar.inbox",
    "coordinator": "jumar_actors.coordinator.actor",
    "host": "jumar_actors.host.actor",
    "invocation": "jumar_actors.invocation.actor",
    "custody": "jumar_actors.custody.actor",
    "work": "jumar.work.records",
    "work/codex/children": "jumar_actors.kernel.processes",
}
"""Each store, with the module that has its `MIGRATIONS`. By name, since the Work Core is imported only when used."""


@dataclass(frozen=True)
class Assembly:
    """A System, with the handles that only Jumar's own tools need."""

    system: System
    operator: Operator
    admission: Admission
    history: HostRecords
    supervisor: Supervisor
    sink: Sink[Event]


@asynccontextmanager
async def open(
    config: Config | None = None,
    *,
    on_question: Bridge | None = None,
    on_wait: Bridge | None = None,
    on_intervention: Bridge | None = None,
    on_event: Callable[[Event], object] | None = None,
    tracer_provider: "TracerProvider | None" = None,
    meter_provider: "MeterProvider | None" = None,
) -> AsyncIterator[System]:
    """Open a home, under asyncio or trio. Leaving the block interrupts what is still running.

    A bridge is an async callable that gets a `Request`, at least once, and returns the answer, or None to leave it
    open. `on_event` is a plain callable that gets progress on a thread of its own; events are dropped if it lags.
    The two providers are the host's own OpenTelemetry set-up; without them, the `OTEL_*` variables decide.
    """
    offered: dict[RequestKind, Bridge | None] = {
        "question": on_question,
        "wait": on_wait,
        "intervention": on_intervention,
    }
    bridges = {kind: bridge for kind, bridge in offered.items() if bridge is not None}
    config = Config() if config is None else config
    async with assemble(config, bridges, on_event, tracer_provider, meter_provider) as assembly:
        yield assembly.system


@asynccontextmanager
async def assemble(
    config: Config,
    bridges: dict[RequestKind, Bridge],
    on_event: Callable[[Event], object] | None = None,
    tracers: "TracerProvider | None" = None,
    meters: "MeterProvider | None" = None,
    slots: Slots | None = None,
) -> AsyncIterator[Assembly]:
    if not isinstance(config, Config):
        raise Refused("invalid_config", "jumar.open takes a jumar.Config.")
    if inspect.iscoroutinefunction(on_event):
        raise Refused("invalid_config", "on_event is called on a thread of its own, so it cannot be async. Use `def`.")
    async with AsyncExitStack() as stack:
        sink = Sink(on_event)
        stack.callback(sink.close)
        stack.push_async_callback(_to_the_end, sink.flush)
        observer = None
        if tracers or meters or wants_export("TRACES") or wants_export("METRICS"):
            observer = await in_thread(_observe, tracers, meters, sink)
            stack.push_async_callback(_to_the_end, observer.close)
        await stack.enter_async_context((pacer := Pacer()).running())
        try:
            with telemetry.reporting_to(observer.sink.emit if observer else None), pacer.inherited():
                assembly = await _start(stack, config, make_home(config), bridges, sink, slots)
        except OSError as error:
            raise io_refusal(error) from error
        if observer:
            observer.depths = assembly.supervisor.depths
        yield assembly


async def _start(
    stack: AsyncExitStack,
    config: Config,
    home: Path,
    bridges: dict[RequestKind, Bridge],
    sink: Sink[Event],
    slots: Slots | None,
) -> Assembly:
    await stack.enter_async_context(open_home(home, STORES))
    emit = sink.emit
    settings = read_settings(home)
    providers = Providers(settings.providers, str(settings.path))
    environment = Environment(providers.credentials)
    guest = stack.enter_context(Guest())
    resolver = records.Records(
        await stack.enter_async_context(open_store(home / "admission.db", *statements(records.MIGRATIONS)))
    )
    mail = inbox.StoredInbox(
        await stack.enter_async_context(open_store(home / "inbox.db", *statements(inbox.MIGRATIONS))),
        environment,
    )
    signer = resolver.signer
    life = Life(home / "owners")

    supervisor = Supervisor(emit, on_stopped=life.end)
    interpreter = supervisor.add("interpreter", lambda: Interpreter(signer))
    custody = supervisor.add("custody", lambda: Custody(home, signer, emit, environment))
    invocation = supervisor.add(
        "invocation", lambda: Invocation(home, signer, resolver, environment, config.max_agents, emit)
    )
    actions, workspaces = invocation.channel(HostToInvocation), custody.channel(HostToCustody)
    host = supervisor.add(
        "host",
        lambda: Host(
            home,
            guest,
            config.engine,
            actions,
            workspaces,
            resolver,
            environment,
            config.max_commands,
            emit,
            mail.is_cancelled,
            config.max_pause,
            slots,
        ),
    )
    peers = Peers(
        interpreter=interpreter.channel(CoordinatorToInterpreter),
        host=host.channel(CoordinatorToHost),
        invocation=invocation.channel(CoordinatorToInvocation),
        custody=custody.channel(CoordinatorToCustody),
        resolver=resolver,
        inbox=mail,
        bridges=bridges,
        engine=config.engine,
        emit=emit,
        crashes=lambda: supervisor.crashes,
    )
    coordinator = supervisor.add("coordinator", lambda: Coordinator(home, life, peers))
    await stack.enter_async_context(supervisor.running())

    history = host.channel(OperatorToHost)
    journal = invocation.channel(OperatorToInvocation)
    admission = Admission(
        home, config.engine, resolver, settings, providers, environment, history, emit, journal=journal
    )
    runner = Runner(coordinator.channel(RunnerToCoordinator), resolver)
    work = await stack.enter_async_context(work_core(home, guest, providers, environment))
    owners = Owners(
        admission=resolver,
        inbox=mail,
        coordinator=coordinator.channel(OperatorToCoordinator),
        host=history,
        invocation=journal,
        custody=custody.channel(OperatorToCustody),
    )
    system = System(runner, admission, owners, work)
    operator = Operator(home, owners, Works(home, lambda: system.work))
    return Assembly(system, operator, admission, history, supervisor, sink)


def _observe(tracers: "TracerProvider | None", meters: "MeterProvider | None", events: Sink[Event]) -> "Observer":
    from jumar.observation.observer import Observer

    return Observer(tracers, meters, events)


async def _to_the_end(work: Callable[[], None]) -> None:
    with anyio.CancelScope(shield=True):
        await in_thread(work)
