"""What lies outside the Runner and is handed to it."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, TypeAlias

from jumar_schemas.activation import Activation
from jumar_schemas.base import Frozen
from jumar_schemas.reports import Pending, Request

Bridge: TypeAlias = Callable[[Request], Awaitable[Any]]


class Resolver(Protocol):
    """Reads what admission froze."""

    def activation(self, delivery: str) -> Activation:
        """Raises `Refused` (`unknown_delivery`)."""

    def signature(self, delivery: str) -> str:
        """That of its activation, for less than it costs to read that. Raises as `activation` does."""

    def resource(self, digest: str) -> bytes:
        """Raises `Refused` (`resource_mismatch`) unless the bytes have this digest."""

    def arrivals(self, after: int) -> tuple[int, list[str]]:
        """The latest position, and the Deliveries that were admitted for any scheduler after the given one."""


class Slots(Protocol):
    """A limit on how many Deliveries run at once, in which a paused one does not count."""

    def give_up(self, delivery: str) -> None: ...

    async def take(self, delivery: str) -> None:
        """Returns at once if it has one."""


class Answer(Frozen, frozen=True):
    value: Any = None
    expired: bool = False


class Mail(Frozen, frozen=True):
    """All that the inbox holds for one Delivery."""

    cancelled: bool
    answers: Mapping[str, Answer]
    """By request, oldest first."""


class Inbox(Protocol):
    """Insert-only. The first entry for a request stands, so an answer and an expiry cannot both win."""

    def read(self, delivery: str) -> Mail: ...

    def is_cancelled(self, delivery: str) -> bool: ...

    def news(self, after: int | None) -> tuple[int, set[str]]:
        """The latest position, and the Deliveries that got mail after the given one."""

    async def answer(self, delivery: str, pending: Pending, value: Any) -> None:
        """Raises `Refused` if the value has the wrong type, comes too late or differs from an earlier one."""

    async def expire(self, delivery: str, request: str) -> None: ...

    async def cancel(self, delivery: str) -> None: ...
