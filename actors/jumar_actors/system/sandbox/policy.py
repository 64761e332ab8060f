"""From a signed capability to the command line and the variables that put a program in the sandbox."""

import marshal
import os
import tempfile
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from jumar_actors.kernel.tasks import cleaning_up
from jumar_actors.kernel.threads import in_thread
from jumar_actors.storage.files import remove_tree
from jumar_actors.system.sandbox import landlock, places, pushes
from jumar_actors.system.sandbox.direct import DirectCommand
from jumar_actors.system.sandbox.landlock import Access
from jumar_schemas.wording import either
from jumar_schemas.workspace import Authority

Start: TypeAlias = tuple[Sequence[str] | DirectCommand, Mapping[str, str], str]
"""A command line, its variables, and its temporary folder if it has one."""

_GIT_VARIABLES = ("SSH_AUTH_SOCK", "GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN")
_NO_DOCKER = "unix:///docker-is-blocked-in-this-sandbox/unless-secrets-names-DOCKER_HOST"
_ON_RESUME = "This Delivery was admitted with it. Resume on a machine that has it"


@dataclass(frozen=True)
class Needs:
    """What one program needs beyond the capability."""

    writable: Collection[Path] = ()
    readable: Collection[Path] = ()
    locked: Collection[Path] = ()
    """What must not change in those folders, if the kernel can prevent it."""
    changes_files: bool = True
    """False for an agent that has no tool to do so with."""
    has_own_pipes: bool = False
    """Whether its caller makes the pipes for its output, as a start without the launcher requires."""
    is_offline: bool = False
    """It must leave no trace elsewhere, so it gets no network and none of the user's `writable` folders."""


def can_go_offline() -> bool:
    from jumar_actors.system.sandbox import launcher

    return os.uname().machine in launcher.CONNECT


def confined(
    authority: Authority, argv: Sequence[str], variables: Mapping[str, str], shell: Mapping[str, str], needs: Needs
) -> AbstractAsyncContextManager[Start]:
    """What to start in place of `argv` and `variables`. It has a temporary folder for as long as the block lasts.

    `shell` has the variables that say where the user's things are. Raises `Refused` at once, before the block.
    """
    if not authority.sandbox or authority.sandbox.mode != "jumar":
        return nullcontext((argv, variables, ""))
    landlock.require(_ON_RESUME + either(", or fork with --sandbox agent.", "."))
    return _confined(authority, argv, variables, shell, needs)


@asynccontextmanager
async def _confined(
    authority: Authority, argv: Sequence[str], variables: Mapping[str, str], shell: Mapping[str, str], needs: Needs
) -> AsyncIterator[Start]:
    # Not in Jumar's home: the path of a socket that is made in it must be short.
    temporary = os.path.realpath(tempfile.mkdtemp(prefix="jumar-"))
    try:
        policy = _SandboxPolicy(authority, shell, temporary)
        with ExitStack() as descriptors:
            yield await in_thread(policy.command, argv, needs, descriptors), policy.variables(variables), temporary
    finally:
        try:
            os.rmdir(temporary)  # most commands leave it empty, and then it needs no thread
        except OSError:
            with cleaning_up(), suppress(OSError):
                await in_thread(remove_tree, Path(temporary))


