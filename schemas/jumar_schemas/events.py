"""What observers are told. Nothing depends on it."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, TypeAlias

from jumar_schemas.base import Public
from jumar_schemas.reports import Pause, Pending, Usage

EventKind: TypeAlias = Literal[
    "notice",
    "started",
    "attempt",
    "activity",
    "spent",
    "gate",
    "rejected",
    "restored",
    "committed",
    "raised",
    "suspended",
    "settled",
    "restarted",
    "paused",
    "output",
    "exited",
    "answered",
]


class Event(Public, frozen=True):
    kind: EventKind
    delivery: str | None
    step: str | None = None
    text: str = ""
    place: str = ""
    """The key of its visit or attempt. It starts with the keys of the steps that enclose it."""
    usage: Usage | None = None
    """With `spent`: all that the Delivery has spent so far, so that a dropped event loses nothing."""
    paused: Pause | None = None
    """With `paused`, whose text is the cause."""


class StoredEvent(Event, frozen=True, kw_only=True):
    """What `system.events` gives. Only these have the kinds `output`, `exited` and `answered`."""

    seq: int
    """Counts the Delivery's events from 1."""
    at: datetime
    request: Pending | None = None
    """With `suspended`: what a person is asked."""


Emit: TypeAlias = Callable[[Event], None]
"""Never blocks and never raises."""
