"""In place, and in a repository or a home that was replaced, nothing of a person's is lost or done twice."""

import shutil

import anyio
import pytest

from jumar_schemas.channels.host_custody import CompareFiles
from tests.support.custody import delivery
from tests.support.lab import once
from tests.support.repos import git, make_repo, write

pytestmark = pytest.mark.anyio
SHIPS = """
steps:
  edit: {run: echo 1 > src/a.py, write: [src], next: ok}
  ok: {wait: Go, result: string, next: deploy}
  deploy: {run: '%s', next: %s}
"""
AGAIN = "  again: {wait: Go, result: string, next: success}"


async def pruned(lab, force=False):
    async with lab.open() as system:
        return bool((await system.prune(all=True, force=force)).deliveries)


@once
@pytest.mark.parametrize("scope", ["", "write: [src], "])
async def test_invariant_12_a_cancel_leaves_what_was_edited_in_place_while_nothing_ran(lab, scope):
    latch = lab.latch()
    await lab.given(f"steps: {{check: {{run: '{latch.hold}', {scope}next: success}}}}").interrupt_at(
        latch, in_place=True
    )
    write(lab.repo, {"src/a.py": "by hand\n"})
    report = await lab.cancel()
    assert (report.status, (lab.repo / "src/a.py").read_text()) == ("cancelled", "by hand\n")
    git(lab.repo, "checkout", "src/a.py")
    assert not await pruned(lab)
    write(lab.repo, {"src/a.py": "by hand\n"})
    assert await pruned(lab)


@once
async def test_a_cancel_in_place_rolls_back_the_step_that_it_cuts_short(lab):
    latch = lab.latch()
    lab.given(f"steps: {{edit: {{run: 'echo 1 > src/a.py; {latch.hold}', write: [src], next: success}}}}")
    async with lab.open() as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await lab.admit(system, in_place=True))
        await latch.reached()
        await system.runner.cancel("d")
    assert git(lab.repo, "status", "--porcelain") == ""
    assert (await pruned(lab), await pruned(lab, force=True)) == (False, True)


@once
async def test_in_place_a_steps_own_commit_is_taken_off_the_branch(lab):
    lab.given("steps: {edit: {run: echo 1 > src/a.py; git commit -qam Own, write: [src], next: success}}")
    assert (await lab.run(in_place=True)).status == "success"
    assert (git(lab.repo, "log", "--format=%s"), lab.file("src/a.py")) == ("Start", "1")


@pytest.mark.parametrize("accepted", [True, False])
async def test_invariant_12_in_place_a_persons_commit_during_a_step_stays_with_its_files(home, repo, accepted):
    async with delivery(home, repo, in_place=True) as run:
        await run.grant((("src/**",),))
        write(repo, {"README.md": "by hand\n", "src/a.py": "the step's\n"})
        git(repo, "commit", "-qm", "Mine", "README.md")
        await (run.save() if accepted else run.restore())
        assert (await run.diff()).changed == ()
    assert git(repo, "log", "-1", "--format=%s", "main") == "Mine"
    assert git(repo, "status", "--porcelain") == ("M src/a.py" if accepted else "")
    assert git(repo, "show", f"{run.savepoint.head}:README.md") == "by hand"


async def test_in_place_small_ignored_files_and_stashes_can_be_got_back(home, repo):
    write(repo, {"README.md": "stashed\n"})
    git(repo, "stash", "-q")
    write(repo, {".env": "the secret\n", "big.log": "log\n"})
    async with delivery(home, repo, in_place=True) as run:
        await run.grant()
        git(repo, "clean", "-qfdx")
        git(repo, "stash", "pop", "-q")
        assert "A stash of the user's" in (await run.save()).why
        await run.restore()
        assert ((repo / ".env").read_text(), git(repo, "show", "stash:README.md")) == ("the secret\n", "stashed")
        await run.grant()
        git(repo, "clean", "-qfdx")
        await run.save()
        await run.publish()
        await run.retire()
    [copy] = home.glob("kept/*/*/*")
    assert (copy.name, copy.read_text(), str(copy.parent) in run.notices) == (".env", "the secret\n", True)
    assert "the secret" not in git(repo, "cat-file", "--batch-all-objects", "--batch")


@once
async def test_a_run_goes_on_in_a_repository_that_was_cloned_again(lab, tmp_path):
    await lab.given(SHIPS % (lab.effect, "success")).run()
    lab.repo.rename(tmp_path / "old")
    git(tmp_path, "clone", "-q", "--no-local", "old", lab.repo)
    assert (await lab.resume("yes")).publication.state == "published"
    assert (lab.file("src/a.py"), await pruned(lab)) == ("1", True)
    git(lab.repo, "fsck", "--strict")


@once
async def test_a_run_whose_base_the_new_clone_lacks_can_be_cancelled_and_pruned(lab, tmp_path):
    git(tmp_path, "clone", "-q", "--no-local", lab.repo, "pushed")
    git(lab.repo, "commit", "-qm", "Never pushed", "--allow-empty")
    await lab.given(SHIPS % (lab.effect, "success")).run()
    shutil.rmtree(lab.repo)
    (tmp_path / "pushed").rename(lab.repo)
    assert (await lab.cancel()).status == "cancelled"
    assert [file.read_text() for file in lab.home.glob("worktrees/*/src/a.py")] == ["1\n"]
    assert (await pruned(lab), await pruned(lab, force=True)) == (False, True)


