"""The Host actor: it owns each Delivery's thread, and runs at most one stretch of it at a time."""

import functools
import importlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from jumar_actors.host import log, printed
from jumar_actors.host.engines import create_engine
from jumar_actors.host.history import History
from jumar_actors.host.services import Services
from jumar_actors.kernel import processes, retirement, values
from jumar_actors.kernel.actor import Actor, Handlers
from jumar_actors.kernel.environment import Environment
from jumar_actors.kernel.files import remove_for_good
from jumar_actors.kernel.guest import Guest
from jumar_actors.kernel.store import Migrations, open_store, statements
from jumar_actors.kernel.tasks import in_thread
from jumar_schemas.activation import EngineKey
from jumar_schemas.channels import coordinator_host as channel
from jumar_schemas.channels.host_custody import Workspaces
from jumar_schemas.channels.host_invocation import Actions
from jumar_schemas.ending import Progress, Proposal, Retired
from jumar_schemas.errors import Refused
from jumar_schemas.events import Emit
from jumar_schemas.facts import Answered, Printed, Requested
from jumar_schemas.ports import Answer, Resolver, Slots
from jumar_schemas.reports import RequestKind

MIGRATIONS: Migrations = {1: (*log.TABLES, values.TABLE, processes.TABLE, retirement.TABLE)}


class Host(Actor):
    def __init__(
        self,
        home: Path,
        guest: Guest,
        engine: EngineKey,
        actions: Actions,
        workspaces: Workspaces,
        resolver: Resolver,
        environment: Environment,
        max_commands: int,
        emit: Emit,
        is_cancelled: Callable[[str], bool],
        max_pause: float,
        slots: Slots | None,
    ) -> None:
        super().__init__()
        self._home = home
        self._guest = guest
        self._max_commands = max_commands
        self._imported = False
        driver, packages = create_engine(engine, guest), home / "packages"
        self._with_processes = functools.partial(
            Services, driver, actions, workspaces, resolver, environment, packages, emit, is_cancelled, max_pause, slots
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._home / "host.db", self._guest, *statements(MIGRATIONS)) as self._store:
            self._services = self._with_processes(processes.Processes(self._store, self._max_commands))
            self._history = History(self._store, self._services.resolver, self._services.packages)
            yield

    def handlers(self) -> Handlers:
        return {
            channel.Start: self._start,
            channel.ResumeAction: lambda message: self._record(message, "question", message.answer),
            channel.ResumeWait: lambda message: self._record(message, "wait", message.answer),
            channel.Recover: self._recover,
            channel.Stop: self._stop,
            channel.InspectThread: self._inspect,
            channel.RetireThread: self._retire,
            **self._history.handlers(),
        }

    async def _start(self, message: channel.Start) -> Proposal | channel.Suspension:
        if message.plan.manifest.delivery != message.delivery:
            raise Refused("binding_mismatch", f"That is not the plan of {message.delivery}.")
        if not self._imported:
            # The template engine is slow to import, and a Runner that only inspects never needs it.
            await in_thread(importlib.import_module, "jumar_actors.host.stretch")
            self._imported = True
        from jumar_actors.host.stretch import run_stretch

        retirement.refuse_if_retired(self._store, message.delivery)
        await self._services.processes.reap(message.delivery)
        return await run_stretch(self._services, message, log.Log(self._store, message.delivery))

    async def _recover(self, message: channel.Recover) -> None:
        await self._record(message, "intervention", Answer({"recover": message.recover, "result": message.result}))

    async def _record(
        self, message: channel.ResumeAction | channel.ResumeWait | channel.Recover, kind: RequestKind, answer: Answer
    ) -> None:
        """The first answer to a request stands."""
        delivery, request = message.delivery, message.request
        asked = {fact.pending.request: fact.pending.kind for fact in log.read(self._store, delivery, Requested)}
        if asked.get(request) != kind:
            raise Refused("unknown_request", f"{delivery} has no {kind} with the id {request}.")
        if not any(fact.key == request for fact in log.read(self._store, delivery, Answered)):
            await log.append(self._store, delivery, Answered(request, answer))

    async def _stop(self, message: channel.Stop) -> None:
        await self.stop_jobs(message.delivery)
        await self._services.processes.reap(message.delivery)

    async def _inspect(self, message: channel.InspectThread) -> Progress:
        return log.progress(self._history.commits(message.delivery))

    async def _retire(self, message: channel.RetireThread) -> Retired:
        delivery = message.delivery
        remove = (lambda: self._remove_package(delivery)) if (self._services.packages / delivery).exists() else None
        deletions = log.retirement(delivery)
        return await retirement.retire(self._store, "host", delivery, message.authorization, deletions, remove)

    async def _remove_package(self, delivery: str) -> None:
        """That folder has the only copy of what a program printed before it was cut short."""
        packages = self._services.packages
        for key in log.unended(self._store, delivery):
            if output := printed.read(printed.place(packages, delivery, key)):
                await log.append(self._store, delivery, Printed(key, output))
        await in_thread(remove_for_good, packages / delivery)
