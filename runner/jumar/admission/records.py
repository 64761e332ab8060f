"""Admission's store: the signing key, the Manifests, and the resources of their Snapshots. All are written once."""

import functools
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from jumar.admission.catalogue import LABEL_TABLES, Catalogue
from jumar.admission.deletion import Deletion, decode_manifest
from jumar.admission.summaries import SUMMARY_TABLES, Summaries
from jumar_actors.kernel import signing
from jumar_actors.language.spelling import nearest
from jumar_actors.storage import maintenance
from jumar_actors.storage.store import Migrations, Statement, Store, damaged
from jumar_schemas.activation import Activation, Manifest
from jumar_schemas.errors import Refused
from jumar_schemas.history import Filter
from jumar_schemas.snapshot import Definition, Snapshot
from jumar_schemas.wording import either, option

RECENT = 200
MAX_TITLE = 120
TABLES = (
    "CREATE TABLE signing_key (key BLOB NOT NULL)",
    "INSERT INTO signing_key VALUES (randomblob(32))",
    "CREATE TABLE resources (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
    """CREATE TABLE manifests (
        position INTEGER PRIMARY KEY, delivery TEXT NOT NULL UNIQUE, workflow TEXT NOT NULL, repo TEXT,
        admitted_ms INTEGER NOT NULL, is_prepared INTEGER NOT NULL, signature TEXT NOT NULL, manifest BLOB NOT NULL
    )""",
    # Those whose pruning has begun. They are unknown from then on, and their ids are not yet free.
    "CREATE TABLE condemned (delivery TEXT PRIMARY KEY) WITHOUT ROWID",
)
_ARRIVALS = (
    # For schedulers. Unlike those of the Manifests, these positions are never used twice, even after a prune.
    "CREATE TABLE arrivals (position INTEGER PRIMARY KEY AUTOINCREMENT, delivery TEXT NOT NULL)",
    "INSERT INTO arrivals SELECT NULL, delivery FROM manifests WHERE is_prepared ORDER BY position",
)
MIGRATIONS: Migrations = {
    1: TABLES,
    2: ("CREATE INDEX ids ON manifests (delivery COLLATE NOCASE)", *_ARRIVALS, *LABEL_TABLES, *SUMMARY_TABLES),
}


