"""Runs work side by side, until each piece has ended or needs a person."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from jumar_actors.host.run import Run
from jumar_actors.kernel.tasks import task_group
from jumar_actors.language.rules.signals import AttemptFailed, Suspended
from jumar_schemas.reports import Error

T = TypeVar("T")


async def run_together(
    pieces: Sequence[Callable[[], Awaitable[T]]], limit: int | None, run: Run, *, hold_places: bool = False
) -> list[T]:
    """Their values, in order. After an `AttemptFailed` no more is started, and it is raised once the others end.

    A piece that is suspended gives up its place, so the others go on while a person thinks. Its requests are open
    meanwhile, and it runs again as soon as one is answered. With `hold_places` it keeps its place, as it does its
    workspace, so that no more than `limit` are open.
    """
    values: dict[int, T] = {}
    failures: dict[int, AttemptFailed] = {}
    suspended: dict[int, Suspended] = {}
    queue, clock = deque(range(len(pieces))), run.log.clock
    errors: list[Error] = []
    lanes = width = min(limit or len(pieces), len(pieces))

    async def run_lane() -> None:
        nonlocal lanes
        while queue and not (failures or errors):
            place = queue.popleft()
            try:
                values[place] = await pieces[place]()
            except AttemptFailed as failed:
                failures[place] = failed
            except Suspended as suspension:
                suspended[place] = suspension
                errors.extend(filter(None, [suspension.error]))
                if suspension.pending and (lanes > 1 or (queue and not hold_places)):
                    run.open_requests.add(suspension.pending)
                    tasks.start_soon(go_on_when_answered, place)
                if hold_places:
                    break
        lanes -= 1
        if lanes:
            clock.add_lanes(-1)
        else:  # the last one stays on the clock, since the caller goes on in it
            tasks.cancel_scope.cancel()

    async def go_on_when_answered(place: int) -> None:
        nonlocal lanes
        await run.open_requests.until_one_is_answered(suspended[place].pending)
        if lanes:
            del suspended[place]
            queue.appendleft(place)
            if lanes < width:
                lanes += 1
                clock.add_lanes(1)
                tasks.start_soon(run_lane)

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
