"""The Coordinator's durable facts: one record for each Delivery that has been executed."""

from collections.abc import Container
from typing import Any, NamedTuple, TypeVar

import msgspec

from jumar_actors.coordinator import agenda_tables
from jumar_actors.kernel import clock
from jumar_actors.language.rules.interventions import is_coordinators
from jumar_actors.storage import retirement, values
from jumar_actors.storage.store import Statement, Store
from jumar_actors.system.owner_lock import OwnerLock
from jumar_schemas.channels.records import RecordedStop
from jumar_schemas.ending import Proposal, Retired, Settlement
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Error, Pending, Report, Status
from jumar_schemas.snapshot import TERMINALS
from jumar_schemas.wording import how_to

T = TypeVar("T")

TABLES = (
    """CREATE TABLE deliveries (
        delivery TEXT PRIMARY KEY, owner TEXT, claims INTEGER NOT NULL, status TEXT NOT NULL, pending BLOB, error BLOB,
        proposal BLOB, authorization TEXT, settlement BLOB
    ) WITHOUT ROWID""",
    """CREATE TRIGGER settled_for_good BEFORE UPDATE ON deliveries WHEN old.settlement IS NOT NULL
    BEGIN SELECT RAISE(ABORT, 'a settlement never changes'); END""",
    values.TABLE,
    retirement.TABLE,
)

STOPS = (
    """CREATE TABLE stops (
        position INTEGER PRIMARY KEY AUTOINCREMENT, delivery TEXT NOT NULL, at REAL NOT NULL, error BLOB, request BLOB
    )""",
    "CREATE INDEX stops_of ON stops (delivery)",
)

_PENDING = msgspec.json.Decoder(tuple[Pending, ...])
_REQUEST = msgspec.json.Decoder(Pending)
_ERROR = msgspec.json.Decoder(Error)
_PROPOSAL = msgspec.json.Decoder(Proposal)
_SETTLEMENT = msgspec.json.Decoder(Settlement)


class Record(NamedTuple):
    owner: str | None = None
    claims: int = 0
    status: Status = "ready"
    """As its owner last wrote it: `running` stays when the owner dies."""
    pending: tuple[Pending, ...] = ()
    error: Error | None = None
    authorization: str | None = None

    @property
    def is_settled(self) -> bool:
        return self.status in TERMINALS


