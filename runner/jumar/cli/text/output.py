"""Writing to the terminal. What users and agents wrote goes through `inert`, so it stays text."""

import json
import os
import re
import sys
from contextlib import suppress
from typing import Any, TextIO

import msgspec

_COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, and the marks that reorder what is shown.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    plain = _COLOUR_CODE.sub("", text).replace("\r\n", "\n")
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], plain)


def spelled_out(text: str) -> str:
    """In a file or its name, a colour code or a line's end is content, so it is not dropped."""
    return inert(text.replace("\x1b", "\\x1b").replace("\r", "\\r").replace("\n", "\\n"))


def one_line(text: str, width: int) -> str:
    line = " ".join(inert(text[: width * 8]).split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def can_draw(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def is_in_foreground(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    except OSError:
        # It is not our controlling terminal, so no job control applies.
        return True


def paint(text: str, colour: str, stream: TextIO | None) -> str:
    if not can_draw(stream) or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m"


def note(text: str, end: str = "\n") -> None:
    """To stderr, unbuffered: a thread that is stuck on a full pipe then holds no lock that the exit needs."""
    with suppress(OSError, ValueError, AttributeError):
        data = (text + end).encode(sys.stderr.encoding, "backslashreplace")
        while data:
            data = data[os.write(sys.stderr.fileno(), data) :]


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(msgspec.to_builtins(value)), flush=True)
