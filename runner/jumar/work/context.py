"""What a Work provider is handed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from jumar_actors.kernel.asyncio_bridge import AsyncioBridge
from jumar_actors.providers.registry import Providers
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Activation
from jumar_schemas.history import Diff
from jumar_schemas.reports import Report


class HomeDeliveries(Protocol):
    async def activation(self, id: str) -> Activation: ...

    async def resume(self, id: str) -> Report: ...

    async def inspect(self, id: str) -> Report: ...

    async def cancel(self, id: str) -> Report: ...

    async def diff(self, id: str, *, limit: int) -> Diff: ...


@dataclass(frozen=True)
class ProviderContext:
    folder: Path
    """The provider's own folder in the home. The provider creates it when it first needs it."""
    deliveries: HomeDeliveries
    bridge: AsyncioBridge
    agents: Providers
    environment: Environment
