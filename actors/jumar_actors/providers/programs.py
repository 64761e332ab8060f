"""The Provider of every agent that is a program. An `Adapter` supplies what is particular to each."""

import functools

from jumar_actors.kernel.threads import in_thread
from jumar_actors.providers import registry
from jumar_actors.providers.catalog import entry_of
from jumar_actors.providers.conversation import Conversation
from jumar_actors.providers.credentials import Realm, hiding_for
from jumar_actors.providers.homes import scrub
from jumar_actors.providers.interface import AgentProvider, AgentTurn, PlayTurn, ProviderServices
from jumar_actors.providers.steering import Interrupted
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Agent
from jumar_schemas.channels.host_invocation import Outcome


class ProgramProvider(AgentProvider):
    def open(self, agent: Agent) -> PlayTurn:
        return functools.partial(self._play, registry.open_realm(agent))

    def hiding(self, environment: Environment, agent: Agent) -> Environment:
        return hiding_for(environment.also_hiding(registry.credentials_of(agent)), *registry.frozen_setup(agent))

    async def clear_up(self, delivery: str, attempt: str, session: str, environment: Environment) -> None:
        await self._services.processes.reap(delivery, attempt)
        await in_thread(scrub, self._services.homes.of_session(delivery, session), environment.secrets())

    async def _play(self, realm: Realm, turn: AgentTurn) -> Outcome:
        agent, now = turn.dispatch.agent, realm.describe_program()
        if agent.program and now != (turn.progress.changed_program or agent.program):
            turn.progress.changed_program = now
            how = "was changed" if now.path == agent.program.path else f"is gone, and {now.path} runs in its place"
            turn.warn(f"Since this Delivery was admitted, the {agent.provider} program {agent.program.path} {how}.")
        while True:
            try:
                return await Conversation(turn, realm, self._services).run()
            except Interrupted:
                turn.note("Its program takes no message while it works, so it is interrupted and resumed.")
                turn.was_interrupted = True


def make_provider(key: str, services: ProviderServices) -> AgentProvider:
    entry = entry_of(key)
    kind: type[AgentProvider] = ProgramProvider if entry.starts_program else registry.load(entry)
    return kind(services)
