"""Builds a Runner: it picks each part by exact key, wires the channels, and publishes it only if all have started."""

import functools
import inspect
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from jumar.admission import records as admission_store
from jumar.admission.admit import Admission
from jumar.config.settings import read_settings
from jumar.config.values import Config, make_home
from jumar.factory.work_core import work_core
from jumar.history.listing import prunable
from jumar.history.owners import Owners
from jumar.history.reader import History
from jumar.inbox import store as inbox_store
from jumar.inbox.messages import StoredMessages
from jumar.inbox.outbox import Outbox
from jumar.notify.notifier import Notifier
from jumar.observation import announcing
from jumar.observation.census import Census
from jumar.observation.switch import wants_export
from jumar.prune.pruner import Pruner
from jumar.prune.works import Works
from jumar.runner import Runner
from jumar.scheduler import Scheduler, Scope
from jumar.system.home import Home
from jumar.system.public import Parts, System
from jumar_actors.coordinator.actor import Coordinator
from jumar_actors.coordinator.peers import Peers
from jumar_actors.custody.actor import Custody
from jumar_actors.host.actor import Host
from jumar_actors.host.engines import create_engine
from jumar_actors.host.parts import HostParts
from jumar_actors.interpreter.actor import Interpreter
from jumar_actors.invocation.actor import Invocation
from jumar_actors.kernel import telemetry
from jumar_actors.kernel.asyncio_bridge import AsyncioBridge
from jumar_actors.kernel.background import background
from jumar_actors.kernel.drain import Drain
from jumar_actors.kernel.sink import Sink
from jumar_actors.kernel.supervisor import Supervisor
from jumar_actors.kernel.tasks import cleaning_up
from jumar_actors.kernel.threads import in_thread
from jumar_actors.providers.checks import check_host_code
from jumar_actors.providers.registry import Providers
from jumar_actors.storage.formats import hold_home
from jumar_actors.storage.store import open_store, statements
from jumar_actors.storage.throttle import WriteThrottle
from jumar_actors.system.environment import Environment, EnvironmentSource
from jumar_actors.system.host_code import HostCode
from jumar_actors.system.owner_lock import OwnerLock
from jumar_schemas.agents import HostAgent
from jumar_schemas.channels.coordinator_custody import CoordinatorToCustody
from jumar_schemas.channels.coordinator_host import CoordinatorToHost
from jumar_schemas.channels.coordinator_interpreter import CoordinatorToInterpreter
from jumar_schemas.channels.coordinator_invocation import CoordinatorToInvocation
from jumar_schemas.channels.host_custody import HostToCustody
from jumar_schemas.channels.host_invocation import HostToInvocation
from jumar_schemas.channels.records import HistoryToCoordinator, HistoryToCustody, HistoryToHost, HistoryToInvocation
from jumar_schemas.channels.runner_coordinator import RunnerToCoordinator
from jumar_schemas.channels.scheduler_coordinator import SchedulerToCoordinator
from jumar_schemas.errors import Refused, io_refusal
from jumar_schemas.events import Event
from jumar_schemas.ports import Bridge, Slots
from jumar_schemas.reports import RequestKind

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from jumar.observation.observer import Observer

logging.getLogger("jumar").addHandler(logging.NullHandler())

CANCEL_GRACE = 5.0
"""Seconds that a cancellation whose caller has left still gets when the home is closed."""
STORES = {
    "admission": "jumar.admission.records",
    "inbox": "jumar.inbox.store",
    "coordinator": "jumar_actors.coordinator.actor",
    "host": "jumar_actors.host.actor",
    "invocation": "jumar_actors.invocation.actor",
    "custody": "jumar_actors.custody.actor",
    "work": "jumar.work.records",
    "work/codex/children": "jumar_actors.system.processes",
}
"""Each store, with the module that has its `MIGRATIONS`. By name, since the Work Core is imported only when used."""


