"""What Custody stores. A fact is written only after the objects and refs that it names are on disk."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec

from jumar_actors.storage.store import Statement, Store, damaged
from jumar_schemas.base import Frozen
from jumar_schemas.channels.host_custody import Builder
from jumar_schemas.workspace import Savepoint

T = TypeVar("T")

TABLE = """CREATE TABLE facts (
    delivery TEXT, kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (delivery, kind, key)
) WITHOUT ROWID"""

Kind: TypeAlias = Literal[
    "terms",
    "exempt",
    "hidden",
    "savepoint",
    "granted",
    "found",
    "saved",
    "restored",
    "ending",
    "preserved",
    "swap",
    "published",
    "isolated",
    "base",
    "ref",
    "output",
]


class BaselineRecord(Frozen, frozen=True):
    """What the baseline fixed for the whole Delivery."""

    baseline: Savepoint
    excludes: bytes
    """The ignore patterns from outside the tree, frozen so that a step cannot hide a file by adding one."""
    submodules: tuple[bytes, ...]


class HiddenSources(Frozen, frozen=True):
    """Source files that an agent wrote where git ignores them."""

    told: dict[str, tuple[bytes, ...]] = msgspec.field(default_factory=dict)
    """By the attempt that was rejected for them."""
    counted: frozenset[bytes] = frozenset()
    """Those that count as changes of the open attempt."""
    new: frozenset[bytes] = frozenset()
    """All that appeared during an attempt since the last save. They do not become exempt before the next."""


class Built(Frozen, frozen=True):
    """The ignored files and folders that one builder made or changed."""

    builder: Builder
    entries: frozenset[bytes]
    output: frozenset[bytes]
    """Those of them that hold build output."""
    packages: frozenset[bytes] = frozenset()
    """The folders of Node packages that it made."""
    state: Literal["fresh", "old", "due"] = "fresh"
    """`old` once the files that it was built from have changed. `due` once it is removed, and is to be built again."""
    is_second_try: bool = False
    """It is due once more, now without its packages."""
    has_code: bool = False
    """Its output is more than data."""
    had_secret: bool = False
    """As its own step made it, its output held a secret, which a second build lacks."""
    is_rebuilt: bool = False
    """By Jumar, so this is no longer what its step made."""
    data: frozenset[bytes] = frozenset()
    """The entries that hold a database or a table. They become output once what they were made from has changed."""
    stamps: frozenset[str] = frozenset()
    """Of its entries, as it left them."""
    files: str = ""
    """The tree that they were made from."""
    schema: dict[bytes, str] = msgspec.field(default_factory=dict)
    """Its schema files that differ from the baseline, with their ids."""


class OutputRecord(Frozen, frozen=True):
    """Where a workspace's build output came from. What no builder has was made by an agent, or was rolled back."""

    files: str
    """The tree that the output is known to fit."""
    saved: str
    """That of the last savepoint that the output was known to fit."""
    since: int
    """When stale output was last removed, in nanoseconds."""
    is_stale: bool = False
    """Some of it may not fit any more, and has not been removed yet."""
    built: tuple[Built, ...] = ()
    """The latest comes last."""
    stamps: dict[bytes, str] = msgspec.field(default_factory=dict)
    """Of each entry that may hold output, at the last look."""
    packages: frozenset[bytes] = frozenset()
    """The folders of Node packages at the last look."""
    building: Builder | None = None
    """The build that is to run again now."""
    broken: tuple[str, str] | None = None
    """The tree on which that last failed, and the builder that it ran for."""
    copied: frozenset[bytes] = frozenset()
    """The entries that a rollback puts back."""
    agent: str = ""
    """The last attempt that may have changed those."""
    schema: dict[bytes, str] = msgspec.field(default_factory=dict)
    """As on `Built`, for the databases that no builder has."""
    applied: dict[bytes, str] | None = None
    """As `schema`, for what a database has been given. None while it has been given nothing."""
    servers: str = ""
    """The start of the database servers that were given that."""
    lacks_builds: bool = False
    """It is a fork's, and has not been told yet what its source had built."""


class ToPreserve(Frozen, frozen=True):
    savepoint: Savepoint | None


class Facts:
    """The facts of one workspace of a Delivery. An isolated one has its id after each kind."""

    def __init__(self, store: Store, delivery: str, workspace: str = "") -> None:
        self._suffix = workspace and f" {workspace}"
        self._store = store
        self._delivery = delivery

    def get(self, kind: Kind, shape: type[T], key: str = "") -> T | None:
        sql = "SELECT value FROM facts WHERE delivery = ? AND kind = ? AND key = ?"
        row = self._store.row(sql, self._delivery, kind + self._suffix, key)
        return self._decoded(row and row[0], shape)

    def unkeyed(self, *kinds: Kind) -> Callable[[Kind, type[Any]], Any]:
        """A `get` for these kinds, which reads them all at once."""
        sql = (
            f"SELECT kind, value FROM facts WHERE delivery = ? AND kind IN ({', '.join('?' * len(kinds))}) AND key = ''"
        )
        found = dict(self._store.rows(sql, self._delivery, *(kind + self._suffix for kind in kinds)))
        return lambda kind, shape: self._decoded(found.get(kind + self._suffix), shape)

    def _decoded(self, data: bytes | None, shape: type[T]) -> T | None:
        try:
            return None if data is None else msgspec.json.decode(data, type=shape)
        except msgspec.DecodeError as error:
            raise damaged(self._store.path, f"a record of {self._delivery} cannot be read ({error})") from error

    def savepoints(self) -> list[Savepoint]:
        return self.each("savepoint", Savepoint)

    def each(self, kind: Kind, shape: type[T]) -> list[T]:
        sql = "SELECT key FROM facts WHERE delivery = ? AND kind = ?"
        keys = list(self._store.rows(sql, self._delivery, kind + self._suffix))
        return [found for (key,) in keys if (found := self.get(kind, shape, key))]

    def put(self, kind: Kind, value: Any, key: str = "") -> Statement:
        row = (self._delivery, kind + self._suffix, key, msgspec.json.encode(value))
        return "INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?)", row

    def drop(self, kind: Kind) -> Statement:
        return "DELETE FROM facts WHERE delivery = ? AND kind = ?", (self._delivery, kind + self._suffix)

    def drop_all_but_the_outcome(self) -> Statement:
        return "DELETE FROM facts WHERE delivery = ? AND kind NOT IN ('preserved', 'published')", (self._delivery,)
