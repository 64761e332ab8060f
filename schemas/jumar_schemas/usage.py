"""Where the time, the tokens and the money went."""

from jumar_schemas.base import Public


class UsageRow(Public, frozen=True, kw_only=True):
    """A sum. Of `workflow`, `step` and `agent`, those that it is not split by are None."""

    workflow: str | None = None
    step: str | None = None
    """With the steps around it, as in `build/test`. All the items of a step count as one."""
    agent: str | None = None
    deliveries: int = 0
    attempts: int = 0
    rejected: int = 0
    """Of the attempts."""
    working: float = 0
    """Seconds in which an agent or a program was at work. Work that ran side by side is added up."""
    waiting: float = 0
    """Seconds in which a request had no answer."""
    paused: float = 0
    """Seconds of outages, usage limits and `sleep` steps."""
    tokens: int | None = 0
    cost: float | None = 0.0
    """In US dollars. Like `tokens`, it is None if any part is unknown."""
    counted_tokens: int = 0
    counted_cost: float = 0.0
    """These two are the parts that are known."""


class UsageReport(Public, frozen=True):
    """Each list begins with what cost most. What a fork inherits is counted with its source alone."""

    total: UsageRow
    workflows: list[UsageRow]
    steps: list[UsageRow]
    agents: list[UsageRow]
