"""Progress on stderr: a live view on a terminal, and elsewhere a line for each event."""

import logging
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from jumar.cli.live.board import Board
from jumar.cli.text.output import inert, note, one_line, paint
from jumar.cli.text.quantities import paused, spending
from jumar_schemas.activation import Activation
from jumar_schemas.events import Event, EventKind, StoredEvent
from jumar_schemas.reports import Usage

_LINES: dict[EventKind, tuple[str, str]] = {
    "attempt": ("started", "bold"),
    "activity": ("", "dim"),
    "gate": ("gate", "dim"),
    "rejected": ("rejected:", "yellow"),
    "restored": ("", "yellow"),
    "committed": ("done", "green"),
    "raised": ("", "red"),
    "restarted": ("", "yellow"),
    "paused": ("", "yellow"),
}
_STEP_WIDTH = 12


class ProgressPrinter:
    """Prints a line for each event."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self.board = Board()
        self.is_paused = False
        """While a person is typing."""
        self.is_stopping = False
        self.ctrl_c = "Ctrl-C to stop; resume goes on"
        self._held: list[str] = []

    def attach(self, activation: Activation) -> None:
        """Another process drives it, and its events come from their beginning."""
        self.began = time.monotonic() - (time.time() - activation.manifest.admitted_ms / 1000)
        self.ctrl_c = "Ctrl-C to leave; it goes on"

    def follow(self, activation: Activation, usage: Usage) -> None:
        """Before the Delivery is driven, with what it has spent in earlier runs."""
        self.board.usage = usage

    def __call__(self, event: Event) -> None:
        if line := self._line(event):
            self._held.append(line)
        self._release()

    def pause(self) -> None:
        """Leave the screen to a question. Blocking."""
        self.is_paused = True

    def close(self) -> None:
        """Leave the screen to the report. Blocking."""
        self.is_paused = False
        self._release()

    def _release(self) -> None:
        while self._held and not self.is_paused:
            note(self._held.pop(0))

    def _line(self, event: Event) -> str | None:
        row = self.board.take(event, now := moment_of(event))
        if event.kind == "notice":
            return f"{paint('note:', 'yellow', sys.stderr)} {inert(event.text)}"
        if event.kind == "started":
            return paint(f"Delivery {event.delivery} of {inert(event.text)}", "bold", sys.stderr)
        if event.paused:
            event = replace(event, text=f"{paused(event.paused)}: {event.text}")
        if event.kind not in _LINES:
            return None
        word, colour = _LINES[event.kind]
        minutes, seconds = divmod(int(max(now - self.began, 0)), 60)
        width = max(shutil.get_terminal_size().columns - _STEP_WIDTH - 9, 40) if event.kind == "activity" else 300
        text = paint(one_line(f"{word} {event.text}", width), colour, sys.stderr)
        if row and event.kind in ("committed", "raised") and (spent := spending(row.tokens, row.cost)):
            text += f"  [{', '.join(spent)}]"
        label = row.label if row else ""
        return f"{paint(f'{minutes:3}:{seconds:02}', 'dim', sys.stderr)}  {label:{_STEP_WIDTH}} {text}"


class NoticePrinter(ProgressPrinter):
    def __call__(self, event: Event) -> None:
        if event.kind == "notice":
            super().__call__(event)


def moment_of(event: Event) -> float:
    """On the clock of `time.monotonic`. A stored event may be long past."""
    return time.monotonic() - (time.time() - event.at.timestamp() if isinstance(event, StoredEvent) else 0)


class _ExportWarnings(logging.Handler):
    """OpenTelemetry would print each failed try, some with a traceback."""

    has_warned = False
    progress = ProgressPrinter()

    def emit(self, record: logging.LogRecord) -> None:
        if not self.has_warned:
            self.has_warned = True
            self.progress(Event("notice", None, text=f"OpenTelemetry: {one_line(record.getMessage(), 300)}"))


logging.getLogger("opentelemetry").addHandler(_warnings := _ExportWarnings(logging.WARNING))


@contextmanager
def watching(progress: ProgressPrinter) -> Iterator[None]:
    """Shows the exporter's first warning there, and closes it at the end."""
    earlier, _warnings.progress = _warnings.progress, progress
    try:
        yield
    finally:
        _warnings.progress = earlier
        progress.close()
