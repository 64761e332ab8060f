"""A repository that is reached by URL. Git finds the credentials for it, in its own configuration."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jumar_actors.git.program import MAX_ERROR, Git, printable
from jumar_schemas.errors import Refused

LOOK_SECONDS = 120
PUSH_SECONDS = 600
FETCH_SECONDS = 3600
MAX_URL = 500
SHORTEST_TOKEN = 20

_HOST = r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9][\w.-]*)"
_USER = r"(\w[\w.-]*@)?"
_URL = re.compile(
    rf"(https?://((?P<user>\w([\w.+-]|%40)*)@)?|git://){_HOST}(:\d+)?/(?P<path>[^?#]+)"
    rf"|ssh://{_USER}{_HOST}(:\d+)?/.+|(file://)?/.+|{_USER}{_HOST}:(?!//)[^:@-][^@]*"
)
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
NETWORK_SETTINGS = ("protocol.ext.allow=never", "gc.autoDetach=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120")


class Declined(Refused):
    """The remote answered a push, and took none of it."""


class NotAtomic(Refused):
    """The remote cannot swap several refs as one, so nothing was sent."""


class Update(NamedTuple):
    ref: str
    old: str | None
    """None if there must be no such ref yet."""
    new: str
    """Empty to delete it."""


def check_url(url: str) -> None:
    """The refusal does not repeat the URL, which may hold a password."""
    if len(url) > MAX_URL or not url.isprintable() or not (parts := _URL.fullmatch(url)) or _may_be_token(parts):
        raise Refused(
            "invalid_remote",
            "The repository must be https://[USER@]HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or an absolute "
            "path, with no password or token in it, since it is stored. Give those to git on each worker, by a "
            "credential helper or an SSH key. If USER is as long as a token, set credential.username instead.",
        )


def _may_be_token(parts: re.Match[str]) -> bool:
    """Some hosts take a token as the user's name. Azure DevOps has the organization there, and again in the path."""
    user = parts["user"] or ""
    is_without_tokens = re.fullmatch(r"([a-z._+-]|%40)*", user)
    return len(user) >= SHORTEST_TOKEN and not is_without_tokens and not parts["path"].startswith(f"{user}/")


class RemoteRepository:
    def __init__(self, git: Git, url: str) -> None:
        check_url(url)
        self._git = replace(git, env={**git.env, "LC_ALL": "C"}).with_settings(*NETWORK_SETTINGS)
        self.url = url

    def refs(self, *names: str) -> dict[str, str]:
        """Those of these full names that it has."""
        listed = os.fsdecode(self._run(LOOK_SECONDS, "ls-remote", "--", self.url, *names))
        found = {name: value for value, _, name in (line.partition("\t") for line in listed.split("\n"))}
        return {name: found[name] for name in names if name in found}

    def fetch(self, *refspecs: str, depth: int | None = None) -> None:
        options = ["-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
        self._run(FETCH_SECONDS, "fetch", *options, *([f"--depth={depth}"] if depth else []), "--", self.url, *refspecs)

    def push(self, updates: Sequence[Update], *, dry_run: bool = False) -> None:
        """Swap all of the refs, or none. After a refusal other than `Declined`, that may or may not have happened."""
        options = ["--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"]
        if len(updates) > 1:
            options.append("--atomic")
        refspecs = []
        for ref, old, new in updates:
            options.append(f"--force-with-lease={ref}:{old or ''}")
            refspecs.append(f"{new}:{ref}")
        arguments = ("push", *options, *(["--dry-run"] if dry_run else []), "--", self.url, *refspecs)
        code, output, errors = self._git.finish(arguments, timeout=PUSH_SECONDS)
        verdicts = re.findall(r"^!\t[^:]*:(\S+)\t\[(?:remote )?rejected\] ?(.*)", printable(output), re.MULTILINE)
        if code and verdicts:
            said = [line for line in printable(errors).splitlines() if line.startswith("remote:")]
            raise Declined(
                "remote_refused", _without_tokens("\n".join([*(" ".join(each) for each in verdicts), *said]))
            )
        if code and b"does not support --atomic push" in errors:
            raise NotAtomic("remote_refused", f"{self.url} takes no atomic push.")
        if code:
            raise self._unreachable(errors)

    def push_large_files(self, base: str, commit: str, branch: str) -> None:
        """Upload the LFS files of the commits after `base`, as the hook would that a push of ours does not run."""
        git_dir = Path(self._git.env["GIT_DIR"])
        if not (git_dir / "lfs/objects").is_dir():
            return
        # git-lfs looks for the name of its server in a worktree.
        with tempfile.TemporaryDirectory(prefix="jumar-") as folder:
            Path(folder, ".lfsconfig").write_bytes(self._git.finish(("cat-file", "blob", f"{commit}:.lfsconfig"))[1])
            git = self._git.at(git_dir, Path(folder)).with_settings(f"remote.origin.url={self.url}")
            update = f"{commit} {commit} {branch} {base}\n".encode()
            code, output, errors = git.finish(("lfs", "pre-push", "origin", self.url), update, FETCH_SECONDS)
        if code:
            raise self._unreachable(output + errors)

    def _run(self, timeout: float, *arguments: str) -> bytes:
        code, output, errors = self._git.finish(arguments, timeout=timeout)
        if code:
            raise self._unreachable(errors)
        return output

    def _unreachable(self, errors: bytes) -> Refused:
        return Refused("remote_unreachable", f"git cannot use {self.url}: {_without_tokens(printable(errors))}")


def _without_tokens(said: str) -> str:
    """A helper, a hook or `url.insteadOf` may name a URL with a token in it."""
    return " ".join(_USER_INFO.sub("", said).split())[-MAX_ERROR:]
