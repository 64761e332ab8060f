"""Follows the events on the sink's thread, and draws on a thread of its own, so a slow terminal delays nothing."""

import signal
import sys
import threading
import time
from collections import deque

from rich.text import Text

from jumar.cli.live import layout, screen
from jumar.cli.progress import ProgressPrinter, moment_of
from jumar_schemas.activation import Activation
from jumar_schemas.events import Event
from jumar_schemas.reports import Usage

FRAME = 0.1
MAX_UNDRAWN = 10_000
MAX_HEIGHT = 24


class LiveView(ProgressPrinter):
    def __init__(self) -> None:
        super().__init__()
        self._layout: layout.ScreenLayout | None = None
        self._screen = screen.Screen()
        self._undrawn: deque[Text] = deque(maxlen=MAX_UNDRAWN)
        self._has_started = False
        self._state = threading.Lock()
        self._drawing = threading.Lock()
        self._closed = threading.Event()
        if signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
            signal.signal(signal.SIGTSTP, self._suspend)
        threading.Thread(target=self._draw_until_closed, name="jumar view", daemon=True).start()

    def follow(self, activation: Activation, usage: Usage) -> None:
        super().follow(activation, usage)
        is_unicode = sys.stderr.encoding.lower().startswith("utf")
        self._layout = layout.ScreenLayout(layout.UNICODE if is_unicode else layout.ASCII, activation)

    def __call__(self, event: Event) -> None:
        now = moment_of(event)
        with self._state:
            self._has_started |= event.kind == "started"
            self._undrawn += layout.announcement(event)
            if self._layout is None:
                return
            width, _ = screen.size()
            if setup := self.board.end_setup(event):
                self._undrawn += self._layout.record(Event("committed", None), setup, now, width)
            if row := self.board.take(event, now):
                self._undrawn += self._layout.record(event, row, now, width)

    def pause(self) -> None:
        with self._drawing:
            self.is_paused = True
            self._draw(with_region=False)

    def close(self) -> None:
        if signal.getsignal(signal.SIGTSTP) == self._suspend:
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        self._closed.set()
        with self._drawing:
            with self._state:
                if self._layout:
                    now, (width, _) = time.monotonic(), screen.size()
                    self._undrawn += (self._layout.left(row, now, width) for row in self.board.rows if not row.lanes)
                if self._has_started:
                    self._undrawn.append(Text())
            self._draw(with_region=False)

    def _suspend(self, *_: object) -> None:
        """Ctrl-Z: the shell's prompt must not land on the region."""
        # Whatever this signal has interrupted may be what the drawing waits for.
        is_mine = self._drawing.acquire(timeout=5 * FRAME)
        try:
            if is_mine:
                self._screen.draw([], [])
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, self._suspend)
        finally:
            if is_mine:
                self._drawing.release()

    def _draw_until_closed(self) -> None:
        while not self._closed.wait(FRAME):
            with self._drawing:
                if not self.is_paused and not self._closed.is_set():
                    self._draw(with_region=self._has_started)

    def _draw(self, with_region: bool) -> None:
        region = []
        with self._state:
            lasting = list(self._undrawn)
            self._undrawn.clear()
            if with_region and self._layout:
                now, (width, height) = time.monotonic(), screen.size()
                # One line is the cursor's, one the footer's, and one keeps the latest finished step in sight.
                region = self._layout.running(self.board, now, width, max(min(height, MAX_HEIGHT) - 3, 0))
                ctrl_c = None if self.is_stopping else self.ctrl_c
                region.append(self._layout.footer(self.board, now - self.began, ctrl_c, width))
        self._screen.draw(lasting, region)
