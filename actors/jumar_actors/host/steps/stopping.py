"""What a step does when its host is about to stop: it starts nothing, and waits to be interrupted."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import anyio

from jumar_actors.host.run import Run
from jumar_actors.system.witness import Witness, is_stop_signal

HOST_PATIENCE = 30.0
"""Seconds for which a host that was sent a signal may stay up before it is taken to be going on."""


async def hold_if_draining(run: Run) -> None:
    if run.parts.drain.is_on and not run.is_cleaning_up:
        with run.log.clock.paused():
            await anyio.sleep_forever()


@asynccontextmanager
async def in_slot(run: Run, slot: AbstractAsyncContextManager[object], *, starts_step: bool) -> AsyncIterator[None]:
    """A step that was still in line when a drain began leaves its slot to the Gates of those that run."""
    async with slot:
        if not (starts_step and run.parts.drain.is_on) or run.is_cleaning_up:
            yield
            return
    await hold_if_draining(run)


async def was_cut_short(run: Run, witness: Witness, code: int | None) -> bool:
    """Whether a program failed only because the host is being stopped."""
    if not code:
        return False
    is_likely = is_stop_signal(code)
    return await witness.was_signalled(is_likely=is_likely) or (is_likely and run.parts.drain.is_on)


async def after_signal(run: Run, step: str) -> None:
    """A signal to the host and its children has ended a program. Returns only if the host stays up."""
    run.emit("notice", None, f"A signal from outside ended a program of {step}, so its end is unknown.")
    with run.log.clock.paused():
        await anyio.sleep(HOST_PATIENCE)
        if run.parts.slots:
            await run.parts.slots.take(run.delivery)
    await hold_if_draining(run)
