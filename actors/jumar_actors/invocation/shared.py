"""What Invocation hands to each of its children."""

import functools

from jumar_actors.invocation.journal import Journal
from jumar_actors.kernel.signing import Signer
from jumar_actors.providers.interface import ProviderServices
from jumar_actors.providers.programs import make_provider
from jumar_actors.storage.store import Store
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Agent
from jumar_schemas.events import Emit
from jumar_schemas.told import Messages


class InvocationParts:
    def __init__(
        self,
        store: Store,
        services: ProviderServices,
        signer: Signer,
        environment: Environment,
        emit: Emit,
        messages: Messages,
    ) -> None:
        self.store = store
        self.journal = Journal(store)
        self.services = services
        self.signer = signer
        self.environment = environment
        self.emit = emit
        self.messages = messages
        self.provider = functools.cache(lambda key: make_provider(key, services))

    def hiding(self, delivery: str, agent: Agent) -> Environment:
        with (own := self.environment.of_running(delivery)).in_use():
            return self.provider(agent.provider).hiding(own, agent)

    async def clear_up(self, delivery: str, attempt: str, agent: Agent, session: str) -> None:
        await self.provider(agent.provider).clear_up(delivery, attempt, session, self.hiding(delivery, agent))
