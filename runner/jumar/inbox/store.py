"""Answers, recovery orders and cancellations. Any process may add one; the Delivery's owner consumes them."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from jumar.inbox import messages, outbox
from jumar_actors.kernel import clock
from jumar_actors.language import models, types
from jumar_actors.storage.store import Migrations, Store
from jumar_actors.system.environment import Environment
from jumar_schemas.errors import Refused
from jumar_schemas.ports import Answer, Mail
from jumar_schemas.questions import asked_back
from jumar_schemas.reports import Pending
from jumar_schemas.wording import how_to

TABLES = (
    # Positions are never used twice, even after a prune, so no owner misses news.
    """CREATE TABLE mail (
        position INTEGER PRIMARY KEY AUTOINCREMENT, delivery TEXT NOT NULL, request TEXT NOT NULL, answer BLOB NOT NULL,
        UNIQUE (delivery, request)
    )""",
    "CREATE TRIGGER insert_only BEFORE UPDATE ON mail BEGIN SELECT RAISE(ABORT, 'the inbox is insert-only'); END",
)
EVENTS = """CREATE TABLE events (
    delivery TEXT NOT NULL, nonce TEXT NOT NULL, first INTEGER NOT NULL, progress BLOB NOT NULL, page BLOB NOT NULL,
    UNIQUE (delivery, nonce, first)
)"""
"""For `history/events`. It is in this store since any process may add to it, and none changes it."""
MIGRATIONS: Migrations = {1: TABLES, 2: (EVENTS, messages.TABLE, *outbox.TABLES)}
_CANCEL = ""
"""Stands in the place of a request's id."""


class _UnnamedAnswer(Answer, frozen=True):
    """One that was given without the id of its request. It is read back as any other."""

    is_unnamed: bool = False


class StoredInbox:
    def __init__(self, store: Store, environment_of: Callable[[str], Awaitable[Environment]]) -> None:
        self._store = store
        self._environment_of = environment_of

    def read(self, delivery: str) -> Mail:
        rows = self._store.rows("SELECT request, answer FROM mail WHERE delivery = ? ORDER BY position", delivery)
        answers = {request: msgspec.json.decode(data, type=Answer) for request, data in rows}
        return Mail(answers.pop(_CANCEL, None) is not None, answers)

    def last_unnamed(self, delivery: str) -> str | None:
        """The request that took the latest answer which did not name it."""
        query = """SELECT request FROM mail WHERE delivery = ? AND json_extract(CAST(answer AS TEXT), '$.is_unnamed')
            ORDER BY position DESC LIMIT 1"""
        return row[0] if (row := self._store.row(query, delivery)) else None

    async def as_stored(self, delivery: str, value: Any) -> Any:
        """With the Delivery's secrets blanked."""
        return (await self._environment_of(delivery)).redact(value)

    def is_cancelled(self, delivery: str) -> bool:
        return bool(
            self._store.watched_rows("SELECT 1 FROM mail WHERE delivery = ? AND request = ?", delivery, _CANCEL)
        )

    def news(self, after: int | None) -> tuple[int, set[str]]:
        if after is None:
            return self._store.row("SELECT coalesce(max(position), 0) FROM mail")[0], set()
        rows = self._store.rows("SELECT position, delivery FROM mail WHERE position > ?", after)
        return max((position for position, _ in rows), default=after), {delivery for _, delivery in rows}

    async def answer(self, delivery: str, pending: Pending, value: Any, is_unnamed: bool = False) -> None:
        value = models.plain(value, pending.schema)
        back = asked_back(value) if pending.kind == "question" else None
        if back is not None and not pending.briefing:
            raise Refused(
                "invalid_answer",
                f"You cannot ask back on {pending.request}, since its step has no `ask: {{evidence: true}}`. "
                "Put your doubt in the answer.",
            )
        if why := types.problem(types.to_text(pending.schema), value if back is None else back):
            raise Refused(
                "invalid_answer",
                f"That does not answer the {pending.kind} {pending.request}: {why}. "
                f"Expected: {types.describe(pending.schema)}",
            )
        if pending.kind == "question" and not (value if back is None else back).strip():
            raise Refused("invalid_answer", f"The answer to {pending.request} is empty. Give it some text.")
        environment = await self._environment_of(delivery)
        environment.check_can_blank(value, types.to_text(pending.schema))
        value = environment.redact(value)
        is_late = pending.expires_at is not None and pending.expires_at.timestamp() <= clock.now()
        if not is_late:
            await self._insert(delivery, pending.request, _UnnamedAnswer(value, is_unnamed=is_unnamed))
        self.confirm(delivery, pending.request, value)

    def confirm(self, delivery: str, request: str, value: Any) -> None:
        """Raises `Refused` unless this, as it is stored, is the answer that stands."""
        standing = self.read(delivery).answers.get(request)
        if standing is None or standing.expired:
            raise Refused(
                "expired", f"The time for {request} has run out. Go on without it: {how_to('resume', delivery)}"
            )
        if not types.same(standing.value, value):
            earlier = types.to_text(standing.value)[:200]
            raise Refused("already_answered", f"{request} was answered with {earlier}, and that answer stands.")

    async def expire(self, delivery: str, request: str) -> None:
        await self._insert(delivery, request, Answer(expired=True))

    async def cancel(self, delivery: str) -> None:
        await self._insert(delivery, _CANCEL, Answer())

    async def _insert(self, delivery: str, request: str, answer: Answer) -> None:
        sql = "INSERT OR IGNORE INTO mail (delivery, request, answer) VALUES (?, ?, ?)"
        await self._store.write((sql, (delivery, request, msgspec.json.encode(answer))))
