"""The scenario with pauses: a clock that skips them and outlasts a kill, and what its agent must find."""

import math
import re
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import anyio

import jumar
from jumar_actors.host.steps import pauses
from jumar_actors.kernel import clock
from jumar_actors.providers.script import ScriptProvider
from jumar_schemas.channels.host_invocation import Paused


class Night:
    def __init__(self, log, points):
        self._log = log
        self._points = points
        self._skipped = sum(map(float, log.texts("skipped")))

    def install(self):
        """For good, so only in a process that is thrown away."""
        play = ScriptProvider.play

        async def watched(player, turn):
            self._check(turn)
            outcome = await play(player, turn)
            # Such a limit stops the Delivery, and the person comes back when it is over.
            if isinstance(outcome, Paused) and (left := outcome.hold.until - clock.now()) > jumar.Config().max_pause:
                self._skip(left)
            return outcome

        ScriptProvider.play, clock.now = watched, lambda: time.time() + self._skipped
        pauses.TICK, pauses.anyio = math.inf, SimpleNamespace(move_on_after=self._sleep)

    def _sleep(self, seconds):
        """The time is up at once."""
        self._log.add("asleep", round(clock.now() + seconds))
        self._points.reach("asleep")
        self._skip(seconds)
        return anyio.move_on_after(0)

    def _skip(self, seconds):
        self._log.add("skipped", seconds)
        self._skipped += seconds

    def _check(self, turn):
        log, dispatch = self._log, turn.dispatch
        if any(order.startswith("restart") for order in log.texts("order")):
            return  # that starts a new session, at once
        if any(clock.now() < float(until) for until in log.texts("asleep")):
            log.add("finding", f"{dispatch.step} tried again before its pause was over")
        log.add(f"session.{dispatch.step}", dispatch.session)
        if len(set(log.texts(f"session.{dispatch.step}"))) > 1:
            log.add("finding", f"{dispatch.step} did not keep its session")
        work = Path(dispatch.capability.authority.root, "src/night")
        if dispatch.step == "night" and turn.position and not work.exists():
            command = re.search(r"`(sh .*)`", dispatch.follow_up or "")
            if not command and any(fault.startswith("power") for fault in log.texts("fault")):
                return  # what the cut may have torn is not offered
            if command:
                with self._points.paused():
                    subprocess.run(command[1], shell=True, cwd=work.parents[1], capture_output=True)
            log.add(*(("salvaged",) if work.exists() else ("finding", "the rejected work did not come back")))
