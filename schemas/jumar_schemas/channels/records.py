"""History or prune -> an owner. It reads, and erases what the owner has retired; it cannot advance a Delivery.

A message about several Deliveries, or about the home, has "" as its `delivery`.
"""

from typing import Any, ClassVar, Protocol

from jumar_schemas.activation import Manifest
from jumar_schemas.base import Frozen, Message, R
from jumar_schemas.facts import Commit, Fact
from jumar_schemas.history import AgentUse, Diff, Remains, Transcript
from jumar_schemas.reports import Error, Pause, Pending, Status, Usage


class HistoryToCoordinator(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class CoordinatorRecords(Protocol):
    async def call(self, message: HistoryToCoordinator[R]) -> R: ...


class HistoryToHost(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class HostRecords(Protocol):
    async def call(self, message: HistoryToHost[R]) -> R: ...


class HistoryToInvocation(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class InvocationRecords(Protocol):
    async def call(self, message: HistoryToInvocation[R]) -> R: ...


class HistoryToCustody(Message[R], frozen=True):
    urgent: ClassVar[bool] = True


class CustodyRecords(Protocol):
    async def call(self, message: HistoryToCustody[R]) -> R: ...


class HistoryToEach(
    HistoryToCoordinator[R], HistoryToHost[R], HistoryToInvocation[R], HistoryToCustody[R], frozen=True
):
    """A message of all four channels."""


class Weigh(HistoryToEach[dict[str, int]], frozen=True):
    """The bytes that each has in the owner's store."""

    deliveries: tuple[str, ...]


class Erase(HistoryToEach[None], frozen=True):
    """Delete their rows. One that the owner has not retired is left whole."""

    deliveries: tuple[str, ...]


class Compact(HistoryToEach[None], frozen=True):
    """Give freed space back to the file system, if there is enough of it."""


class ReadRevision(HistoryToCoordinator[str], HistoryToHost[str], HistoryToInvocation[str], frozen=True):
    """Differs after any change. The Coordinator's is for the whole home, and also differs once an owner has died."""


class Standing(Frozen, frozen=True):
    status: Status
    pending: tuple[Pending, ...] = ()
    """Those that have no answer."""
    has_begun: bool = True
    is_driven: bool = False
    error: Error | None = None
    is_cancelling: bool = False
    has_conflict: bool = False


class ReadStandings(HistoryToCoordinator[list[Standing]], frozen=True):
    deliveries: tuple[str, ...]


class RecordedStop(Frozen, frozen=True):
    """An error that stopped a run, or an Intervention that is no step's. The Host has no fact for either."""

    position: int
    at: float
    cause: Error | None
    request: Pending | None


class ReadStops(HistoryToCoordinator[list[RecordedStop]], frozen=True):
    after: int


class FindCandidates(HistoryToCoordinator[list[str]], frozen=True):
    """Those that have begun and may have one of these statuses, in no order."""

    statuses: tuple[Status, ...]
    limit: int


class FindEnded(HistoryToCoordinator[list[tuple[int, str]]], frozen=True):
    """Those that have ended with one of these statuses, the latest first, each with its place in that order.

    One that ended under Jumar 0.1 has no place, and is left out.
    """

    statuses: tuple[Status, ...]
    before: int | None
    limit: int
    among: tuple[str, ...] | None


class FindEndedEarlier(HistoryToCoordinator[list[str]], frozen=True):
    """Those that `FindEnded` leaves out."""

    statuses: tuple[Status, ...]


class CountStatuses(HistoryToCoordinator[dict[Status, int]], frozen=True):
    """Of those that have begun."""

    among: tuple[str, ...] | None = None


class CountAsking(HistoryToCoordinator[int], frozen=True):
    """Those that are running, and have an open request."""

    among: tuple[str, ...] | None = None


class CountBegun(HistoryToCoordinator[int], frozen=True):
    pass


class Requests(Frozen, frozen=True):
    status: Status
    open: tuple[Pending, ...]
    """With those whose answers wait in the inbox."""
    in_advance: Pending | None
    """While it is interrupted: takes a recovery order for whatever the next run finds unknown."""


class ReadRequests(HistoryToCoordinator[Requests], frozen=True):
    pass


class ReadCommits(HistoryToHost[list[Commit]], frozen=True):
    """Every transition that was taken, in sub-workflows too."""


class TimedFact(Frozen, frozen=True):
    at: float
    fact: Fact
    sequence: int = 0
    """Grows with each fact of a Delivery. One that a fork inherits has none."""


class ReadFacts(HistoryToHost[list[TimedFact]], frozen=True):
    """In order. Those that a fork inherits come first, with the time of its admission."""

    within: str = ""
    """Only those with this key, or with one that goes on from it."""


class ReadFactsAfter(HistoryToHost[list[TimedFact]], frozen=True):
    """The next of its own facts, in order."""

    sequence: int
    limit: int


class ReadFirstAsked(HistoryToHost[float | None], frozen=True):
    """When the oldest of these requests was made."""

    deliveries: tuple[str, ...]
    requests: tuple[str, ...]
    stuck: tuple[str, ...]
    """Deliveries whose request is no fact. It counts from their last one."""


class Position(Frozen, frozen=True):
    step: str | None = None
    """Of the outermost workflow; None before the first has recorded anything."""
    at: float = 0
    """When the latest fact was recorded."""
    is_setting_up: bool = False
    """That fact is of a `setup` which has not ended, so the step has not begun."""


class ReadPositions(HistoryToHost[list[Position]], frozen=True):
    deliveries: tuple[str, ...]


class Chunk(Frozen, frozen=True):
    start: int
    data: bytes


class ReadOutput(HistoryToHost[Chunk], frozen=True):
    """A part of the file of a program's output. It is empty if there is no file."""

    key: str
    start: int = 0
    """In bytes. A negative one counts from the end."""
    size: int | None = None


class Activity(Frozen, frozen=True):
    """One line of what an agent said or did."""

    sequence: int
    attempt: str
    at: float
    kind: str
    text: str
    pause: Pause | None


class ReadActivity(HistoryToInvocation[list[Activity]], frozen=True):
    """The next lines of all its attempts, in order."""

    sequence: int
    limit: int


class Episode(Frozen, frozen=True):
    """An agent's attempt."""

    attempt: str
    step: str
    agent: AgentUse
    usage: Usage
    result: Any
    worked: float = 0
    """Seconds, without its questions, pauses and stops."""


class ReadEpisodes(HistoryToInvocation[list[Episode]], frozen=True):
    pass


class ReadTranscript(HistoryToInvocation[Transcript | None], frozen=True):
    """None unless an agent ran in this attempt."""

    attempt: str
    began: float
    """The time to give to a prompt that was never sent, as a script's is not."""


class ReadSpending(HistoryToInvocation[list[Usage]], frozen=True):
    deliveries: tuple[str, ...]


class ReadPauses(HistoryToInvocation[dict[str, Pause]], frozen=True):
    deliveries: tuple[str, ...]


class ReadDiff(HistoryToCustody[Diff], frozen=True):
    manifest: Manifest
    old: str
    new: str | None
    """A tree or a ref; None for the files that are in the worktree now."""
    raw: str | None
    """For a kept ref: `old` with no filter applied."""
    limit: int | None
    """Bytes of patch. With none, it holds the content of binary files too."""


class FindMerged(HistoryToCustody[frozenset[str]], frozen=True):
    """Those of the commits that one of the heads descends from."""

    manifest: Manifest
    commits: tuple[str, ...]
    heads: tuple[str, ...]


class ReadRemains(HistoryToCustody[Remains], frozen=True):
    manifest: Manifest


class RemoveRemains(HistoryToCustody[None], frozen=True):
    """Does nothing unless Custody has retired the Delivery."""

    manifest: Manifest
