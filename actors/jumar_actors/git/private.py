"""The git directory that steps see in a worktree of our own.

It borrows a repository's objects, and has copies of its refs, settings and hooks. So git works there as it does in
the user's checkout, remotes included, and nothing that it writes reaches that repository.
"""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import msgspec

from jumar_actors.git import disk, refsets, settings
from jumar_actors.git.refsets import RefSet
from jumar_actors.git.repository import Repository
from jumar_schemas.base import Frozen

_COPIED = ("hooks", "info", "shallow", "rr-cache", "git-crypt", "crypt")
"""The last two hold what git-crypt and transcrypt need in order to filter."""
_NOT_FOLLOWED = re.compile(rb"refs/(stash$|bisect/|worktree/|rewritten/|prefetch/|jumar/[^/]*/save[^/]*$)")
_STASH = b"refs/stash"


class _Accepted(Frozen, frozen=True):
    """What a rollback goes back to."""

    lent: RefSet
    """The lender's refs, when they were last copied."""
    own: dict[bytes, bytes | None]
    """What accepted steps made of them."""
    settings: list[settings.Setting]
    """The lender's, likewise."""
    config: bytes
    stashes: bytes = b""
    """The log that lists them."""


class PrivateGit:
    def __init__(
        self, git_dir: Path, lender: Repository, checkout: Path, checkouts_git_dir: Path, held: Repository | None = None
    ) -> None:
        """`held` borrows the lender's objects, and has further ones, and further refs, for this directory alone."""
        self._held = held or lender
        self.git_dir = git_dir
        self.repository = Repository(git_dir, lender.git.env)
        self.link = b"gitdir: " + bytes(git_dir) + b"\n"
        """What the worktree's `.git` file says."""
        self._lender = lender
        self._checkout = checkout
        self._checkouts_git_dir = checkouts_git_dir
        self._lent_stamp: int | None = None
        self._own_stamp: int | None = None
        self._filters: tuple[bytes, tuple[str, ...]] | None = None

    def exists(self) -> bool:
        names = ("HEAD", "jumar", "objects/info/alternates", "refs")
        return all(os.access(f"{self.git_dir}/{name}", os.F_OK) for name in names)

    def make(self, commit: str, starting_from: Path | None = None) -> None:
        """Built under another name, then renamed. `starting_from` is a linked worktree's git directory to copy."""
        draft, lender = self.git_dir.with_name(f"{self.git_dir.name}.draft"), self._lender.common_dir
        shutil.rmtree(draft, ignore_errors=True)
        for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
            (draft / folder).mkdir(parents=True)
        draft.chmod(0o700)  # settings may hold a token
        for name in _COPIED:
            if (lender / name).is_dir():
                unused = shutil.ignore_patterns("*.sample", "sparse-checkout", "refs")
                shutil.copytree(lender / name, draft / name, ignore=unused, copy_function=_copy_if_readable)
            elif (lender / name).exists():
                shutil.copy(lender / name, draft / name)
        (draft / "HEAD").write_text(f"{commit}\n")
        if starting_from:
            ties = shutil.ignore_patterns("commondir", "gitdir", "locked", "config.worktree")
            shutil.copytree(starting_from, draft, symlinks=True, ignore=ties, dirs_exist_ok=True)
        (draft / "objects/info/alternates").write_bytes(bytes(self._held.common_dir / "objects") + b"\n")
        lent, found = self._lent_refs(), self._lent_settings()
        accepted = _Accepted(lent, {}, found, settings.as_file(found, self._lender.objects.format))
        refsets.write(draft, lent, is_draft=True)
        (draft / "config").write_bytes(accepted.config)
        (draft / "jumar").write_bytes(msgspec.msgpack.encode(accepted))
        disk.sync([*draft.rglob("*"), draft])
        shutil.rmtree(self.git_dir, ignore_errors=True)
        draft.rename(self.git_dir)
        disk.sync([self.git_dir.parent])

    def follow(self) -> None:
        """Take in what has changed in the lender, but for refs and settings that steps have changed here."""
        if (stamp := refsets.stamp(self._lender.common_dir, skip=b"refs/jumar")) == self._lent_stamp:
            return
        old = self._accepted()
        new = msgspec.structs.replace(old, lent=self._lent_refs())
        if new.lent != old.lent:
            refsets.write(self.git_dir, _with(new.lent, _difference(old.lent, refsets.read(self.git_dir))))
        object_format, config = self._lender.objects.format, self.git_dir / "config"
        if disk.read(config) == old.config == settings.as_file(old.settings, object_format):
            found = self._lent_settings()
            # A clone that is not yet unlocked lacks its filter, and a file would then be committed in the clear.
            found += [each for each in old.settings if each[0].startswith(b"filter.") and each[0] not in dict(found)]
            new = msgspec.structs.replace(new, settings=found, config=settings.as_file(found, object_format))
            if new.config != old.config:
                disk.write(config, new.config)
        if new != old:
            disk.write(self.git_dir / "jumar", msgspec.msgpack.encode(new))
        self._lent_stamp = stamp

    def accept(self) -> None:
        """Have rollbacks leave the refs, stashes and settings as they are now."""
        if (stamp := refsets.stamp(self.git_dir)) == self._own_stamp:
            return
        old = self._accepted()
        new = msgspec.structs.replace(
            old,
            own=_difference(old.lent, refsets.read(self.git_dir)),
            config=disk.read(self.git_dir / "config") or old.config,
            stashes=disk.read(self._stash_log) or b"",
        )
        if new != old:
            disk.write(self.git_dir / "jumar", msgspec.msgpack.encode(new))
        self._own_stamp = stamp

    def roll_back_settings(self) -> None:
        """Call it first: git runs no command while its settings are broken."""
        if disk.read(self.git_dir / "config") != (config := self._accepted().config):
            disk.write(self.git_dir / "config", config)
        for lock in ("config.lock", "packed-refs.lock"):
            (self.git_dir / lock).unlink(missing_ok=True)

    def roll_back(self) -> None:
        """The refs and the stashes."""
        accepted = self._accepted()
        if refsets.read(self.git_dir) != (refs := _with(accepted.lent, accepted.own)):
            refsets.write(self.git_dir, refs)
        if (disk.read(self._stash_log) or b"") != accepted.stashes:
            self._stash_log.parent.mkdir(parents=True, exist_ok=True)
            disk.write(self._stash_log, accepted.stashes)
        self.repository.unlock_below("refs")
        self._lent_stamp = None  # the lender may have a new ref that keeps what was undone

    def tips(self, *, accepted_too: bool) -> list[str]:
        """The commits of the branches and stashes that were made or moved here."""
        accepted = self._accepted()
        before = accepted.lent if accepted_too else _with(accepted.lent, accepted.own)
        moved = _difference(before, refsets.read(self.git_dir))
        found = [value for name, value in moved.items() if name.startswith(b"refs/heads/") or name == _STASH]
        logged = (disk.read(self._stash_log) or b"").splitlines()
        found += [
            line.split()[1] for line in logged if b"\t" in line and (accepted_too or line not in accepted.stashes)
        ]
        return list(dict.fromkeys(value.decode() for value in found if value and value.isalnum()))

    def foreign_commits(self) -> set[str]:
        """What the lender's branches and tags name, and what was fetched."""
        names = {name: value for name, value in self._accepted().lent.items() if not name.startswith(b"refs/jumar/")}
        names |= {
            name: value for name, value in refsets.read(self.git_dir).items() if name.startswith(b"refs/remotes/")
        }
        fetched = [line.partition(b"\t")[0] for line in (disk.read(self.git_dir / "FETCH_HEAD") or b"").splitlines()]
        return {value.decode() for value in (*names.values(), *fetched) if value.isalnum()}

    def own_filters(self) -> tuple[str, ...]:
        """Settings for the filters that are defined here and not in the lender, as after `git lfs install --local`."""
        config = disk.read(self.git_dir / "config") or b""
        if b"[filter" not in config:
            return ()
        if not self._filters or self._filters[0] != config:
            lent, own = settings.filters(self._lender.git), settings.filters(self.repository.git)
            self._filters = config, tuple(os.fsdecode(key + b"=" + own[key]) for key in own.keys() - lent.keys())
        return self._filters[1]

    @property
    def _stash_log(self) -> Path:
        return self.git_dir / "logs/refs/stash"

    def _accepted(self) -> _Accepted:
        return msgspec.msgpack.decode((self.git_dir / "jumar").read_bytes(), type=_Accepted)

    def _lent_refs(self) -> RefSet:
        refs = refsets.read(self._lender.common_dir)
        if self._held is not self._lender:
            refs |= refsets.read(self._held.common_dir)
        return {name: value for name, value in refs.items() if not _NOT_FOLLOWED.match(name)}

    def _lent_settings(self) -> list[settings.Setting]:
        lender = self._lender
        git_dir = self._checkouts_git_dir if self._checkouts_git_dir.exists() else lender.common_dir
        outside = lender.git.at(Path(os.devnull), lender.common_dir)
        return settings.of_checkout(
            lender.git.at(git_dir, lender.common_dir), lender.common_dir, self._checkout, outside
        )


def _difference(old: RefSet, new: RefSet) -> dict[bytes, bytes | None]:
    return {name: new.get(name) for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


def _with(refs: RefSet, changes: Mapping[bytes, bytes | None]) -> RefSet:
    return {name: value for name, value in {**refs, **changes}.items() if value}


def _copy_if_readable(source: str, target: str) -> None:
    """A hook may be a link to a file that this branch lacks."""
    if os.path.isfile(source) and os.access(source, os.R_OK):
        shutil.copy(source, target)
