"""What Invocation hands to each of its children."""

from dataclasses import dataclass

from jumar_actors.invocation.journal import Journal
from jumar_actors.kernel.signing import Signer
from jumar_actors.kernel.threads import in_thread
from jumar_actors.providers.homes import Homes, scrub
from jumar_actors.providers.registry import SCRIPT, hiding
from jumar_actors.providers.script import ScriptProvider
from jumar_actors.storage.store import Store
from jumar_actors.system import processes
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Agent
from jumar_schemas.events import Emit


@dataclass
class InvocationParts:
    store: Store
    journal: Journal
    processes: processes.Processes
    homes: Homes
    signer: Signer
    player: ScriptProvider
    environment: Environment
    for_scripts: Environment
    """Made anew when a Delivery starts or resumes, since reading the environment costs more than a scripted turn."""
    emit: Emit

    def hiding(self, agent: Agent) -> Environment:
        return self.for_scripts if agent.provider == SCRIPT else hiding(self.environment, agent)

    async def clear_up(self, delivery: str, attempt: str, agent: Agent, session: str) -> None:
        """Do what a turn that was cut short could not."""
        if agent.provider != SCRIPT:
            await self.processes.reap(delivery, attempt)
            await in_thread(scrub, self.homes.of_session(delivery, session), self.hiding(agent).secrets())
