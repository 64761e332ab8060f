"""The one-way port for events: bounded, lossy, and read on a thread of its own, so no observer can delay an actor."""

import logging
import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

CAPACITY = 4096
FLUSH_TIMEOUT = 1.0

log = logging.getLogger("jumar.observation")


class _Marker(threading.Event):
    is_last = False


class Sink(Generic[T]):
    def __init__(self, observer: Callable[[T], object] | None, capacity: int = CAPACITY) -> None:
        self.dropped = 0
        self._capacity = capacity
        self._observer = observer
        self._queue: queue.SimpleQueue[T | _Marker] = queue.SimpleQueue()
        if observer:
            threading.Thread(target=self._deliver, args=(observer,), name="jumar events", daemon=True).start()

    def emit(self, event: T) -> None:
        if self._observer is None:
            return
        if self._queue.qsize() < self._capacity:
            self._queue.put(event)
        else:
            self.dropped += 1

    def flush(self, timeout: float = FLUSH_TIMEOUT) -> None:
        """Give the observer a moment to catch up. Blocking."""
        if self._observer:
            self._queue.put(reached := _Marker())
            reached.wait(timeout)

    def close(self) -> None:
        last = _Marker()
        last.is_last = True
        self._queue.put(last)

    def _deliver(self, observer: Callable[[T], object]) -> None:
        while True:
            if isinstance(item := self._queue.get(), _Marker):
                if item.is_last:
                    return
                item.set()
                continue
            try:
                observer(item)
            except Exception:
                log.warning("an observer raised", exc_info=True)
