"""An idle shell that outlives this process, so that its death is told though nobody runs Jumar again."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import anyio

from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import cleaning_up

NAME = "jumar-watcher"
# The pipe ends with no line only if this process dies. The pause lets a scheduler take over first.
_SCRIPT = """exec 3<&0
(read -r line <&3 || { sleep 2; test -e jumar.toml && JUMAR_HOME=$2 exec "$1" -P -m jumar notify; }) &"""


class Watcher:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._pipe: int | None = None

    async def begin(self, environment: dict[str, str]) -> None:
        if self._pipe is not None:
            return
        heard, self._pipe = os.pipe()
        with open(heard, "rb") as stdin, cleaning_up(), clock.outside():
            await anyio.run_process(
                ("/bin/sh", "-c", _SCRIPT, NAME, sys.executable, self._home),
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=False,
                cwd=self._home,
                env=environment,
                start_new_session=True,
            )

    def end(self) -> None:
        if self._pipe is not None:
            with suppress(OSError), open(self._pipe, "wb") as pipe:
                pipe.write(b"\n")
