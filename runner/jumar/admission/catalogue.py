"""Finds Manifests by what a person knows of them. Every query follows an index, but for a filter that few pass."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import anyio.lowlevel
import msgspec

from jumar.admission.summaries import matching
from jumar_actors.storage import maintenance
from jumar_actors.storage.store import Store
from jumar_schemas.history import Filter

# An index of what the Manifests say, which SQLite keeps up to date.
LABEL_TABLES = (
    "CREATE TABLE labels (key TEXT, value TEXT, position INTEGER, PRIMARY KEY (key, value, position)) WITHOUT ROWID",
    "CREATE INDEX labels_by_position ON labels (position)",
    """CREATE TRIGGER add_labels AFTER INSERT ON manifests WHEN instr(CAST(NEW.manifest AS TEXT), '"labels":') BEGIN
        INSERT INTO labels SELECT json_extract(pair.value, '$[0]'), json_extract(pair.value, '$[1]'), NEW.position
        FROM json_each(CAST(NEW.manifest AS TEXT), '$.labels') AS pair;
    END""",
    "CREATE TRIGGER drop_labels AFTER DELETE ON manifests BEGIN DELETE FROM labels WHERE position = OLD.position; END",
)
_COMMON = 1000
_AT_ONCE = 1000
_LABELS = "(SELECT json_group_object(key, value) FROM labels AS own WHERE own.position = manifests.position)"
_HAS_LABEL = "EXISTS (SELECT 1 FROM labels AS own WHERE key = ? AND value = ? AND own.position = manifests.position)"


class CatalogueRow(NamedTuple):
    position: int
    delivery: str
    workflow: str
    repo: str | None
    admitted_ms: int
    labels_json: str

    @property
    def labels(self) -> dict[str, str]:
        return msgspec.json.decode(self.labels_json, type=dict[str, str])

    @property
    def admitted_at(self) -> datetime:
        return datetime.fromtimestamp(self.admitted_ms / 1000, UTC)


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: tuple[str, dict[str, list[str]]] = ("", {})
        self._searched: tuple[object, str | None] = (None, None)

    def starting_with(self, prefix: str, limit: int) -> list[str]:
        """In order, so an exact id is first."""
        # Ids are printable ASCII, so the range holds every one that goes on from the prefix.
        query = """SELECT delivery FROM manifests WHERE delivery >= ? AND delivery < ?
            AND delivery NOT IN (SELECT delivery FROM condemned) ORDER BY delivery LIMIT ?"""
        return [delivery for (delivery,) in self._store.rows(query, prefix, f"{prefix}\x7f", limit)]

    def page(
        self, chosen: Filter, before: int | None, limit: int, among: Sequence[str] | None = None
    ) -> list[CatalogueRow]:
        """Newest first. Statuses are not known here. A limit of -1 is none."""
        conditions: dict[str, Any] = {
            "position < ?": before,
            "workflow = ?": chosen.workflow,
            "repo = ?": chosen.repo,
            "admitted_ms >= ?": chosen.since and chosen.since.timestamp() * 1000,
            "admitted_ms < ?": chosen.until and chosen.until.timestamp() * 1000,
            maintenance.AMONG: None if among is None else maintenance.listed(among),
        }
        given = [(condition, (value,)) for condition, value in conditions.items() if value is not None]
        tables, labels = "manifests", list(chosen.labels)
        if labels and among is None:
            # It walks the index of the rarest label, so other tenants' Deliveries cost nothing.
            labels.sort(key=self._count_label, reverse=True)
            tables = "labels CROSS JOIN manifests USING (position)"
            wanted: list[tuple[str, tuple[Any, ...]]] = [("key = ? AND value = ?", labels.pop())]
        else:
            wanted = []
        wanted += (*given, *((_HAS_LABEL, label) for label in labels))
        if chosen.search and (few := self._few_matches(chosen.search)) is not None:
            wanted.append(("position IN (SELECT value FROM json_each(?))", (few,)))
        elif chosen.search:
            condition, patterns = matching(chosen.search)
            tables += " CROSS JOIN summaries USING (position)"
            wanted.append((condition, patterns))
        where = " AND ".join([*(sql for sql, _ in wanted), "delivery NOT IN (SELECT delivery FROM condemned)"])
        columns = ", ".join((*CatalogueRow._fields[:-1], _LABELS))
        query = f"SELECT {columns} FROM {tables} WHERE {where} ORDER BY position DESC LIMIT ?"
        values = (value for _, each in wanted for value in each)
        return [CatalogueRow(*row) for row in self._store.rows(query, *values, limit)]

    async def scan(self, search: str | None) -> None:
        """Call it before `page`, so that other tasks get turns while every Manifest's text is read."""
        for _ in self._scan(search) if search else ():
            await anyio.lowlevel.checkpoint()

    def _few_matches(self, search: str) -> str | None:
        """Their positions, as JSON. None if they are so many that a walk from the newest soon meets them."""
        for _ in self._scan(search):
            pass
        return self._searched[1]

    def _scan(self, search: str) -> Iterator[None]:
        """A live page asks again and again, so what it finds is kept until there is another admission."""
        condition, patterns = matching(search)
        if (asked := (maintenance.revision(self._store), search)) == self._searched[0]:
            return
        query = f"SELECT position FROM summaries WHERE position > ? AND position <= ? AND {condition}"
        found: list[int] = []
        for end in range(self._store.row("SELECT ifnull(max(position), 0) FROM summaries")[0], 0, -_AT_ONCE):
            yield
            found += (position for (position,) in self._store.rows(query, end - _AT_ONCE, end, *patterns))
            if len(found) >= _COMMON:
                break
        self._searched = (asked, msgspec.json.encode(found).decode() if len(found) < _COMMON else None)

    def _count_label(self, label: tuple[str, str]) -> int:
        query = f"SELECT count(*) FROM (SELECT 1 FROM labels WHERE key = ? AND value = ? LIMIT {_COMMON})"
        return int(self._store.row(query, *label)[0])

    def count(self) -> int:
        """With those that are being pruned."""
        return int(self._store.row("SELECT count(*) FROM manifests")[0])

    def choices(self) -> dict[str, list[str]]:
        """It takes a scan, and a live page asks at each change, so it is kept until there is another admission."""
        if (revision := maintenance.revision(self._store)) != self._known[0]:
            pairs = self._store.rows("SELECT DISTINCT workflow, repo FROM manifests")
            workflows, repos = {workflow for workflow, _ in pairs}, {repo for _, repo in pairs if repo}
            self._known = (revision, {"workflows": sorted(workflows), "repos": sorted(repos)})
        return self._known[1]
