"""Drives a case's Delivery in a process of its own, which gets SIGKILL where the case says `crash`.

That process asks this one, in lines of JSON, at each fault point, request and function. So a test's own functions run
in the test's process, and it can count their calls across a crash.
"""

import dataclasses
import functools
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import msgspec

from jumar.testing.director import Director, Response
from jumar.testing.driver import Driver
from jumar_actors.kernel.clock import VirtualTime
from jumar_actors.kernel.threads import in_thread
from jumar_actors.language import models
from jumar_actors.system import functions
from jumar_schemas.calls import Call
from jumar_schemas.errors import Refused
from jumar_schemas.reports import RequestKind


def run_until_crash(director: Director, home: Path, time: VirtualTime) -> bool:
    """False if the Delivery came to its end, or to a halt, first. `time` is moved on to where that process's stood."""
    ours, theirs = socket.socketpair()
    program = f"import sys, {__name__} as it; it.main(*sys.argv[1:])"
    argv = [sys.executable, "-P", "-c", program, str(theirs.fileno()), str(home), str(time.skipped)]
    with theirs:
        child = subprocess.Popen([*argv, *director.functions], stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
    with child, ours, ours.makefile("rb") as lines:
        try:
            for line in lines:
                time.skipped, verb, arguments = msgspec.json.decode(line)
                if verb == "refused":
                    raise Refused(*arguments)
                reply = _handle(director, verb, arguments)
                if verb == "reach" and reply == "crash":
                    return True
                ours.sendall(msgspec.json.encode(reply) + b"\n")
            if code := child.wait():
                raise Refused("internal_error", f"The process that drove the case ended by itself, with {code}.")
            return False
        finally:
            child.kill()


def _handle(director: Director, verb: str, arguments: list[Any]) -> Any:
    if verb == "reach":
        return director.reach(*arguments)
    if verb == "respond":
        return director.respond(*arguments)
    name, fields = arguments
    call = Call(**fields | {"workspace": fields["workspace"] and Path(fields["workspace"])})
    invoke = functools.partial(functions.invoke, functools.partial(director.functions[name], call), waits=True)
    value, error = VirtualTime().run(invoke)
    try:
        return (None, type(error).__name__, str(error)) if error else (models.builtins(models.plain(value)), None, None)
    except TypeError as unfit:
        return None, "TypeError", f"its result holds a value that is not JSON: {unfit}"


class _Link:
    """The driving process's end."""

    def __init__(self, descriptor: int, time: VirtualTime) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._lines = self._socket.makefile("rb")
        self._time = time
        self._turn = threading.Lock()

    def send(self, verb: str, *arguments: Any) -> None:
        self._socket.sendall(msgspec.json.encode((self._time.skipped, verb, arguments)) + b"\n")

    def ask(self, verb: str, *arguments: Any) -> Any:
        with self._turn:
            self.send(verb, *arguments)
            return msgspec.json.decode(self._lines.readline())

    async def reach(self, step: str) -> str | None:
        fate: str | None = await in_thread(self.ask, "reach", step)
        return fate

    async def respond(self, kind: RequestKind, step: str | None, can_expire: bool) -> Response:
        return Response(*await in_thread(self.ask, "respond", kind, step, can_expire))

    def call(self, name: str, call: Call) -> Any:
        fields = dataclasses.asdict(call) | {"workspace": call.workspace and str(call.workspace)}
        value, error, message = self.ask("call", name, fields)
        if error:
            raise type(error, (Exception,), {})(message)  # so that the step's error names it as it would have
        return value


def main(descriptor: str, home: str, skipped: str, *names: str) -> None:
    time = VirtualTime()
    time.skipped = float(skipped)
    link = _Link(int(descriptor), time)

    async def drive() -> None:
        driver = Driver(link.reach, link.respond)
        async with driver.opened(Path(home), {name: functools.partial(link.call, name) for name in names}) as opened:
            await driver.drive(opened)

    try:
        time.run(drive)
    except Refused as refusal:
        link.send("refused", refusal.code, refusal.message)
