"""Runs the command line in this process, and fills a home quickly."""

import json
import os
import pty
from contextlib import suppress

import anyio

from jumar.cli import main
from tests.support.lab import JUMAR, spawned

STORES = ("admission", "inbox", "coordinator", "host", "invocation", "custody")


class Shell:
    def __init__(self, capture):
        self._capture = capture
        self.errors = ""

    def raw(self, *arguments, expect=0):
        self._capture.readouterr()
        code = main.run([str(argument) for argument in arguments])
        out, errors = self._capture.readouterr()
        self.errors = errors.decode()
        assert code == expect, out + errors
        return out

    def __call__(self, *arguments, expect=0):
        return self.raw(*arguments, expect=expect).decode()

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def refusal(self, *arguments):
        return json.loads(self(*arguments, "--json", expect=2))["error"]

    def listed(self, *arguments):
        return [row["delivery"] for row in self.json("list", *arguments)["deliveries"]]


def run(lab, **options):
    return anyio.run(lambda: lab.run(**options))


def admit(lab, **options):
    async def admit_it():
        async with lab.open() as system:
            return await lab.admit(system, **options)

    return anyio.run(admit_it)


def on_terminal(*arguments):
    """The bytes that the installed command writes to a pseudo-terminal."""
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    with spawned([JUMAR, *arguments], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown


def traces(lab, id):
    """Each table that has a row of this Delivery."""
    found = []
    for store in STORES:
        for (table,) in lab.rows(store, "SELECT name FROM sqlite_master WHERE type = 'table'"):
            if any(id in row for row in lab.rows(store, f"SELECT * FROM {table}")):
                found.append(f"{store}.{table}")
    return found


def multiply(lab, id, times):
    """Newer copies of a settled Delivery, as far as a listing can tell."""
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)"
    for store, table in (("admission", "manifests"), ("coordinator", "deliveries")):
        names = [column[1] for column in lab.rows(store, f"PRAGMA table_info({table})")]
        values = ", ".join({"position": "NULL", "delivery": "?1 || '-' || i"}.get(name, name) for name in names)
        lab.rows(store, f"{numbers} INSERT INTO {table} SELECT {values} FROM n, {table} WHERE delivery = ?1", id, times)
