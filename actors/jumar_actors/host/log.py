"""The Host's durable facts about one Delivery, and what follows from them."""

from collections import defaultdict
from collections.abc import Awaitable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from jumar_actors.host.work_clock import WorkClock
from jumar_actors.kernel import clock
from jumar_actors.kernel.threads import LARGE
from jumar_actors.storage import values
from jumar_actors.storage.store import Statement, Store
from jumar_schemas import address
from jumar_schemas.ending import Progress
from jumar_schemas.facts import (
    TAGS,
    Began,
    Commit,
    Fact,
    FilesObserved,
    Intent,
    Isolated,
    Rejected,
    RuntimeChanged,
    SavepointSet,
)
from jumar_schemas.reports import Usage
from jumar_schemas.workspace import Savepoint

F = TypeVar("F", bound=Fact)

TABLES = (
    """CREATE TABLE facts (
        sequence INTEGER PRIMARY KEY, delivery TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, at REAL NOT NULL,
        worked REAL NOT NULL, fact BLOB NOT NULL
    )""",
    "CREATE INDEX logs ON facts (delivery)",
    """CREATE TABLE threads (
        delivery TEXT, frame TEXT, checkpoint BLOB NOT NULL, PRIMARY KEY (delivery, frame)
    ) WITHOUT ROWID""",
)

_INSERT = "INSERT INTO facts VALUES (NULL, ?, ?, ?, ?, ?, ?)"
_NOT_HISTORY = "('Seen', 'Produced', 'Paused', 'Opened', 'Variables', 'Touched')"
"""The tags of the facts that only a running Delivery needs."""
FACT: msgspec.json.Decoder[Fact] = msgspec.json.Decoder(Fact)


class Log:
    """Making one decodes the whole history: see `is_large`."""

    place = ""
    """That of the workspace whose files it tells of."""

    def __init__(self, store: Store, delivery: str, *, is_new: bool = False) -> None:
        self._store = store
        self._delivery = delivery
        self._facts: dict[tuple[type, str], Fact] = {}
        self._held: list[Fact] = []
        self.commits: dict[str, list[Commit]] = defaultdict(list)
        """By frame."""
        self.isolated: dict[str, Log] = {}
        """By place."""
        self._know_no_files()
        self.spent = Usage()
        self.runtime: str | None = None
        """The latest runtime, if that has changed since admission."""
        self.is_empty = True
        worked = 0.0
        self._earlier: dict[str, float] = {}
        query = "SELECT at, worked, fact FROM facts WHERE delivery = ? ORDER BY sequence"
        for at, worked_then, data in () if is_new else store.rows(query, delivery):
            self._fold(fact := values.unpack(store, delivery, data, FACT))
            if isinstance(fact, Commit) and not fact.frame:
                self._earlier.clear()
            else:
                self._earlier.setdefault(fact.key, at)
            worked = worked_then or worked
        self.clock = WorkClock(worked)

    def _know_no_files(self) -> None:
        self.baseline: Savepoint | None = None
        self.savepoint: Savepoint | None = None
        self.files: str | None = None
        """What the worktree should hold; None while an attempt may change it."""
        self.writer: str | None = None
        """The open attempt that may write."""
        self.touched = False
        """Some attempt has begun since the savepoint was last known to be in place."""
        self.rebuilds = 0

    @property
    def worked(self) -> float:
        """Seconds for which the Delivery has run, in any process."""
        return self.clock.worked

    def find(self, kind: type[F], key: str) -> F | None:
        fact = self._facts.get((kind, key))
        return fact if isinstance(fact, kind) else None

    def first_recorded(self, key: str, otherwise: float) -> float:
        """When an earlier run first recorded something under this key."""
        return next((at for each, at in self._earlier.items() if address.is_within(each, key)), otherwise)

    def each(self, kind: type[F]) -> list[F]:
        return [fact for fact in self._facts.values() if isinstance(fact, kind)]

    async def add(self, fact: F, *also: Statement) -> F:
        held = self._take_held(fact) if self._held else ()
        await self._store.write(*held, *_insert(self._delivery, fact, self.worked), *also)
        self._fold(fact)
        return fact

    def hold(self, outcome: Fact) -> None:
        """Store an attempt's outcome with the next fact. A run that stops adds one, so only a crash loses it."""
        self._held.append(outcome)
        self._fold(outcome)

    def _take_held(self, fact: Fact) -> list[Statement]:
        held, self._held = self._held, []
        if isinstance(fact, Commit) and not fact.event:
            # The commit has the result, so the outcome is needed only to close an intent.
            held = [each for each in held if address.parent(each.key) != fact.key or self.find(Intent, each.key)]
        return [statement for each in held for statement in _insert(self._delivery, each, self.worked)]

    async def once(self, fact: F) -> F:
        return self.find(type(fact), fact.key) or await self.add(fact)

    def checkpoint(self, frame: str) -> bytes | None:
        row = self._store.row("SELECT checkpoint FROM threads WHERE delivery = ? AND frame = ?", self._delivery, frame)
        return row[0] if row else None

    def commit(self, commit: Commit, checkpoint: bytes | None = None) -> Awaitable[Commit]:
        """`checkpoint` is the engine's own. It replaces the last one, in the same transaction."""
        replace = ("INSERT OR REPLACE INTO threads VALUES (?, ?, ?)", (self._delivery, commit.frame, checkpoint))
        return self.add(commit, replace) if checkpoint else self.add(commit)

    def _fold(self, fact: Fact) -> None:
        self._facts[type(fact), fact.key] = fact
        self.is_empty = False
        own = self.isolated.get(address.place_of(fact.key, self.isolated), self) if self.isolated else self
        if isinstance(fact, (Commit, SavepointSet)) and fact.savepoint:
            own.baseline = own.baseline or fact.savepoint
            own.savepoint, own.files, own.writer, own.touched = fact.savepoint, fact.savepoint.files, None, False
        if isinstance(fact, (Commit, Rejected)) and fact.spent:
            self.note_spent(fact.spent)
        match fact:
            case Commit():
                self.commits[fact.frame].append(fact)
                if not fact.frame:
                    self._forget_visit()
            case SavepointSet():
                own.rebuilds += fact.rebuilt
            case Began():
                own.touched = True
                if fact.writes:
                    own.files, own.writer = None, fact.key
            case FilesObserved():
                own.files = fact.files
            case Rejected(rolls_back=True):
                own.files = None
            case Isolated():
                self.isolated[fact.key] = _IsolatedLog(self, fact.key)
            case RuntimeChanged():
                self.runtime = fact.runtime

    def _forget_visit(self) -> None:
        self._facts = {key: kept for key, kept in self._facts.items() if address.outlives_visits(key[1])}
        self.isolated.clear()
        if len(self.commits) > 1:
            self.commits = defaultdict(list, {"": self.commits[""]})

    def note_spent(self, spent: Usage) -> None:
        """Totals from branches arrive in any order, and a replayed one may be old."""
        if (spent.counted_tokens, spent.counted_cost) >= (self.spent.counted_tokens, self.spent.counted_cost):
            self.spent = spent


