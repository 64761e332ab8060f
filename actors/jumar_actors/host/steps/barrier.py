"""Runs work side by side, until each piece has ended or needs a person."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from jumar_actors.host.work_clock import WorkClock
from jumar_actors.kernel.tasks import task_group
from jumar_actors.language.rules.signals import AttemptFailed, Suspended
from jumar_schemas.reports import Error

T = TypeVar("T")


async def overlap(pieces: Sequence[Callable[[], Awaitable[T]]], limit: int | None, clock: WorkClock) -> list[T]:
    """Their values, in order. After a `Setback` no more is started and nobody is asked: it is raised at the barrier.

    A piece that is suspended gives up its place, so the others go on while a person thinks.
    """
    values: dict[int, T] = {}
    setbacks: dict[int, AttemptFailed] = {}
    suspended: dict[int, Suspended] = {}
    queue = iter(enumerate(pieces))
    errors: list[Error] = []
    lanes = min(limit or len(pieces), len(pieces))

    async def work_off() -> None:
        nonlocal lanes
        for place, piece in queue:
            if setbacks or errors:
                break
            try:
                values[place] = await piece()
            except AttemptFailed as setback:
                setbacks[place] = setback
            except Suspended as suspension:
                suspended[place] = suspension
                errors.extend(filter(None, [suspension.error]))
        if lanes > 1:  # the last lane goes on as the caller's
            lanes -= 1
            clock.add_lanes(-1)

    clock.add_lanes(max(lanes - 1, 0))
    try:
        async with task_group() as tasks:
            for _ in range(lanes):
                tasks.start_soon(work_off)
    finally:
        clock.add_lanes(-max(lanes - 1, 0))
    if setbacks:
        raise setbacks[min(setbacks)]
    if errors:
        raise Suspended(error=errors[0])
    if suspended:
        requests = {pending.request: pending for place in sorted(suspended) for pending in suspended[place].pending}
        raise Suspended(*requests.values())
    return [values[place] for place in range(len(pieces))]
