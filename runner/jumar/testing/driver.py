"""Drives a case's Delivery until it ends or needs someone, asking the Director at each turn."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from jumar.config.values import Config
from jumar.factory.wiring import open_home
from jumar.system.home import Home
from jumar.testing.director import Response
from jumar_actors.kernel import fault_points
from jumar_actors.kernel.tasks import task_group
from jumar_actors.system.host_code import HostCode
from jumar_schemas.reports import Report, Request, RequestKind

DELIVERY = "case"


class Driver:
    def __init__(
        self,
        reach: Callable[[str], Awaitable[str | None]],
        respond: Callable[[RequestKind, str | None, bool], Awaitable[Response]],
    ) -> None:
        self._reach, self._respond = reach, respond
        self._is_to_cancel = anyio.Event()

    @asynccontextmanager
    async def opened(self, home: Path, functions: Mapping[str, Callable[..., object]]) -> AsyncIterator[Home]:
        fault_points.hook.set(self._at_work)
        kinds: tuple[RequestKind, ...] = ("question", "wait", "intervention")
        bridges, code = dict.fromkeys(kinds, self._answer), HostCode({"function": functions})
        async with open_home(Config(home=home, engine="native"), bridges, code=code) as opened:
            yield opened

    async def drive(self, home: Home) -> Report:
        async def cancel() -> None:
            await self._is_to_cancel.wait()
            await home.cancel(DELIVERY)

        async with task_group() as tasks:
            tasks.start_soon(cancel)
            report = await home.resume(DELIVERY)
            if not self._is_to_cancel.is_set():
                tasks.cancel_scope.cancel()
        return await home.inspect(DELIVERY) if self._is_to_cancel.is_set() else report

    async def _at_work(self, step: str) -> None:
        if await self._reach(step) == "cancel":
            self._is_to_cancel.set()
            await anyio.sleep_forever()

    async def _answer(self, request: Request) -> Any:
        if request.kind == "wait" and request.step:
            await self._at_work(request.step)
        response = await self._respond(request.kind, request.step, request.expires_at is not None)
        if response.lets_it_expire:
            await anyio.sleep_forever()
        return response.value
