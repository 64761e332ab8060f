"""One running service of a workflow, and the ports that services are given."""

import secrets
import socket
from contextlib import AbstractAsyncContextManager

import anyio
from anyio.abc import TaskStatus

from jumar_actors.host.output import Blanker, Output
from jumar_actors.kernel import clock
from jumar_actors.system.processes import ChildProcess

OUTPUT_TAIL = 16 * 1024
GRACE = 5.0
"""Seconds in which a service may end by itself. A container, for one, outlives a client that is just killed."""

_given: set[int] = set()
"""The ports of every Delivery in this process, some of which nothing listens on yet."""


def take_port(wanted: int | None = None) -> int:
    """The wanted one if it is free. Give it back with `free_port`."""
    port = wanted if wanted and wanted not in _given and can_listen(wanted) else None
    while port is None or port in _given:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
    _given.add(port)
    return port


def free_port(port: int) -> None:
    _given.discard(port)


def can_listen(port: int, *, reusing: bool = True) -> bool:
    """For a minute after its last connection, a port is free only to a server that asks to reuse it."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reusing)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


class RunningService:
    def __init__(self, rebuilds: int, files: str, log: Output, blanker: Blanker) -> None:
        self._log, self._blanker = log, blanker
        self.rebuilds = rebuilds
        """How often the worktree had been rebuilt when it started. A later rebuild deletes its working folder."""
        self.files = files
        """The tree on which it started."""
        self.id = secrets.token_hex(8)
        self.is_ready = self._has_ended = False
        self.output = bytearray()
        self._scope = anyio.CancelScope()
        self._drained = anyio.Event()
        self._stopped = anyio.Event()

    async def serve(
        self, spawning: AbstractAsyncContextManager[ChildProcess], *, task_status: TaskStatus[None]
    ) -> None:
        """Until it is stopped or cancelled. Its stdin stays open, since some servers exit when that closes."""
        try:
            with self._scope:
                async with spawning as child:
                    self._child: ChildProcess = child
                    task_status.started()
                    try:
                        await self._log.write()
                        async for chunk in child.stdout:
                            self.output.extend(chunk)
                            del self.output[:-OUTPUT_TAIL]
                            self._log.add(self._blanker.feed(chunk))
                            await self._log.write()
                        self._drained.set()
                        await child.process.wait()
                        await self._mark_end(await self.exit_code())
                        await anyio.sleep_forever()
                    finally:
                        await child.terminate(GRACE)
                        await self._mark_end("stopped")
        finally:
            self._stopped.set()

    async def _mark_end(self, how: int | str | None) -> None:
        """Once. The page reads from this line whether it still runs."""
        if how is not None and not self._has_ended:
            self._has_ended = True
            self._log.add(self._blanker.feed(b"", is_last=True))
            self._log.end()
            self._log.mark(f"exited with {how}" if isinstance(how, int) else how)
            await self._log.write()

    async def exit_code(self) -> int | None:
        """None while it runs. A command that left a daemon behind, and exited with 0, still runs."""
        code = self._child.process.returncode
        if code is None or (code == 0 and await self._child.survivors()):
            return None
        with clock.outside(), anyio.move_on_after(1):
            await self._drained.wait()
        return code if code >= 0 else 128 - code

    async def stop(self) -> None:
        self._scope.cancel()
        with clock.outside():
            await self._stopped.wait()
