"""One life of a trial: a process that runs Jumar until its fault strikes. The fork server imports this once."""

import asyncio
import faulthandler
import gc
import importlib
import json
import os
import pkgutil
import random
import shutil
import signal
import sqlite3
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import psutil

import jumar
import jumar.admission
import jumar_actors
from jumar.factory.wiring import open_home
from jumar_actors.kernel import clock
from jumar_actors.providers.script import ScriptProvider
from jumar_actors.system.host_code import HostCode
from tests.torture import sabotage
from tests.torture.functions import effect_of
from tests.torture.log import Log
from tests.torture.night import Night
from tests.torture.person import Person
from tests.torture.points import Points, fingerprint, route
from tests.torture.power import Platter
from tests.torture.scenarios import SCENARIOS, WORKFLOWS

PATIENCE = 120
"""Seconds after which a life counts as hung."""
ACTORS = ("coordinator", "host", "invocation", "custody")
_DETACH = "(o:=__import__('os')).fork()or(o.setsid(),o.execlp('sleep','sleep','600'))"
"""For macOS, which has no `setsid` program. It has no spaces, since the shell splits it."""


@dataclass(frozen=True)
class Fault:
    how: str
    """`kill`, `power` (a kill, and what was not synced may go), `crash` (of one actor) or `error` (a write fails)."""
    label: str
    """Empty for any."""
    nth: int

    @classmethod
    def parse(cls, text):
        how, label, nth = text.split(":")
        return cls(how, label, int(nth))

    def __str__(self):
        return f"{self.how}:{self.label}:{self.nth}"


@dataclass(frozen=True)
class Life:
    folder: Path
    scenario: str
    engine: str
    seed: int
    number: int
    fault: Fault | None = None
    boot: int = 0
    orphans: tuple[int, ...] = ()
    census: bool = False
    sabotage: str | None = None


def live(life):
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    log = Log(life.folder, life.number)
    _set_environment(life)
    clock.boot = lambda: f"boot {life.boot}"
    try:
        with sabotage.applied(life.sabotage):
            log.add("report", json.dumps(anyio.run(_Victim(life, log).run)))
    except Exception as error:  # noqa: BLE001 - whatever it is, it is a finding
        log.add("finding", (isinstance(error, AssertionError) and str(error)) or traceback.format_exc())


class _Victim:
    def __init__(self, life, log):
        self._life = life
        self._log = log
        self._points = Points(log, self._reached)
        self._platter = Platter(life.folder) if life.fault and life.fault.how == "power" else None
        self._supervisor = None

    async def run(self):
        life = self._life
        self._loop = asyncio.get_running_loop()
        self._log_agents()
        if life.scenario == "pauses":
            Night(self._log, self._points).install()
        self._points.install()
        config = jumar.Config(home=life.folder / "disk/home", engine=life.engine)
        code = HostCode({"function": {"effect": effect_of(self._log, self._points)}})
        async with open_home(config, {}, code=code) as system:
            self._supervisor = system.supervisor
            person = Person(system, life, SCENARIOS[life.scenario], self._log, self._points)
            return await person.see_it_through(_SNAPSHOTS[life.scenario])

    def _reached(self, label, nth, number):
        life, fault = self._life, self._life.fault
        if life.census:
            self._log.add("point", f"{label}:{nth}:{fingerprint(life.folder / 'disk')}:{route()}")
        elif not life.number and not fault:
            self._log.add("point", f"{label}:{nth}")
        if label in ("before start git status", "before start git read-tree", "before start step"):
            for pid in filter(_is_alive, life.orphans):
                self._log.add("finding", f"process {pid} of an earlier attempt is alive {label}")
        if fault and (fault.label, fault.nth) in ((label, nth), ("", number)):
            self._strike(fault, label)

    def _strike(self, fault, label):
        self._log.add("fault", f"{fault.how} {label}")
        if fault.how == "error":
            raise sqlite3.OperationalError("injected failure")
        if fault.how == "crash":
            self._loop.call_soon_threadsafe(self._supervisor.kill, random.Random(self._life.seed).choice(ACTORS))
            return
        if self._platter:
            self._platter.save()
        os.kill(os.getpid(), signal.SIGKILL)

    def _log_agents(self):
        """The scripted agent has no program that could write to the log, so this does it for it."""
        play, log = ScriptProvider.play, self._log

        async def logged(player, turn):
            step = turn.dispatch.step
            names = [f"{step}.answered" if turn.progress.questions else step]
            names += [f"{step}.fresh"] * (turn.progress.turn == 1)
            for name in names:
                log.add("begin", name)
            outcome = await play(player, turn)
            for name in names:
                log.add("end", name)
            return outcome

        ScriptProvider.play = logged


def _set_environment(life):
    fault, path = life.fault, os.environ["PATH"]
    os.environ.clear()
    os.environ.update(
        PATH=path,
        HOME=str(life.folder),
        GIT_CONFIG_NOSYSTEM="1",
        EFFECT=str(Path(__file__).with_name("effect.sh")),
        DAEMON="setsid -f sleep 600" if shutil.which("setsid") else f"{sys.executable} -Sc {_DETACH}",
        TORTURE=str(life.folder),
        TORTURE_LIFE=str(life.number),
        TORTURE_VICTIM=str(os.getpid()),
    )
    if fault and fault.label.startswith("inside "):
        os.environ.update(TORTURE_HALT=fault.label.removeprefix("inside "), TORTURE_NTH=str(fault.nth))


def _is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _import_everything():
    for package in (jumar_actors, jumar.admission):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if ".providers." not in module.name:
                importlib.import_module(module.name)
    for lazy in ("anyio._backends._asyncio", "langchain_core.tracers.context", "langchain_core.tracers.stdout"):
        with suppress(ImportError):
            importlib.import_module(lazy)


_import_everything()
_SNAPSHOTS = {name: jumar.load_workflow(WORKFLOWS / f"{name}.yaml") for name in SCENARIOS}
gc.freeze()  # or each fork's first collection would copy every page
