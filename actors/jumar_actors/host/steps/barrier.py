"""Runs work side by side, until each piece has ended or needs a person."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from jumar_actors.host.core.signals import Setback, Suspended
from jumar_actors.kernel.tasks import task_group

T = TypeVar("T")


async def overlap(pieces: Sequence[Callable[[], Awaitable[T]]], limit: int | None) -> list[T]:
    """Their values, in order. After a `Setback` no more is started and nobody is asked: it is raised at the barrier.

    A piece that is suspended gives up its place, so the others go on while a person thinks.
    """
    values: dict[int, T] = {}
    setbacks: dict[int, Setback] = {}
    suspended: dict[int, Suspended] = {}
    queue = iter(enumerate(pieces))

    async def work_off() -> None:
        for place, piece in queue:
            if setbacks:
                return
            try:
                values[place] = await piece()
            except Setback as setback:
                setbacks[place] = setback
            except Suspended as suspension:
                suspended[place] = suspension

    async with task_group() as tasks:
        for _ in range(min(limit or len(pieces), len(pieces))):
            tasks.start_soon(work_off)
    if setbacks:
        raise setbacks[min(setbacks)]
    if suspended:
        requests = {pending.request: pending for place in sorted(suspended) for pending in suspended[place].pending}
        raise Suspended(*requests.values())
    return [values[place] for place in range(len(pieces))]
