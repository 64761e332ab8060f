"""Finds Manifests by what a person knows of them. Every query follows an index, but for a filter that few pass."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jumar_actors.storage import maintenance
from jumar_actors.storage.store import Store
from jumar_schemas.history import Filter


class CatalogueRow(NamedTuple):
    position: int
    delivery: str
    workflow: str
    repo: str | None
    admitted_ms: int

    @property
    def admitted_at(self) -> datetime:
        return datetime.fromtimestamp(self.admitted_ms / 1000, UTC)


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: tuple[str, dict[str, list[str]]] = ("", {})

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
        given = {condition: value for condition, value in conditions.items() if value is not None}
        where = " AND ".join([*given, "delivery NOT IN (SELECT delivery FROM condemned)"])
        query = f"SELECT {', '.join(CatalogueRow._fields)} FROM manifests WHERE {where} ORDER BY position DESC LIMIT ?"
        return [CatalogueRow(*row) for row in self._store.rows(query, *given.values(), limit)]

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
