"""Starts a command in the sandbox with no launcher, whose own start costs more than all the rest of a short step.

Landlock restricts only the thread that asks for it, and what that thread starts. So a new thread restricts itself,
starts the command and ends. It cannot make mounts, so a policy that needs them goes through the launcher.
"""

import os
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

import anyio
from anyio.abc import ByteSendStream

from jumar_schemas.errors import Refused


class DirectCommand(NamedTuple):
    argv: Sequence[str]
    ruleset: int
    """Landlock's descriptor."""


class InputPipe(ByteSendStream):
    def __init__(self) -> None:
        self.reader, self._writer = os.pipe()
        self._is_open = True
        os.set_blocking(self._writer, False)

    async def send(self, item: bytes) -> None:
        left = memoryview(item)
        while left:
            try:
                left = left[os.write(self._writer, left) :]
            except BlockingIOError:
                await anyio.wait_writable(self._writer)
            except BrokenPipeError as error:
                raise anyio.BrokenResourceError from error

    async def aclose(self) -> None:
        self.close()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            os.close(self._writer)


class ConfinedProcess:
    """What Jumar uses of anyio's `Process`. Making one blocks."""

    stdout = stderr = None

    def __init__(
        self, ruleset: int, argv: Sequence[str], folder: Path, env: Mapping[str, str], stdout: int, stderr: int
    ) -> None:
        from jumar_actors.system.sandbox import launcher

        self.stdin = InputPipe()
        started: Future[subprocess.Popen[bytes]] = Future()

        def start() -> None:
            try:
                launcher.enter(ruleset)
            except OSError as error:
                return started.set_exception(Refused("sandbox_unavailable", launcher.COULD_NOT.format(error)))
            try:
                streams = (self.stdin.reader, stdout, stderr)
                started.set_result(
                    subprocess.Popen(argv, 0, None, *streams, cwd=folder, env=env, start_new_session=True)
                )
            except Exception as error:  # noqa: BLE001 - it is raised again in the caller's thread
                started.set_exception(error)

        try:
            (thread := threading.Thread(target=start, name="jumar sandbox")).start()
            thread.join()
            # `join` returns a moment early. While the thread lives, the command could read this process through it.
            while os.path.exists(f"/proc/self/task/{thread.native_id}"):
                time.sleep(0.0001)
            self._process = started.result()
            self.pid = self._process.pid
            self._ended = launcher.watch_process(self.pid)
        except BaseException:
            self.stdin.close()
            raise
        finally:
            os.close(self.stdin.reader)

    @property
    def returncode(self) -> int | None:
        return self._process.poll()

    async def wait(self) -> int:
        while (code := self._process.poll()) is None:
            await anyio.wait_readable(self._ended)
        return code

    async def aclose(self) -> None:
        self.stdin.close()
        try:
            await self.wait()
        finally:
            os.close(self._ended)
