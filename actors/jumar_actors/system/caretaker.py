"""A script that looks after a command whose driver has died: `caretaker ORDERS PIPE...`, all descriptors.

It adds what the command prints to its file, blanked, and ends the command at its timeout. A witness starts it.
"""

import codecs
import json
import os
import select
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from jumar_actors.system import secret_files
from jumar_actors.system.secret_values import BLANK, blanked, safe_cut

INTERVAL = 1.0
_SHORTEST_REST = 4


class _Stream:
    def __init__(self, secrets: list[str]) -> None:
        self._secrets = secrets
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._is_new = True

    def feed(self, chunk: bytes) -> str:
        text = self._held + self._decoder.decode(chunk, not chunk)
        if self._is_new:  # the driver may have read the start of a secret
            rests = (each[start:] for each in self._secrets for start in range(1, len(each) - _SHORTEST_REST))
            if rest := max(filter(text.startswith, rests), key=len, default=""):
                text = BLANK + text[len(rest) :]
        cut = safe_cut(text, self._secrets) if chunk else len(text)
        self._held, self._is_new = text[cut:], False
        return str(blanked(text[:cut], self._secrets))


def _learn_secrets(orders: dict[str, Any]) -> None:
    """The command may be a login."""
    in_files = secret_files.usual_values(secret_files.Project(*orders["project"]), orders["variables"])
    if in_files.keys() - (known := orders["secrets"]):
        known[:] = sorted({*known, *in_files}, key=len, reverse=True)
        secret_files.overwrite(Path(orders["file"]), known)


def _keep_output(pipes: list[int], orders: dict[str, Any], on_wake: Callable[[], object]) -> None:
    streams, room, poll = {pipe: _Stream(orders["secrets"]) for pipe in pipes}, orders["limit"], select.poll()
    for pipe in pipes:
        poll.register(pipe, select.POLLIN)
    while streams:
        chunks = {pipe: os.read(pipe, 65536) for pipe, _ in poll.poll(INTERVAL * 1000)}
        _learn_secrets(orders)
        for pipe, chunk in chunks.items():
            data = streams[pipe].feed(chunk).encode()[:room]
            if not chunk:
                poll.unregister(pipe)
                del streams[pipe]
            room -= len(data)
            if data:
                with suppress(OSError):
                    # Not the folder above it, which is gone once the Delivery has ended.
                    with suppress(FileExistsError):
                        os.mkdir(os.path.dirname(orders["file"]))
                    with open(orders["file"], "ab") as file:
                        file.write(data)
        on_wake()


def main(orders_pipe: int, *pipes: int) -> None:
    with open(orders_pipe, "rb") as file:
        orders = json.load(file)
    deadline = orders["deadline"]

    def end_if_due() -> None:
        nonlocal deadline
        if deadline and time.time() >= deadline:
            from jumar_actors.system import reaper  # slow to import, and most commands end in time

            deadline = None
            reaper.reap([reaper.Trace(**orders["trace"])])

    _keep_output(list(pipes), orders, end_if_due)
    if deadline:  # it may only have sent its output elsewhere
        from jumar_actors.system import reaper

        while deadline and reaper.is_running(reaper.Trace(**orders["trace"])):
            time.sleep(INTERVAL)
            end_if_due()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
