"""Where a package's case may crash or cancel a step: its work is done, and its end is not yet recorded."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

hook: ContextVar[Callable[[str], Awaitable[None]] | None] = ContextVar("fault point", default=None)
"""Only a case sets it. It gets the step's id."""


async def reach(step: str) -> None:
    if disrupt := hook.get():
        await disrupt(step)
