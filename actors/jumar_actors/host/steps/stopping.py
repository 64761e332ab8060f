"""What a step does when its host is about to stop: it starts nothing, and waits to be interrupted."""

import anyio

from jumar_actors.host.run import Run

HOST_PATIENCE = 30.0
"""Seconds for which a host that was sent a signal may stay up before it is taken to be going on."""


async def hold_if_draining(run: Run) -> None:
    if run.parts.drain.is_on and not run.is_cleaning_up:
        with run.log.clock.paused():
            await anyio.sleep_forever()


async def after_signal(run: Run, step: str) -> None:
    """A signal to the host and its children has ended a program. Returns only if the host stays up."""
    run.emit("notice", None, f"A signal from outside ended a program of {step}, so its end is unknown.")
    with run.log.clock.paused():
        await anyio.sleep(HOST_PATIENCE)
        if run.parts.slots:
            await run.parts.slots.take(run.delivery)
    await hold_if_draining(run)
