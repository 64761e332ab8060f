"""Ends the wait for a model that has gone silent, where its program would wait for ever."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from jumar_actors.language import durations
from jumar_actors.providers.errors import model_error

VENDOR_PATIENCE = 10 * 60.0
LOCAL_PATIENCE = 30 * 60.0
"""Behind a `base_url` may be a small machine, which is silent for as long as it reads the prompt."""


def local_patience_ms() -> int:
    """For a program that has a limit on silence of its own."""
    return int(LOCAL_PATIENCE * 1000)


class Silence:
    def __init__(self, *, may_be_local: bool) -> None:
        self.patience = LOCAL_PATIENCE if may_be_local else VENDOR_PATIENCE
        self._scope: anyio.CancelScope | None = None

    @contextmanager
    def watched(self) -> Iterator[None]:
        with anyio.move_on_after(self.patience) as self._scope:
            yield
        if self._scope.cancelled_caught:
            raise model_error(f"nothing came for {durations.show(self.patience)}", None)

    def heard(self, *, runs_tool: bool = False) -> None:
        """A tool may be silent for as long as it likes."""
        if self._scope:
            self._scope.deadline = math.inf if runs_tool else anyio.current_time() + self.patience
