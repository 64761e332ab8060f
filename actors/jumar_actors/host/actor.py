"""The Host actor: it owns each Delivery's steps and their log, and has a child for each Delivery."""

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from jumar_actors.host import log
from jumar_actors.host.delivery import HostChild
from jumar_actors.host.engines.base import Engine
from jumar_actors.host.history import HostHistory
from jumar_actors.host.parts import HostParts
from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.children import ToChild
from jumar_actors.storage import retirement, values
from jumar_actors.storage.store import Migrations, open_store, statements
from jumar_actors.system import processes
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import EngineKey
from jumar_schemas.base import Message
from jumar_schemas.channels.coordinator_host import CoordinatorToHost, InspectThread
from jumar_schemas.channels.host_custody import Workspaces
from jumar_schemas.channels.host_invocation import Actions
from jumar_schemas.events import Emit
from jumar_schemas.ports import Resolver, Slots

MIGRATIONS: Migrations = {1: (*log.TABLES, values.TABLE, processes.TABLE, retirement.TABLE)}


class Host(Actor):
    def __init__(
        self,
        home: Path,
        engines: Callable[[EngineKey], Engine],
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
        self._home = home
        self._max_commands = max_commands
        packages = home / "packages"
        self._with_processes = functools.partial(
            HostParts,
            engines,
            actions,
            workspaces,
            resolver,
            environment,
            packages,
            emit,
            is_cancelled,
            max_pause,
            slots,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._home / "host.db", *statements(MIGRATIONS)) as self._store:
            self._parts = self._with_processes(processes.Processes(self._store, self._max_commands))
            yield

    def child_for(self, message: Message[Any]) -> ToChild:
        store, parts = self._store, self._parts
        if isinstance(message, CoordinatorToHost) and not isinstance(message, InspectThread):
            return ToChild(lambda: HostChild(store, parts, self.children), message.delivery)
        return ToChild(lambda: HostHistory(store, parts.resolver, parts.packages), message.delivery, None)