class _SandboxPolicy:
    def __init__(self, authority: Authority, shell: Mapping[str, str], temporary: str) -> None:
        assert authority.sandbox
        self._real_paths = {"/": "/"}
        self._root, self._given = self._real_path(authority.root), authority.sandbox
        self._shell, self._temporary = shell, temporary
        self._named = self._given.secrets
        # A variable that is named opens the file or socket that it leads to.
        self._opened = self._found(each if "/" in each else f"${each}" for each in self._named)
        self._has_docker = "DOCKER_HOST" in self._named or self._opens(places.DOCKER_SOCKETS)

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        variables = {**given, **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), self._temporary)}
        # Java reads none of those.
        variables["JAVA_TOOL_OPTIONS"] = f"-Djava.io.tmpdir={self._temporary} {given.get('JAVA_TOOL_OPTIONS', '')}"
        if not self._opens(["$SSH_AUTH_SOCK"]):
            variables.pop("SSH_AUTH_SOCK", None)
        elif "SSH_AUTH_SOCK" in self._shell:
            variables["SSH_AUTH_SOCK"] = self._shell["SSH_AUTH_SOCK"]
        if not self._has_docker:
            variables.pop("DOCKER_CONTEXT", None)
            variables["DOCKER_HOST"] = _NO_DOCKER
        if not (any(name in self._named for name in _GIT_VARIABLES) or self._opens(places.GIT_SECRETS)):
            variables |= pushes.blocking(given, self._given.remotes, (self._temporary, self._root))
        return variables

    def command(self, argv: Sequence[str], needs: Needs, descriptors: ExitStack) -> Sequence[str] | DirectCommand:
        """Blocking."""
        given, home = self._given, self._real_path(self._given.home)
        checkout = self._real(given.checkout)
        own = {self._temporary, *self._real(needs.writable)}
        workspace = {self._root, *self._real(given.workspace)}
        chosen = self._found(() if needs.is_offline else given.writable)
        # The stores hold the key that signs capabilities, and another session may hold another Provider's login.
        # The settings may hold a notifier's token.
        stores = {*(f"{home}/{name}" for name in os.listdir(home) if ".db" in name), f"{home}/invocation/sessions"}
        stores |= self._real(f"{home}/{name}" for name in ("backups", "jumar.toml"))
        opened = self._opened | own | self._real((*needs.readable, *given.readable))
        secrets = self._of_user((*places.SECRETS, *given.hidden))
        hidden = {path for path in secrets if not _is_within(path, opened)}
        linked = {target for path in hidden for target in places.linked_from(path)}
        hidden |= {path for path in linked if not _is_within(path, opened)} | stores
        no_caches = {home, *checkout, *hidden}
        caches = {path for path in places.caches(self._shell) if not _is_within(path, no_caches)}
        writable = own | chosen | caches | self._found(places.DEVICES) | (workspace if needs.changes_files else set())
        users = {path for path in self._found(places.NO_CACHES) if not _is_within(path, writable - caches)}
        closed = (hidden - opened) | {home} | checkout | users
        sockets = self._of_user((*places.KEY_SOCKETS, *(() if self._has_docker else places.DOCKER_SOCKETS)))
        ruleset = landlock.ruleset(
            read=Access({"/", *workspace, *opened}, hidden),
            write=Access(writable - {home}, closed),
            connect=Access({"/", *opened}, sockets | hidden),
        )
        locked = [f"{self._root}/{os.fsdecode(path)}" for path in given.locked]
        locked += self._real(needs.locked) | self._found(places.LOCKED)
        holes = _holes((caches | workspace) & writable, closed - writable, hidden, writable | opened)
        if needs.has_own_pipes and not (locked or holes or needs.is_offline):
            from jumar_actors.system.sandbox import launcher

            descriptors.callback(os.close, made := launcher.make_ruleset(*ruleset))
            return DirectCommand(argv, made)
        file = Path(self._temporary, "rules")
        file.write_bytes(marshal.dumps((*ruleset, locked, holes, landlock.to_work_in(ruleset[0]), needs.is_offline)))
        return *landlock.LAUNCHER, str(file), *argv

    def _opens(self, wanted: Iterable[str]) -> bool:
        return bool(self._opened) and any(
            _is_within(path, self._opened) or any(_is_within(each, {path}) for each in self._opened)
            for path in self._found(wanted)
        )

    def _of_user(self, wanted: Collection[str]) -> frozenset[str]:
        """A workflow or a tenant may have another HOME, which must not uncover the real one."""
        found = self._found(wanted)
        return (
            found if self._shell.get("HOME") == os.environ.get("HOME") else found | places.existing(wanted, os.environ)
        )

    def _found(self, wanted: Iterable[str]) -> frozenset[str]:
        return places.existing(wanted, self._shell)

    def _real(self, paths: Iterable[str | Path]) -> set[str]:
        return {self._real_path(str(path)) for path in paths}

    def _real_path(self, path: str) -> str:
        """Most lie in the home, whose folders it then looks at only once."""
        if path not in self._real_paths:
            folder, _, name = path.rpartition("/")
            is_plain = folder and name not in ("", ".", "..") and not os.path.islink(path)
            self._real_paths[path] = os.path.join(self._real_path(folder), name) if is_plain else os.path.realpath(path)
        return self._real_paths[path]


def _holes(folders: Set[str], closed: Set[str], hidden: Set[str], needed: Set[str]) -> dict[str, dict[str, bool]]:
    """For each folder that mounts could keep open to new files: the closed paths in it, and whether each is hidden."""
    holes: dict[str, dict[str, bool]] = {}
    # The deepest first, since a cover takes away the paths below it.
    for path in sorted(closed | hidden, reverse=True):
        for folder in folders & landlock.with_folders(path):
            holes.setdefault(folder, {})[path] = path in hidden
    return {folder: inside for folder, inside in holes.items() if not any(_is_within(path, inside) for path in needed)}


def _is_within(path: str, folders: Iterable[str]) -> bool:
    return not landlock.with_folders(path).isdisjoint(folders)
