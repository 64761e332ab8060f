"""JSON-RPC 2.0 with a child process.

Messages are read and handled, in order, by the task that waits for something. So whatever a handler raises reaches that
task, and there is no reader that could die unnoticed.
"""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

from jumar_actors.kernel.tasks import task_group
from jumar_actors.providers.errors import AgentError, Unavailable
from jumar_actors.providers.link import Link, open_link
from jumar_actors.system.processes import ChildProcess

METHOD_NOT_FOUND = -32601

Handler: TypeAlias = Callable[[str, Any], Awaitable[Any]]
"""Takes the peer's method and params. What it returns answers a request; None says that there is no such method."""


class RpcError(AgentError):
    """The program refused a request."""

    def __init__(self, method: str, error: Any) -> None:
        fields = error if isinstance(error, dict) else {}
        self.code = fields.get("code")
        self.reason = f"{fields.get('message', error)} {fields.get('data') or ''}".strip()
        super().__init__(f"The agent's program refused {method}: {self.reason}", retryable=False)


async def ignore(method: str, params: Any) -> None:
    """The handler for a caller that no longer listens."""


class Peer:
    def __init__(self, link: Link, handler: Handler) -> None:
        self.link = link
        self.handler = handler
        self._last_id = 0

    async def request(self, method: str, params: Any = None) -> Any:
        """One at a time, and never from a handler."""
        number = self._last_id = self._last_id + 1
        async with task_group() as tasks:
            # Beside the reading, or two long messages that cross would block each other.
            tasks.start_soon(self._send, {"id": number, "method": method, "params": params})
            while "method" in (message := await self.link.receive()) or message.get("id") != number:
                await self._handle(message)
        if "error" in message:
            raise RpcError(method, message["error"])
        return message.get("result")

    async def post(self, method: str, params: Any) -> None:
        """A request whose reply is dropped."""
        self._last_id += 1
        await self._send({"id": self._last_id, "method": method, "params": params})

    async def notify(self, method: str, params: Any = None) -> None:
        await self._send({"method": method} if params is None else {"method": method, "params": params})

    async def until(self, done: Callable[[], object]) -> None:
        while not done():
            await self._handle(await self.link.receive())

    async def _handle(self, message: dict[str, Any]) -> None:
        if not isinstance(message.get("method"), str):
            return
        result = await self.handler(message["method"], message.get("params"))
        if "id" in message:
            unknown = {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
            await self._send({"id": message["id"], **(unknown if result is None else {"result": result})})

    async def _send(self, message: dict[str, Any]) -> None:
        await self.link.send({"jsonrpc": "2.0", **message})


@asynccontextmanager
async def connect(child: ChildProcess, handler: Handler = ignore, *, framed: bool = False) -> AsyncIterator[Peer]:
    async with open_link(child, framed=framed) as link:
        yield Peer(link, handler)


async def resumed(request: Awaitable[object], program: str, lost: re.Pattern[str]) -> bool:
    """Waits for a request to resume a session. False if its refusal says that the session is `lost`."""
    try:
        await request
    except RpcError as error:
        if lost.search(error.reason):
            return False
        raise Unavailable(f"{program} cannot open its session now: {error.reason}", "outage") from None
    return True
