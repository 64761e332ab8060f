"""The last seconds of a Runner: nothing new starts, and what runs may end."""

import anyio


class Drain:
    def __init__(self) -> None:
        self.is_on = False
        self._is_working: dict[str, bool] = {}
        """Of each piece of work that has begun."""
        self._changed: anyio.Event | None = None

    def begin(self, name: str) -> None:
        self._is_working.setdefault(name, True)

    def note(self, name: str, *, is_working: bool) -> None:
        """What only waits, for a person or for a time, holds up no drain."""
        if name in self._is_working:
            self._is_working[name] = is_working
        if self._changed:
            self._changed.set()

    def end(self, name: str) -> None:
        self.note(name, is_working=False)
        self._is_working.pop(name, None)

    async def run(self, seconds: float) -> None:
        self.is_on = True
        with anyio.move_on_after(seconds):
            while any(self._is_working.values()):
                self._changed = anyio.Event()
                await self._changed.wait()
