"""Asks questions and waits in place, on a terminal."""

import os
import sys
from collections.abc import Callable
from typing import Any

import anyio

from jumar.answers import Typed
from jumar.cli.output import inert, note, paint
from jumar.cli.progress import Progress
from jumar_actors.kernel.tasks import in_thread
from jumar_actors.language import types
from jumar_schemas.reports import Request

_WORDS = {"y": True, "yes": True, "n": False, "no": False}
_LEFT_OUT = object()


def is_interactive() -> bool:
    try:
        # A job in the background would be stopped by the read.
        return os.isatty(0) and os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return os.isatty(0) and os.isatty(2)


class Asker:
    """A bridge. Ctrl-D leaves the request open."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._turn = anyio.Lock()
        self._typed = b""
        self.flush: Callable[[], None] = lambda: None

    async def __call__(self, request: Request) -> Any:
        async with self._turn:
            await in_thread(self.flush)
            self._progress.is_paused = True
            try:
                note(f"\n{paint(f'{request.step} asks:', 'bold', sys.stderr)} {inert(request.prompt)}")
                return await self._fill(request.schema)
            except EOFError:
                return None
            finally:
                note("")
                self._progress.is_paused = False

    async def _fill(self, schema: dict[str, Any]) -> Any:
        while True:
            if fields := schema.get("properties"):
                required = schema.get("required", ())
                given = {name: await self._field(name, kind, name in required) for name, kind in fields.items()}
                value = {name: item for name, item in given.items() if item is not _LEFT_OUT}
            else:
                value = await self._field("answer", schema, True)
            if not (why := types.problem(types.to_text(schema), value)):
                return value
            note(f"  {inert(why)}")

    async def _field(self, name: str, kind: Any, required: bool) -> Any:
        is_boolean = kind == {"type": "boolean"}
        hints = ["y/n" if is_boolean else "" if kind == {"type": "string"} else types.describe(kind)]
        hint = ", ".join(filter(None, [*hints, "" if required else "optional"]))
        while True:
            note(inert(f"  {name} ({hint}): " if hint else f"  {name}: "), end="")
            if not (text := await self._read_line()):
                if not required:
                    return _LEFT_OUT
                if name == "answer" or kind != {"type": "string"}:
                    continue
            value = (
                _WORDS.get(text.lower(), text) if is_boolean and text.lower() in _WORDS else Typed(text).value_for(kind)
            )
            # A field that refers to the rest of its schema can be checked only with the whole.
            if types.schema_problem(types.to_text(kind)) or not (why := types.problem(types.to_text(kind), value)):
                return value
            note(f"  {inert(why)}")

    async def _read_line(self) -> str:
        """Unlike `input`, this can be given up: the answer may come from elsewhere, or the deadline pass."""
        while b"\n" not in self._typed:
            await anyio.wait_readable(0)
            if not (chunk := os.read(0, 65536)):
                raise EOFError
            self._typed += chunk
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").strip()
