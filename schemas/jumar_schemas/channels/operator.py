"""Operator -> an owner. It reads, and cannot advance a Delivery."""

from typing import ClassVar, Protocol

from jumar_schemas.base import Frozen, Message, R
from jumar_schemas.facts import Commit, Version
from jumar_schemas.reports import Pending, Status


class OperatorToCoordinator(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class CoordinatorRecords(Protocol):
    async def call(self, message: OperatorToCoordinator[R]) -> R: ...


class OperatorToHost(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class HostRecords(Protocol):
    async def call(self, message: OperatorToHost[R]) -> R: ...


class OperatorToInvocation(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class InvocationRecords(Protocol):
    async def call(self, message: OperatorToInvocation[R]) -> R: ...


class OperatorToCustody(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class CustodyRecords(Protocol):
    async def call(self, message: OperatorToCustody[R]) -> R: ...


class ReadStatuses(OperatorToCoordinator[list[Status]], frozen=True):
    deliveries: tuple[str, ...]


class Requests(Frozen, frozen=True):
    status: Status
    open: tuple[Pending, ...]
    """With those whose answers wait in the inbox."""
    in_advance: Pending | None
    """While it is interrupted: takes a recovery order for whatever the next run finds unknown."""


class ReadRequests(OperatorToCoordinator[Requests], frozen=True):
    pass


class ReadCommits(OperatorToHost[list[Commit]], frozen=True):
    """Every transition that was taken, in sub-workflows too."""


class ReadArtifacts(OperatorToHost[dict[str, Version]], frozen=True):
    """The latest version of each Artifact of the outermost workflow."""
