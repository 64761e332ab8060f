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

from jumar.admission.fork.anchors import drop_strays
from jumar.admission.records import Records
from jumar.prune.works import WorkReference, Works
from jumar_actors.storage import maintenance
from jumar_actors.storage.files import file_lock
from jumar_actors.storage.store import Store
from jumar_schemas.base import R
from jumar_schemas.channels import records as channel
from jumar_schemas.errors import Refused
from jumar_schemas.history import Pruned, PruneOrder, PruneReport, Remains, Row, Spared
from jumar_schemas.wording import either

BATCH = 100
"""Deliveries in one transaction, which other processes' writes wait for."""


@dataclass(frozen=True)
class Pruner:
    """All that holds something of a Delivery."""

    home: Path
    admission: Records
    stores: tuple[Store, Store]
    """The inbox's and then admission's, which no actor owns."""
    coordinator: channel.CoordinatorRecords
    host: channel.HostRecords
    invocation: channel.InvocationRecords
    custody: channel.CustodyRecords
    works: Works
    choose: Callable[[PruneOrder], Awaitable[dict[str, Row]]]

    async def prune(self, order: PruneOrder) -> PruneReport:
        """Raises `Refused` (`not_settled`), having deleted nothing, if the order names what can still go on."""
        pruned, spared = list[Pruned](), list[Spared]()
        async with nullcontext() if order.dry_run else file_lock(self.home / "locks" / "prune", ""):
            rows = await self.choose(order)
            for batch in _batches(self.admission.being_pruned()):
                chosen = await self._survey(order, dict.fromkeys(batch), {}, spared)
                pruned += chosen if order.dry_run else await self._remove(chosen, spared)
            references = await self.works.references() if rows else {}
            for batch in _batches(list(rows)):
                chosen = await self._survey(order, {delivery: rows[delivery] for delivery in batch}, references, spared)
                if not order.dry_run:
                    await self.works.note_outcomes(references[d.delivery] for d in chosen if d.delivery in references)
                pruned += chosen if order.dry_run else await self._remove(chosen, spared)
            works, spared_works = await self.works.prune(order.before, order.dry_run) if order.works else ([], [])
            deliveries = [each.delivery for each in pruned]
            resources = self.admission.deletion.freed_by(deliveries) if order.dry_run else await self._free_space()
        size = resources + sum(each.size for each in pruned) + sum(each.size for each in works)
        return PruneReport(order.dry_run, tuple(pruned), tuple(works), (*spared, *spared_works), size)

    async def _survey(
        self, order: PruneOrder, rows: dict[str, Row | None], references: dict[str, WorkReference], spared: list[Spared]
    ) -> list[Pruned]:
        """Those that may be deleted. One with no row is marked for deletion already."""
        sizes, deliveries = Counter[str](), tuple(rows)
        in_stores = [maintenance.weigh(store, deliveries) for store in self.stores]
        for weighed in in_stores + await self._ask_each(channel.Weigh("", deliveries)):
            sizes.update(weighed)
        chosen = []
        for delivery, row in rows.items():
            try:
                manifest = self.admission.deletion.manifest(delivery)
                look = channel.ReadRemains(delivery, manifest)
                remains = await self.custody.call(look) if manifest.workspace else Remains()
            except Refused as refusal:
                spared.append(Spared(delivery, refusal.message))
                continue
            if row and not order.force and (why := _reason_to_spare(remains, references.get(delivery))):
                spared.append(Spared(delivery, why))
            else:
                status, ended_at = (row.status, row.updated_at) if row else (None, None)
                chosen.append(Pruned(delivery, status, ended_at, remains, sizes[delivery] + remains.size))
        return chosen

    async def _remove(self, chosen: list[Pruned], spared: list[Spared]) -> list[Pruned]:
        """Gives those that are gone. Their ids are free again."""
        if not chosen:
            return []
        deletion, cleared = self.admission.deletion, []
        await deletion.mark([each.delivery for each in chosen])
        for each in chosen:
            try:
                if (manifest := deletion.manifest(each.delivery)).workspace:
                    await self.custody.call(channel.RemoveRemains(each.delivery, manifest))
            except Refused as refusal:
                why = f"It is only partly deleted. {refusal.message}\nFix the problem, then finish with: "
                why += either("jumar prune", "system.prune()")
                spared.append(Spared(each.delivery, why))
            else:
                cleared.append(each)
        deliveries = tuple(each.delivery for each in cleared)
        await self._ask_each(channel.Erase("", deliveries))
        for store in self.stores:
            await maintenance.erase(store, deliveries)
        return cleared

    async def _free_space(self) -> int:
        """Gives the bytes of the resources that go."""
        await drop_strays(self.home, self.admission)
        from jumar.prune import clones  # it loads git's libraries, which are slow to import

        await clones.drop_unused(self.home, self.admission.deletion)
        freed = await self.admission.deletion.sweep()
        await self._ask_each(channel.Compact(""))
        for store in self.stores:
            await maintenance.compact(store)
        return freed

    async def _ask_each(self, message: channel.HistoryToEach[R]) -> list[R]:
        """The Coordinator is last, so that an `execute` which is already on its way gets the settlement."""
        return [await owner.call(message) for owner in (self.custody, self.invocation, self.host, self.coordinator)]


def _reason_to_spare(remains: Remains, reference: WorkReference | None) -> str | None:
    if reference and reference.is_open:
        return f"It is an Execution of the open Work {reference.work}. Close that first, or add {_force()}."
    if remains.worktree:
        return f"{remains.worktree} holds files that are nowhere else. Take what you need, then add {_force()}."
    if remains.by_hand:
        places = ", ".join(remains.by_hand)
        return f"What you wrote may be nowhere else but in {places}. Take what you need, then add {_force()}."
    return None


def _batches(items: Sequence[R]) -> list[Sequence[R]]:
    return [items[start : start + BATCH] for start in range(0, len(items), BATCH)]


def _force() -> str:
    return either("--force", "force=True")
