"""What a program prints, with credentials blanked. Its file only grows, so a reader can go on where it stopped.

A program that prints little and ends quickly gets no file: its fact holds all of it. No step depends on a file, so none
is synced, and the fact says how long the file should be.
"""

import codecs
import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from jumar_actors.kernel.tasks import committing, task_group
from jumar_actors.kernel.threads import in_thread
from jumar_actors.system import secret_files
from jumar_actors.system.environment import Environment
from jumar_actors.system.secret_values import blanked_bytes, safe_cut
from jumar_schemas.channels.records import Chunk
from jumar_schemas.facts import OUTPUT_TAIL, cut_mark

INTERVAL = 0.25
LIMIT = 16 << 20
"""Bytes of one program. Past them, only its last `OUTPUT_TAIL` are kept."""


class Blanker:
    """Decodes one stream, and holds back an end that may be the start of a credential."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, chunk: bytes, is_last: bool = False) -> str:
        self._environment.read_files()  # the program may be a login, and print the token that it has just stored
        text = self._held + self._decoder.decode(chunk, is_last)
        cut = len(text) if is_last else safe_cut(text, self._environment.secrets())
        self._held = text[cut:]
        return self._environment.redact(text[:cut])


class Output:
    def __init__(self, path: Path, environment: Environment) -> None:
        self.size = 0
        """Of the file; 0 if there is none."""
        self._path = path
        self._environment, self._secrets = environment, environment.secrets()
        self._tail = bytearray()
        self._unwritten = bytearray()
        self._printed = 0
        self._beyond: int | None = None
        """How many bytes came after the limit, once that is reached."""
        self._is_broken = False

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="ignore")

    def add(self, text: str) -> None:
        data = text.encode(errors="replace")
        self._tail += data
        del self._tail[:-OUTPUT_TAIL]
        if self._beyond is not None:
            self._beyond += len(data)
        elif self._printed + len(data) <= LIMIT:
            self._unwritten += data
        else:
            fits = data[: LIMIT - self._printed].decode(errors="ignore").encode()
            mark = cut_mark(f"the output has passed {LIMIT >> 20} MiB, so only its end will follow")
            self._unwritten += fits + f"\n{mark}".encode()
            self._beyond = len(data) - len(fits)
        self._printed += len(data)

    @asynccontextmanager
    async def written(self) -> AsyncIterator[None]:
        """Writes the output as it grows during the block, and the rest afterwards."""

        async def keep_writing() -> None:
            while True:
                await anyio.sleep(INTERVAL)
                await self.write()

        has_ended = False
        try:
            async with task_group() as tasks:
                tasks.start_soon(keep_writing)
                yield
                has_ended = True
                tasks.cancel_scope.cancel()
        finally:
            self.end()
            if self.size or not has_ended or self._printed > OUTPUT_TAIL // 2:
                await self.write()
            else:
                self._blank_again()

    def end(self) -> None:
        """Call it once nothing more will be added."""
        if self._beyond:
            end = self._tail[-self._beyond :].decode(errors="ignore").encode()
            left_out = self._beyond - len(end)
            self._unwritten += cut_mark(f"{left_out:,} bytes are left out here").encode() + end

    def mark(self, what: str) -> None:
        """A line of Jumar's own in the file, after `end`."""
        self._unwritten += ("\n" * (self._tail[-1:] != b"\n") + cut_mark(what)).encode()

    async def write(self) -> None:
        has_more_secrets = self._blank_again()
        if (data := bytes(self._unwritten)) or has_more_secrets:
            self._unwritten.clear()
            self.size += len(data)
            with committing():
                await in_thread(self._append, data)
                if has_more_secrets:
                    await in_thread(secret_files.overwrite, self._path, self._secrets)

    def _blank_again(self) -> bool:
        """A login may print its token before it stores it. True if there are new secrets."""
        self._environment.read_files()
        if (secrets := self._environment.secrets()) == self._secrets:
            return False
        self._secrets = secrets
        for held in (self._tail, self._unwritten):
            held[:] = blanked_bytes(bytes(held), secrets)
        return True

    def _append(self, data: bytes) -> None:
        """After a failure nothing more is added, so that the file has no gap."""
        if data and not self._is_broken:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("ab") as file:
                    file.write(data)
            except OSError:
                self._is_broken = True


def place(packages: Path, delivery: str, key: str) -> Path:
    return _live_folder(packages, delivery) / hashlib.sha256(key.encode()).hexdigest()[:32]


def kept_folder(packages: Path, delivery: str) -> Path:
    """Where the files of a Delivery that has ended stay until it is pruned."""
    return packages.with_name("output") / delivery


def keep(packages: Path, delivery: str) -> None:
    if (live := _live_folder(packages, delivery)).exists():
        (kept := kept_folder(packages, delivery)).parent.mkdir(exist_ok=True)
        live.rename(kept)


def read(packages: Path, delivery: str, key: str, start: int, size: int | None) -> Chunk:
    """A negative `start` counts from the end."""
    live = place(packages, delivery, key)
    for path in (live, kept_folder(packages, delivery) / live.name):  # the order in which it moves
        with suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as file:
            first = file.seek(start if start >= 0 else max(0, os.fstat(file.fileno()).st_size + start))
            return Chunk(first, file.read(size))
    return Chunk(0, b"")


def revision(packages: Path, delivery: str) -> int:
    try:
        return sum(file.stat().st_size for file in _live_folder(packages, delivery).iterdir())
    except OSError:
        return 0


def _live_folder(packages: Path, delivery: str) -> Path:
    return packages / delivery / "printed"