class Ledger:
    def __init__(self, store: Store, lock: OwnerLock, unreleased: set[str], carried: Container[str]) -> None:
        self._store = store
        self._lock = lock
        self.unreleased = unreleased
        self._carried = carried

    def read(self, delivery: str) -> Record:
        query = "SELECT owner, claims, status, pending, error, authorization FROM deliveries WHERE delivery = ?"
        if (row := self._store.row(query, delivery)) is None:
            return Record()
        owner, claims, status, pending, error, authorization = row
        pending, error = self._unpack(delivery, pending, _PENDING), self._unpack(delivery, error, _ERROR)
        return Record(owner, claims, status, pending or (), error, authorization)

    def proposal(self, delivery: str) -> Proposal | None:
        row = self._store.row("SELECT proposal FROM deliveries WHERE delivery = ?", delivery)
        return self._unpack(delivery, row and row[0], _PROPOSAL)

    def settlement(self, delivery: str) -> Settlement | None:
        row = self._store.row("SELECT settlement FROM deliveries WHERE delivery = ?", delivery)
        return self._unpack(delivery, row and row[0], _SETTLEMENT)

    def stops(self, delivery: str, after: int) -> list[RecordedStop]:
        query = "SELECT position, at, error, request FROM stops WHERE delivery = ? AND position > ? ORDER BY position"
        return [
            RecordedStop(position, at, self._unpack(delivery, error, _ERROR), self._unpack(delivery, request, _REQUEST))
            for position, at, error, request in self._store.rows(query, delivery, after)
        ]

    def is_mine(self, record: Record) -> bool:
        return record.owner == self._lock.name

    def is_driven(self, delivery: str, record: Record) -> bool:
        if self.is_mine(record):
            return delivery not in self.unreleased
        return record.owner is not None and self._lock.is_alive(record.owner)

    async def claim(self, delivery: str) -> Record:
        """Become the owner, unless it has settled, and give the record as it was found. Raises `Refused` (`busy`)."""
        self._lock.begin()
        self.unreleased.discard(delivery)
        while not (record := self.read(delivery)).is_settled:
            if not self.is_mine(record) and self.is_driven(delivery, record):
                raise Refused(
                    "busy",
                    f"Process {str(record.owner).partition('-')[0]} is driving {delivery}. "
                    f"See how far it is with: {how_to('status', delivery)}",
                )
            swap = """INSERT INTO deliveries (delivery, owner, claims, status) VALUES (?1, ?2, 1, 'running')
                ON CONFLICT DO UPDATE SET owner = ?2, claims = claims + 1, error = NULL
                WHERE claims = ?3 AND owner IS ?4 AND settlement IS NULL"""
            if await self._store.write((swap, (delivery, self._lock.name, record.claims, record.owner))):
                # The last owner may have moved it on between the read and its death.
                return (
                    self.read(delivery)._replace(owner=record.owner, claims=record.claims) if record.claims else record
                )
        return record

    async def withdraw_claim(self, delivery: str) -> None:
        """For a first claim that turns out to be on a Delivery which has been pruned."""
        await self._store.write(
            ("DELETE FROM deliveries WHERE delivery = ? AND claims = 1 AND settlement IS NULL", (delivery,))
        )

    async def note(self, delivery: str, status: Status, pending: tuple[Pending, ...]) -> None:
        stops = (self._stop(delivery, None, each) for each in pending if is_coordinators(each))
        await self._update(delivery, {"status": status}, {"pending": pending}, *stops)

    async def release(self, delivery: str, error: Error | None = None, is_orphan: bool = False) -> None:
        """What a scheduler leaves running is an orphan, for the next to take. What a caller leaves stays stopped."""
        try:
            record = self.read(delivery)
            is_running = record.status == "running"
            is_orphan = is_running and not error and (is_orphan or delivery in self._carried)
            at = 0 if is_orphan else None if is_running else agenda_tables.first_deadline(record.pending)
            plain = {"owner": agenda_tables.NOBODY if is_orphan else None}
            also = [agenda_tables.renew(delivery, at)]
            also += [self._stop(delivery, error, None)] if error and is_running else []
            await self._update(delivery, plain, {"error": error}, *also, must_own=False)
        except Refused:
            self.unreleased.add(delivery)
        else:
            self.unreleased.discard(delivery)

    async def propose(self, delivery: str, proposal: Proposal, authorization: str | None) -> None:
        await self._update(delivery, {"authorization": authorization}, {"proposal": proposal, "pending": ()})

    async def authorize(self, delivery: str, authorization: str) -> None:
        await self._update(delivery, {"authorization": authorization}, {})

    async def settle(self, delivery: str, authorization: str, report: Report, others: tuple[Retired, ...]) -> None:
        """The Coordinator retires last, and has no files to remove, so its own fact is in the same commit."""
        settlement = Settlement(report, (*others, Retired("coordinator", delivery, authorization)))
        plain = {"owner": None, "proposal": None, "error": None, "status": report.status}
        retired = retirement.fact(delivery, authorization)
        await self._update(delivery, plain, {"settlement": settlement, "pending": ()}, retired)

    async def _update(
        self, delivery: str, plain: dict[str, Any], packed: dict[str, Any], *also: Statement, must_own: bool = True
    ) -> None:
        columns, statements = dict(plain), list(also)
        for column, value in packed.items():
            columns[column], texts = values.pack(delivery, value) if value else (None, [])
            statements += texts
        sql = (
            f"UPDATE deliveries SET {', '.join(f'{column} = ?' for column in columns)} WHERE delivery = ? AND owner = ?"
        )
        changed = await self._store.write(*statements, (sql, (*columns.values(), delivery, self._lock.name)))
        if must_own and not changed:
            raise Refused("busy", f"Another process has taken over {delivery}.")

    def _stop(self, delivery: str, error: Error | None, request: Pending | None) -> Statement:
        """Its large texts are stored by the update that it goes with."""
        sql = "INSERT INTO stops SELECT NULL, delivery, ?, ?, ? FROM deliveries WHERE delivery = ? AND owner = ?"
        packed = (values.pack(delivery, each)[0] if each else None for each in (error, request))
        return sql, (clock.now(), *packed, delivery, self._lock.name)

    def _unpack(self, delivery: str, data: bytes | None, decoder: msgspec.json.Decoder[T]) -> T | None:
        return values.unpack(self._store, delivery, data, decoder) if data else None