class Records:
    """Also the Runner's resolver."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.catalogue = Catalogue(store)
        self.summaries = Summaries(store)
        self.deletion = Deletion(store)
        self.announces = True
        """False for a caller that drives what it admits, so that no scheduler gets there first."""
        self._stored: set[str] = set()
        self._definition = functools.lru_cache(maxsize=64)(self._read_definition)

    @functools.cached_property
    def signer(self) -> signing.Signer:
        if (row := self._store.row("SELECT key FROM signing_key")) is None:
            raise damaged(self._store.path, "its signing key is gone")
        return signing.Signer(row[0])

    def find(self, delivery: str) -> Activation | None:
        """None if the id is free. Raises `Refused` while a prune holds it."""
        query = "SELECT manifest, signature, delivery IN condemned FROM manifests WHERE delivery = ?"
        if (row := self._store.row(query, delivery)) is None:
            return None
        if row[2]:
            raise self.unknown(delivery)
        manifest = decode_manifest(self._store, delivery, row[0])
        return Activation(manifest, self._definition(manifest.snapshot), row[1])

    def activation(self, delivery: str) -> Activation:
        if isinstance(delivery, str) and delivery.isascii() and (activation := self.find(delivery)):
            return activation
        raise self.unknown(delivery)

    def signature(self, delivery: str) -> str:
        query = "SELECT signature FROM manifests WHERE delivery = ? AND delivery NOT IN condemned"
        if (row := self._store.row(query, delivery)) is None:
            raise self.unknown(delivery)
        return str(row[0])

    def has(self, manifest: Manifest) -> bool:
        """Whether this Manifest is stored, and not another with the same id."""
        query = "SELECT 1 FROM manifests WHERE delivery = ? AND json_extract(CAST(manifest AS TEXT), '$.nonce') = ?"
        return self._store.row(query, manifest.delivery, manifest.nonce) is not None

    def unknown(self, delivery: str) -> Refused:
        if delivery in self.being_pruned():
            prune = either("jumar prune", "system.prune()")
            return Refused("unknown_delivery", f"{delivery} is being pruned. If that was cut short, run: {prune}")
        recent = nearest(str(delivery), (each.delivery for each in self.catalogue.page(Filter(), None, RECENT)))
        # A program may pass the message on, and one tenant must not learn another's ids.
        advice = either(
            f"Did you mean {recent}?" if recent else "See those that it has with: jumar list",
            "See those that it has with: system.list()",
        )
        return Refused("unknown_delivery", f"{self._store.path.parent} has no Delivery {delivery!r}. {advice}")

    def has_resource(self, digest: str) -> bool:
        if digest not in self._stored and self._store.row("SELECT 1 FROM resources WHERE digest = ?", digest):
            self._stored.add(digest)
        return digest in self._stored

    def resource(self, digest: str) -> bytes:
        row = self._store.row("SELECT CAST(content AS BLOB) FROM resources WHERE digest = ?", digest)
        if row is None or signing.digest(row[0]) != digest:
            raise Refused(
                "resource_mismatch",
                f"The frozen resource {digest[:12]} in {self._store.path} is missing or was altered. "
                "Start a new Delivery in a new home.",
            )
        return bytes(row[0])

    def snapshot(self, activation: Activation) -> Snapshot:
        """The package that it froze."""
        digests = {file.digest for each in activation.definition.workflows for file in each.files}
        contents = tuple((digest, self.resource(digest)) for digest in sorted(digests))
        return Snapshot(activation.manifest.snapshot, activation.definition, contents)

    def is_prepared(self, delivery: str) -> bool:
        return self._store.row("SELECT 1 FROM manifests WHERE delivery = ? AND is_prepared", delivery) is not None

    def describe(self, deliveries: Sequence[str]) -> dict[str, tuple[str, str]]:
        """The title and the first step of each."""
        described = {}
        query = f"SELECT delivery, manifest FROM manifests WHERE {maintenance.AMONG}"
        for delivery, data in self._store.rows(query, maintenance.listed(deliveries)):
            # One that is damaged is refused when it is used, and must not hide its neighbours.
            with suppress(msgspec.DecodeError, UnicodeError, Refused):
                manifest = msgspec.json.decode(data, type=Manifest)
                workflow = self._definition(manifest.snapshot).workflows[0]
                inputs, declared = msgspec.json.decode(manifest.inputs), msgspec.json.decode(workflow.inputs)
                texts = (text for name in declared.get("properties", ()) if isinstance(text := inputs.get(name), str))
                line = next(texts, "").strip().partition("\n")[0].strip()
                title = line if len(line) <= MAX_TITLE else f"{line[: MAX_TITLE - 1]}…"
                described[delivery] = (title, manifest.fork.step if manifest.fork else workflow.steps[0].id)
        return described

    def arrivals(self, after: int) -> tuple[int, list[str]]:
        rows = self._store.rows("SELECT position, delivery FROM arrivals WHERE position > ? ORDER BY position", after)
        return rows[-1][0] if rows else after, [delivery for _, delivery in rows]

    def revision(self) -> str:
        return maintenance.revision(self._store)

    def being_pruned(self) -> list[str]:
        return [delivery for (delivery,) in self._store.rows("SELECT delivery FROM condemned")]

    async def add(self, activation: Activation, resources: Mapping[str, bytes]) -> bool:
        """False if the id was taken meanwhile, or a prune took a resource that `has_resource` had found."""
        manifest, workspace = activation.manifest, activation.manifest.workspace
        statements: list[Statement] = [
            ("INSERT OR IGNORE INTO resources VALUES (?, ?)", each) for each in resources.items()
        ]
        statements += [] if workspace else self._arrival(manifest.delivery)
        row = (
            manifest.delivery,
            activation.definition.workflows[0].name,
            workspace and (workspace.remote.url if workspace.remote else workspace.repo),
            manifest.admitted_ms,
            workspace is None,
            activation.signature,
            msgspec.json.encode(manifest),
        )
        agents = (*(binding.agent for binding in manifest.bindings), *(agent for _, agent in manifest.stand_ins))
        needed = {manifest.snapshot, manifest.fork and manifest.fork.inheritance, *(each.resource for each in agents)}
        digests = [digest for digest in needed if digest]
        twin = "SELECT delivery FROM manifests WHERE delivery = ?1 COLLATE NOCASE"
        insert = f"""INSERT OR IGNORE INTO manifests SELECT NULL, ?, ?, ?, ?, ?, ?, ? WHERE NOT EXISTS ({twin})
            AND (SELECT count(*) FROM resources WHERE digest IN ({", ".join("?" * len(digests))})) = {len(digests)}"""
        if await self._store.write(*statements, (insert, (*row, *digests))) == 1:
            return True
        if (taken := self._store.rows(twin, manifest.delivery)) and (manifest.delivery,) not in taken:
            raise Refused(
                "id_conflict",
                f"The id {manifest.delivery} differs only in case from that of the Delivery {taken[0][0]}. On macOS "
                f"they would share their branch and refs. Choose another with {option('--id')}.",
            )
        self._stored.clear()
        return False

    async def note_prepared(self, delivery: str) -> None:
        prepared = ("UPDATE manifests SET is_prepared = 1 WHERE delivery = ?", (delivery,))
        await self._store.write(prepared, *self._arrival(delivery))

    def _arrival(self, delivery: str) -> list[Statement]:
        return [("INSERT INTO arrivals VALUES (NULL, ?)", (delivery,))] if self.announces else []

    async def withdraw(self, delivery: str) -> bool:
        """For an admission that failed part-way, and so was never given to anyone. False if it had got through."""
        return (
            await self._store.write(("DELETE FROM manifests WHERE delivery = ? AND NOT is_prepared", (delivery,))) > 0
        )

    def _read_definition(self, digest: str) -> Definition:
        return msgspec.json.decode(self.resource(digest), type=Definition)
