"""What actors tell observers. Events may be dropped; nothing depends on them."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import msgspec

from jumar_schemas.reports import Pause, Usage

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
]


class Event(msgspec.Struct, frozen=True):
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


Emit: TypeAlias = Callable[[Event], None]
"""Never blocks and never raises."""
