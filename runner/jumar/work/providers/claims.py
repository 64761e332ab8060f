"""Lets one process at a time drive a native instance that has no lock of its own. A claim ends with its process."""

import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from jumar.work import Ref
from jumar.work.refs import identity
from jumar_actors.kernel.signing import digest
from jumar_actors.storage.files import is_locked, try_lock
from jumar_schemas.errors import Refused


class Claims:
    """Drivers compete for one lock file and observers test a second, so an observer never makes a driver fail."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "claims"

    @asynccontextmanager
    async def hold(self, native: Ref) -> AsyncIterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._path(native, "turn").open("ab") as turn, self._path(native, "live").open("ab") as live:
            if not try_lock(turn.fileno(), fcntl.LOCK_EX):
                raise Refused("busy", f"{native.provider} {native.native_id} is being driven. Wait until that ends.")
            while not try_lock(live.fileno(), fcntl.LOCK_EX):
                await anyio.sleep(0.001)
            yield

    def is_held(self, native: Ref) -> bool:
        return is_locked(self._path(native, "live"))

    def _path(self, native: Ref, purpose: str) -> Path:
        return self._folder / f"{digest(identity(native).encode())[:32]}.{purpose}"
