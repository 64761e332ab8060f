"""A Delivery on a fleet as an Execution. One that is ordered elsewhere begins anew there, and so is another."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from jumar.fleet.client import UNKNOWN, Fleet, FleetReport
from jumar.fleet.connection import Server, connect
from jumar.fleet.messages import FleetStanding
from jumar.work import Dispatch, Execution, Observation, Provider, Ref
from jumar.work.context import ProviderContext
from jumar.work.core import WorkCore
from jumar.work.providers import requests
from jumar.work.providers.delivery import observation_of
from jumar_schemas.errors import Refused

T = TypeVar("T")

KEY = "fleet"


class _Named(msgspec.Struct, frozen=True):
    id: str
    address: str | None = None
    namespace: str | None = None
    profile: str | None = None


class FleetDeliveries(Provider):
    supports_resume = True

    def __init__(self, context: ProviderContext) -> None:
        self._bridge = context.bridge
        self._fleets: dict[Server, Fleet] = {}

    async def locate(self, request: Mapping[str, Any]) -> Ref:
        named = requests.parse(KEY, request, _Named)

        async def find(fleet: Fleet) -> Ref:
            standing = await fleet.standing(named.id)
            server = {"address": fleet.address, "namespace": fleet.namespace, "profile": named.profile}
            metadata = {name: value for name, value in server.items() if value}
            metadata["title"] = requests.title(f"{named.id} of {standing.workflow}")
            uri = f"temporal://{fleet.address}/{quote(fleet.namespace, safe='')}"
            return Ref("WorkflowInstanceRef", KEY, f"{named.id}/{standing.execution}", uri, metadata)

        return await self._on(Server(named.address, named.namespace, named.profile), find)

    async def observe(self, execution: Execution) -> Observation:
        if (found := await self._while_current(execution, Fleet.look)) is None:
            return Observation("terminal", "abandoned", detail="it was ordered elsewhere, and can no longer publish")
        report = found.report
        if report.status == UNKNOWN and report.error:
            raise Refused(report.error.code, _server_of(execution).pointed(report.error.message))
        return observation_of(report, [Ref("WorkspaceRef", "git", found.standing.repo)], (found.standing.base,))

    async def resume(self, execution: Execution, request: Mapping[str, Any], dispatch: Dispatch) -> None:
        if request:
            raise requests.invalid(KEY, "it takes no value. Answer with: jumar answer ID --address HOST:PORT VALUE")
        await dispatch.begin()
        await self._while_current(execution, Fleet.resume)

    async def cancel(self, execution: Execution) -> None:
        await self._while_current(execution, Fleet.cancel)

    async def _while_current(
        self, execution: Execution, act: Callable[[Fleet, str], Awaitable[FleetReport]]
    ) -> FleetReport | None:
        """None if it has been ordered elsewhere."""
        delivery, _, number = execution.native.native_id.partition("/")

        async def run(fleet: Fleet) -> FleetReport | None:
            if (await fleet.standing(delivery)).execution != int(number):
                return None
            found = await act(fleet, delivery)
            return found if found.standing.execution == int(number) else None

        return await self._on(_server_of(execution), run)

    async def _on(self, server: Server, work: Callable[[Fleet], Awaitable[T]]) -> T:
        async def run(_: object) -> T:
            if server not in self._fleets:
                self._fleets[server] = Fleet(await connect(server))
            return await work(self._fleets[server])

        return await self._bridge.run(run)


async def attach(core: WorkCore, work: str, standing: FleetStanding, server: Server) -> None:
    """Record the Delivery's present run in that Work, as the child of the run before it."""
    runs: dict[int, str] = {}
    for each in await core.executions(work) if standing.execution > 1 else ():
        if each.provider == KEY and each.native.native_id.startswith(f"{standing.delivery}/"):
            runs[int(each.native.native_id.partition("/")[2])] = each.id
    if standing.execution not in runs:
        parent = runs[max(runs)] if runs else None
        await core.attach(work, KEY, {"id": standing.delivery, **server._asdict()}, parent=parent)
        if parent:
            await core.observe(parent)


def _server_of(execution: Execution) -> Server:
    return Server(*(execution.native.metadata.get(name) for name in Server._fields))
