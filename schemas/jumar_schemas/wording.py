"""Words advice for whoever called: a person at the command line, or a Python program."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_command_line = ContextVar("command line", default=False)
_METHODS = {"resume": "resume", "status": "runner.inspect", "cancel": "runner.cancel", "logs": "logs"}


@contextmanager
def for_command_line() -> Iterator[None]:
    """For this block, and the tasks and threads that are started in it."""
    token = _is_command_line.set(True)
    try:
        yield
    finally:
        _is_command_line.reset(token)


def either(command_line: str, python: str) -> str:
    return command_line if _is_command_line.get() else python


def option(flag: str) -> str:
    """`--in-place`, or `in_place=`."""
    return either(flag, f"{flag.removeprefix('--').replace('-', '_')}=")


def how_to(verb: str, delivery: str) -> str:
    """`jumar resume ID`, or `system.resume('ID')`."""
    return either(f"jumar {verb} {delivery}", f"system.{_METHODS[verb]}({delivery!r})")
