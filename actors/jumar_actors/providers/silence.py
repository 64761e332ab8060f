"""Ends the wait for a model that has gone silent, where its program would wait for ever."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from jumar_actors.language import durations
from jumar_actors.providers.adapter import ProviderSettings
from jumar_actors.providers.errors import model_error

VENDOR_PATIENCE = 10 * 60.0
LOCAL_PATIENCE = 30 * 60.0
"""Behind a `base_url` may be a small machine, which is silent for as long as it reads the prompt."""


class Silence:
    def __init__(self, settings: ProviderSettings) -> None:
        self.patience = LOCAL_PATIENCE if settings.base_url else VENDOR_PATIENCE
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
