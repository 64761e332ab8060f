"""The sweep of a migration: a released home is opened, struck at one point, and opened again."""

import functools
import os
import random
import signal
import sqlite3
from importlib import import_module
from typing import NamedTuple

import anyio

from jumar.factory.wiring import STORES
from jumar_actors.storage.formats import hold_home
from jumar_actors.storage.store import FORMAT
from tests.release.old_home import HOMES, read_stores, unpack
from tests.torture import log as logs
from tests.torture import power
from tests.torture.points import Points
from tests.torture.scenarios import scratch
from tests.torture.trial import exit_code

ADDED = ("CREATE TABLE upgraded (x)", "INSERT INTO upgraded VALUES (1)")
"""To each owner's own statements, so that one which is run twice, or by half, shows in every store."""
HOWS = ("kill", "torn", "lost")
"""A kill, or a power cut with that fate for what was not synced."""


class Upgrade(NamedTuple):
    how: str = "kill"
    points: tuple[int, ...] = ()
    """One for each life, until they run out."""

    def __str__(self):
        return f"python -m tests.torture upgrade {self.how} {' '.join(map(str, self.points))}"


class Result(NamedTuple):
    findings: list[str]
    struck: int
    labels: list[str]
    stores: dict


def trials():
    """Every point in every way, and once more with a second kill."""
    points = range(1, len(clean_run().labels) + 1)
    single = [Upgrade(how, (point,)) for point in points for how in HOWS]
    return single + [Upgrade("kill", (point, random.Random(point).choice(points))) for point in points]


def judge(trial):
    result = _run(trial)
    if result.stores != clean_run().stores:
        result.findings.append("the stores differ from those of a clean migration")
    return result


@functools.cache
def clean_run():
    result = _run(Upgrade())
    assert not result.findings, result.findings
    return result


def _run(trial):
    findings, struck = [], 0
    with scratch() as folder:
        unpack(HOMES / "0.1.0.tar.xz", folder / "disk")
        home = folder / "disk/home"
        before = read_stores(home)
        for point in (*trial.points, None):
            if (code := exit_code(_live, folder, trial.how, point)) == -signal.SIGKILL:
                struck += 1
                if trial.how != "kill":
                    power.lose(folder, dict.fromkeys(power.AREAS, "kept") | {"home": trial.how})
            elif code:
                findings.append(f"it exited with {code}")
            formats = {name: rows[0][0] for name, rows in read_stores(home, "PRAGMA user_version").items()}
            if FORMAT not in formats.values():
                findings += ["a store changed, and its format did not"] * (read_stores(home) != before)
            elif read_stores(home / "backups/format-1") != before:
                findings.append("a store is migrated, and the backup is not the home as it was")
        findings += [f"{name} is left in format {found}" for name, found in formats.items() if found != FORMAT]
        findings += [f"{path.name} is left" for path in home.glob("backups/*") if path.name != "format-1"]
        return Result(findings, struck, [line.text for line in logs.read(folder)], read_stores(home))


def _live(folder, how, point):
    log, connect = logs.Log(folder, 0), sqlite3.connect
    platter = power.Platter(folder) if point and how != "kill" else None

    def reached(label, _, number):
        log.add("point", label)
        if number == point:
            if platter:
                platter.save()
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(lambda sql: points.reach(f"before {sql[:30]}"))
        return db

    async def open_it():
        async with hold_home(folder / "disk/home", STORES):
            points.reach("after the migration")

    for owner in map(import_module, STORES.values()):
        owner.MIGRATIONS[FORMAT] = (*owner.MIGRATIONS.get(FORMAT, ()), *ADDED)
    (points := Points(log, reached)).install()
    sqlite3.connect = traced
    anyio.run(open_it)