@asynccontextmanager
async def open(
    config: Config | None = None,
    *,
    drive: bool = False,
    drain: float = 0,
    on_question: Bridge | None = None,
    on_wait: Bridge | None = None,
    on_intervention: Bridge | None = None,
    on_event: Callable[[Event], object] | None = None,
    tracer_provider: "TracerProvider | None" = None,
    meter_provider: "MeterProvider | None" = None,
    environment: EnvironmentSource | None = None,
    functions: Mapping[str, Callable[..., object]] | None = None,
    tools: Mapping[str, Callable[..., object]] | None = None,
    providers: Mapping[str, HostAgent] | None = None,
) -> AsyncIterator[System]:
    """Open a home, under asyncio or trio. Leaving the block interrupts what is still running.

    Before that, steps that are running get `drain` seconds to end, and no other starts.

    With `drive`, the System carries on every Delivery in the home that can go on: admitted, answered, due or orphaned.

    A bridge is an async callable that gets a `Request`, at least once, and returns the answer, or None to leave it
    open. `on_event` is a plain callable that gets progress on a thread of its own; events are dropped if it lags.
    The two providers are the host's own OpenTelemetry set-up; without them, the `OTEL_*` variables decide.

    `environment` gets a Delivery's labels at each launch, and returns its variables, in place of `os.environ`.

    `functions`, `tools` and `providers` are the host's own code, each by `NAME` or `NAME@VERSION`. Admission freezes
    the version that is listed last, and a process that lacks it leaves the Delivery alone.
    """
    if isinstance(drain, bool) or not isinstance(drain, int | float) or not drain >= 0:
        raise Refused("invalid_config", f"drain takes a number of seconds, at least 0, and not {drain!r}.")
    given: dict[RequestKind, Bridge | None] = {
        "question": on_question,
        "wait": on_wait,
        "intervention": on_intervention,
    }
    bridges = {kind: bridge for kind, bridge in given.items() if bridge is not None}
    code = HostCode({"function": functions, "tool": tools, "provider": providers}, environment)
    check_host_code(code)
    async with open_home(config, bridges, on_event, tracer_provider, meter_provider, code=code) as home:
        if drive:
            home.scheduler.begin(Scope())
        try:
            yield home
        finally:
            if drain:
                with anyio.move_on_after(drain, shield=True):  # a host often leaves by cancelling the block
                    await home.drain(drain)


@asynccontextmanager
async def open_home(
    config: Config | None = None,
    bridges: Mapping[RequestKind, Bridge] = {},
    on_event: Callable[[Event], object] | None = None,
    tracers: "TracerProvider | None" = None,
    meters: "MeterProvider | None" = None,
    slots: Slots | None = None,
    code: HostCode | None = None,
) -> AsyncIterator[Home]:
    """The one way in, for `open` and for Jumar's own clients."""
    config = Config() if config is None else config
    if not isinstance(config, Config):
        raise Refused("invalid_config", "jumar.open takes a jumar.Config.")
    if inspect.iscoroutinefunction(on_event):
        raise Refused("invalid_config", "on_event is called on a thread of its own, so it cannot be async. Use `def`.")
    async with AsyncExitStack() as stack:
        sink = Sink(on_event)
        stack.callback(sink.close)
        stack.push_async_callback(_finish_in_thread, sink.flush)
        observer = None
        if tracers or meters or wants_export("TRACES") or wants_export("METRICS"):
            observer = await in_thread(_observe, tracers, meters, sink)
            stack.push_async_callback(_finish_in_thread, observer.close)
        await stack.enter_async_context((throttle := WriteThrottle()).running())
        try:
            with telemetry.reporting_to(observer.sink.emit if observer else None), throttle.inherited():
                is_metered = bool(observer and observer.has_metrics)
                home = await _start(
                    stack, config, make_home(config), bridges, sink, slots, code or HostCode(), is_metered=is_metered
                )
        except OSError as error:
            raise io_refusal(error) from error
        if observer:
            observer.depths = home.supervisor.depths
        yield home


