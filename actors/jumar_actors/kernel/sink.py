"""The one-way port for events: bounded, lossy, and read on a thread of its own, so no observer can delay an actor."""

import logging
import queue
import threading
from collections.abc import Callable

from jumar_schemas.events import Event

CAPACITY = 4096
FLUSH_TIMEOUT = 1.0

log = logging.getLogger("jumar.observation")


class Sink:
    def __init__(self, observer: Callable[[Event], object] | None) -> None:
        self.dropped = 0
        self._observer = observer
        self._queue: queue.SimpleQueue[Event | threading.Event | None] = queue.SimpleQueue()
        if observer:
            threading.Thread(target=self._deliver, args=(observer,), name="jumar events", daemon=True).start()

    def emit(self, event: Event) -> None:
        if self._observer is None:
            return
        if self._queue.qsize() < CAPACITY:
            self._queue.put(event)
        else:
            self.dropped += 1

    def flush(self) -> None:
        """Give the observer a moment to catch up. Blocking."""
        if self._observer:
            self._queue.put(reached := threading.Event())
            reached.wait(FLUSH_TIMEOUT)

    def close(self) -> None:
        self._queue.put(None)

    def _deliver(self, observer: Callable[[Event], object]) -> None:
        while (item := self._queue.get()) is not None:
            if isinstance(item, threading.Event):
                item.set()
                continue
            try:
                observer(item)
            except Exception:
                log.warning("an observer raised", exc_info=True)
