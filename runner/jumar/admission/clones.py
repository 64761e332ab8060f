"""Deliveries whose repository is a URL: the cache that they work in, and what is asked of the remote. Blocking."""

import hashlib
import os
import re
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from jumar.admission.workspace import branch_for
from jumar_actors.git import disk
from jumar_actors.git.program import Git
from jumar_actors.git.remote import RemoteRepository, check_url
from jumar_actors.git.repository import Repository
from jumar_actors.git.seal import Seal, SealVerdict, as_published
from jumar_actors.storage.files import remove_tree
from jumar_actors.system.environment import Environment
from jumar_actors.system.workspace_paths import CLONES
from jumar_schemas.channels.coordinator_custody import Published
from jumar_schemas.errors import Refused
from jumar_schemas.workspace import Remote

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_LFS = {"process": "git-lfs filter-process", "clean": "git-lfs clean -- %f", "smudge": "git-lfs smudge -- %f"}


def check_target(url: str, delivery: str, publish: str | None, environment: Environment) -> str:
    """Gives the full name of the branch to publish to."""
    check_url(url)
    return branch_for(Git(Path("/"), environment.for_child()), delivery, publish)


def resolve_base(url: str, base: str, environment: Environment) -> str:
    """A full commit id stands for itself, and the remote is not asked."""
    if _COMMIT.fullmatch(base):
        return base
    names = [base] if base == "HEAD" or base.startswith("refs/") else [f"refs/tags/{base}", f"refs/heads/{base}"]
    wanted = [each for name in names for each in (f"{name}^{{}}", name)] if base.isprintable() else []
    if wanted and (found := RemoteRepository(Git(Path("/"), environment.for_child()), url).refs(*wanted)):
        return next(iter(found.values()))
    lacks = "is empty, or its HEAD names no branch" if base == "HEAD" else f"has no branch or tag {base!r}"
    raise Refused(
        "invalid_base", f"{url} {lacks}. As the base, give a branch or tag that it has, or a commit's full id."
    )


def fetch(home: Path, url: str, base: str, environment: Environment) -> Path:
    """The cache of that remote, once it has the base. It has no file checked out. One call at a time for each URL."""
    check_url(url)
    if not _COMMIT.fullmatch(base):
        raise Refused("invalid_base", f"{base!r} is not a commit's id in full.")
    name = re.sub(r"[^A-Za-z0-9]+", "-", url.rstrip("/").removesuffix(".git"))[-40:].strip("-")
    folder = home / CLONES / f"{name}-{hashlib.sha256(f'{url} {len(base)}'.encode()).hexdigest()[:12]}"
    with suppress(FileNotFoundError):
        os.utime(folder)  # so that a prune leaves it
    if not folder.is_dir():
        remove_tree(draft := folder.with_name(f".{folder.name}.unfinished"))
        draft.mkdir(parents=True)
        _init(draft, base, environment)
        disk.sync([*draft.rglob("*"), draft])
        draft.rename(folder)
        disk.sync([folder.parent, home])
    with closing(Repository(folder / ".git", environment.for_child())) as repository:
        if repository.git.maybe("config", "--local", "remote.origin.url") != url:
            _configure(repository, url)
        # The ref is written after the fetch, so it shows that the base is here with all of its history.
        if repository.refs.read(pin := f"refs/bases/{base}") is None:
            repository.unlock_below("refs/bases")
            _fetch_commit(repository, url, base)
            repository.refs.pin(pin, base)
    return folder


def look(cache: Path, remote: Remote, branch: str, environment: Environment) -> Remote:
    """The Remote with its branch's tip, unless its seal shows that the id was used before."""
    found = RemoteRepository(Git(cache, environment.for_child()), remote.url).refs(remote.seal, branch)
    if remote.seal in found:
        why = f"A Delivery with this id has run before: {remote.url} has {remote.seal}. Submit it with another id."
        raise Refused("already_ran", why)
    return msgspec.structs.replace(remote, tip=found.get(branch))


def rehearse(cache: Path, remote: Remote, environment: Environment) -> None:
    """Refuses if this worker could not publish, before any step has been paid for."""
    with closing(Repository(cache / ".git", environment.for_child())) as repository:
        try:
            Seal(repository, remote).rehearse()
        except Refused as refusal:
            why = f"A trial push failed, so no step ran. Let this worker push to refs/jumar/ in {remote.url}. {refusal}"
            raise Refused(refusal.code, why) from None


def revoke(remote: Remote, base: str, branch: str, environment: Environment) -> Published | None:
    """Stop a Delivery from publishing, wherever it runs. If that comes too late, gives its publication."""
    with tempfile.TemporaryDirectory(prefix="jumar-") as folder:
        _init(Path(folder), base, environment)
        with closing(Repository(Path(folder, ".git"), environment.for_child())) as repository:
            return as_published(Seal(repository, remote, depth=1).write(SealVerdict("revoked")), remote, branch)


def _init(folder: Path, base: str, environment: Environment) -> None:
    git = Git(folder, {**environment.for_child(), "GIT_DEFAULT_REF_FORMAT": "files"})
    git.run("init", "-q", "--template=", f"--object-format={'sha1' if len(base) == 40 else 'sha256'}")


def _configure(repository: Repository, url: str) -> None:
    """As in a clone on a machine with LFS set up. Without that, a large file would be committed to git itself."""
    (repository.common_dir / "config.lock").unlink(missing_ok=True)
    for key, value in {**_LFS, "required": "true"}.items():
        repository.git.run("config", f"filter.lfs.{key}", value)
    repository.git.run("config", "remote.origin.url", url)
    disk.sync([repository.common_dir / "config", repository.common_dir])


def _fetch_commit(repository: Repository, url: str, commit: str) -> None:
    remote = RemoteRepository(repository.git, url)
    with suppress(Refused):
        remote.fetch(commit)
        if repository.git.maybe("cat-file", "-t", commit) == "commit":
            return
    # A server that speaks git's older protocol hands out only what its refs name.
    repository.unlock_below("refs/fetched")
    remote.fetch("+refs/heads/*:refs/fetched/heads/*", "+refs/tags/*:refs/fetched/tags/*")
    if (kind := repository.git.maybe("cat-file", "-t", commit)) is None:
        raise Refused("base_missing", f"{url} has no commit {commit}. Push it there, or cancel the Delivery.")
    if kind != "commit":
        why = f"The base {commit} is a {kind}, and no commit. Submit with another id, and a branch or a tag's name."
        raise Refused("invalid_base", why)
