"""The events that have their numbers, in pages. Any process may add the next page, and the first to do so wins."""

from typing import TypeVar

import msgspec

from jumar_actors.kernel.threads import in_thread_if_large
from jumar_actors.storage.store import Store, damaged
from jumar_schemas.activation import Manifest
from jumar_schemas.events import StoredEvent
from jumar_schemas.reports import Usage

T = TypeVar("T")


class EventCursor(msgspec.Struct, omit_defaults=True):
    """How far each source has been turned into events, and what is still open there."""

    seq: int = 0
    at: float = 0
    fact: int = 0
    activity: int = 0
    stops: int = 0
    attempts: dict[str, int] = {}
    """By open visit, the number of its latest attempt."""
    rejected: dict[str, str] = {}
    """By open visit whose latest attempt was rejected, what follows from that."""
    programs: dict[str, int] = {}
    """By open program, how many bytes of its output are told."""
    requests: dict[str, tuple[str | None, str]] = {}
    """By open request, its step and its place."""
    spent: Usage = Usage()
    stop: str = ""
    """Names the last stop that was told, since one that recurs is told once."""
    is_settled: bool = False


_CURSOR = msgspec.json.Decoder(EventCursor)
_EVENTS = msgspec.json.Decoder(list[StoredEvent])
_OF = "WHERE delivery = ? AND nonce = ?"


class EventPages:
    """Those of one Manifest, since a pruned Delivery's id can be used again."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._store = store
        self._delivery = manifest.delivery
        self._key = (manifest.delivery, manifest.nonce)

    def progress(self) -> EventCursor:
        row = self._store.row(f"SELECT progress FROM events {_OF} ORDER BY first DESC LIMIT 1", *self._key)
        return self._decode(row[0], _CURSOR) if row else EventCursor()

    async def after(self, seq: int) -> list[StoredEvent]:
        """The rest of the page that has the next event."""
        query = f"SELECT page FROM events {_OF} AND first <= ? ORDER BY first DESC LIMIT 1"
        (page,) = self._store.row(query, *self._key, seq + 1) or (b"[]",)  # a prune may have come between
        events = await in_thread_if_large(len(page), self._decode, page, _EVENTS)
        return [event for event in events if event.seq > seq]

    async def add(self, events: list[StoredEvent], progress: EventCursor) -> None:
        """Does nothing if another reader has already stored a page from this number on."""
        row = (*self._key, events[0].seq, msgspec.json.encode(progress), msgspec.json.encode(events))
        await self._store.write(("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?)", row))

    async def erase(self) -> None:
        await self._store.write((f"DELETE FROM events {_OF}", self._key))

    def _decode(self, data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
        try:
            return decoder.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise damaged(self._store.path, f"an event of {self._delivery} cannot be read ({error})") from error
