"""Scheduler -> Coordinator. It finds what can go on; only the Runner's operations advance a Delivery."""

from typing import ClassVar, Literal, Protocol, TypeAlias

from jumar_schemas.base import Frozen, Message, R
from jumar_schemas.reports import Status

Cause: TypeAlias = Literal["admitted", "answered", "due", "orphaned"]


class SchedulerToCoordinator(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class AgendaControl(Protocol):
    async def call(self, message: SchedulerToCoordinator[R]) -> R: ...


class Bookmark(Frozen, frozen=True):
    """How far one scheduler has read the agenda."""

    position: int
    time: float


class Due(Frozen, frozen=True):
    deliveries: tuple[str, ...]
    bookmark: Bookmark
    next_at: float | None
    """When the next one falls due, as things stand."""


class FindDue(SchedulerToCoordinator[Due], frozen=True):
    """Those that have had news, or fallen due, since the bookmark. With none: all that are due."""

    after: Bookmark | None


class Outlook(Frozen, frozen=True):
    """Whether a Delivery can go on."""

    delivery: str
    status: Status
    cause: Cause | None = None
    """Why it can. None while a process drives it, it waits, or only a person may resume it."""
    is_cancelled: bool = False
    """Its cancellation is recorded, and no process is carrying that out."""
    is_driven: bool = False
    is_detached: bool = False
    """A person has left it to itself, with `--detach` or in the page."""
    is_kept_elsewhere: bool = False
    """Another process lives to drive it, with the environment of whoever detached it."""
    max_pause: float | None = None


class ReadOutlooks(SchedulerToCoordinator[list[Outlook]], frozen=True):
    deliveries: tuple[str, ...]
    tidies: bool = False
    """Also put off those that cannot go on, until their next deadline."""


class Detach(SchedulerToCoordinator[None], frozen=True):
    keeps: bool = False
    """While this process lives, other schedulers leave the Delivery to it."""
    max_pause: float | None = None
