"""What a person tells the agents of a Delivery, with `jumar tell` or `fork --tell`."""

from collections.abc import Sequence
from typing import Protocol

from jumar_schemas.base import Frozen


class Told(Frozen, frozen=True):
    number: int
    """From 1, in the order of their coming."""
    text: str
    step: str | None = None
    """The only step that may take it."""
    taken_by: tuple[str, ...] = ()
    """The steps that it belongs to, once an agent has had it. Each later attempt of theirs gets it too."""

    def is_for(self, step: str) -> bool:
        return step in self.taken_by if self.taken_by else self.step in (None, step)


class Messages(Protocol):
    def read(self, delivery: str, after: int = 0) -> list[Told]: ...

    async def add(self, delivery: str, text: str, step: str | None) -> None: ...

    async def inherit(self, delivery: str, messages: Sequence[Told]) -> None:
        """For those that a fork's Manifest froze. It may be repeated."""

    async def take(self, delivery: str, number: int, steps: Sequence[str]) -> None:
        """The first to take a message decides whose it is."""
