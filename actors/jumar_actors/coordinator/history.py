"""Reads and erases the Coordinator's records, for `list`, `prune` and the page."""

import functools
from collections import Counter
from collections.abc import Sequence

from jumar_actors.coordinator import status
from jumar_actors.coordinator.ledger import Ledger, Record
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.storage import maintenance
from jumar_actors.storage.store import Store
from jumar_schemas.channels import records as channel
from jumar_schemas.channels.records import Standing
from jumar_schemas.ports import Inbox
from jumar_schemas.reports import Status
from jumar_schemas.snapshot import TERMINALS

INDEX = "CREATE INDEX statuses ON deliveries (status)"
ENDINGS = (
    "CREATE TABLE endings (position INTEGER PRIMARY KEY AUTOINCREMENT, delivery TEXT NOT NULL UNIQUE, status TEXT)",
    """CREATE TRIGGER add_ending AFTER UPDATE OF settlement ON deliveries WHEN new.settlement IS NOT NULL BEGIN
        INSERT INTO endings VALUES (NULL, new.delivery, new.status);
    END""",
)
_HAS_STATUS = "status IN (SELECT value FROM json_each(?))"
_HAS_CONFLICT = """CASE WHEN status = 'success' AND instr(CAST(settlement AS TEXT), '"state":"conflict"')
    THEN json_extract(CAST(settlement AS TEXT), '$.report.publication.state') = 'conflict' END"""

_SUSPENDED: tuple[Status, ...] = ("waiting", "intervention", "ready")
_UNSETTLED: tuple[Status, ...] = ("running", *_SUSPENDED)
_RECORDED_AS: dict[Status, tuple[Status, ...]] = {
    "running": _UNSETTLED,
    "interrupted": ("running",),
    **dict.fromkeys(_SUSPENDED, _SUSPENDED),
}
"""For each status that is reported, the stored statuses that can lead to it."""
_NOT_BEGUN = Standing("ready", has_begun=False)


class CoordinatorHistory(Child):
    def __init__(self, store: Store, ledger: Ledger, inbox: Inbox) -> None:
        self._store = store
        self._ledger = ledger
        self._inbox = inbox
        self._standing = functools.partial(status.standing, ledger, inbox)

    def handlers(self) -> Handlers:
        return {
            **maintenance.handlers(self._store),
            channel.ReadRequests: self._read_requests,
            channel.ReadStandings: self._read_standings,
            channel.ReadStops: self._read_stops,
            channel.FindCandidates: self._find_candidates,
            channel.FindEnded: self._find_ended,
            channel.FindEndedEarlier: self._find_ended_earlier,
            channel.CountStatuses: self._count_statuses,
            channel.CountAsking: self._count_asking,
            channel.CountBegun: self._count_begun,
            channel.ReadRevision: self._read_revision,
        }

    def _read_requests(self, message: channel.ReadRequests) -> channel.Requests:
        record, state, _ = self._standing(message.delivery)
        in_advance = status.order_in_advance(record) if state == "interrupted" else None
        return channel.Requests(state, record.pending, in_advance)

    async def _read_stops(self, message: channel.ReadStops) -> list[channel.RecordedStop]:
        return self._ledger.stops(message.delivery, message.after)

    async def _read_standings(self, message: channel.ReadStandings) -> list[Standing]:
        query = f"SELECT delivery, status, {_HAS_CONFLICT} FROM deliveries WHERE {maintenance.AMONG}"
        recorded = {delivery: row for delivery, *row in self._store.rows(query, maintenance.listed(message.deliveries))}
        return [self._read_standing(delivery, *recorded.get(delivery, ())) for delivery in message.deliveries]

    def _read_standing(
        self, delivery: str, recorded: Status | None = None, has_conflict: int | None = None
    ) -> Standing:
        if recorded is None:
            return _NOT_BEGUN
        if recorded in TERMINALS:
            return Standing(recorded, has_conflict=bool(has_conflict))
        record, state, mail = self._standing(delivery)
        # Taken from the status when possible, so that the two agree.
        is_driven = state == "running" or (state in _SUSPENDED and self._ledger.is_driven(delivery, record))
        error = record.error if state == "interrupted" else None
        pending = status.unanswered(record.pending, mail)
        is_cancelling = state not in TERMINALS and self._inbox.is_cancelled(delivery)
        return Standing(state, pending, is_driven=is_driven, error=error, is_cancelling=is_cancelling)

    async def _find_candidates(self, message: channel.FindCandidates) -> list[str]:
        recorded = {each for wanted in message.statuses for each in _RECORDED_AS.get(wanted, (wanted,))}
        return self._recorded_as(sorted(recorded), message.limit)

    def _recorded_as(self, statuses: Sequence[Status], limit: int = -1) -> list[str]:
        query = f"SELECT delivery FROM deliveries WHERE {_HAS_STATUS} LIMIT ?"
        return [delivery for (delivery,) in self._store.rows(query, maintenance.listed(statuses), limit)]

    async def _find_ended(self, message: channel.FindEnded) -> list[tuple[int, str]]:
        among, values = _among(message.among)
        query = f"""SELECT position, delivery FROM endings WHERE {_HAS_STATUS} AND position < ? AND {among}
            ORDER BY position DESC LIMIT ?"""
        before = 2**62 if message.before is None else message.before
        return self._store.rows(query, maintenance.listed(message.statuses), before, *values, message.limit)

    async def _find_ended_earlier(self, message: channel.FindEndedEarlier) -> list[str]:
        query = (
            f"SELECT delivery FROM deliveries WHERE {_HAS_STATUS} AND delivery NOT IN (SELECT delivery FROM endings)"
        )
        return [delivery for (delivery,) in self._store.rows(query, maintenance.listed(message.statuses))]

    async def _count_statuses(self, message: channel.CountStatuses) -> dict[Status, int]:
        among, values = _among(message.among)
        recorded = self._store.rows(f"SELECT status, count(*) FROM deliveries WHERE {among} GROUP BY status", *values)
        counts: Counter[Status] = Counter({state: count for state, count in recorded if state in TERMINALS})
        query = f"SELECT delivery FROM deliveries WHERE {_HAS_STATUS} AND {among}"
        unsettled = self._store.rows(query, maintenance.listed(_UNSETTLED), *values)
        counts.update(self._standing(delivery)[1] for (delivery,) in unsettled)
        return counts

    async def _count_asking(self, message: channel.CountAsking) -> int:
        among, values = _among(message.among)
        query = f"SELECT delivery, status FROM deliveries WHERE status = 'running' AND pending IS NOT NULL AND {among}"
        standings = (self._read_standing(*row) for row in self._store.rows(query, *values))
        return sum(standing.status == "running" and bool(standing.pending) for standing in standings)

    async def _count_begun(self, _: channel.CountBegun) -> int:
        return int(self._store.row("SELECT count(*) FROM deliveries")[0])

    async def _read_revision(self, _: channel.ReadRevision) -> str:
        query = """SELECT owner, min(delivery) FROM deliveries
            WHERE status IN (SELECT value FROM json_each(?)) AND owner IS NOT NULL GROUP BY owner"""
        owners = self._store.rows(query, maintenance.listed(_UNSETTLED))
        alive = sum(self._ledger.is_driven(delivery, Record(owner)) for owner, delivery in owners)
        return f"{maintenance.revision(self._store)}/{alive}"


def _among(deliveries: Sequence[str] | None) -> tuple[str, tuple[object, ...]]:
    """A condition and its values. None stands for all."""
    return ("1", ()) if deliveries is None else (maintenance.AMONG, (maintenance.listed(deliveries),))
