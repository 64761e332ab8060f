"""What every stored value and every message is built on."""

from collections.abc import Hashable
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import msgspec

R = TypeVar("R")

JsonText: TypeAlias = str
"""A JSON value kept as its text, so that the struct that holds it is immutable all the way down."""

Pairs: TypeAlias = tuple[tuple[str, str], ...]
"""An ordered, immutable map."""


class Frozen(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A default is never encoded, so a field that is added later changes no stored digest.

    A value is never part of a cycle, so the garbage collector need not track it.
    """


class Public(msgspec.Struct, frozen=True):
    """A value that callers are given."""

    def to_dict(self) -> dict[str, Any]:
        """A copy in plain JSON values. A time is a text, as in the command line's `--json`."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


class Message(Frozen, Generic[R], frozen=True):
    """A call whose reply is an `R`. Each is safe to send again: a caller does so when the actor was restarted."""

    urgent: ClassVar[bool] = False
    """Urgent messages have a lane of their own and never queue behind work."""

    delivery: str

    def job(self) -> Hashable | None:
        """Names long work, which can be stopped. Calls that name the same job share one run of it while it lasts."""
        return None
