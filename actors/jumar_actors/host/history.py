"""What the Host tells an operator."""

from pathlib import Path

import msgspec

from jumar_actors.host import live_output, log
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.language import inheritance
from jumar_actors.storage import maintenance, values
from jumar_actors.storage.store import Store
from jumar_schemas import address
from jumar_schemas.channels.coordinator_host import InspectThread
from jumar_schemas.channels.operator import (
    Position,
    ReadArtifacts,
    ReadBaseline,
    ReadCommits,
    ReadFacts,
    ReadLogRevision,
    ReadPositions,
    ReadPrinted,
    TimedFact,
)
from jumar_schemas.facts import Commit, Fact, SavepointSet, Version
from jumar_schemas.ports import Resolver
from jumar_schemas.snapshot import TERMINALS
from jumar_schemas.workspace import Savepoint

_FACT: msgspec.json.Decoder[Fact] = msgspec.json.Decoder(Fact)


class _Transition(msgspec.Struct):
    """A `Commit`, without the texts that it may refer to."""

    step: str
    target: str


_TRANSITION = msgspec.json.Decoder(_Transition)


class HostHistory(Child):
    def __init__(self, store: Store, resolver: Resolver, packages: Path) -> None:
        self._packages = packages
        self._resolver = resolver
        self._store = store

    def handlers(self) -> Handlers:
        return {
            **maintenance.handlers(self._store),
            InspectThread: lambda message: log.progress(self.commits(message.delivery)),
            ReadCommits: self._read_commits,
            ReadArtifacts: self._read_artifacts,
            ReadBaseline: self._read_baseline,
            ReadFacts: self._read_facts,
            ReadPositions: self._read_positions,
            ReadPrinted: self._read_printed,
            ReadLogRevision: self._read_revision,
        }

    def commits(self, delivery: str) -> list[Commit]:
        return [*inheritance.commits(self._resolver, delivery), *log.read(self._store, delivery, Commit)]

    async def _read_commits(self, message: ReadCommits) -> list[Commit]:
        return self.commits(message.delivery)

    async def _read_artifacts(self, message: ReadArtifacts) -> dict[str, Version]:
        commits = (commit for commit in self.commits(message.delivery) if not commit.frame)
        return {name: version for commit in commits for name, version in (commit.artifacts or {}).items()}

    async def _read_baseline(self, message: ReadBaseline) -> Savepoint | None:
        based = log.read(self._store, message.delivery, SavepointSet)
        return next((fact.savepoint for fact in based if fact.key == "baseline"), None)

    async def _read_facts(self, message: ReadFacts) -> list[TimedFact]:
        query = "SELECT key, at, fact FROM facts WHERE delivery = ? AND key >= ? AND key < ? ORDER BY sequence"
        delivery, within = message.delivery, message.within
        manifest = self._resolver.activation(delivery).manifest
        facts = [
            TimedFact(manifest.admitted_ms / 1000, commit)
            for commit in inheritance.read(self._resolver, manifest).commits
            if address.is_within(commit.key, within)
        ]
        rows = self._store.rows(query, delivery, *address.bounds(within))
        chosen = ((at, data) for key, at, data in rows if address.is_within(key, within))
        return facts + [TimedFact(at, values.unpack(self._store, delivery, data, _FACT)) for at, data in chosen]

    async def _read_positions(self, message: ReadPositions) -> list[Position]:
        return [self._position(delivery) for delivery in message.deliveries]

    def _position(self, delivery: str) -> Position:
        latest = self._store.row("SELECT at FROM facts WHERE delivery = ? ORDER BY sequence DESC LIMIT 1", delivery)
        query = f"""SELECT fact FROM facts WHERE delivery = ? AND kind = 'Commit' AND {address.IS_OUTERMOST_SQL}
            ORDER BY sequence DESC LIMIT 1"""
        if (row := self._store.row(query, delivery)) is None:
            return Position(None, latest[0] if latest else 0)
        last = _TRANSITION.decode(row[0])
        return Position(last.step if last.target in TERMINALS else last.target, latest[0] if latest else 0)

    async def _read_printed(self, message: ReadPrinted) -> str:
        return live_output.read(live_output.place(self._packages, message.delivery, message.key))

    async def _read_revision(self, message: ReadLogRevision) -> str:
        if not message.delivery:
            return maintenance.revision(self._store)
        latest = self._store.row("SELECT max(sequence) FROM facts WHERE delivery = ?", message.delivery)[0]
        return f"{latest} {live_output.revision(self._packages, message.delivery)}"
