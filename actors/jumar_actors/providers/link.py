"""JSON messages to and from a child process, and the error for its early death."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio
import msgspec
from anyio.streams.buffered import BufferedByteReceiveStream

from jumar_actors.kernel.tasks import task_group
from jumar_actors.providers.errors import AgentError
from jumar_actors.system.processes import ChildProcess

T = TypeVar("T")

MAX_MESSAGE_BYTES = 256 * 1024 * 1024
STDERR_TAIL_BYTES = 4096
EXIT_GRACE = 3.0
CLOSING_GRACE = 10.0

_LENGTH = re.compile(rb"content-length: *(\d{1,18})", re.IGNORECASE)
_LONE_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


class Wire(msgspec.Struct, rename="camel"):
    """The part of a program's message that an adapter reads."""


class SessionEvent(Wire):
    """The `event` of a `session.event`, which both DeepSeek Harness and Copilot send."""

    type: str
    data: Any = None


def field_of(message: Any, name: str, kind: type[T]) -> T:
    """One field of a message, checked as a `Wire` is."""
    return msgspec.convert(msgspec.convert(message, dict[str, Any]).get(name), kind)


class Link:
    """One message to a line or, if `framed`, each after a Content-Length header."""

    def __init__(self, child: ChildProcess, framed: bool) -> None:
        self._child = child
        self._framed = framed
        self._output = BufferedByteReceiveStream(child.stdout)
        self._length: int | None = None
        self._sending = anyio.Lock()
        self._stderr = b""
        self._stderr_ended = anyio.Event()

    async def send(self, message: dict[str, Any]) -> None:
        data = msgspec.json.encode(message)
        data = b"Content-Length: %d\r\n\r\n%b" % (len(data), data) if self._framed else data + b"\n"
        # If the program has gone, the reading finds that out, and why.
        async with self._sending:
            with suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                await self._child.stdin.send(data)

    async def receive(self) -> dict[str, Any]:
        while True:
            try:
                data = await (self._frame() if self._framed else self._output.receive_until(b"\n", MAX_MESSAGE_BYTES))
            except anyio.DelimiterNotFound:
                raise _too_long() from None
            except (anyio.IncompleteRead, anyio.BrokenResourceError):
                raise await self._exit_error() from None
            if isinstance(message := decode(data), dict):
                return message

    async def close(self) -> None:
        """End the program's input, which asks it to store its session and exit, and wait for that."""
        await self._child.stdin.aclose()
        with suppress(AgentError):
            while True:
                await self.receive()

    async def _frame(self) -> bytes:
        if self._length is None:
            header = _LENGTH.search(await self._output.receive_until(b"\r\n\r\n", MAX_MESSAGE_BYTES))
            self._length = int(header[1]) if header else 0
        if self._length > MAX_MESSAGE_BYTES:
            raise _too_long()
        data, self._length = await self._output.receive_exactly(self._length), None
        return data

    async def _exit_error(self) -> AgentError:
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
async def open_link(child: ChildProcess, *, framed: bool = False) -> AsyncIterator[Link]:
    """Inside it, a message that does not convert to its `Wire` type is the agent's failure."""
    link = Link(child, framed)
    try:
        async with task_group() as tasks:
            tasks.start_soon(link._keep_stderr)  # noqa: SLF001
            tasks.start_soon(link._watch)  # noqa: SLF001
            yield link
            tasks.cancel_scope.cancel()
    except msgspec.ValidationError as error:
        why = f"The agent's program sent a message that Jumar cannot read ({error}). Check its version: jumar doctor"
        raise AgentError(why, retryable=False) from error


@asynccontextmanager
async def time_to_exit() -> AsyncIterator[None]:
    """A moment for the program to store its session. How that goes changes no outcome."""
    with anyio.move_on_after(CLOSING_GRACE), suppress(AgentError, msgspec.ValidationError):
        yield


def _too_long() -> AgentError:
    return AgentError(f"The agent's program sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB.", retryable=True)


def decode(data: bytes) -> Any:
    """None for what is no JSON, such as a banner."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(data)
    # JavaScript writes half of a surrogate pair where it cut a text, and no such text can be stored.
    repaired = _LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", data)
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(repaired.decode(errors="replace"))
    return None
