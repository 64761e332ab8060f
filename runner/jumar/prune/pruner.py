"""Deletes settled Deliveries.

Admission first marks one for deletion, which makes it unknown to everything but a prune. Then Custody removes its refs
and folders, each owner erases its rows, and last admission forgets it. Every stage can be repeated, and each prune
begins with those that an earlier one left marked. Only one prune runs in a home at a time.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

from jumar.admission.fork.anchors import drop_strays
from jumar.admission.records import Records
from jumar.prune.works import WorkReference, Works
from jumar_actors.storage.files import file_lock
from jumar_schemas.base import R
from jumar_schemas.channels import records as channel
from jumar_schemas.errors import Refused
from jumar_schemas.history import Pruned, PruneOrder, PruneReport, Remains, Row, Spared

Choose: TypeAlias = Callable[[PruneOrder], Awaitable[dict[str, Row]]]

BATCH = 100
"""Deliveries in one transaction, which other processes' writes wait for."""


class ErasableInbox(Protocol):
    def weigh(self, deliveries: Sequence[str]) -> dict[str, int]: ...

    async def erase(self, deliveries: Sequence[str]) -> None: ...

    async def compact(self) -> None: ...


@dataclass(frozen=True)
class Pruner:
    """All that holds something of a Delivery."""

    home: Path
    admission: Records
    inbox: ErasableInbox
    coordinator: channel.CoordinatorRecords
    host: channel.HostRecords
    invocation: channel.InvocationRecords
    custody: channel.CustodyRecords
    works: Works

    async def prune(self, order: PruneOrder, choose: Choose) -> PruneReport:
        return await _Pruning(self, order).run(choose)


class _Pruning:
    def __init__(self, owners: Pruner, order: PruneOrder) -> None:
        self._home = owners.home
        self._owners = owners
        self._deletion = owners.admission.deletion
        self._works = owners.works
        self._order = order
        self._pruned: list[Pruned] = []
        self._spared: list[Spared] = []

    async def run(self, choose: Choose) -> PruneReport:
        order = self._order
        async with nullcontext() if order.dry_run else file_lock(self._home / "locks" / "prune", ""):
            rows = await choose(order)
            for batch in _batches(self._owners.admission.being_pruned()):
                await self._remove(await self._survey(dict.fromkeys(batch), {}))
            references = await self._works.references() if rows else {}
            for batch in _batches(list(rows)):
                chosen = await self._survey({delivery: rows[delivery] for delivery in batch}, references)
                if not order.dry_run:
                    await self._works.note_outcomes(references[d.delivery] for d in chosen if d.delivery in references)
                await self._remove(chosen)
            works, spared = await self._works.prune(order.before, order.dry_run) if order.works else ([], [])
            resources = await self._free_space()
        size = resources + sum(each.size for each in self._pruned) + sum(each.size for each in works)
        return PruneReport(order.dry_run, tuple(self._pruned), tuple(works), (*self._spared, *spared), size)

    async def _survey(self, rows: dict[str, Row | None], references: dict[str, WorkReference]) -> list[Pruned]:
        """Those that may be deleted. One with no row is marked for deletion already."""
        owners, deliveries = self._owners, tuple(rows)
        sizes = Counter(self._deletion.weigh(deliveries))
        sizes.update(owners.inbox.weigh(deliveries))
        for weighed in await self._ask_each(channel.Weigh("", deliveries)):
            sizes.update(weighed)
        chosen = []
        for delivery, row in rows.items():
            try:
                manifest = self._deletion.manifest(delivery)
                look = channel.ReadRemains(delivery, manifest)
                remains = await owners.custody.call(look) if manifest.workspace else Remains()
            except Refused as refusal:
                self._spared.append(Spared(delivery, refusal.message))
                continue
            if row and not self._order.force and (why := _reason_to_spare(remains, references.get(delivery))):
                self._spared.append(Spared(delivery, why))
            else:
                status, ended_at = (row.status, row.updated_at) if row else (None, None)
                chosen.append(Pruned(delivery, status, ended_at, remains, sizes[delivery] + remains.size))
        return chosen

    async def _remove(self, chosen: list[Pruned]) -> None:
        if self._order.dry_run or not chosen:
            self._pruned += chosen
            return
        owners, cleared = self._owners, []
        await self._deletion.mark([each.delivery for each in chosen])
        for each in chosen:
            try:
                if (manifest := self._deletion.manifest(each.delivery)).workspace:
                    await owners.custody.call(channel.RemoveRemains(each.delivery, manifest))
            except Refused as refusal:
                why = f"It is only partly deleted. {refusal.message}\nFix the problem, then finish with: jumar prune"
                self._spared.append(Spared(each.delivery, why))
            else:
                cleared.append(each)
        deliveries = tuple(each.delivery for each in cleared)
        await self._ask_each(channel.Erase("", deliveries))
        await owners.inbox.erase(deliveries)
        await self._deletion.forget(deliveries)
        self._pruned += cleared

    async def _free_space(self) -> int:
        """Gives the bytes of the resources that go."""
        if self._order.dry_run:
            return self._deletion.freed_by([each.delivery for each in self._pruned])
        await drop_strays(self._home, self._owners.admission)
        freed = await self._deletion.sweep()
        await self._ask_each(channel.Compact(""))
        await self._owners.inbox.compact()
        await self._deletion.compact()
        return freed

    async def _ask_each(self, message: channel.HistoryToEach[R]) -> list[R]:
        """The Coordinator is last, so that an `execute` which is already on its way gets the settlement."""
        owners = self._owners
        return [
            await owners.custody.call(message),
            await owners.invocation.call(message),
            await owners.host.call(message),
            await owners.coordinator.call(message),
        ]


def _reason_to_spare(remains: Remains, reference: WorkReference | None) -> str | None:
    if reference and reference.is_open:
        return f"It is an Execution of the open Work {reference.work}. Close that first, or add --force."
    if remains.worktree:
        return f"{remains.worktree} holds files that are nowhere else. Take what you need, then add --force."
    if remains.by_hand:
        places = ", ".join(remains.by_hand)
        return f"What you wrote may be nowhere else but in {places}. Take what you need, then add --force."
    return None


def _batches(items: Sequence[R]) -> list[Sequence[R]]:
    return [items[start : start + BATCH] for start in range(0, len(items), BATCH)]
