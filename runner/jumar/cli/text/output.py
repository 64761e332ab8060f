"""Writing to the terminal. What users and agents wrote goes through `inert`, so it stays text."""

import os
import re
import sys
import textwrap
import unicodedata
from contextlib import suppress
from typing import Any, TextIO

DIFF_HEADING = "diff --git "
_COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_STATUS_COLOURS = {
    **dict.fromkeys(("success", "succeeded", "completed"), "green"),
    **dict.fromkeys(("failure", "failed"), "red"),
    **dict.fromkeys(("running", "active", "open"), "bold"),
    **dict.fromkeys(("cancelled", "abandoned"), "dim"),
}
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
# Control characters, and the marks that reorder what is shown.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Colour codes are dropped, except in the changed lines of a quoted diff, where a file holds them."""
    prose, heading, rest = text.partition(DIFF_HEADING)
    lines = (line if line.startswith(("+", "-")) else _COLOUR_CODE.sub("", line) for line in rest.split("\n"))
    plain = (_COLOUR_CODE.sub("", prose) + heading + "\n".join(lines)).replace("\r\n", "\n")
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], plain)


def spelled_out(text: str) -> str:
    """In a file or its name, a colour code or a line's end is content, so it is not dropped."""
    return inert(text.replace("\x1b", "\\x1b").replace("\r", "\\r").replace("\n", "\\n"))


def one_line(text: str, width: int) -> str:
    line = " ".join(inert(text[: width * 8]).split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def behind_margin(text: str, margin: str, columns: int) -> str:
    """Wrapped, so that no part of it starts a line, where it could pass for Jumar's own."""
    lines = []
    for line in inert(text).expandtabs().strip("\n").split("\n"):
        is_wide = any(unicodedata.east_asian_width(character) in ("W", "F") for character in line)
        width = max(10, (columns - len(margin)) // (2 if is_wide else 1))
        lines += textwrap.wrap(line, width, drop_whitespace=False, break_on_hyphens=False) or [""]
    return "\n".join(margin + line for line in lines)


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


def coloured(status: str, width: int = 0) -> str:
    """The status of a Delivery, a Work or an Execution."""
    return paint(f"{status:{width}}", _STATUS_COLOURS.get(status, "yellow"), sys.stdout)


def note(text: str, end: str = "\n") -> None:
    """To stderr, unbuffered: a thread that is stuck on a full pipe then holds no lock that the exit needs."""
    with suppress(OSError, ValueError, AttributeError):
        data = (text + end).encode(sys.stderr.encoding, "backslashreplace")
        while data:
            data = data[os.write(sys.stderr.fileno(), data) :]


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_either(as_json: bool, value: Any, text: str) -> None:
    print_json(value) if as_json else show(text)


def print_json(value: Any) -> None:
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(value)), flush=True)
