"""Live progress on stderr: a line for each event."""

import logging
import shutil
import sys
import time

from jumar.cli.output import inert, note, one_line, paint
from jumar_schemas.events import Event, EventKind

_LINES: dict[EventKind, tuple[str, str]] = {
    "attempt": ("started", "bold"),
    "activity": ("", "dim"),
    "gate": ("gate", "dim"),
    "rejected": ("rejected:", "yellow"),
    "restored": ("", "yellow"),
    "committed": ("done", "green"),
    "raised": ("", "red"),
    "restarted": ("", "yellow"),
}
_STEP_WIDTH = 12


class _ExportTrouble(logging.Handler):
    """OpenTelemetry would print each failed try, some with a traceback."""

    is_told = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.is_told:
            self.is_told = True
            note(f"{paint('note:', 'yellow', sys.stderr)} OpenTelemetry: {one_line(record.getMessage(), 300)}")


logging.getLogger("opentelemetry").addHandler(_ExportTrouble(logging.WARNING))


class Progress:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self.is_paused = False
        """While a person is typing."""
        self._held: list[str] = []

    def __call__(self, event: Event) -> None:
        if line := self._line(event):
            self._held.append(line)
        while self._held and not self.is_paused:
            note(self._held.pop(0))

    def _line(self, event: Event) -> str | None:
        if event.kind == "notice":
            return f"{paint('note:', 'yellow', sys.stderr)} {inert(event.text)}"
        if event.kind == "started":
            return paint(f"Delivery {event.delivery} of {inert(event.text)}", "bold", sys.stderr)
        if event.kind not in _LINES:
            return None
        word, colour = _LINES[event.kind]
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        width = max(shutil.get_terminal_size().columns - _STEP_WIDTH - 9, 40) if event.kind == "activity" else 300
        text = paint(one_line(f"{word} {event.text}", width), colour, sys.stderr)
        return f"{paint(f'{minutes:3}:{seconds:02}', 'dim', sys.stderr)}  {event.step or '':{_STEP_WIDTH}} {text}"