async def _start(
    stack: AsyncExitStack,
    config: Config,
    home: Path,
    bridges: Mapping[RequestKind, Bridge],
    sink: Sink[Event],
    slots: Slots | None,
    code: HostCode,
    *,
    is_metered: bool,
) -> Home:
    """Each part needs only those above it. The stack stops them in the reverse order."""
    enter = stack.enter_async_context

    # What the actors share.
    await enter(hold_home(home, STORES))
    settings = read_settings(home)
    providers = Providers(settings.providers, str(settings.path), code.names("provider"))
    environment = Environment(providers.credentials, code.environment)
    asyncio_bridge = stack.enter_context(AsyncioBridge())
    admission_db = await enter(open_store(home / "admission.db", *statements(admission_store.MIGRATIONS)))
    inbox_db = await enter(open_store(home / "inbox.db", *statements(inbox_store.MIGRATIONS)))
    records = admission_store.Records(admission_db)
    inbox = inbox_store.StoredInbox(inbox_db, lambda id: environment.for_blanking(records.activation(id).manifest))
    log_lines, census = Sink(announcing.write), Census()
    stack.callback(log_lines.close)
    stack.push_async_callback(_finish_in_thread, log_lines.flush)
    announcer = announcing.Announcer(sink.emit, records, log_lines, census.wake)
    emit = announcer.emit
    engines = functools.cache(lambda key: create_engine(key, asyncio_bridge))
    engines(config.engine)  # one that cannot start fails here, before a Runner is published
    signer, owner_lock = records.signer, OwnerLock(home / "owners")
    messages, notifier = StoredMessages(inbox_db), None
    if settings.notify:
        notifier = Notifier(settings.notify, Outbox(inbox_db), records, owner_lock, environment, emit)
        emit = notifier.emit
        stack.callback(notifier.watcher.end)

    # The actors. Each gets only the channels that it may use.
    drain = Drain()
    supervisor = Supervisor(emit, on_stopped=owner_lock.end)
    interpreter = supervisor.add("interpreter", lambda: Interpreter(signer))
    custody = supervisor.add("custody", lambda: Custody(home, signer, emit, environment))
    invocation = supervisor.add(
        "invocation", lambda: Invocation(home, signer, records, environment, config.max_agents, emit, messages, code)
    )
    actions, workspaces = invocation.channel(HostToInvocation), custody.channel(HostToCustody)
    packages, max_pause, asleep = home / "packages", config.max_pause, Counter[str]()

    def make_host() -> Host:
        parts = HostParts(
            engines,
            actions,
            workspaces,
            records,
            environment,
            packages,
            emit,
            inbox.is_cancelled,
            max_pause,
            slots,
            messages,
            code,
            drain=drain,
            asleep=asleep,
        )
        return Host(home, parts, config.max_commands)

    host = supervisor.add("host", make_host)
    peers = Peers(
        interpreter=interpreter.channel(CoordinatorToInterpreter),
        host=host.channel(CoordinatorToHost),
        invocation=invocation.channel(CoordinatorToInvocation),
        custody=custody.channel(CoordinatorToCustody),
        resolver=records,
        inbox=inbox,
        bridges=bridges,
        emit=emit,
        drain=drain,
        on_stop=announcer.stopped,
        code=code,
        crashes=lambda: supervisor.crashes,
    )
    coordinator = supervisor.add("coordinator", lambda: Coordinator(home, owner_lock, peers))
    await enter(supervisor.running())

    # The operations on them.
    steps, journal = host.channel(HistoryToHost), invocation.channel(HistoryToInvocation)
    readers = (coordinator.channel(HistoryToCoordinator), steps, journal, custody.channel(HistoryToCustody))
    admission = Admission(
        home, config.engine, records, settings, providers, environment, steps, emit, journal, code, messages
    )
    lifecycle, throttle = coordinator.channel(RunnerToCoordinator), WriteThrottle.current()
    if notifier:
        await notifier.begin(lifecycle)
    cancellations = await enter(background(CANCEL_GRACE))
    runner_for = functools.cache(
        lambda engine: Runner(notifier or lifecycle, records, engine, throttle, drain, cancellations)
    )
    make_work = await enter(work_core(home, asyncio_bridge, providers, environment))
    owners = Owners(records, inbox, *readers, inbox_db)
    works = Works(home, lambda: opened.work, lambda delivery: opened.admitted_at(delivery))
    pruner = Pruner(home, records, (inbox_db, admission_db), *readers, works, functools.partial(prunable, owners))
    scheduler = Scheduler(lambda: opened, coordinator.channel(SchedulerToCoordinator), peers.carried, asleep, emit)
    parts = Parts(
        admission, runner_for, inbox, History(owners), pruner, lambda: make_work(opened), scheduler, works, notifier
    )
    opened: Home = Home(parts, sink, supervisor, drain)
    if is_metered and (tell := telemetry.port()):
        await enter(census.running(tell, parts.history.counts, parts.history.oldest_request))
    await enter(scheduler.running())
    return opened


def without_keys(*more: str) -> Environment:
    """The default home's view of the environment, for a client that opens no store. `more` are further secrets."""
    settings = read_settings(make_home(Config()))
    return Environment((*Providers(settings.providers, str(settings.path)).credentials, *more))


def _observe(tracers: "TracerProvider | None", meters: "MeterProvider | None", events: Sink[Event]) -> "Observer":
    from jumar.observation.observer import Observer

    return Observer(tracers, meters, events)


async def _finish_in_thread(work: Callable[[], None]) -> None:
    with cleaning_up():
        await in_thread(work)
