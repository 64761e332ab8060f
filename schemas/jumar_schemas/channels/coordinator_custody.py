"""Coordinator -> Custody. All of it works for a Delivery that has no workspace, or never got a baseline."""

from typing import ClassVar, Protocol

from jumar_schemas.activation import Manifest
from jumar_schemas.base import Frozen, Message, R
from jumar_schemas.ending import Retired
from jumar_schemas.reports import Publication
from jumar_schemas.workspace import Savepoint


class CoordinatorToCustody(Message[R], frozen=True):
    pass


class CustodyLifecycle(Protocol):
    async def call(self, message: CoordinatorToCustody[R]) -> R: ...


class Preserved(Frozen, frozen=True):
    commit: str | None
    ref: str | None
    kept: str | None = None
    """The ref that holds the worktree's files, if they differed from the savepoint."""
    dropped: str | None = None
    """The folder with copies of the git-ignored source files that steps left."""


class Published(Frozen, frozen=True):
    publication: Publication
    why: str | None = None
    """For a conflict: its cause, where the result is, and the command that brings it in."""


class Preserve(CoordinatorToCustody[Preserved], frozen=True):
    """Put the savepoint (None: the base) under a ref that outlives retirement. Replays its first reply."""

    manifest: Manifest
    savepoint: Savepoint | None
    success: bool = True
    """Otherwise nothing will be published, so a commit that cannot be signed is left unsigned."""


class Publish(CoordinatorToCustody[Published], frozen=True):
    """Publish what was preserved, or withhold it. Replays its first reply; raises `Uncertain` while that is unknown."""

    manifest: Manifest
    success: bool


class InspectCustody(CoordinatorToCustody[Published | None], frozen=True):
    """The publication, once it is known."""

    urgent: ClassVar[bool] = True


class LetGo(CoordinatorToCustody[None], frozen=True):
    """This process has stopped driving it, so drop what is kept of it in memory."""


class RetireCustody(CoordinatorToCustody[Retired], frozen=True):
    """Remove the worktree, or let go of the user's, and unpin the savepoints. The result and kept trees stay."""

    manifest: Manifest
    authorization: str
