"""What a program has printed so far, for `logs` and the page. Nothing depends on it, so it is never synced."""

import codecs
import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from jumar_actors.kernel.tasks import committing, task_group
from jumar_actors.kernel.threads import in_thread
from jumar_actors.system.environment import Environment

INTERVAL = 0.5
OUTPUT_TAIL = 64 * 1024


def place(packages: Path, delivery: str, key: str) -> Path:
    """It is deleted with the Delivery's `$JUMAR_PACKAGE`."""
    return _folder(packages, delivery) / hashlib.sha256(key.encode()).hexdigest()[:32]


@asynccontextmanager
async def shown(path: Path, output: bytearray, environment: Environment) -> AsyncIterator[None]:
    """Writes the output as it grows during the block, and once more if the block is cancelled."""

    async def keep_showing() -> None:
        last = b""
        while True:
            await anyio.sleep(INTERVAL)
            if output != last:
                await in_thread(_write, path, _redacted(last := bytes(output), environment))

    try:
        async with task_group() as tasks:
            tasks.start_soon(keep_showing)
            yield
            tasks.cancel_scope.cancel()
    except anyio.get_cancelled_exc_class():
        with committing():
            await in_thread(_write, path, _redacted(bytes(output), environment))
        raise


def _redacted(output: bytes, environment: Environment) -> str:
    """An end that may be the start of a credential is held back."""
    text = environment.redact(codecs.getincrementaldecoder("utf-8")("replace").decode(output))
    starts = (size for secret in environment.secrets() for size in range(len(secret)) if text.endswith(secret[:size]))
    return text[: len(text) - max(starts, default=0)]


def _write(path: Path, text: str) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        (draft := path.with_suffix(".new")).write_bytes(text.encode()[-OUTPUT_TAIL:].decode(errors="ignore").encode())
        draft.replace(path)


def read(packages: Path, delivery: str, key: str) -> str:
    try:
        return place(packages, delivery, key).read_bytes().decode(errors="replace")
    except OSError:
        return ""


def revision(packages: Path, delivery: str) -> int:
    """Each write renames a file into the folder."""
    try:
        return os.stat(_folder(packages, delivery)).st_mtime_ns
    except OSError:
        return 0


def _folder(packages: Path, delivery: str) -> Path:
    return packages / delivery / "printed"
