"""A seeded slice of each part of the campaign. `python -m tests.torture` runs all of it."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.torture import proofs, sweep, syncs, upgrade
from tests.torture.scenarios import SCENARIOS
from tests.torture.simulation import DELIVERIES, simulate
from tests.torture.trial import Trial, clean_run, judge
from tests.torture.victim import Fault

SEED = int(os.environ.get("TORTURE_SEED", "0"))


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.slow
def test_a_kill_and_a_second_during_recovery_change_nothing(scenario):
    chance = random.Random(f"{SEED} {scenario}")
    points = sum(line.kind == "point" for line in clean_run(scenario).lines)
    # Not the very last, which a run that batches its writes otherwise may not reach.
    faults = (
        Fault("kill", "", chance.randrange(points // 4, points * 3 // 4)),
        Fault("kill", "", chance.randint(14, 50)),
    )
    trial = Trial(scenario, chance.choice(sweep.ENGINES), faults, SEED)
    verdict = judge(trial)
    assert not verdict.findings, trial
    assert verdict.struck["kill"] == 2


@pytest.mark.parametrize(("engine", "nth"), [("native", 2), pytest.param("langgraph", 1, marks=pytest.mark.slow)])
def test_a_kill_during_a_pause_costs_no_attempt_session_or_early_try(engine, nth):
    verdict = judge(Trial("pauses", engine, (Fault("kill", "asleep", nth),)))
    assert (verdict.findings, verdict.struck["kill"]) == ([], 1)
    kinds = [line.kind for line in verdict.lines]
    assert (kinds.count("salvaged"), kinds.count("order")) == (1, 0)
    assert sum(float(line.text) for line in verdict.lines if line.kind == "skipped") > 103 * 3600


@pytest.mark.parametrize(
    ("how", "label"),
    [
        ("kill", "before COMMIT"),
        pytest.param("torn", "before os.rename", marks=pytest.mark.slow),
        pytest.param("lost", "before PRAGMA user_version=", marks=pytest.mark.slow),
    ],
)
def test_a_migration_that_is_struck_is_finished_by_the_next_opener(how, label):
    points = [number for number, each in enumerate(upgrade.clean_run().labels, 1) if each.startswith(label)]
    trial = upgrade.Upgrade(how, (random.Random(f"{SEED} {how}").choice(points[1:]),))
    result = upgrade.judge(trial)
    assert (result.findings, result.struck) == ([], 1), str(trial)


def test_the_census_finds_commits_files_git_and_steps():
    labels = {point.label for point in sweep.census("conflict") if point.is_new}
    stores = {f"after commit {owner}.db" for owner in ("admission", "coordinator", "host", "custody")}
    assert labels >= stores | {"before os.rename", "after open", "after start git read-tree", "inside edit"}


@pytest.mark.parametrize("seed", range(4 * SEED, 4 * SEED + 4))
def test_a_simulated_world_keeps_the_invariants(seed):
    run = simulate(seed)
    assert run.finding is None, f"python -m tests.torture world {seed}"
    assert sum(run.counts[status] for status in ("success", "failure", "cancelled")) == DELIVERIES


@pytest.mark.slow
def test_a_seed_replays_its_world_in_another_process():
    command = [sys.executable, "-m", "tests.torture", "world", "4"]
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    events = [" ".join(map(str, event)) for event in simulate(4).history]
    assert done.stdout.splitlines() == [*events, "findings: 0"], done.stderr
    assert len(events) > 10 * DELIVERIES


@pytest.mark.slow
def test_commits_objects_and_refs_are_synced_in_time():
    require(syncs.STRACE, "strace") if sys.platform == "linux" else pytest.skip("strace is for Linux")
    counts, findings = syncs.check("conflict")
    assert not findings
    assert min(counts[kind] for kind in ("commits", "objects", "refs")) > 0


@pytest.mark.parametrize("safeguard", [name for name in proofs.CATCHERS if "store" not in name])
@pytest.mark.slow
def test_a_broken_safeguard_is_noticed(safeguard):
    assert proofs.caught(safeguard)
