"""Jumar's own providers of Executions, and the Work Core that has them. Nothing is imported before it is needed."""

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from jumar_actors.invocation.providers.registry import Providers
from jumar_actors.kernel.environment import Environment
from jumar_actors.kernel.guest import Guest
from jumar_actors.kernel.tasks import task_group

if TYPE_CHECKING:
    from jumar.system import System
    from jumar.work import Provider, WorkCore

ADAPTERS = {
    "delivery": "jumar.work_providers.delivery:Deliveries",
    "fleet": "jumar.work_providers.fleet:FleetDeliveries",
    "subprocess": "jumar.work_providers.process:Subprocesses",
    "codex": "jumar.work_providers.codex:CodexThreads",
    "langgraph": "jumar.work_providers.graph:GraphThreads",
}


@dataclass(frozen=True)
class Site:
    """What an adapter is made from."""

    folder: Path
    """Its own, in the home. It makes that when it first has something to keep."""
    system: "System"
    guest: Guest
    agents: Providers
    environment: Environment


@asynccontextmanager
async def work_core(
    home: Path, guest: Guest, agents: Providers, environment: Environment
) -> AsyncIterator[Callable[["System"], "WorkCore"]]:
    """Gives the function that makes `system.work`."""
    async with task_group() as tasks, AsyncExitStack() as stack:
        is_open = True

        def make(system: "System") -> "WorkCore":
            from jumar.work import WorkCore
            from jumar.work.lifetime import Lifetime, closed

            if not is_open:
                raise closed()
            lifetime = Lifetime(home / "work.db", tasks)
            stack.push_async_callback(lifetime.close)
            core = WorkCore(lifetime, environment.redact)
            for key, adapter in ADAPTERS.items():
                site = Site(home / "work" / key, system, guest, agents, environment)
                core.register_provider(key, functools.partial(_load, adapter, site))
            return core

        try:
            yield make
        finally:
            is_open = False


def _load(adapter: str, site: Site) -> "Provider":
    provider: Provider = resolve_name(adapter)(site)
    return provider
