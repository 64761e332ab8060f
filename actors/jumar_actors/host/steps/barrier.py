"""Runs work side by side, until each piece has ended or needs a person."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from jumar_actors.host.work_clock import WorkClock
from jumar_actors.kernel.tasks import task_group
from jumar_actors.language.rules.signals import AttemptFailed, Suspended
from jumar_schemas.reports import Error

T = TypeVar("T")


async def run_together(pieces: Sequence[Callable[[], Awaitable[T]]], limit: int | None, clock: WorkClock) -> list[T]:
    """Their values, in order. After an `AttemptFailed` no more is started, and it is raised once the others end.

    A piece that is suspended gives up its place, so the others go on while a person thinks.
    """
    values: dict[int, T] = {}
    failures: dict[int, AttemptFailed] = {}
    suspended: dict[int, Suspended] = {}
    queue = iter(enumerate(pieces))
    errors: list[Error] = []
    lanes = min(limit or len(pieces), len(pieces))

    async def run_lane() -> None:
        nonlocal lanes
        for place, piece in queue:
            if failures or errors:
                break
            try:
                values[place] = await piece()
            except AttemptFailed as failed:
                failures[place] = failed
            except Suspended as suspension:
                suspended[place] = suspension
                errors.extend(filter(None, [suspension.error]))
        if lanes > 1:  # the last one stays, since the caller goes on in it
            lanes -= 1
            clock.add_lanes(-1)

    clock.add_lanes(max(lanes - 1, 0))
    try:
        async with task_group() as tasks:
            for _ in range(lanes):
                tasks.start_soon(run_lane)
    finally:
        clock.add_lanes(-max(lanes - 1, 0))
    if failures:
        raise failures[min(failures)]
    if errors:
        raise Suspended(error=errors[0])
    if suspended:
        requests = {pending.request: pending for place in sorted(suspended) for pending in suspended[place].pending}
        raise Suspended(*requests.values())
    return [values[place] for place in range(len(pieces))]
