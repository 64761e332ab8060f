"""A repository's list of stashes, which is the log of one ref."""

import os
from collections.abc import Sequence

from jumar_actors.git import disk
from jumar_actors.git.repository import Repository
from jumar_schemas.base import Frozen


class Stash(Frozen, frozen=True):
    commit: str
    message: bytes


def read(repository: Repository) -> tuple[Stash, ...]:
    """Oldest first."""
    lines = (
        line.partition(b"\t") for line in (disk.read(repository.common_dir / "logs/refs/stash") or b"").splitlines()
    )
    return tuple(Stash(head.split()[1].decode(), message) for head, tab, message in lines if tab)


def missing(repository: Repository, earlier: Sequence[Stash]) -> list[Stash]:
    now = {stash.commit for stash in read(repository)} if earlier else set()
    return [stash for stash in earlier if stash.commit not in now]


def put_back(repository: Repository, earlier: Sequence[Stash]) -> None:
    for stash in missing(repository, earlier):
        message = os.fsdecode(stash.message) or "Put back"
        repository.git.run("update-ref", "--create-reflog", "-m", message, "refs/stash", stash.commit)
