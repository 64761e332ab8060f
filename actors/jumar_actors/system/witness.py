"""Tells a program's own failure from a signal that was sent to this process and all its children, as systemd does.

The exit status cannot tell: a script may end itself with SIGTERM, and a program that catches one may exit with 1. Nor
can a library see its host's signals. So an idle child runs beside the program, and only such a signal reaches it too.

If this process dies, the idle child starts `caretaker.py`, which reads a command's output in its place. Should that
fail, the output is thrown away, since with no reader the next line would end the command.
"""

import json
import os
import selectors
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
import msgspec

from jumar_actors.kernel.tasks import committing
from jumar_actors.kernel.threads import in_process_thread
from jumar_actors.system.output_pipe import OutputPipe

SPREAD = 1.0
"""Seconds in which a signal that is sent to one process after another reaches them all."""
_REPLY_TIMEOUT = 10.0
_SCRIPT = """while read -r _; do echo; done; [ $# -gt 1 ] || exit; python=$1; shift
"$python" -I -m jumar_actors.system.caretaker "$@" || for pipe; do cat "/dev/fd/$pipe" >/dev/null & done"""
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


def is_stop_signal(code: int) -> bool:
    """A shell exits with 128 plus the number of the signal that ended its command."""
    return -code in _STOP_SIGNALS or code - 128 in _STOP_SIGNALS


class Witness:
    def __init__(self, pipes: Sequence[OutputPipe]) -> None:
        self._orders = pipes[0] if pipes else None
        readers = [pipe.reader for pipe in pipes]
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "jumar-witness", sys.executable, *map(str, readers)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            pass_fds=readers,
            start_new_session=True,
        )

    def instruct(self, **orders: object) -> None:
        """For the caretaker. They wait in the first pipe, so no file, argument or variable holds their secrets."""
        assert self._orders
        os.set_blocking(self._orders.writer, False)
        with suppress(BlockingIOError):
            os.write(self._orders.writer, json.dumps(msgspec.to_builtins(orders)).encode())
        self._orders.close_writer()

    async def was_signalled(self, *, is_likely: bool) -> bool:
        """If that is likely, it first waits for the signal to spread. The host's own stop may cancel that wait."""
        if is_likely:
            await anyio.sleep(SPREAD)
        with committing():
            return await in_process_thread(self._is_gone)
        raise AssertionError

    def dismiss(self) -> None:
        """Once the program has ended. It then dies while the caller does other things."""
        self._process.kill()

    async def aclose(self) -> None:
        self.dismiss()
        with self._process, committing():
            if self._process.poll() is None:
                await in_process_thread(self._process.wait)

    def _is_gone(self) -> bool:
        """One that was sent the signal may not have died yet, but it can never reply."""
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(b"\n")
        except BrokenPipeError:
            return True
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            return bool(selector.select(_REPLY_TIMEOUT)) and not os.read(self._process.stdout.fileno(), 1)


@asynccontextmanager
async def witnessed(*pipes: OutputPipe) -> AsyncIterator[Witness]:
    witness = Witness(pipes)
    try:
        yield witness
    finally:
        await witness.aclose()
