"""The campaign. It prints its figures, and exits with 1 on any finding, after the command that replays it."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from tests.torture import power, proofs, simulation, sweep, syncs, upgrade
from tests.torture.scenarios import SCENARIOS
from tests.torture.trial import FORKS, Trial, judge
from tests.torture.victim import Fault

SWEEPS = {
    "kills": (sweep.kills, 1),
    "second-kills": (sweep.second_kills, 5),
    "power": (sweep.power_cuts, 2),
    "mishaps": (sweep.mishaps, 5),
}
"""How each makes its trials, and one in how many it runs unless the campaign is exhaustive."""
PARTS = ("simulation", *SWEEPS, "migration", "syncs", "proofs")
DELIVERIES = 10_000


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.torture", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="run just this part")
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, help="sweep just this workflow")
    parser.add_argument("--exhaustive", action="store_true", help="strike every point in every way, on both engines")
    parser.add_argument("--jobs", type=int, default=2)
    replays = parser.add_subparsers(dest="replay")
    replays.add_parser("world", help="replay one simulated world").add_argument("seed", type=int)
    trial = replays.add_parser("trial", help="replay one trial of a sweep")
    trial.add_argument("name", choices=SCENARIOS)
    trial.add_argument("engine", choices=sweep.ENGINES)
    trial.add_argument("seed", type=int)
    trial.add_argument("faults", nargs="*", type=Fault.parse)
    migration = replays.add_parser("upgrade", help="replay one trial of a migration")
    migration.add_argument("how", choices=upgrade.HOWS)
    migration.add_argument("points", nargs="*", type=int)
    options = parser.parse_args()
    commands = {None: _campaign, "world": _replay_world, "trial": _replay_trial, "upgrade": _replay_upgrade}
    findings = commands[options.replay](options)
    print(f"findings: {findings}")
    return 1 if findings else 0


def _campaign(options):
    findings = 0
    for part in options.only or PARTS:
        began = time.monotonic()
        runs = {"simulation": _simulate, "migration": _migrate, "syncs": _trace, "proofs": _prove}
        figures = runs.get(part, _sweep)(part, options)
        findings += figures.pop("findings", 0)
        listed = ", ".join(f"{name} {count:,}" for name, count in figures.items())
        print(f"{part} ({time.monotonic() - began:.0f} s): {listed}", flush=True)
    return findings


def _report(replay, findings):
    if findings:
        print(replay, *findings, sep="\n    ", flush=True)
    return len(findings)


def _simulate(part, options):
    figures, seeds = Counter(), range(DELIVERIES // simulation.DELIVERIES)
    with ProcessPoolExecutor(options.jobs, FORKS) as pool:
        for seed, run in zip(seeds, pool.map(simulation.simulate, seeds), strict=True):
            figures.update(run.counts, worlds=1, deliveries=simulation.DELIVERIES)
            figures["findings"] += _report(f"python -m tests.torture world {seed}", [run.finding] * bool(run.finding))
    return dict(sorted(figures.items()))


def _sweep(part, options):
    make, share = SWEEPS[part]
    scenarios = options.scenario or list(SCENARIOS)
    trials = make(scenarios, options.exhaustive)[:: 1 if options.exhaustive else share]
    figures, losses = Counter(trials=len(trials)), set()
    if part == "kills":
        points = [point for scenario in scenarios for point in sweep.census(scenario)]
        figures.update({"points": len(points), "points that leave something new": sum(p.is_new for p in points)})
    with ThreadPoolExecutor(options.jobs) as pool:
        for trial, verdict in zip(trials, pool.map(judge, trials), strict=True):
            figures.update({f"struck by {how}": count for how, count in verdict.struck.items()})
            figures["rulings"] += sum(line.kind == "order" for line in verdict.lines)
            figures["findings"] += _report(trial, verdict.findings)
            losses |= {power.COMBINATIONS.index(trial.fates)} if verdict.struck["power"] else set()
    return figures + Counter({"combinations of losses": len(losses)})


def _migrate(part, options):
    trials = upgrade.trials()
    figures = Counter(trials=len(trials), points=len(upgrade.clean_run().labels))
    with ThreadPoolExecutor(options.jobs) as pool:
        for trial, result in zip(trials, pool.map(upgrade.judge, trials), strict=True):
            figures["struck by kill" if trial.how == "kill" else "struck by power"] += result.struck
            figures["findings"] += _report(trial, result.findings)
    return figures


def _trace(part, options):
    if not syncs.STRACE:
        return {"findings": _report("The order of syncs was not checked.", ["It needs Linux and strace."])}
    figures = Counter()
    for scenario in ("agents", "commands", "each"):
        counts, findings = syncs.check(scenario)
        figures.update(counts, findings=_report(f"python -m tests.torture --only syncs  # {scenario}", findings))
    return figures


def _prove(part, options):
    figures = Counter()
    for safeguard in proofs.CATCHERS:
        finding = proofs.caught(safeguard)
        print(f"  without the {safeguard}: {finding[:110] if finding else 'NOT NOTICED'}")
        figures["noticed" if finding else "findings"] += 1
    return figures


def _replay_world(options):
    run = simulation.simulate(options.seed)
    for event in run.history:
        print(*event)
    return _report(f"world {options.seed}", [run.finding] * bool(run.finding))


def _replay_upgrade(options):
    trial = upgrade.Upgrade(options.how, tuple(options.points))
    result = upgrade.judge(trial)
    print(*result.labels, sep="\n")
    return _report(trial, result.findings)


def _replay_trial(options):
    trial = Trial(options.name, options.engine, tuple(options.faults), options.seed)
    verdict = judge(trial)
    for line in verdict.lines:
        print(*line)
    return _report(trial, verdict.findings)


if __name__ == "__main__":
    sys.exit(main())
