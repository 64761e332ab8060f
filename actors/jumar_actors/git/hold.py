"""The claim on the user's worktree. It is a file in the repository, so that every home sees it."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from jumar_actors.git import disk
from jumar_schemas.base import Frozen


class WorktreeHolder(Frozen, frozen=True):
    name: str
    home: bytes
    witness: bytes
    """A path in the home. The claim ends when it is gone."""


class WorktreeHold:
    def __init__(self, common_dir: Path, worktree: Path) -> None:
        self._file = common_dir / f"jumar-hold-{hashlib.sha256(bytes(worktree)).hexdigest()[:12]}"

    def holder(self) -> WorktreeHolder | None:
        try:
            holder = msgspec.json.decode(disk.read(self._file) or b"", type=WorktreeHolder)
        except msgspec.DecodeError:
            return None
        return holder if os.path.exists(holder.witness) else None

    def take(self, claimant: WorktreeHolder) -> WorktreeHolder:
        """Gives whoever holds it afterwards."""
        with self._locked():
            if holder := self.holder():
                return holder
            disk.write(self._file, msgspec.json.encode(claimant))
            return claimant

    def release(self, claimant: WorktreeHolder) -> None:
        with self._locked():
            if self.holder() in (claimant, None):
                self._file.unlink(missing_ok=True)
                disk.sync([self._file.parent])

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self._file.parent, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
