"""Scripted replies, as they are frozen at admission."""

from typing import Literal, TypeAlias

from jumar_schemas.base import Frozen, JsonText, Pairs
from jumar_schemas.questions import Briefing


class Reply(Frozen, frozen=True):
    """One attempt, played in the order of these fields. `{{ artifacts.NAME.path }}` may stand for a path."""

    write: Pairs = ()
    delete: tuple[str, ...] = ()
    sleep: float = 0
    outage: float = 0
    limit: float = 0
    ask: str | None = None
    tokens: int = 0
    cost: float = 0
    result: JsonText | None = None
    """With neither this nor an error, the agent ends with no result."""
    error: Literal["retryable", "fatal"] | None = None
    briefing: Briefing | None = None
    """The whole of `ask`, if it has evidence."""
    explanations: tuple[str, ...] = ()
    """The replies to a person who asks back. The last one repeats."""


Script: TypeAlias = dict[str, tuple[Reply, ...]]
"""By step id."""
