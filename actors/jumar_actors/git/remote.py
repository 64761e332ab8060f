"""A repository that is reached by URL. Git finds the credentials for it, in its own configuration."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from jumar_actors.git.program import MAX_ERROR, Git, printable
from jumar_schemas.errors import Refused

LOOK_SECONDS = 120
PUSH_SECONDS = 600
FETCH_SECONDS = 3600
MAX_URL = 500

_HOST = r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9][\w.-]*)"
_USER = r"(\w[\w.-]*@)?"
_URL = re.compile(
    rf"(https?|git)://{_HOST}(:\d+)?/[^?#]+|ssh://{_USER}{_HOST}(:\d+)?/.+|(file://)?/.+|{_USER}{_HOST}:(?!//)[^:@-][^@]*"
)
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_SETTINGS = ("protocol.ext.allow=never", "gc.autoDetach=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120")


class Declined(Refused):
    """The remote answered a push, and took none of it."""


class Update(NamedTuple):
    ref: str
    old: str | None
    """None if there must be no such ref yet."""
    new: str


def check_url(url: str) -> None:
    """The refusal does not repeat the URL, which may hold a password."""
    if len(url) > MAX_URL or not url.isprintable() or not _URL.fullmatch(url):
        raise Refused(
            "invalid_remote",
            "The repository must be https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or an absolute path, with "
            "no password or token in it, since it is stored. Give those to git on each worker, by a credential helper "
            "or an SSH key.",
        )


class RemoteRepository:
    def __init__(self, git: Git, url: str) -> None:
        check_url(url)
        self._git = replace(git, env={**git.env, "LC_ALL": "C"}).with_settings(*_SETTINGS)
        self.url = url

    def refs(self, *names: str) -> dict[str, str]:
        """Those of these full names that it has."""
        listed = os.fsdecode(self._run(LOOK_SECONDS, "ls-remote", "--", self.url, *names))
        found = {name: value for value, _, name in (line.partition("\t") for line in listed.split("\n"))}
        return {name: found[name] for name in names if name in found}

    def fetch(self, *refspecs: str, depth: int | None = None) -> None:
        options = ["-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
        self._run(FETCH_SECONDS, "fetch", *options, *([f"--depth={depth}"] if depth else []), "--", self.url, *refspecs)

    def push(self, updates: Iterable[Update], *, dry_run: bool = False) -> None:
        """Swap all of the refs, or none. After a refusal other than `Declined`, that may or may not have happened."""
        options = ["--porcelain", "--atomic", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"]
        refspecs = []
        for ref, old, new in updates:
            options.append(f"--force-with-lease={ref}:{old or ''}")
            refspecs.append(f"{new}:{ref}")
        arguments = ("push", *options, *(["--dry-run"] if dry_run else []), "--", self.url, *refspecs)
        code, output, errors = self._git.finish(arguments, timeout=PUSH_SECONDS)
        verdicts = re.findall(r"^!\t[^:]*:(\S+)\t\[(?:remote )?rejected\] ?(.*)", printable(output), re.MULTILINE)
        if code and verdicts:
            said = [line for line in printable(errors).splitlines() if line.startswith("remote:")]
            raise Declined("remote_refused", _words("\n".join([*(" ".join(each) for each in verdicts), *said])))
        if code:
            raise self._unreachable(errors)

    def _run(self, timeout: float, *arguments: str) -> bytes:
        code, output, errors = self._git.finish(arguments, timeout=timeout)
        if code:
            raise self._unreachable(errors)
        return output

    def _unreachable(self, errors: bytes) -> Refused:
        return Refused("remote_unreachable", f"git cannot use {self.url}: {_words(printable(errors))}")


def _words(said: str) -> str:
    """A helper, a hook or `url.insteadOf` may name a URL with a token in it."""
    return " ".join(_USER_INFO.sub("", said).split())[-MAX_ERROR:]
