"""What `git config --list` says. It is remembered for as long as every file that it may have read stays the same."""

import os
import shutil
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from jumar_actors.git.program import Git, records
from jumar_actors.kernel.stamps import Remembered, Stamps

MAX_REMEMBERED = 256
DEFAULT_IDENTITY = b"Jumar <jumar@localhost>"

_VARIABLES = ("GIT_DIR", "GIT_CONFIG", "GIT_AUTHOR", "GIT_COMMITTER", "EMAIL", "HOME", "XDG_CONFIG_HOME", "PATH")


class Listed(NamedTuple):
    scope: bytes
    origin: bytes
    key: bytes
    value: bytes


class GitConfig:
    """Its keys are in lower case, but for a subsection. Deliveries share it, so it keeps no Delivery's `Git`."""

    def __init__(self, git: Git) -> None:
        fields = records(replace(git, settings=()).run("config", "--list", "-z", "--show-scope", "--show-origin"))
        self.listed = []
        for scope, origin, entry in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            key, has_value, value = entry.partition(b"\n")
            self.listed.append(Listed(scope, origin, key, value if has_value else b"true"))
        self._values = {os.fsdecode(each.key): os.fsdecode(each.value) for each in self.listed}
        self._identities: tuple[bytes, bytes] | None = None

        users = git.env.get("XDG_CONFIG_HOME") or f"{git.env.get('HOME', '')}/.config"
        self.excludes_file = _expanded(git, self.get("core.excludesfile") or f"{users}/git/ignore")
        self.attributes_file = _expanded(git, self.get("core.attributesfile") or f"{users}/git/attributes")
        origins = {os.path.dirname(_file(git, each)) for each in self.listed if each.scope == b"system"}
        self.system_folders = origins | _beside_the_program(git.env.get("PATH"))
        """Where git may keep the settings and attributes of the whole machine."""
        self.sources = self._find_sources(git, f"{users}/git/config")
        """The files that it depends on, whether they exist or not."""

    def get(self, key: str) -> str | None:
        return self._values.get(key)

    def local(self, key: str) -> str | None:
        """From the repository's own file, where alone git looks for an extension."""
        values = [each.value for each in self.listed if (each.scope, each.key) == (b"local", key.encode())]
        return os.fsdecode(values[-1]) if values else None

    def is_on(self, key: str, default: bool = False) -> bool:
        value = self.get(key)
        return default if value is None else value.lower().lstrip("0") not in ("", "false", "no", "off")

    def identities(self, git: Git) -> tuple[bytes, bytes]:
        """The author's and the committer's."""
        if self._identities:
            return self._identities
        answers = [git.finish(("var", f"GIT_{who}_IDENT")) for who in ("AUTHOR", "COMMITTER")]
        author, committer = (b"" if code else output.rsplit(b" ", 2)[0] for code, output, _ in answers)
        found = author or committer or DEFAULT_IDENTITY, committer or author or DEFAULT_IDENTITY
        if all(code >= 0 for code, _, _ in answers):  # a git that was killed has not said that there is none
            self._identities = found
        return found

    def _find_sources(self, git: Git, users_file: str) -> list[str]:
        env, git_dir = git.env, git.env["GIT_DIR"]
        found = {f"{git_dir}/config", f"{git_dir}/config.worktree", f"{env.get('HOME', '')}/.gitconfig", users_file}
        found |= {f"{folder}/gitconfig" for folder in self.system_folders}
        found |= {env[name] for name in ("GIT_CONFIG", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM") if name in env}
        for each in self.listed:
            if each.origin.startswith(b"file:"):
                found.add(_file(git, each))
            if each.key.startswith((b"include.", b"includeif.")):
                found.add(os.path.join(os.path.dirname(_file(git, each)), _expanded(git, os.fsdecode(each.value))))
            if each.key.startswith(b"includeif.onbranch:"):
                found.add(f"{git_dir}/HEAD")
        return sorted({os.path.join(git.folder, file) for file in found})


def _file(git: Git, listed: Listed) -> str:
    return os.path.join(git.folder, os.fsdecode(listed.origin.removeprefix(b"file:")))


def _expanded(git: Git, path: str) -> str:
    if path.startswith("~/") and "HOME" in git.env:
        return git.env["HOME"] + path[1:]
    if path.startswith(("~", "%")):
        return git.maybe("config", "--type=path", "--default", path, "jumar.unset") or path
    return path


_remembered = Remembered[GitConfig](MAX_REMEMBERED)


def of(git: Git) -> GitConfig:
    """`git` must name its git directory. Its own `-c` settings are left out."""

    def read(stamps: Stamps) -> GitConfig:
        config = GitConfig(git)
        for file in config.sources:
            stamps.note(file)
        # Git skips the settings of a repository that is broken.
        stamps.can_last &= git.env["GIT_DIR"] == os.devnull or any(each.scope == b"local" for each in config.listed)
        return config

    return _remembered.get(frozenset([each for each in git.env.items() if each[0].startswith(_VARIABLES)]), read)


@lru_cache(8)
def _beside_the_program(path: str | None) -> set[str]:
    program = shutil.which("git", path=path) or "/usr/bin/git"
    prefixes = (os.path.dirname(os.path.dirname(each)) for each in (program, os.path.realpath(program)))
    return {"/etc", *(f"{prefix}/etc" for prefix in prefixes if prefix not in ("/", "/usr"))}
