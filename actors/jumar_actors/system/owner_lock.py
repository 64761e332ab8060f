"""Shows whether the process that drives a Delivery is alive."""

import fcntl
import os
import secrets
from contextlib import suppress
from pathlib import Path

from jumar_actors.storage.files import is_locked


class OwnerLock:
    """Proof that one Runner instance lives: a lock that the system drops when the process dies.

    A name is never used twice, so nobody waits for another's lock, and looking at one disturbs nothing.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._descriptor: int | None = None
        self.name = f"{os.getpid()}-{secrets.token_hex(8)}"

    def begin(self) -> None:
        """Called before the name is written anywhere. An instance that only reads never needs it."""
        if self._descriptor is not None:
            return
        self._folder.mkdir(exist_ok=True)
        for other in self._folder.glob("*.lock"):
            if not self.is_alive(other.stem):
                other.unlink(missing_ok=True)
        # Locked before it gets its name, so that the sweep above never sees it free.
        unnamed = self._folder / f"{self.name}.new"
        descriptor = os.open(unnamed, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        unnamed.rename(unnamed.with_suffix(".lock"))
        self._descriptor = descriptor

    def end(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                (self._folder / f"{self.name}.lock").unlink()
            os.close(self._descriptor)
            self._descriptor = None

    def is_alive(self, name: str) -> bool:
        return is_locked(self._folder / f"{name}.lock")
