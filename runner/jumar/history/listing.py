"""Rows of Deliveries. Admission knows what each is, and the Coordinator how it stands."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import get_args

import anyio.lowlevel
from msgspec.structs import replace

from jumar.admission.catalogue import CatalogueRow
from jumar.history.owners import Owners
from jumar_actors.language.spelling import hint
from jumar_schemas.address import SETUP
from jumar_schemas.channels import records as channel
from jumar_schemas.channels.records import Standing
from jumar_schemas.errors import Refused
from jumar_schemas.history import Filter, PruneOrder, Row, Spending
from jumar_schemas.reports import Status
from jumar_schemas.snapshot import TERMINALS
from jumar_schemas.wording import how_to

STATUSES: tuple[Status, ...] = tuple(status for group in get_args(Status) for status in get_args(group))
BATCH = 500
MAX_CANDIDATES = 5000
"""Up to so many are looked up by id. Past that they are common, and a walk from the newest soon meets them."""
_ENDED = 1 << 40
"""Added to a place in the order of ending, so that as a `before` it is above every place in the order of admission."""


def check_statuses(statuses: Sequence[object], known: Sequence[str] = STATUSES) -> None:
    for status in statuses:
        if status not in known:
            raise Refused("invalid_argument", f"There is no status {status!r}. {hint(str(status), known)}")


async def select(
    owners: Owners, chosen: Filter, limit: int | None, before: int | None = None, among: Sequence[str] | None = None
) -> list[tuple[CatalogueRow, Standing]]:
    """Newest first."""
    check_statuses(chosen.statuses)
    if chosen.statuses and among is None:
        among = await _candidates(owners, (*chosen.statuses, "running") if chosen.or_asking else chosen.statuses)
    await owners.admission.catalogue.scan(chosen.search)
    size = BATCH if chosen.statuses or limit is None else min(limit, BATCH)
    found: list[tuple[CatalogueRow, Standing]] = []
    while limit is None or len(found) < limit:
        page = owners.admission.catalogue.page(chosen, before, size, among)
        standings = await _standings(owners, page)
        found += (each for each in zip(page, standings, strict=True) if _is_chosen(each[1], chosen))
        if len(page) < size:
            break
        before = page[-1].position
    return found[:limit]


async def select_ended(
    owners: Owners, chosen: Filter, limit: int, before: int | None
) -> list[tuple[CatalogueRow, Standing]]:
    """The latest to end comes first. Those that ended under Jumar 0.1 follow, by their admission."""
    check_statuses(statuses := chosen.statuses or TERMINALS, TERMINALS)
    catalogue, found = owners.admission.catalogue, list[CatalogueRow]()
    await catalogue.scan(chosen.search)
    among = matching(owners, chosen, MAX_CANDIDATES + 1)
    among = among if among is not None and len(among) <= MAX_CANDIDATES else None
    while len(found) < limit and (before is None or before > _ENDED):
        size = min(BATCH, limit) if not found and chosen == Filter(statuses=chosen.statuses) else BATCH
        ended = await owners.coordinator.call(channel.FindEnded("", statuses, before and before - _ENDED, size, among))
        places = {delivery: _ENDED + place for place, delivery in ended}
        page = (
            each._replace(position=places[each.delivery]) for each in catalogue.page(chosen, None, -1, list(places))
        )
        found += sorted(page, reverse=True)
        before = min(places.values()) if len(ended) == size else _ENDED
    if len(found) < limit and (earlier := await owners.coordinator.call(channel.FindEndedEarlier("", statuses))):
        found += catalogue.page(chosen, before, limit, earlier)
    return list(zip(found[:limit], await _standings(owners, found[:limit]), strict=True))


def matching(owners: Owners, chosen: Filter, limit: int = -1) -> tuple[str, ...] | None:
    """Those that pass the filter, whatever their status. None if it chooses by status alone."""
    if replace(chosen, statuses=(), or_asking=False) == Filter():
        return None
    return tuple(each.delivery for each in owners.admission.catalogue.page(chosen, None, limit))


def _is_chosen(standing: Standing, chosen: Filter) -> bool:
    return standing.status in (chosen.statuses or STATUSES) or (chosen.or_asking and bool(standing.pending))


async def rows(owners: Owners, found: Sequence[tuple[CatalogueRow, Standing]]) -> tuple[Row, ...]:
    deliveries = tuple(admitted.delivery for admitted, _ in found)
    positions = await owners.host.call(channel.ReadPositions("", deliveries))
    spending = await owners.invocation.call(channel.ReadSpending("", deliveries))
    running = tuple(admitted.delivery for admitted, standing in found if standing.status == "running")
    pauses = await owners.invocation.call(channel.ReadPauses("", running))
    described = owners.admission.describe(deliveries)
    listed = []
    for (admitted, standing), position, usage in zip(found, positions, spending, strict=True):
        title, first_step = described.get(admitted.delivery, ("", None))
        listed.append(
            Row(
                delivery=admitted.delivery,
                status=standing.status,
                workflow=admitted.workflow,
                repo=admitted.repo,
                title=title,
                admitted_at=admitted.admitted_at,
                updated_at=max(datetime.fromtimestamp(position.at, UTC), admitted.admitted_at),
                step=SETUP if position.is_setting_up else position.step or first_step,
                pending=standing.pending,
                usage=Spending(usage.tokens, usage.cost),
                paused=pauses.get(admitted.delivery),
                error=standing.error,
                labels=admitted.labels,
                is_cancelling=standing.is_cancelling,
                has_conflict=standing.has_conflict,
            )
        )
    return tuple(listed)


async def _standings(owners: Owners, page: Sequence[CatalogueRow]) -> list[Standing]:
    await anyio.lowlevel.checkpoint()
    return await owners.coordinator.call(channel.ReadStandings("", tuple(each.delivery for each in page)))


async def _candidates(owners: Owners, statuses: tuple[Status, ...]) -> list[str] | None:
    """All that may have one of these statuses; None if they are many."""
    # Those that have not begun come first, so that one which begins meanwhile is not missed.
    found = await _not_begun(owners) if "ready" in statuses else []
    if found is None:
        return None
    found += await owners.coordinator.call(channel.FindCandidates("", statuses, MAX_CANDIDATES + 1))
    return found if len(found) <= MAX_CANDIDATES else None


async def _not_begun(owners: Owners) -> list[str] | None:
    """The Coordinator has never heard of them. But their number is known, and they are mostly among the newest."""
    catalogue = owners.admission.catalogue
    begun = await owners.coordinator.call(channel.CountBegun(""))
    if (wanted := catalogue.count() - begun) > MAX_CANDIDATES:
        return None
    found: list[str] = []
    before = None
    while len(found) < wanted and (page := catalogue.page(Filter(), before, BATCH)):
        standings = await _standings(owners, page)
        found += (each.delivery for each, standing in zip(page, standings, strict=True) if not standing.has_begun)
        before = page[-1].position
    return found


async def prunable(owners: Owners, order: PruneOrder) -> dict[str, Row]:
    """Oldest first. A settled Delivery never changes, so what is seen here still holds when it is deleted."""
    if order.chosen is None:
        return {}
    for status in order.chosen.statuses:
        check_statuses([status])
        if status not in TERMINALS:
            why = f"A Delivery that is {status} can still go on, so it is never pruned. First: {how_to('cancel', 'ID')}"
            raise Refused("not_settled", why)
    # Leaves out those that an earlier prune has deleted, or has marked for deletion.
    named = tuple(each.delivery for each in owners.admission.catalogue.page(Filter(), None, -1, order.deliveries))
    standings = await owners.coordinator.call(channel.ReadStandings("", named))
    for delivery, standing in zip(named, standings, strict=True):
        if standing.status not in TERMINALS:
            why = f"{delivery} is {standing.status}, and can still go on. End it first: {how_to('cancel', delivery)}"
            raise Refused("not_settled", why)
    chosen = Filter(workflow=order.chosen.workflow, repo=order.chosen.repo, until=order.before)
    found = await select(owners, chosen, None, among=order.deliveries or None)
    settled = [each for each in reversed(found) if each[1].status in (order.chosen.statuses or TERMINALS)]
    batches = (settled[start : start + MAX_CANDIDATES] for start in range(0, len(settled), MAX_CANDIDATES))
    described = [row for batch in batches for row in await rows(owners, batch)]
    return {row.delivery: row for row in described if order.before is None or row.updated_at <= order.before}
