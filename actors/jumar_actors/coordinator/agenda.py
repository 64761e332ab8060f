"""Finds the Deliveries that can go on, without looking at the others. `agenda_tables.py` has what it stores."""

import math
from collections.abc import Iterator
from contextlib import nullcontext, suppress

from jumar_actors.coordinator import status
from jumar_actors.coordinator.agenda_tables import NOBODY, first_deadline
from jumar_actors.coordinator.ledger import Ledger, Record
from jumar_actors.coordinator.peers import Peers
from jumar_actors.kernel import clock
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.storage.maintenance import listed
from jumar_actors.storage.store import Statement, Store
from jumar_actors.system.owner_lock import OwnerLock
from jumar_schemas.channels import scheduler_coordinator as channel
from jumar_schemas.channels.scheduler_coordinator import Bookmark, Cause, Outlook
from jumar_schemas.errors import Refused
from jumar_schemas.ports import Mail

OWNERS_INTERVAL = 0.5
"""Seconds between two looks for processes that have died."""


class AgendaCall(Child):
    def __init__(self, agenda: "Agenda") -> None:
        self._agenda = agenda

    def handlers(self) -> Handlers:
        agenda = self._agenda
        return {channel.FindDue: agenda.find_due, channel.ReadOutlooks: agenda.outlooks, channel.Detach: agenda.detach}


class Agenda:
    """All that it keeps in memory only spares it work."""

    def __init__(self, store: Store, ledger: Ledger, lock: OwnerLock, peers: Peers) -> None:
        self._store = store
        self._ledger = ledger
        self._lock = lock
        self._peers = peers
        self._dead = {NOBODY}
        self._owners_seen_at = -math.inf

    async def find_due(self, message: channel.FindDue) -> channel.Due:
        await self._copy_news()
        if clock.monotonic() >= self._owners_seen_at + OWNERS_INTERVAL:
            await self._add_orphans()
        # The position is read first, so an entry that comes meanwhile is met twice rather than never.
        query = "SELECT (SELECT coalesce(max(position), 0) FROM agenda), (SELECT min(at) FROM agenda WHERE at > ?)"
        position, next_at = self._store.row(query, now := clock.now())
        after = message.after or Bookmark(position, -math.inf)
        query = """SELECT delivery FROM agenda WHERE at > ?2 AND at <= ?3
            UNION ALL SELECT delivery FROM agenda WHERE position > ?1 AND +at <= min(?2, ?3)"""
        due = tuple(delivery for (delivery,) in self._store.rows(query, after.position, after.time, now))
        return channel.Due(due, Bookmark(position, now), next_at)

    async def _copy_news(self) -> None:
        copied = self._store.row("SELECT arrivals, mail FROM copied")
        arrivals, admitted = self._peers.resolver.arrivals(copied[0])
        mail, addressed = self._peers.inbox.news(copied[1])
        if (arrivals, mail) != copied:
            add = """REPLACE INTO agenda SELECT NULL, value, 0 FROM json_each(?)
                WHERE NOT EXISTS (SELECT 1 FROM deliveries WHERE delivery = value {})"""
            await self._store.write(
                (add.format(""), (listed(admitted),)),
                (add.format("AND settlement IS NOT NULL"), (listed(sorted(addressed)),)),
                ("UPDATE copied SET arrivals = max(arrivals, ?), mail = max(mail, ?)", (arrivals, mail)),
            )

    async def _add_orphans(self) -> None:
        names = {*self._distinct("deliveries", "owner"), *self._distinct("detached", "keeper")}
        if dead := [name for name in sorted(names - self._dead) if not self._lock.is_alive(name)]:
            add = "REPLACE INTO agenda SELECT NULL, delivery, 0 FROM {} WHERE {} IN (SELECT value FROM json_each(?))"
            await self._store.write(
                (add.format("deliveries", "owner"), (listed(dead),)),
                (add.format("detached", "keeper"), (listed(dead),)),
            )
        self._dead = (self._dead & names) | {NOBODY, *dead}
        self._owners_seen_at = clock.monotonic()

    def _distinct(self, table: str, column: str) -> Iterator[str]:
        """One look-up in the index for each value. SQL's DISTINCT would read every row."""
        name = ""
        while name := self._store.row(f"SELECT min({column}) FROM {table} WHERE {column} > ?", name)[0]:
            yield name

    async def outlooks(self, message: channel.ReadOutlooks) -> list[Outlook]:
        outlooks, changes = [], list[Statement]()
        for delivery in message.deliveries:
            # Read before the facts, so that an entry for later news is never put off.
            entry = self._store.row("SELECT position FROM agenda WHERE delivery = ?", delivery)
            with suppress(Refused) if message.tidies else nullcontext():  # a damaged record holds up no other
                record, outlook = self._outlook(delivery)
                outlooks.append(outlook)
                if message.tidies and entry and not (outlook.cause or outlook.is_cancelled or outlook.is_driven):
                    at = first_deadline(record.pending) if record.status != "running" else None
                    put_off = ("UPDATE agenda SET at = ? WHERE position = ?", (at, *entry))
                    changes.append(put_off if at else ("DELETE FROM agenda WHERE position = ?", entry))
        if changes:
            await self._store.write(*changes)
        return outlooks

    def _outlook(self, delivery: str) -> tuple[Record, Outlook]:
        record, state, _ = status.standing(self._ledger, self._peers.inbox, delivery)
        if record.is_settled:
            return record, Outlook(delivery, state)
        mail = self._peers.inbox.read(delivery)
        is_driven = state == "running" or (state != "interrupted" and self._ledger.is_driven(delivery, record))
        detached = self._store.row("SELECT keeper, max_pause FROM detached WHERE delivery = ?", delivery)
        keeper, max_pause = detached or (None, None)
        return record, Outlook(
            delivery,
            state,
            cause=None if is_driven else _cause(record, mail),
            is_cancelled=mail.cancelled and not is_driven,
            is_driven=is_driven,
            is_detached=detached is not None,
            is_kept_elsewhere=keeper not in (None, self._lock.name) and self._lock.is_alive(keeper),
            max_pause=max_pause,
        )

    async def detach(self, message: channel.Detach) -> None:
        if message.keeps:
            self._lock.begin()
        sql = f"""INSERT OR {"REPLACE" if message.keeps else "IGNORE"} INTO detached SELECT ?1, ?2, ?3
            WHERE NOT EXISTS (SELECT 1 FROM deliveries WHERE delivery = ?1 AND settlement IS NOT NULL)"""
        keeper = self._lock.name if message.keeps else None
        await self._store.write((sql, (message.delivery, keeper, message.max_pause)))


def _cause(record: Record, mail: Mail) -> Cause | None:
    """For a Delivery that no process drives."""
    if record.status == "running":
        if status.order_in_advance(record).request in mail.answers:
            return "answered"
        # With no owner, its last one let go of it on purpose: for Ctrl-C, or for an error that a person must fix.
        return "orphaned" if record.owner else None
    if not record.pending:
        return "admitted"
    if any(each.request in mail.answers for each in record.pending):
        return "answered"
    return "due" if (first_deadline(record.pending) or math.inf) <= clock.now() else None
