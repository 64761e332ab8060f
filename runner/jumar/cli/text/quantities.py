"""Times and spending, in few characters."""

from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jumar_schemas.reports import Pause, Usage

_CAUSES = {"usage_limit": "a usage limit", "outage": "an outage"}


def paused(pause: "Pause") -> str:
    """Such as "paused by a usage limit until 04:10:00", in local time."""
    until = pause.until.astimezone()
    day = "" if until.date() == date.today() else f"{until:%Y-%m-%d} "
    return f"paused by {_CAUSES[pause.reason]} until {day}{until:%H:%M:%S}"


def elapsed(seconds: float) -> str:
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours:
        return f"{hours}h{minutes % 60:02}m"
    if minutes:
        return f"{minutes}m{int(seconds % 60):02}s"
    return f"{seconds:.1f}s" if seconds < 10 else f"{int(seconds)}s"


def dollars(cost: float) -> str:
    return f"${cost:.2f}" if cost >= 0.1 else f"${cost:.4f}".removesuffix("00")


def exact_usage(tokens: int | None, cost: float | None) -> str:
    count = "tokens unknown" if tokens is None else f"{tokens:,} tokens"
    return f"{count}, {'cost unknown' if cost is None else dollars(cost)}"


def spending(tokens: int, cost: float, whole: "Usage | None" = None) -> list[str]:
    """What is known to be spent. A "+" marks a figure of which `whole` has an unknown part."""
    count = f"{tokens / 1e6:.2f}M" if tokens >= 999_950 else f"{tokens / 1e3:.1f}k" if tokens >= 1000 else str(tokens)
    facts = [f"{count}{'+' if whole and whole.tokens is None else ''} tokens"] if tokens else []
    return [*facts, f"{dollars(cost)}{'+' if whole and whole.cost is None else ''}"] if cost else facts
