"""The Host actor: it owns each Delivery's steps and their log, and has a child for each Delivery."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from jumar_actors.host import log
from jumar_actors.host.delivery import HostChild
from jumar_actors.host.history import HostHistory
from jumar_actors.host.parts import HostParts
from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.children import ToChild
from jumar_actors.storage import retirement, values
from jumar_actors.storage.store import Migrations, open_store, statements
from jumar_actors.system import processes
from jumar_schemas.base import Message
from jumar_schemas.channels.coordinator_host import CoordinatorToHost, InspectThread, ReadOrphans, ReadSleeps

MIGRATIONS: Migrations = {1: (*log.TABLES, values.TABLE, processes.TABLE, retirement.TABLE)}


class Host(Actor):
    def __init__(self, home: Path, parts: HostParts, max_commands: int) -> None:
        self._home = home
        self._parts = parts
        self._max_commands = max_commands

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._home / "host.db", *statements(MIGRATIONS)) as self._store:
            self._parts.processes = processes.Processes(self._store, self._max_commands)
            yield

    def child_for(self, message: Message[Any]) -> ToChild:
        if isinstance(message, CoordinatorToHost) and not isinstance(message, InspectThread | ReadOrphans | ReadSleeps):
            return ToChild(lambda: HostChild(self._store, self._parts, self.children), message.delivery)
        return ToChild(lambda: HostHistory(self._store, self._parts), message.delivery, None)
