"""Faults that the campaign found, each at the point that showed it."""

import sqlite3

import anyio
import pytest

import jumar
from jumar.factory.wiring import open_home
from jumar_actors.storage import store
from tests.torture.power import seed_for
from tests.torture.sweep import following
from tests.torture.trial import Trial, judge
from tests.torture.victim import Fault

POWER_CUTS = {
    "a new home outlasts its admission": ("conflict", "after commit admission.db", None, 1, {"home": "lost"}),
    "a new worktree's torn index is made anew": ("conflict", "after commit coordinator.db", None, 0, {"git": "torn"}),
    "files are looked at after a replayed rollback": (
        "agents",
        "after commit custody.db",
        "end draft.gate",
        0,
        {"files": "torn"},
    ),
    "no step runs on a torn checkout": ("artifacts", "after commit host.db", None, 1, {"files": "torn"}),
    "an agent does not go on in torn files": (
        "artifacts",
        "after commit invocation.db",
        "end plan",
        0,
        {"files": "torn"},
    ),
    "a wait does not approve a torn artifact": (
        "artifacts",
        "after commit host.db",
        "answered approve",
        1,
        {"files": "torn"},
    ),
    "a saved step rolls forward": ("conflict", "after commit custody.db", "end edit", 0, {"files": "torn"}),
    "torn files are not brought back": ("pauses", "after commit host.db", "end night", 0, {"files": "torn"}),
    "rejected work can be brought back": ("builds", "after commit custody.db", "end rename", 2, {"home": "lost"}),
    "copies of build output are there": (
        "builds",
        "after commit invocation.db",
        "end rename",
        0,
        {"files": "lost", "home": "lost"},
    ),
    "the copy of a person's index is there": ("in_place", "after commit host.db", "end stray", 0, {"home": "lost"}),
    "a step's own commit is kept whole": ("in_place", "after commit custody.db", "end commit", 0, {"git": "lost"}),
    "a branch that a step tore is put back": ("in_place", "after commit host.db", "end commit", 0, {"git": "torn"}),
    "no salvage folder is left in place": ("in_place", "after commit invocation.db", None, 3, {"files": "torn"}),
    "a new worktree whose index is lost is not taken to be empty": (
        "commands",
        "after commit coordinator.db",
        None,
        0,
        {"files": "lost", "home": "lost"},
    ),
    "a hold stays released": ("in_place", "after commit coordinator.db", None, -1, {"git": "lost"}),
    "a worktree stays removed": (
        "conflict",
        "after commit coordinator.db",
        None,
        -1,
        {"git": "lost", "files": "lost", "home": "lost"},
    ),
    "a cancelled sub-workflow is undone though its worktree is gone": (
        "cancel",
        "after commit inbox.db",
        None,
        0,
        {"files": "lost"},
    ),
}


def assert_harmless(scenario, fault, seed=0):
    trial = Trial(scenario, faults=(fault,), seed=seed)
    verdict = judge(trial)
    assert not verdict.findings, trial
    assert verdict.struck[fault.how] == 1


@pytest.mark.parametrize("promise", POWER_CUTS)
@pytest.mark.slow
def test_after_a_power_cut(promise):
    scenario, label, mark, skip, fates = POWER_CUTS[promise]
    assert_harmless(scenario, following(scenario, "power", label, mark, skip), seed_for(**fates))


@pytest.mark.slow
def test_a_merge_that_was_saved_just_before_a_power_cut_does_not_fail_on_torn_files():
    assert_harmless("merges", Fault("power", "after commit custody.db", 13), seed_for(files="torn"))


@pytest.mark.slow
def test_a_kill_while_an_object_is_written_leaves_nothing_for_fsck():
    assert_harmless("conflict", following("conflict", "kill", "before os.rename", "end edit"))


@pytest.mark.slow
def test_a_kill_while_a_persons_index_is_put_back_leaves_no_draft():
    assert_harmless("in_place", following("in_place", "kill", "before os.remove", "point before os.link"))


@pytest.mark.slow
def test_a_kill_while_an_ignored_file_is_copied_leaves_no_copy_in_the_worktree():
    assert_harmless("in_place", Fault("kill", "before os.chmod", 1))


@pytest.mark.slow
def test_an_admission_that_fails_at_its_last_write_leaves_no_worktree():
    assert_harmless("conflict", following("conflict", "error", "before commit admission.db", skip=-1))


@pytest.fixture
def failing(monkeypatch):
    """Maps a piece of SQL to whether a write that has it lands, before it is reported to have failed."""
    commit_batch, pieces = store.commit_batch, {}

    def commit(writes, _, db):
        db.rollback()
        statements = []
        db.set_trace_callback(statements.append)
        db.execute("BEGIN IMMEDIATE")
        for write in writes:
            write(db)
        db.rollback()
        found = [lands for piece, lands in dict(pieces).items() if piece in "".join(statements)]
        results = commit_batch(writes, None, db) if all(found) else None
        return [sqlite3.OperationalError("disk I/O error")] * len(writes) if found else results

    monkeypatch.setattr(store, "commit_batch", commit)
    return pieces


@pytest.fixture
async def system(tmp_path, home):
    async with open_home(jumar.Config(home=home, engine="native"), {}) as system:
        (tmp_path / "w.yaml").write_text("format: 1\nname: w\nsteps: {ask: {wait: Well, next: success}}\n")
        await system.admit(jumar.load_workflow(tmp_path / "w.yaml"), repo=None, id="d")
        yield system


async def execute(system):
    return await system.runner.execute(await system.activation("d"))


@pytest.mark.anyio
async def test_a_claim_that_landed_though_it_failed_is_given_up(system, failing):
    failing["INSERT INTO deliveries"] = True
    with pytest.raises(jumar.Refused, match="I/O error"):
        await execute(system)
    assert (await system.runner.inspect("d")).status == "interrupted"


@pytest.mark.anyio
async def test_a_release_that_failed_is_made_good_after_a_crash(system, failing, home):
    failing["SET owner = NULL"] = False
    await execute(system)
    await system.answer("d", {"approved": True})
    system.supervisor.kill("coordinator")
    assert (await system.runner.inspect("d")).status == "ready"
    failing.clear()
    async with jumar.open(jumar.Config(home=home, engine="native")) as other:
        with anyio.fail_after(60):
            assert (await other.runner.cancel("d")).status == "cancelled"


@pytest.mark.anyio
async def test_a_settlement_that_landed_though_it_failed_has_no_error(system, failing):
    await execute(system)
    await system.answer("d", {"approved": True})
    failing["settlement = "] = True
    report = await execute(system)
    assert (report.status, report.error) == ("success", None)
