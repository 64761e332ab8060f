"""A program's output, from its file and from the end that its fact holds. Every cut is marked. Pure."""

import codecs

from jumar_schemas.facts import Printed, Ran, cut_mark
from jumar_schemas.history import fills_tail


def stored(fact: Ran | Printed) -> str:
    """All the output of a program that has no file. Version 0.1.0 kept only the end, and no count of the rest."""
    return (cut_mark("the start of this output was not kept") if fills_tail(fact.output) else "") + fact.output


def rest(ran: Ran, read: int) -> str:
    """What follows the `read` bytes that its file gave."""
    if not ran.size:
        return stored(ran)
    if read >= ran.size:
        return ""
    return "\n" + cut_mark("some output was lost here, as its file could not be kept; its end follows") + ran.output


def whole_lines(data: bytes, must_advance: bool) -> bytes:
    """Up to the last end of a line. If there is none and it `must_advance`, up to the last whole character."""
    if (end := data.rfind(b"\n") + 1) or not must_advance:
        return data[:end]
    (decoder := codecs.getincrementaldecoder("utf-8")("replace")).decode(data)
    return data[: len(data) - len(decoder.getstate()[0])]
