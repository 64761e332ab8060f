"""Asks questions and waits in place, on a terminal, one field at a time."""

import os
import sys
import termios
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio

from jumar.cli.progress import ProgressPrinter
from jumar.cli.text.output import behind_margin, inert, is_in_foreground, note, one_line, paint
from jumar.package.given import Written
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import briefings, types
from jumar_schemas.questions import ASK_BACK, Briefing
from jumar_schemas.reports import Request

_WORDS = {"y": True, "yes": True, "n": False, "no": False}
_LEFT_OUT = object()


def is_interactive() -> bool:
    # A job in the background would be stopped by the read.
    return os.isatty(0) and os.isatty(2) and is_in_foreground(0)


class Asker:
    """A bridge. Ctrl-D leaves the request open."""

    def __init__(self, progress: ProgressPrinter) -> None:
        self._progress = progress
        self._turn = anyio.Lock()
        self._typed = b""
        self.flush: Callable[[], None] = lambda: None

    async def __call__(self, request: Request) -> Any:
        async with self._turn:
            if not is_interactive():
                return None
            try:
                await in_thread(self.flush)
                await in_thread(self._progress.pause)
                self._drop_typed()
                _show_request(request)
                return await (self._decide(request.briefing) if request.briefing else self._fill(request.schema))
            except EOFError:
                note("")
                return None
            except anyio.get_cancelled_exc_class():
                why = "" if self._progress.is_stopping else "It was answered elsewhere, has expired, or was cancelled."
                note(f"\n  {why}".rstrip(" "))
                self._drop_typed()
                raise
            finally:
                note("")
                self._progress.is_paused = False

    def _drop_typed(self) -> None:
        """Text that was typed before the question was shown must reach neither the answer nor the shell."""
        self._typed = b""
        with suppress(termios.error):
            if is_in_foreground(0):  # a job in the background would be stopped by it
                termios.tcflush(0, termios.TCIFLUSH)

    async def _decide(self, briefing: Briefing) -> Any:
        ways = "an option's letter or your own answer" if briefing.options else "your answer"
        note(paint(f"  Type {ways}. To ask back, begin with ?", "dim", sys.stderr))
        while not (text := str(await self._single("", {"type": "string"}, True))).lstrip("? "):
            _show_error("Write your question after the ?")
        return {ASK_BACK: text[1:].strip()} if text.startswith("?") else briefings.chosen(briefing, text)

    async def _fill(self, schema: dict[str, Any]) -> Any:
        while True:
            value = await self._value("", schema, True)
            if not (why := types.problem(types.to_text(schema), value)):
                return value
            _show_error(why)

    async def _value(self, name: str, kind: Any, required: bool) -> Any:
        kind = kind if isinstance(kind, dict) else {}
        if isinstance(about := kind.get("description"), str):
            note(paint(f"  {one_line(about, 400)}", "dim", sys.stderr))
        if kind.get("properties") and kind != types.ARTIFACT:
            if not required and not await self._single(f"give {name}?", {"type": "boolean"}, True):
                return _LEFT_OUT
            given = {
                key: await self._value(f"{name}.{key}" if name else key, inner, key in kind.get("required", ()))
                for key, inner in kind["properties"].items()
            }
            return {key: item for key, item in given.items() if item is not _LEFT_OUT}
        if kind.get("type") == "array" and isinstance(kind.get("items"), dict) and "prefixItems" not in kind:
            items: list[Any] = []
            note(inert(f"  {name or 'answer'}: one item at a time; leave one out to end the list"))
            while (item := await self._value(f"{name}[{len(items) + 1}]", kind["items"], False)) is not _LEFT_OUT:
                items.append(item)
            return items if items or required else _LEFT_OUT
        return await self._single(name, kind, required)

    async def _single(self, name: str, kind: dict[str, Any], required: bool) -> Any:
        hint = ", ".join(filter(None, [_hint(kind), "" if required else "optional"]))
        label = paint(one_line(name or "answer", 200), "bold", sys.stderr)
        while True:
            note(f"  {label} ({inert(hint)}): " if hint else f"  {label}: ", end="")
            if not (text := await self._read_line()):
                if not required:
                    return _LEFT_OUT
                if not name or kind.get("type") != "string" or "enum" in kind:
                    continue
            value = _parse_typed(text, kind)
            # A field that refers to the rest of its schema can be checked only with the whole.
            if types.schema_problem(types.to_text(kind)) or not (why := types.problem(types.to_text(kind), value)):
                return value
            _show_error(_advice(text, kind) or why)

    async def _read_line(self) -> str:
        """Unlike `input`, this can be cancelled: the answer may come from elsewhere, or the deadline pass."""
        while b"\n" not in self._typed:
            await anyio.wait_readable(0)
            if not (chunk := os.read(0, 65536)):
                raise EOFError
            self._typed += chunk
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").strip()


def _show_request(request: Request) -> None:
    prompt = behind_margin(request.prompt, "  | ", termios.tcgetwinsize(0)[1] or 80)
    until = f" It expires at {request.expires_at.astimezone():%Y-%m-%d %H:%M:%S}." if request.expires_at else ""
    advice = paint(f"Ctrl-D leaves it for later.{until}", "dim", sys.stderr)
    note(
        f"\n{paint('?', 'yellow', sys.stderr)} {paint(f'{request.step} asks', 'bold', sys.stderr)}  {advice}\n{prompt}"
    )


def _show_error(why: str) -> None:
    note(paint(f"  {inert(why)}", "red", sys.stderr))


def _hint(kind: dict[str, Any]) -> str:
    if "enum" in kind:
        return "/".join(each if isinstance(each, str) else types.to_text(each) for each in kind["enum"])
    if kind.get("type") in ("boolean", "string"):
        return "y/n" if kind["type"] == "boolean" else ""
    return types.describe({key: value for key, value in kind.items() if key != "description"})


def _parse_typed(text: str, kind: dict[str, Any]) -> Any:
    """A choice may be given by its first letters."""
    if kind.get("type") == "boolean" and text.lower() in _WORDS:
        return _WORDS[text.lower()]
    choices = _choices_starting(text, kind)
    return choices[0] if len(choices) == 1 else Written(text).as_answer(kind)


def _choices_starting(text: str, kind: dict[str, Any]) -> list[str]:
    return [each for each in kind.get("enum", ()) if isinstance(each, str) and each.lower().startswith(text.lower())]


def _advice(text: str, kind: dict[str, Any]) -> str | None:
    if kind.get("type") == "boolean" and "enum" not in kind and "const" not in kind:
        return "Type y or n."
    return f"That could be {' or '.join(choices)}." if len(choices := _choices_starting(text, kind)) > 1 else None
