"""Carries a login back to the user when an agent renews it by replacing the link to it with a new file."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from jumar_actors.kernel.tasks import committing, task_group
from jumar_actors.kernel.threads import in_thread

INTERVAL = 0.5
"""The old refresh token is spent from the renewal on, so the user's other programs must soon get the new one."""


@asynccontextmanager
async def carried_back(logins: Mapping[Path, Path]) -> AsyncIterator[None]:
    """`logins` has the user's file for each link. Leave the block once the program is dead."""

    async def carry() -> None:
        for link, users in logins.items():
            if not link.is_symlink():
                with committing():
                    await in_thread(_copy_if_newer, link, users)

    async def keep_carrying() -> None:
        while logins:
            await anyio.sleep(INTERVAL)
            await carry()

    try:
        async with task_group() as tasks:
            tasks.start_soon(keep_carrying)
            yield
            tasks.cancel_scope.cancel()
    finally:
        await carry()
        for link, users in logins.items():
            with suppress(OSError):  # so that the session keeps no copy
                link.unlink()
                link.symlink_to(users)


def _copy_if_newer(renewed: Path, users: Path) -> None:
    """In place, since the sandbox of another session knows the user's file by its inode."""
    with suppress(OSError):
        made, data = renewed.lstat().st_mtime_ns, renewed.read_bytes() if renewed.is_file() else b""
        with users.open("r+b") as file:
            if data and made >= os.fstat(file.fileno()).st_mtime_ns and data != file.read():
                file.seek(0)
                file.write(data)
                file.truncate()
                os.utime(file.fileno(), ns=(made, made))
                os.fsync(file.fileno())
