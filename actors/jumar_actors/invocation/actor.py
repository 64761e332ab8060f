"""The Invocation actor: it owns the journal of agents, and has a child for each live attempt."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from jumar_actors.invocation import journal, pauses
from jumar_actors.invocation.attempt import AttemptChild
from jumar_actors.invocation.delivery import InvocationChild
from jumar_actors.invocation.history import InvocationHistory
from jumar_actors.invocation.shared import InvocationParts
from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.children import Handlers, ToChild
from jumar_actors.kernel.signing import Signer
from jumar_actors.providers.homes import Homes
from jumar_actors.providers.interface import ProviderServices
from jumar_actors.storage import retirement, values
from jumar_actors.storage.store import Migrations, open_store, statements
from jumar_actors.system import processes
from jumar_actors.system.environment import Environment
from jumar_actors.system.host_code import HostCode
from jumar_schemas.base import Message
from jumar_schemas.channels.coordinator_invocation import CancelActions, InspectActions, InspectPause, RetireActions
from jumar_schemas.channels.host_invocation import AbortActions, ContinueAction, OpenRealms, StartAction
from jumar_schemas.events import Emit
from jumar_schemas.ports import Resolver
from jumar_schemas.told import Messages

MIGRATIONS: Migrations = {
    1: (*journal.TABLES, values.TABLE, processes.TABLE, retirement.TABLE),
    2: (*pauses.TABLES, *journal.NUMBERED_ACTIVITY),
}


class Invocation(Actor):
    def __init__(
        self,
        home: Path,
        signer: Signer,
        resolver: Resolver,
        environment: Environment,
        max_agents: int,
        emit: Emit,
        messages: Messages,
        code: HostCode,
    ) -> None:
        self._home = home
        self._signer = signer
        self._resolver = resolver
        self._environment = environment
        self._max_agents = max_agents
        self._emit = emit
        self._messages = messages
        self._code = code

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._home / "invocation.db", *statements(MIGRATIONS)) as store:
            children = processes.Processes(store, self._max_agents)
            services = ProviderServices(self._resolver, children, Homes(self._home / "invocation"), self._code)
            self._shared = InvocationParts(store, services, self._signer, self._environment, self._emit, self._messages)
            yield

    def handlers(self) -> Handlers:
        return {
            OpenRealms: self._open_realms,
            InspectActions: lambda message: self._shared.journal.spent(message.delivery),
            InspectPause: lambda message: self._shared.journal.pause(message.delivery),
        }

    def child_for(self, message: Message[Any]) -> ToChild:
        match message:
            case StartAction() | ContinueAction():
                return ToChild(lambda: AttemptChild(self._shared), message.delivery, message.dispatch.attempt)
            case AbortActions() | CancelActions() | RetireActions():
                return ToChild(lambda: InvocationChild(self._shared, self.children), message.delivery)
        return ToChild(lambda: InvocationHistory(self._shared.store), message.delivery, None)

    def _open_realms(self, message: OpenRealms) -> None:
        with self._environment.of_running(message.delivery).in_use():
            for agent in message.agents:
                self._shared.provider(agent.provider).check(agent)
