"""What a Work provider is handed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from jumar_actors.kernel.asyncio_bridge import AsyncioBridge
from jumar_actors.providers.registry import Providers
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Activation
from jumar_schemas.reports import Report


class HomeDeliveries(Protocol):
    async def activation(self, id: str) -> Activation: ...

    async def resume(self, id: str) -> Report: ...

    async def inspect(self, id: str) -> Report: ...

    async def cancel(self, id: str) -> Report: ...


@dataclass(frozen=True)
class ProviderContext:
    folder: Path
    """Its own, in the home. It makes that when it first has something to keep."""
    deliveries: HomeDeliveries
    guest: AsyncioBridge
    agents: Providers
    environment: Environment