@once
@pytest.mark.parametrize(("after", "is_pruned"), [("success", False), ("success", True), ("again", False)])
@pytest.mark.slow
async def test_a_home_restored_from_a_backup_asks_before_it_deploys_again(lab, tmp_path, after, is_pruned):
    await lab.given(SHIPS % (lab.effect, after) + AGAIN * (after == "again")).run()
    shutil.copytree(lab.home, tmp_path / "backup", symlinks=True)
    await lab.resume("yes")
    assert not is_pruned or await pruned(lab)
    shutil.rmtree(lab.home)
    (tmp_path / "backup").rename(lab.home)
    report = await lab.resume("yes")
    assert ("restored from a backup" in report.pending[0].prompt, lab.effects()) == (True, ["deploy"])
    lab.cli("resume", "d", "--recover", "continue")
    assert lab.effects() == ["deploy", "deploy"]


@once
@pytest.mark.parametrize("order", ["continue", "restart"])
async def test_invariant_12_in_place_a_declared_restart_removes_edits_only_on_an_order(lab, order):
    latch = lab.latch()
    step = f"run: '{latch.hold_once}; echo 1 > src/b.py', write: [src], recovery: restart"
    await lab.given(f"steps: {{edit: {{{step}, next: success}}}}").interrupt_at(latch, in_place=True)
    mine = write(lab.repo, {"src/mine.py": "by hand\n"}) / "src/mine.py"
    report = await lab.resume()
    assert (report.status, mine.exists()) == ("intervention", True)
    assert "src/mine.py" in report.pending[0].prompt
    assert (await lab.resume({"recover": order})).status == "success"
    is_kept = order == "continue"
    assert (mine.exists(), lab.changed()) == (is_kept, ["src/b.py", *["src/mine.py"] * is_kept])


@once
async def test_in_place_a_declared_restart_asks_nothing_if_no_file_differs(lab):
    latch = lab.latch()
    lab.given(f"steps: {{edit: {{run: '{latch.hold_once}', write: [src], recovery: restart, next: success}}}}")
    await lab.interrupt_at(latch, in_place=True)
    assert (await lab.resume()).status == "success"


@once
@pytest.mark.parametrize("stopped_at", ["wait", "end", "start"])
async def test_a_key_that_cannot_sign_stops_a_publication_and_no_cancel(lab, stopped_at):
    for name, value in {"commit.gpgsign": "true", "gpg.program": "false"}.items():
        git(lab.repo, "config", name, value)
    after = "again" if stopped_at == "wait" else "success"
    edit = f"steps:\n  edit: {{run: echo 1 > src/a.py, write: [src], commit: false, next: {after}}}\n"
    write(lab.repo, {"README.md": "uncommitted\n"})
    report = await lab.given(edit + AGAIN * (after == "again")).run(in_place=stopped_at == "start")
    assert report.status == "waiting" if stopped_at == "wait" else "signing failed" in report.error.message
    report = await lab.cancel()
    assert (report.status, report.publication.state) == ("cancelled", "withheld")
    assert lab.changed(report.publication.ref) == ["src/a.py"] * (stopped_at != "start")


@once
@pytest.mark.parametrize("line", ["git reset --hard", "touch src/b.py"])
async def test_prune_spares_uncommitted_work_that_a_step_took_out_of_the_worktree(lab, line):
    write(lab.repo, {"README.md": "uncommitted\n"})
    lab.given(f"steps: {{a: {{run: {line}, write: ['**'], next: b}}, b: {{run: 'false', next: success}}}}")
    assert (await lab.run(in_place=True)).status == "failure"
    assert await pruned(lab) == ((lab.repo / "README.md").read_text() == "uncommitted\n") == ("reset" not in line)


@once
async def test_a_rollback_in_place_says_how_to_get_a_file_back(lab):
    report = await lab.given("steps: {a: {run: echo mine > README.md, next: success}}").run(in_place=True)
    git(lab.repo, *report.error.message.rpartition(": git ")[2].replace("PATH", "README.md").split())
    assert (lab.repo / "README.md").read_text() == "mine\n"


@pytest.mark.parametrize("accepted", [True, False])
async def test_in_place_an_inner_repository_and_a_branch_that_a_step_deletes_can_be_got_back(home, repo, accepted):
    history = git(make_repo(repo / "mine"), "log")
    git(repo, "branch", "other")
    async with delivery(home, repo, in_place=True) as run:
        await run.grant()
        git(repo, "branch", "-qD", "other")
        git(repo, "clean", "-qffdx")
        await run.call(CompareFiles, run.savepoint, (), True)  # as before a Gate
        await (run.save() if accepted else run.restore())
        assert (await run.save()).changed == ()
    [place] = home.glob("kept/*/ignored-*/mine") if accepted else [repo / "mine"]
    assert (git(place, "log"), "mine/.git" in run.notices) == (history, accepted)
    assert f"git branch other {git(repo, 'rev-parse', 'main')[:12]}" in run.notices