class _IsolatedLog(Log):
    """The same log, as an isolated workspace sees it: only what it says of the files is its own."""

    def __init__(self, whole: Log, place: str) -> None:
        self._whole, self.place = whole, place
        self._know_no_files()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    async def add(self, fact: F, *also: Statement) -> F:
        return await self._whole.add(fact, *also)

    def hold(self, outcome: Fact) -> None:
        self._whole.hold(outcome)

    def note_spent(self, spent: Usage) -> None:
        self._whole.note_spent(spent)


def append(store: Store, delivery: str, fact: Fact, worked: float = 0, *also: Statement) -> Awaitable[int]:
    return store.write(*_insert(delivery, fact, worked), *also)


def _insert(delivery: str, fact: Fact, worked: float) -> tuple[Statement, ...]:
    data, texts = values.pack(delivery, fact)
    return *texts, (_INSERT, (delivery, TAGS[type(fact)], fact.key, clock.now(), worked, data))


def read(store: Store, delivery: str, kind: type[F], key: str | None = None) -> Iterator[F]:
    query = "SELECT fact FROM facts WHERE delivery = ? AND kind = ? AND key = ifnull(?, key) ORDER BY sequence"
    for (data,) in store.rows(query, delivery, TAGS[kind], key):
        if isinstance(fact := values.unpack(store, delivery, data, FACT), kind):
            yield fact


def is_large(store: Store, delivery: str) -> bool:
    """Whether its history should be decoded on a thread. The limits keep this check itself short."""
    query = """SELECT (SELECT total(size) FROM (SELECT length(fact) AS size FROM facts WHERE delivery = ?1 LIMIT 2000))
        + (SELECT total(size) FROM (SELECT length(text) AS size FROM texts WHERE delivery = ?1 LIMIT 40))"""
    return bool(store.row(query, delivery)[0] > LARGE)


def progress(commits: Iterable[Commit]) -> Progress:
    path, results = [], dict[str, Any]()
    for commit in commits:
        if not commit.frame and not commit.event:
            path.append(commit.step)
            results |= results_of(commit.step, commit.result, commit.branches)
    return Progress(path, results)


def results_of(step: str, result: Any, branches: dict[str, Any] | None) -> dict[str, Any]:
    """What one commit puts into a report."""
    return {step: result} | {branch: {} if each is None else each for branch, each in (branches or {}).items()}


def retirement(delivery: str) -> list[Statement]:
    """What stays is the history: each transition, rejection, command, output, request and answer."""
    return [
        ("DELETE FROM threads WHERE delivery = ?", (delivery,)),
        (f"DELETE FROM facts WHERE delivery = ? AND kind IN {_NOT_HISTORY}", (delivery,)),
    ]
