"""JSON-RPC 2.0 with a child process, one message to a line.

Messages are read and handled, in order, by the task that waits for a reply. So whatever a handler raises reaches that
task, and there is no reader that could die unnoticed.
"""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias

import anyio
import msgspec
from anyio.streams.buffered import BufferedByteReceiveStream

from jumar_actors.invocation.providers.base import AgentError
from jumar_actors.kernel.processes import Child
from jumar_actors.kernel.tasks import task_group

MAX_LINE_BYTES = 256 * 1024 * 1024
STDERR_TAIL_BYTES = 4096
EXIT_GRACE = 3.0
METHOD_NOT_FOUND = -32601

Handler: TypeAlias = Callable[[str, Any], Awaitable[Any]]
"""Takes the peer's method and params. What it returns answers a request; None says that there is no such method."""

_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


class RpcError(AgentError):
    """The program refused a request."""

    def __init__(self, method: str, error: Any) -> None:
        why = error.get("message", error) if isinstance(error, dict) else error
        super().__init__(f"The agent's program refused {method}: {why}", retryable=False)


class Peer:
    def __init__(self, child: Child, handler: Handler) -> None:
        self._child = child
        self._handler = handler
        self._lines = BufferedByteReceiveStream(child.stdout)
        self._sending = anyio.Lock()
        self._last_id = 0
        self._stderr = b""
        self._stderr_ended = anyio.Event()

    async def request(self, method: str, params: Any = None) -> Any:
        """One at a time."""
        self._last_id += 1
        async with task_group() as tasks:
            # Beside the reading, or two long lines that cross would block each other.
            tasks.start_soon(self._send, {"id": self._last_id, "method": method, "params": params})
            while "method" in (message := await self._receive()) or message.get("id") != self._last_id:
                await self._handle(message)
        if "error" in message:
            raise RpcError(method, message["error"])
        return message.get("result")

    async def part(self, method: str) -> None:
        """Give the program a moment to store its session, by a request whose outcome does not matter."""

        async def ignore(method: str, params: Any) -> None:
            pass

        self._handler = ignore
        with anyio.move_on_after(EXIT_GRACE), suppress(AgentError):
            await self.request(method)

    async def _handle(self, message: dict[str, Any]) -> None:
        if "method" not in message:
            return
        try:
            result = await self._handler(message["method"], message.get("params"))
        except msgspec.ValidationError as error:
            why = f"The agent's program sent a {message['method']} that Jumar cannot read ({error}). Check its version."
            raise AgentError(why, retryable=False) from error
        if "id" in message:
            unknown = {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
            await self._send({"id": message["id"], **(unknown if result is None else {"result": result})})

    async def _send(self, message: dict[str, Any]) -> None:
        # If the program has gone, the reading finds that out, and why.
        async with self._sending:
            with suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                await self._child.stdin.send(msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n")

    async def _receive(self) -> dict[str, Any]:
        while True:
            try:
                line = await self._lines.receive_until(b"\n", MAX_LINE_BYTES)
            except anyio.DelimiterNotFound:
                why = f"The agent's program sent a line of more than {MAX_LINE_BYTES >> 20} MiB."
                raise AgentError(why, retryable=True) from None
            except (anyio.IncompleteRead, anyio.BrokenResourceError):
                raise await self._death() from None
            if isinstance(message := _decode(line), dict):
                return message

    async def _death(self) -> AgentError:
        with anyio.move_on_after(EXIT_GRACE):
            await self._stderr_ended.wait()
            await self._child.process.wait()
        code = self._child.process.returncode
        how = "closed its output" if code is None else f"got signal {-code}" if code < 0 else f"exited with {code}"
        said = self._stderr.decode(errors="replace").strip()
        return AgentError(f"The agent's program {how} before it finished. {said}".strip(), retryable=True)

    async def _keep_stderr(self) -> None:
        async for chunk in self._child.stderr:
            self._stderr += chunk
            if len(self._stderr) > STDERR_TAIL_BYTES:
                # Whole words only: half of a credential would not be redacted.
                self._stderr = re.sub(rb"\A\S*", b"", self._stderr[-STDERR_TAIL_BYTES:])
        self._stderr_ended.set()

    async def _watch(self) -> None:
        """What the program started may hold its output open after it has died."""
        await self._child.process.wait()
        await self._child.kill()


@asynccontextmanager
async def connect(child: Child, handler: Handler) -> AsyncIterator[Peer]:
    peer = Peer(child, handler)
    async with task_group() as tasks:
        tasks.start_soon(peer._keep_stderr)
        tasks.start_soon(peer._watch)
        yield peer
        tasks.cancel_scope.cancel()


def _decode(line: bytes) -> Any:
    """None for a line that is no JSON, such as a banner."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(line)
    # JavaScript writes half of a surrogate pair where it cut a text, and no such text can be stored.
    mended = _LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", line)
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(mended.decode(errors="replace"))
    return None
