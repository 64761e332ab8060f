"""One worker process: a Runner on its own home, and the pollers that bring it work. Needs asyncio."""

import asyncio
import fcntl
import re
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import (
    FixedSizeSlotSupplier,
    PollerBehaviorSimpleMaximum,
    UnsandboxedWorkflowRunner,
    Worker,
    WorkerTuner,
)

from jumar.config.values import Config, make_home
from jumar.factory.wiring import open_home
from jumar.fleet import connection, messages
from jumar.fleet.flow import HEARTBEAT_TIMEOUT, DeliveryFlow, WorkerRequestFlow
from jumar.fleet.holder import Holder
from jumar.fleet.slots import IntakeSlots, WorkerSlots
from jumar.scheduler import Scope
from jumar_actors.kernel.syncing import sync_path
from jumar_actors.kernel.tasks import task_group
from jumar_actors.storage.files import try_lock
from jumar_schemas.errors import Refused
from jumar_schemas.events import Event

WATCH_SECONDS = 15
SHUTDOWN_SECONDS = 10
MAX_CACHED = 200
MAX_OWN_TURNS = 10_000
"""These wait for a slot inside the worker, so that a cancellation never queues behind them."""


async def serve(
    server: connection.Server,
    queue: str,
    config: Config,
    slots: int,
    stops: AsyncIterator[object],
    log: Callable[[str], None],
    drain: float | None = None,
) -> str:
    """The first of `stops` drains, and a second interrupts. Gives the worker's name.

    With `drain`, only the steps that are running may end, and within so many seconds.
    """

    def log_event(event: Event) -> None:
        if event.kind == "notice":
            log(f"{event.delivery}: {event.text}")
        elif pause := event.paused:
            until = f"{pause.until.astimezone():%Y-%m-%d %H:%M:%S}"
            log(f"{event.delivery}: {pause.step} is paused until {until}: {event.text}")

    client, free = await connection.connect(server), WorkerSlots(slots)
    await _check_namespace(client)
    connection.forget_settings()
    with _worker_name(folder := make_home(config)) as name:
        async with open_home(config, {}, log_event, slots=free) as home, task_group() as polling:
            async with task_group() as turns:
                holder = Holder(name, home, client, turns, free, log)
                intake, own, flows = pollers = _pollers(client, queue, name, holder, free)
                for poller in pollers:
                    polling.start_soon(_poll, poller)
                # Temporal sends each turn that was lost with this worker again, so orphans are left to it.
                home.scheduler.begin(Scope(lambda each: each.cause in ("answered", "due"), start_turn=holder.wake))
                polling.start_soon(_watch, client, log)
                address = connection.address_of(client)
                log(f"The worker {name} runs {slots} at a time from {queue} at {address}. Its home is {folder}.")
                await anext(stops)
                home.scheduler.stop()
                log("Draining: it starts no more, and lets what runs finish. Stop it again to interrupt that.")

                async def stop_after(event: Callable[[], Awaitable[object]]) -> None:
                    await event()
                    turns.cancel_scope.cancel()

                turns.start_soon(stop_after, holder.drain)
                if drain is not None:
                    turns.start_soon(stop_after, lambda: home.drain(drain))
                turns.start_soon(stop_after, lambda: anext(stops))
                polling.start_soon(intake.shutdown)
            # The home has every fact, so a server that is away need not be waited for.
            with anyio.move_on_after(SHUTDOWN_SECONDS):
                await asyncio.gather(intake.shutdown(), own.shutdown())
                await _wait_for_outcomes(client, holder.drained)
                await flows.shutdown()
            polling.cancel_scope.cancel()
    return name


@contextmanager
def _worker_name(home: Path) -> Iterator[str]:
    """The name is stored in the home, which has the Deliveries. Only one process at a time may use it."""
    with open(home / "worker", "a+") as file:
        if not try_lock(file.fileno(), fcntl.LOCK_EX):
            raise Refused("busy", f"Another worker has the home {home}. Give each its own JUMAR_HOME.")
        file.seek(0)
        if not (name := file.read().strip()):
            host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])[:40]
            print(name := f"{host}-{secrets.token_hex(4)}", file=file, flush=True)
            sync_path(home / "worker")
            sync_path(home)
        yield name


def _pollers(
    client: Client, queue: str, name: str, holder: Holder, slots: WorkerSlots
) -> tuple[Worker, Worker, Worker]:
    """New Deliveries, those that this worker holds, and the workflows of all. A drain ends them in that order."""
    common: dict[str, Any] = {
        "identity": name,
        "build_id": f"jumar-{version('jumar')}",  # or every module that is loaded would be hashed
        "workflow_runner": UnsandboxedWorkflowRunner(),
        "max_concurrent_workflow_tasks": 16,
        "sticky_queue_schedule_to_start_timeout": timedelta(seconds=2),
        "workflow_task_poller_behavior": PollerBehaviorSimpleMaximum(2),
        "activity_task_poller_behavior": PollerBehaviorSimpleMaximum(2),
        "max_heartbeat_throttle_interval": HEARTBEAT_TIMEOUT / 3,
        "graceful_shutdown_timeout": timedelta(days=365),
    }
    unused = FixedSizeSlotSupplier(2)
    tuner = WorkerTuner.create_composite(
        workflow_supplier=unused,
        activity_supplier=IntakeSlots(slots),
        local_activity_supplier=unused,
        nexus_supplier=unused,
    )
    intake: dict[str, Any] = common | {"tuner": tuner, "max_concurrent_workflow_tasks": None}
    return (
        Worker(client, task_queue=queue, activities=[holder.first_turn], **intake),
        Worker(
            client,
            task_queue=messages.own_queue(name),
            workflows=[WorkerRequestFlow],
            activities=[holder.turn, holder.reply],
            max_concurrent_activities=MAX_OWN_TURNS,
            **common,
        ),
        Worker(
            client,
            task_queue=queue,
            workflows=[DeliveryFlow],
            activities=[holder.revoke],
            no_remote_activities=True,
            max_cached_workflows=MAX_CACHED,
            **common,
        ),
    )


async def _poll(poller: Worker) -> None:
    try:
        await poller.run()
    except RuntimeError as error:
        why = f"The Temporal server will not serve this worker: {error.__cause__ or error}. Its Deliveries can go on "
        raise Refused("server_refused", why + "once that is fixed and it is started again.") from None


async def _check_namespace(client: Client) -> None:
    with connection.reaching(client):
        request = DescribeNamespaceRequest(namespace=client.namespace)
        await client.workflow_service.describe_namespace(request, timeout=connection.RPC_TIMEOUT)


async def _watch(client: Client, log: Callable[[str], None]) -> None:
    """Logs when the server is lost and when it is back, since the pollers retry silently."""
    was_away = False
    while True:
        await anyio.sleep(WATCH_SECONDS)
        try:
            await _check_namespace(client)
            is_away, news = False, "The Temporal server is back."
        except Refused as refusal:
            is_away, news = True, f"{refusal} What runs goes on, and is reported when the server is back."
        if is_away != was_away:
            log(news)
        was_away = is_away


async def _wait_for_outcomes(client: Client, deliveries: set[str]) -> None:
    """If this is the last worker, no other would take the last outcomes into their workflows."""
    for delivery in deliveries:
        handle = client.get_workflow_handle(messages.workflow_id(delivery))
        with suppress(RPCError):
            while (await handle.describe()).raw_description.HasField("pending_workflow_task"):
                await anyio.sleep(0.05)
