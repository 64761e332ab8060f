"""Coordinator -> Host."""

from typing import ClassVar, Protocol

from jumar_schemas.base import Frozen, Message, R
from jumar_schemas.channels.records import HistoryToHost
from jumar_schemas.ending import Progress, Proposal, Retired
from jumar_schemas.plan import Plan
from jumar_schemas.ports import Answer
from jumar_schemas.reports import Pending, RequestKind


class CoordinatorToHost(Message[R], frozen=True):
    pass


class HostControl(Protocol):
    async def call(self, message: CoordinatorToHost[R]) -> R: ...


class Suspension(Frozen, frozen=True, tag=True):
    """Nothing more can run until one of these is answered. No process is held."""

    pending: tuple[Pending, ...]


class StartThread(CoordinatorToHost[Proposal | Suspension], frozen=True):
    """Run from the last checkpoint. When `cancelled`, only declared clean-up runs."""

    plan: Plan
    cancelled: bool
    supervised: bool = False
    """`--recover` was given, so each attempt whose end is unknown becomes an Intervention, which that answers."""
    shown: tuple[str, ...] = ()
    """The requests that people can already see. The deadline of any other has not begun."""
    max_pause: float | None = None
    """That of a detached run, in place of this Runner's."""

    def job(self) -> str:
        return "run"


class WatchRequests(CoordinatorToHost[tuple[Pending, ...] | None], frozen=True):
    """The requests that are open while the run goes on, once they differ from `known`. None if no run goes on."""

    known: tuple[str, ...] | None

    def job(self) -> tuple[str, tuple[str, ...] | None]:
        return "watch", self.known


class RecordAnswer(CoordinatorToHost[None], frozen=True):
    """The answer to an agent's question or a Workflow Wait, or a person's order for an Intervention."""

    request: str
    kind: RequestKind
    answer: Answer


class Stop(CoordinatorToHost[None], frozen=True):
    """Stop the run, and reply once every command that it ever started is dead. Raises `Uncertain` if one lives."""

    urgent: ClassVar[bool] = True


class InspectThread(CoordinatorToHost[Progress], frozen=True):
    urgent: ClassVar[bool] = True


class Orphan(Frozen, frozen=True):
    command: str
    pid: int
    needs_ruling: bool
    """It is a step's own command, which is not run again unless a person says so."""


class ReadOrphans(CoordinatorToHost[tuple[Orphan, ...]], HistoryToHost[tuple[Orphan, ...]], frozen=True):
    """Its commands, Gates and setup commands that run, whoever started them. Ask only if no owner is at work."""

    urgent: ClassVar[bool] = True


class Asleep(Frozen, frozen=True):
    visit: str
    step: str
    until: float
    why: str


class ReadSleeps(CoordinatorToHost[tuple[Asleep, ...]], HistoryToHost[tuple[Asleep, ...]], frozen=True):
    """Each `sleep` step that has begun and has time left."""

    urgent: ClassVar[bool] = True


class RetireThread(CoordinatorToHost[Retired], frozen=True):
    authorization: str
