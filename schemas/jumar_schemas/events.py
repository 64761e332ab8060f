"""What actors tell observers. Events may be dropped; nothing depends on them."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import msgspec

EventKind: TypeAlias = Literal[
    "notice",
    "started",
    "attempt",
    "activity",
    "gate",
    "rejected",
    "restored",
    "committed",
    "raised",
    "suspended",
    "settled",
    "restarted",
]


class Event(msgspec.Struct, frozen=True):
    kind: EventKind
    delivery: str | None
    step: str | None = None
    text: str = ""


Emit: TypeAlias = Callable[[Event], None]
"""Never blocks and never raises."""
