"""An attempt whose model cannot be reached: it waits in place, or stops the Delivery until someone resumes it."""

import math
from datetime import UTC, datetime

import anyio

from jumar_actors.host.log import Log
from jumar_actors.host.run import Run
from jumar_actors.host.steps import idle_files
from jumar_actors.host.steps.context import AttemptContext
from jumar_actors.kernel import clock
from jumar_actors.language import durations
from jumar_actors.language.rules.signals import Suspended
from jumar_schemas import address
from jumar_schemas.channels.host_invocation import Hold, Paused
from jumar_schemas.events import Event
from jumar_schemas.facts import PauseBegan, PauseEnded
from jumar_schemas.reports import Error, Pause
from jumar_schemas.wording import either, option

TICK = 5.0
"""Timers stand still while a laptop sleeps, so the time of day is read this often."""
_CODES = {"usage_limit": "usage_limit", "outage": "provider_outage", "refused": "provider_refused"}


async def wait_out(attempt: AttemptContext, paused: Paused) -> bool:
    """Returns when the attempt may try again: True if it must, whatever others have found. Raises `Suspended`."""
    run, step, hold = attempt.visit.run, attempt.visit.step.id, paused.hold
    log, key = run.log, f"{attempt.key}/pause{paused.turn}"
    if not (ended := log.find(PauseEnded, key)):
        if is_new := not log.find(PauseBegan, key):
            with log.clock.paused():
                await idle_files.note_files(attempt, key)
                await log.add(PauseBegan(key, log.worked))
        is_due = not is_new and hold.until is not None and hold.until <= clock.now()
        until = hold.until if is_due else _next_try(hold, run.max_pause)
        # Another Delivery's limit may have been lifted since, so this one asks for itself before it stops.
        if (until is None and hold.is_shared) or (not is_new and run.requests.has_recovery_order):
            ended = await log.add(PauseEnded(key, log.worked, is_stop=True))
        elif until is None or hold.reason == "refused":
            await log.add(PauseEnded(key, log.worked, is_stop=True))
            error = Error(_CODES[hold.reason], _why_stopped(step, hold, run.max_pause))
            run.needs_person.set()
            raise Suspended(error=error)
        else:
            await _sleep(attempt, key, Pause(step, hold.reason, datetime.fromtimestamp(until, UTC)), hold.why)
            await idle_files.check_files(attempt)
            ended = await log.add(PauseEnded(key, log.worked))
        log.clock.move_deadlines()
    await idle_files.free_files(attempt, key)
    return ended.is_stop


async def _sleep(attempt: AttemptContext, key: str, pause: Pause, why: str) -> None:
    run, started = attempt.visit.run, clock.now()
    run.parts.emit(Event("paused", run.delivery, pause.step, why, attempt.key, paused=pause))
    await rest(run, pause.until.timestamp())
    if run.spans:
        run.spans.pause(pause, key, started)


async def rest(run: Run, until: float) -> None:
    """Until that time of day, with the working time stopped and no slot held. Raises `Suspended`."""
    with run.log.clock.paused():
        while (left := until - clock.now()) > 0:
            with anyio.move_on_after(min(left, TICK)):
                await run.needs_person.wait()
                raise Suspended  # the person should hear of that now, and not after this pause
        if run.parts.slots:
            await run.parts.slots.take(run.delivery)


def paused_time(log: Log, within: str) -> float:
    """Working time that does not count against this attempt's timeout, since a part of it was paused meanwhile."""
    total = reached = 0.0
    for began in sorted(log.each(PauseBegan), key=lambda fact: fact.worked):
        if address.is_within(began.key, within):
            ended = log.find(PauseEnded, began.key)
            start, reached = max(began.worked, reached), max(ended.worked if ended else math.inf, reached)
            total += reached - start if start < reached else 0
    return total


def _next_try(hold: Hold, max_pause: float) -> float | None:
    """None if it may not try again. If the server named no time, it makes one last try at `max_pause`."""
    latest = hold.since + max_pause
    if hold.until is None or hold.until <= latest:
        return hold.until
    return None if hold.is_stated or latest <= clock.now() else latest


def _why_stopped(step: str, hold: Hold, max_pause: float) -> str:
    parts = [f"Step {step} cannot reach its model. {hold.why}"]
    if hold.until is not None:
        if hold.is_stated:
            parts.append(f"The limit ends at {datetime.fromtimestamp(hold.until).astimezone():%Y-%m-%d %H:%M %Z}.")
        hours = math.ceil((hold.until - clock.now()) / 3600) + 1
        limit = either(f"--max-pause {hours}h", f"Config(max_pause={hours * 3600})")
        longer = f"To wait for it, resume with {limit}." if hold.is_stated else f"See {option('--max-pause')}."
        parts.append(f"A pause may last at most {durations.show(max_pause) if max_pause else '0s'}. {longer}")
    return " ".join([*parts, "Its files and its session are kept."])
