"""Lets a person wait for a command that has outlived its driver, which a resume would end."""

import os

import anyio

from jumar.cli.text.output import note, one_line
from jumar.system.home import Home
from jumar_actors.kernel.tasks import task_group

INTERVAL = 0.2


async def wait_for_orphans(home: Home, delivery: str, *, reads_keys: bool) -> None:
    if not (orphans := await home.history.orphans(delivery)):
        return
    for each in orphans:
        note(f"`{one_line(each.command, 200)}` still runs, as process {each.pid}, though its driver has died.")
    note(f"Waiting for it to end. {'Enter ends it now, and ' if reads_keys else ''}Ctrl-C leaves it running.")

    async def stop_at_enter() -> None:
        await anyio.wait_readable(0)
        if os.read(0, 4096):
            tasks.cancel_scope.cancel()

    async with task_group() as tasks:
        if reads_keys:
            tasks.start_soon(stop_at_enter)
        while await home.history.orphans(delivery):
            await anyio.sleep(INTERVAL)
        tasks.cancel_scope.cancel()
