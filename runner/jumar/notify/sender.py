"""The process that empties the outbox. A message leaves it only after its target has taken it."""

import functools
import logging
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread
import msgspec

from jumar.config.notify import COMMAND, Notify
from jumar.config.settings import read_settings
from jumar.inbox.outbox import Notification, Outbox, sending_lock
from jumar_actors.kernel import clock
from jumar_actors.kernel.tasks import task_group
from jumar_actors.storage.store import open_store
from jumar_schemas.errors import Refused

TIMEOUT = 30.0
PATIENCE = 3600.0
"""After this long it leaves what has failed to the next Jumar command."""
LOOK_EVERY = 0.2
# As in @everyone, <@U123>, <!channel> and <#C123>, which chat services act on.
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])|<(?=[!#])")
_WEBHOOK = re.compile(r"(json|xml|form)s?://", re.IGNORECASE)


async def serve(home: Path, lock: int) -> None:
    async with open_store(home / "inbox.db") as store:
        outbox, leaves_at = Outbox(store), clock.monotonic() + PATIENCE
        try:
            await _send_all(outbox, leaves_at)
        finally:
            os.close(lock)
        # Whoever added a message just before the lock was let go has started no sender.
        while outbox.has_untried():
            with sending_lock(home) as again:
                if again is None:
                    return
                await _send_all(outbox, leaves_at)


async def _send_all(outbox: Outbox, leaves_at: float) -> None:
    """Each target has a task of its own, so one that hangs holds up no other."""
    busy: set[str] = set()

    async def send_due(target: str, settings: Notify) -> None:
        if unsent := outbox.next_due(target):
            problem = await _send(settings, target, unsent.message)
            await (outbox.failed(unsent, problem) if problem else outbox.sent(unsent))
        busy.remove(target)
        done.set()

    async with task_group() as tasks:
        while (targets := outbox.targets()) and (clock.monotonic() < leaves_at or outbox.has_untried()):
            done = anyio.Event()
            for target in targets:
                if target in busy or not outbox.next_due(target):
                    continue
                # Read each time, since the user may be correcting it.
                if target in (settings := read_settings(outbox.home).notify).targets():
                    busy.add(target)
                    tasks.start_soon(send_due, target, settings)
                else:
                    await outbox.drop(target)
            with anyio.move_on_after(LOOK_EVERY):
                await done.wait()


async def _send(settings: Notify, target: str, message: bytes) -> str | None:
    """What went wrong, in Jumar's own words: those of a notifier could hold its secret."""
    with anyio.move_on_after(TIMEOUT):
        if target == COMMAND:
            return await _run(settings.command, message)
        url = settings.urls[settings.targets().index(target) - bool(settings.command)]
        post = functools.partial(_post, url, msgspec.json.decode(message, type=Notification))
        return await anyio.to_thread.run_sync(post, abandon_on_cancel=True)
    return f"it did not finish within {TIMEOUT:.0f}s."


async def _run(command: tuple[str, ...], message: bytes) -> str | None:
    argv, silent = (os.path.expanduser(command[0]), *command[1:]), subprocess.DEVNULL
    try:
        process = await anyio.open_process(argv, stdout=silent, stderr=silent, start_new_session=True)
    except OSError as error:
        return f"its program cannot be started ({error.strerror})."
    async with process:
        try:
            assert process.stdin
            with suppress(OSError, anyio.BrokenResourceError):  # It need not read.
                await process.stdin.send(message + b"\n")
                await process.stdin.aclose()
            code = await process.wait()
        finally:
            if process.returncode is None:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
    return f"it exited with {code}." if code else None


def _post(url: str, notification: Notification) -> str | None:
    import apprise

    if not (service := apprise.Apprise.instantiate(url)):
        return "Apprise does not understand this URL."
    title, body = notification.title, notification.message
    if not _WEBHOOK.match(url):
        title, body = (_MENTION.sub("\\g<0>\u200b", text) for text in (title, body))
    if not apprise.Apprise(service).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
        return "the service refused it, or could not be reached."
    return None


def main() -> None:
    logging.disable()
    with suppress(Refused):
        anyio.run(serve, Path(sys.argv[1]), int(sys.argv[2]))


if __name__ == "__main__":
    main()
