"""For each safeguard, the part of the campaign that must notice when it is broken."""

from tests.torture import power, sweep, syncs
from tests.torture.simulation import simulate
from tests.torture.trial import Trial, judge
from tests.torture.victim import Fault

MAX_WORLDS = 20


def _by_kills(label, scenario="commands", nth=1):
    return lambda safeguard: _first(Trial(scenario, faults=(Fault("kill", label, nth),), sabotage=safeguard))


def _by_power_cuts(safeguard):
    cut = sweep.following("conflict", "power", "after commit custody.db", skip=-1)
    return _first(Trial("conflict", faults=(cut,), seed=power.seed_for(git="lost"), sabotage=safeguard))


def _first(trial):
    return next(iter(judge(trial).findings), None)


def _by_strace(safeguard):
    return next(iter(syncs.check("conflict", safeguard)[1]), None)


def _by_simulation(safeguard):
    return next(filter(None, (simulate(seed, safeguard).finding for seed in range(1, MAX_WORLDS))), None)


CATCHERS = {
    "intent before a command": _by_kills("inside deploy"),
    "reaping of orphans": _by_kills("inside build"),
    "rollback before a restart": _by_kills("inside build"),
    "sync of objects before their ref": _by_power_cuts,
    "sync of a store before its reply": _by_strace,
    "replay of a journalled result": _by_simulation,
    "stop at a cancellation": _by_simulation,
    "wait after a kill in a pause": _by_kills("asleep", "pauses", 2),
}


def caught(safeguard):
    """The first finding while it is broken, or None."""
    return CATCHERS[safeguard](safeguard)
