"""`system.history`. All but `resolve` take an exact id, and raise `Refused` if the home has no such one."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import anyio
from msgspec.structs import replace

from jumar.history import artifacts, changes, isolated, listing, services, transcripts, usage
from jumar.history.drawing.picture import Drawing, draw
from jumar.history.events.stream import EventStream
from jumar.history.owners import Owners
from jumar.history.timeline import TimelineBuilder, moment
from jumar.history.tree import HistoryTree, with_inner
from jumar_actors.kernel import clock
from jumar_actors.kernel.threads import in_thread_if_large
from jumar_actors.language.rules.interventions import is_coordinators
from jumar_schemas.activation import Activation
from jumar_schemas.channels import records as channel
from jumar_schemas.channels.coordinator_host import Asleep, Orphan, ReadOrphans, ReadSleeps
from jumar_schemas.errors import Refused
from jumar_schemas.facts import Commit, InnerChange, RuntimeChanged
from jumar_schemas.history import (
    OPEN,
    ArtifactVersion,
    Diff,
    Filter,
    IsolatedWork,
    Page,
    Row,
    Runtime,
    ServiceLog,
    Timeline,
    Transcript,
)
from jumar_schemas.reports import Status, Summary
from jumar_schemas.snapshot import TERMINALS
from jumar_schemas.usage import UsageReport, UsageRow

EVERYTHING = Filter()
MAX_CANDIDATES = 10
PAGE_OF_PATCH = 1 << 20
MAX_REMEMBERED = 20_000
FOLLOW_INTERVAL = 0.1
FACT_WEIGHT = 200
"""Sorting one fact into a timeline costs about as much as decoding this many bytes."""


class History:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners
        self._settled_usage: dict[tuple[str, int], list[UsageRow]] = {}
        """It never changes, so a page that asks again reads only what is new."""

    def resolve(self, prefix: str) -> str:
        """The id itself if there is one, or else the only one that starts so."""
        records = self._owners.admission
        found = records.catalogue.starting_with(prefix, MAX_CANDIDATES + 1) if prefix and prefix.isascii() else []
        if not found or (found[0] != prefix and prefix in records.being_pruned()):
            raise records.unknown(prefix)
        if len(found) == 1 or found[0] == prefix:
            return found[0]
        listed = ", ".join(found[:MAX_CANDIDATES]) + (", ..." if len(found) > MAX_CANDIDATES else "")
        raise Refused("ambiguous_delivery", f"Several Deliveries start with {prefix!r}: {listed}. Give more of the id.")

    def activation(self, delivery: str) -> Activation:
        """Its Manifest and its workflows. Unlike the System's, this makes no worktree."""
        return self._owners.admission.activation(delivery)

    def find(self, delivery: str) -> Activation | None:
        return self._owners.admission.find(delivery)

    def choices(self) -> dict[str, list[str]]:
        """The `workflows` and the `repos` that a `Filter` can choose from."""
        return self._owners.admission.catalogue.choices()

    async def page(self, chosen: Filter = EVERYTHING, *, limit: int | None = 100, before: int | None = None) -> Page:
        """Newest first."""
        if limit is not None and limit < 1:
            raise Refused("invalid_argument", "A page has at least one row.")
        found = await listing.select(self._owners, chosen, limit and limit + 1, before)
        shown = found[:limit]
        return Page(await listing.rows(self._owners, shown), shown[-1][0].position if len(found) > len(shown) else None)

    async def ended(self, chosen: Filter, *, limit: int, before: int | None = None) -> Page:
        """As `page`, for those that have ended, with the latest to end first."""
        found = await listing.select_ended(self._owners, chosen, limit + 1, before)
        shown = found[:limit]
        return Page(await listing.rows(self._owners, shown), shown[-1][0].position if len(found) > limit else None)

    async def summaries(self, chosen: Filter, limit: int | None, before: str | None = None) -> list[Summary]:
        found = await listing.select(self._owners, chosen, limit, self.position(before))
        return [
            Summary(each.delivery, now.status, each.workflow, each.repo, each.admitted_at, each.labels)
            for each, now in found
        ]

    def position(self, delivery: str | None) -> int | None:
        """The `before` of the page that follows this Delivery."""
        if delivery is None:
            return None
        if not (
            found := self._owners.admission.catalogue.page(EVERYTHING, None, 1, [self.activation(delivery).delivery])
        ):
            raise self._owners.admission.unknown(delivery)
        return found[0].position

    async def requests(self, delivery: str) -> channel.Requests:
        return await self._owners.coordinator.call(channel.ReadRequests(self.activation(delivery).delivery))

    async def orphans(self, delivery: str) -> tuple[Orphan, ...]:
        """Its commands that still run, though the process that started them has died."""
        is_left = (await self._standing(delivery)).status == "interrupted"
        return await self._owners.host.call(ReadOrphans(delivery)) if is_left else ()

    async def sleeps(self, delivery: str) -> tuple[Asleep, ...]:
        return await self._owners.host.call(ReadSleeps(delivery))

    async def commits(self, delivery: str) -> list[Commit]:
        return await self._owners.host.call(channel.ReadCommits(delivery))

    async def drawing(self, delivery: str, status: Status) -> Drawing:
        """Its graph, with the path that it has taken."""
        activation = self.activation(delivery)
        fork = activation.manifest.fork
        (position,) = await self._owners.host.call(channel.ReadPositions("", (delivery,)))
        standing = None if position.is_setting_up else status
        return draw(activation.definition, await self.commits(delivery), standing, fork.step if fork else None)

    async def row(self, delivery: str) -> Row:
        standing = await self._standing(self.activation(delivery).delivery)
        if not (found := self._owners.admission.catalogue.page(EVERYTHING, None, 1, [delivery])):
            raise self._owners.admission.unknown(delivery)
        return (await listing.rows(self._owners, [(found[0], standing)]))[0]

    async def counts(self) -> dict[Status, int]:
        """How many Deliveries have each status."""
        admission, coordinator = self._owners.admission, self._owners.coordinator
        counted = Counter(await coordinator.call(channel.CountStatuses("")))
        counted["ready"] += max(0, admission.catalogue.count() - counted.total())
        being_pruned = channel.ReadStandings("", tuple(admission.being_pruned()))
        counted -= Counter(standing.status for standing in await coordinator.call(being_pruned))
        return {status: counted[status] for status in listing.STATUSES}

    async def count_matching(self, chosen: Filter) -> tuple[dict[Status, int], int]:
        """`counts` and `count_asking`, of those that pass the filter. Its statuses play no part."""
        await self._owners.admission.catalogue.scan(chosen.search)
        if (among := listing.matching(self._owners, chosen)) is None:
            return await self.counts(), await self.count_asking()
        coordinator = self._owners.coordinator
        counted = Counter(await coordinator.call(channel.CountStatuses("", among)))
        counted["ready"] += len(among) - counted.total()
        asking = await coordinator.call(channel.CountAsking("", among))
        return {status: counted[status] for status in listing.STATUSES}, asking

    async def count_asking(self) -> int:
        """How many of the running ones need a person."""
        return await self._owners.coordinator.call(channel.CountAsking(""))

    async def oldest_request(self) -> float | None:
        """When the oldest request in the home that has no answer was made."""
        coordinator = self._owners.coordinator
        unsettled = await coordinator.call(channel.FindCandidates("", ("running",), -1))
        standings = await coordinator.call(channel.ReadStandings("", tuple(unsettled)))
        asking = {delivery: each.pending for delivery, each in zip(unsettled, standings, strict=True) if each.pending}
        requests = tuple(each.request for pending in asking.values() for each in pending)
        stuck = tuple(delivery for delivery, pending in asking.items() if any(map(is_coordinators, pending)))
        first_asked = channel.ReadFirstAsked("", tuple(asking), requests, stuck)
        return await self._owners.host.call(first_asked) if asking else None

    async def timeline(self, delivery: str) -> Timeline:
        return (await self._read(self.activation(delivery)))[0]

    async def transcript(self, delivery: str, attempt: str, *, tail: int | None = None) -> Transcript:
        """`attempt` is a key from the timeline. With `tail`, it has only so many bytes of each program's output."""
        return (await self.transcripts(delivery, [attempt], tail=tail))[attempt]

    async def transcripts(
        self, delivery: str, attempts: Sequence[str], *, tail: int | None = None
    ) -> dict[str, Transcript]:
        """`transcript` for each, from one reading of the facts."""
        return await transcripts.read(self._owners, self.activation(delivery).manifest, attempts, tail)

    async def diff(self, delivery: str, key: str | None = None, *, limit: int | None = PAGE_OF_PATCH) -> Diff:
        """What the Delivery has committed so far, or what the visit or attempt with this key changed.

        For one that is under way, that is what its worktree holds now. `limit` is in bytes of patch: with 0 it gives
        only the files and their counts, and with None a patch that `git apply` takes, binary files included.
        """
        return (await self.diffs(delivery, [key], limit=limit))[0]

    async def diffs(self, delivery: str, keys: Sequence[str | None], *, limit: int | None) -> list[Diff]:
        """`diff` for each key, from one reading of the timeline."""
        manifest = (activation := self.activation(delivery)).manifest
        timeline, tree = await self._read(activation)
        outcomes: dict[str, str] = {visit.key: visit.outcome for visit in timeline.visits}
        outcomes |= {attempt.key: attempt.outcome for visit in timeline.visits for attempt in visit.attempts}
        outcomes |= dict.fromkeys(tree.isolated, "")
        found = []
        for key in keys:
            if key is not None and key not in outcomes:
                raise transcripts.unknown_key(delivery, key)
            if manifest.workspace is None:
                found.append(Diff(note=f"{delivery} has no repository, so it has no changes to show."))
            elif between := changes.of_key(tree, key, outcomes[key] in OPEN) if key else changes.of_delivery(tree):
                own = tree.isolated_at(key or "")
                where = replace(manifest, workspace=own.workspace) if own else manifest
                found.append(await self._owners.custody.call(channel.ReadDiff(delivery, where, *between, limit)))
            else:
                found.append(Diff())
        return found

    async def isolated(self, delivery: str) -> tuple[IsolatedWork, ...]:
        """Each branch and item that has, or had, a workspace of its own. Siblings are in their declared order."""
        activation = self.activation(delivery)
        if not any(step.isolate for workflow in activation.definition.workflows for step in workflow.steps):
            return ()
        timeline, tree = await self._read(activation)
        merged = frozenset[str]()
        if (commits := isolated.mergeable(tree)) and (at := tree.savepoint):
            heads = (at.head, *(at.merge.parents if at.merge else ()))
            merged = await self._owners.custody.call(channel.FindMerged(delivery, activation.manifest, commits, heads))
        return tuple(isolated.listed(tree, timeline, merged))

    async def inner_changes(self, delivery: str) -> dict[str, InnerChange]:
        """For a fork: what each step of a sub-workflow changed, by the key of its visit."""
        timeline, tree = await self._read(self.activation(delivery))
        undone = {visit.key for visit in timeline.visits if visit.undone}
        inner = (visit for visit in with_inner(tree.outermost.values()) if visit.commit and visit.commit.frame)
        return {visit.key: InnerChange(changes.span(visit), visit.key in undone) for visit in inner}

    async def artifacts(self, delivery: str) -> list[ArtifactVersion]:
        """Every version that a step committed, oldest first."""
        return artifacts.versions(*await self._read(self.activation(delivery)))

    async def usage(self, chosen: Filter, among: Sequence[str] | None) -> UsageReport:
        found = []
        for row, standing in await listing.select(self._owners, chosen, None, among=among):
            key = (row.delivery, row.admitted_ms)
            if (rows := self._settled_usage.get(key)) is None:
                try:
                    timeline, tree = await self._read(self.activation(row.delivery))
                except Refused as refusal:
                    if refusal.code == "unknown_delivery":  # it was pruned meanwhile
                        continue
                    raise
                rows = usage.of_delivery(row.workflow, timeline, tree, clock.now())
                if standing.status in TERMINALS and len(self._settled_usage) < MAX_REMEMBERED:
                    self._settled_usage[key] = rows
            found.append(rows)
        return await in_thread_if_large(sum(map(len, found)) * FACT_WEIGHT, usage.report, found)

    async def services(self, delivery: str) -> list[ServiceLog]:
        return await services.read(self._owners, self.activation(delivery), await self.isolated(delivery))

    async def forks(self, delivery: str) -> tuple[Row, ...]:
        """Those that were forked from it, newest first."""
        forks = self._owners.admission.summaries.forks_of(self.activation(delivery).delivery)
        return await listing.rows(self._owners, await listing.select(self._owners, EVERYTHING, None, among=forks))

    def events(self, delivery: str, after: int) -> EventStream:
        return EventStream(self._owners, delivery, after)

    async def revision(self, delivery: str | None = None) -> str:
        """Differs once this Delivery, or the home, has changed. Take it before you read what it is to cover.

        It can be compared only with another from the same System.
        """
        owners, subject = self._owners, self.activation(delivery).delivery if delivery is not None else ""
        marks: list[object] = [
            await owners.host.call(channel.ReadRevision(subject)),
            await owners.invocation.call(channel.ReadRevision(subject)),
        ]
        if subject:
            marks.append(await self._standing(subject))
        else:
            ledger = await owners.coordinator.call(channel.ReadRevision(""))
            marks += (ledger, owners.admission.revision(), owners.inbox.news(None)[0])
        return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]

    async def changed(self, since: str, delivery: str | None = None) -> str:
        """Wait until the revision is another, and give that."""
        while (revision := await self.revision(delivery)) == since:
            await anyio.sleep(FOLLOW_INTERVAL)
        return revision

    def half_pruned(self) -> list[str]:
        """Those that a prune has begun on. Any prune finishes them."""
        return self._owners.admission.being_pruned()

    async def _standing(self, delivery: str) -> channel.Standing:
        return (await self._owners.coordinator.call(channel.ReadStandings("", (delivery,))))[0]

    async def _read(self, activation: Activation) -> tuple[Timeline, HistoryTree]:
        owners, delivery = self._owners, activation.delivery
        # In this order, so that whatever is seen to have ended is seen whole.
        standing = await self._standing(delivery)
        facts = await owners.host.call(channel.ReadFacts(delivery))
        episodes = await owners.invocation.call(channel.ReadEpisodes(delivery))
        size = len(facts) * FACT_WEIGHT
        tree = await in_thread_if_large(size, HistoryTree, activation, facts, episodes)
        builder = TimelineBuilder(tree, standing.status, owners.inbox.read(delivery).answers)
        admitted = activation.manifest.admitted_ms / 1000
        runtimes = (
            Runtime(activation.manifest.runtime, moment(admitted)),
            *(Runtime(each.fact.runtime, moment(each.at)) for each in facts if isinstance(each.fact, RuntimeChanged)),
        )
        visits = await in_thread_if_large(size, lambda: tuple(builder.visits(admitted)))
        return Timeline(delivery, standing.status, standing.is_driven, visits, runtimes), tree
