"""Builds the Work Core with its providers. Nothing is imported before it is needed."""

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from jumar_actors.kernel import telemetry
from jumar_actors.kernel.asyncio_bridge import AsyncioBridge
from jumar_actors.kernel.tasks import task_group
from jumar_actors.providers.registry import Providers
from jumar_actors.system.environment import Environment

if TYPE_CHECKING:
    from jumar.work import Provider, WorkCore
    from jumar.work.context import HomeDeliveries, ProviderContext

PROVIDERS = {
    "delivery": "jumar.work.providers.delivery:Deliveries",
    "subprocess": "jumar.work.providers.process:Subprocesses",
    "codex": "jumar.work.providers.codex:CodexThreads",
    "langgraph": "jumar.work.providers.graph:GraphThreads",
}
ENTRY_POINTS = "jumar.work_providers"
"""Where a layer above this one, such as the fleet, registers its own."""


@asynccontextmanager
async def work_core(
    home: Path, bridge: AsyncioBridge, agents: Providers, environment: Environment
) -> AsyncIterator[Callable[["HomeDeliveries"], "WorkCore"]]:
    """Gives the function that makes `system.work`."""
    async with task_group() as tasks, AsyncExitStack() as stack:
        is_open, tell = True, telemetry.port()

        def make(deliveries: "HomeDeliveries") -> "WorkCore":
            from importlib.metadata import distribution

            from jumar.work import WorkCore
            from jumar.work.context import ProviderContext
            from jumar.work.lifetime import Lifetime, closed

            if not is_open:
                raise closed()
            lifetime = Lifetime(home / "work.db", tasks)
            stack.push_async_callback(lifetime.close)
            core = WorkCore(lifetime, environment.redact, tell)
            registered = distribution("jumar").entry_points.select(group=ENTRY_POINTS)
            for key, adapter in (PROVIDERS | {each.name: each.value for each in registered}).items():
                context = ProviderContext(home / "work" / key, deliveries, bridge, agents, environment)
                core.register_provider(key, functools.partial(_load, adapter, context))
            return core

        try:
            yield make
        finally:
            is_open = False


def _load(adapter: str, context: "ProviderContext") -> "Provider":
    provider: Provider = resolve_name(adapter)(context)
    return provider
