"""Runs the `git` program, with whatever could surprise us turned off."""

import os
import signal
import subprocess
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from jumar_schemas.errors import Refused

MAX_ERROR = 2000
BIG_FILE = 16 << 20
"""Git reads a greater file piece by piece, and a diff treats it as binary."""

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=committed,reference",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    f"core.bigFileThreshold={BIG_FILE}",
    "checkout.workers=0",
    "checkout.thresholdForParallelism=2000",
    "submodule.recurse=false",
    "user.useConfigOnly=true",
)


def failure(why: str) -> Refused:
    return Refused("git_failed", why)


def printable(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def records(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]


def joined(items: Iterable[bytes]) -> bytes:
    return b"".join(item + b"\0" for item in items)


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str]
    """Free of the variables by which git finds a repository, but for those that we set."""
    settings: tuple[str, ...] = _SETTINGS

    def at(self, git_dir: Path, worktree: Path) -> "Git":
        """Both are named, or a deleted `.git` would send git to a repository further up."""
        return replace(self, folder=worktree, env={**self.env, "GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(worktree)})

    def with_index(self, index: Path) -> "Git":
        return replace(self, env={**self.env, "GIT_INDEX_FILE": str(index)})

    def with_settings(self, *settings: str) -> "Git":
        return replace(self, settings=self.settings + settings)

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        code, output, errors = self.finish(arguments, stdin)
        if code:
            raise self._failure(arguments, code, errors)
        return output

    def line(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin).removesuffix(b"\n"))

    def maybe(self, *arguments: str) -> str | None:
        """The output, or None if git fails."""
        code, output, _ = self.finish(arguments)
        return None if code else os.fsdecode(output.removesuffix(b"\n"))

    def holds(self, *arguments: str) -> bool:
        """For commands that say no by exiting with 1."""
        code, _, errors = self.finish(arguments)
        if code not in (0, 1):
            raise self._failure(arguments, code, errors)
        return code == 0

    def first_bytes(self, limit: int, *arguments: str) -> bytes:
        """Stops git once it has printed this much."""
        with self._start(arguments) as process:
            assert process.stdout
            output: bytes = process.stdout.read(limit)
            if len(output) == limit:
                process.kill()
                return output
            _, errors = process.communicate()
        if process.returncode:
            raise self._failure(arguments, process.returncode, errors)
        return output

    def chunks(self, *arguments: str) -> Generator[bytes, None, None]:
        """What git prints, as it comes. Closing the generator stops git."""
        with self._start(arguments) as process:
            assert process.stdout
            try:
                while chunk := process.stdout.read(1 << 16):
                    yield chunk
            except GeneratorExit:
                process.kill()
                raise
            _, errors = process.communicate()
        if process.returncode:
            raise self._failure(arguments, process.returncode, errors)

    def finish(
        self, arguments: tuple[str, ...], stdin: bytes = b"", timeout: float | None = None
    ) -> tuple[int, bytes, bytes]:
        """The exit code, the output and the errors."""
        with self._start(arguments) as process:
            try:
                output, errors = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # with its helpers, such as ssh
                return -signal.SIGKILL, b"", f"it did not finish in {timeout} s".encode()
        return process.returncode, output, errors

    def _start(self, arguments: tuple[str, ...]) -> "subprocess.Popen[bytes]":
        options = [part for setting in self.settings for part in ("-c", setting)]
        pipe = subprocess.PIPE
        try:
            # A session of its own, so that Ctrl-C on the terminal does not stop it halfway through a write.
            return subprocess.Popen(
                ["git", *options, *arguments],
                cwd=self.folder,
                env={**self.env, "GIT_TERMINAL_PROMPT": "0"},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except FileNotFoundError as error:
            if error.filename == "git":
                raise Refused(
                    "git_missing", "The program git is not on the PATH. Install it, then try again."
                ) from None
            raise failure(f"git cannot run in {self.folder}, which is gone.") from None

    def _failure(self, arguments: tuple[str, ...], code: int, errors: bytes) -> Refused:
        words = printable(errors).strip()[-MAX_ERROR:] or f"it exited with {code}"
        return failure(f"git {arguments[0]} failed in {self.folder}: {words}")
