"""A merge keeps its parents, and an unfinished one is never published."""

import subprocess

import pytest

from tests.support.custody import as_a_step, delivery
from tests.support.lab import once
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio


def branch(repo, files, name="other"):
    git(repo, "switch", "-qc", name)
    write(repo, files)
    git(repo, "add", "-f", *files)
    git(repo, "commit", "-qm", name)
    git(repo, "switch", "-q", "main")
    return git(repo, "rev-parse", name)


def shell(root, line):
    with as_a_step():
        subprocess.run(line, shell=True, cwd=root, capture_output=True, check=False)


def parents(repo, commit):
    return git(repo, "rev-parse", f"{commit}^@").split()


@pytest.mark.parametrize(
    ("line", "in_place"),
    [
        ("git merge other", False),
        ("git merge other", True),
        ("git merge --no-commit other", False),
        ("git rebase other", False),
    ],
)
async def test_a_merge_keeps_its_parents(home, repo, line, in_place):
    other = branch(repo, {"theirs": "t\n", "forced.log": "tracked, though ignored\n", "old.log/kept": ""})
    git(repo, "commit", "-qm", "Diverge", "--allow-empty")
    async with delivery(home, repo, in_place=in_place) as run:
        before = run.savepoint.head
        write(run.root, {"old.log/junk": ""})
        await run.save()
        await run.grant()
        shell(run.root, line)
        await run.save()
    assert parents(repo, run.savepoint.head) == [before, other]
    assert git(repo, "diff", "--name-only", "other", run.savepoint.head) == ""
    assert git(repo, "rev-parse", "main") == before


async def test_a_fast_forward_makes_no_commit_and_what_was_fetched_reaches_the_repository(home, repo, tmp_path):
    git(tmp_path, "clone", "-q", repo, "clone")
    other = branch(repo, {"theirs": "t\n"})
    async with delivery(home, tmp_path / "clone") as run:
        git(run.root, "pull", "-q", "--ff-only", "origin", "other")
        await run.save()
        await run.publish()
        await run.retire()
    assert git(tmp_path / "clone", "rev-parse", "jumar/d1") == other
    git(tmp_path / "clone", "fsck", "--strict")


@pytest.mark.parametrize("line", ["git merge other", "git merge other; git commit -am Markers"])
async def test_conflicts_wait_for_the_step_that_resolves_them_and_outlast_a_rollback(home, repo, line):
    other = branch(repo, {"src/a.py": "x = 'other'\n"})
    async with delivery(home, repo) as run:
        write(run.root, {"src/a.py": "x = 'ours'\n"})
        ours = (await run.save()).savepoint.head
        shell(run.root, line)
        assert (await run.save()).savepoint.head == ours
        shell(run.root, "git reset --hard")
        await run.restore()
        assert git(run.root, "rev-parse", "MERGE_HEAD") == other
        write(run.root, {"notes": "n\n"})
        assert (await run.save()).savepoint.head == ours
        write(run.root, {"src/a.py": "x = 'both'\n"})
        await run.save()
        assert git(run.root, "status", "--porcelain") == ""
    assert parents(repo, run.savepoint.head) == [ours, other]
    assert "<<<<" not in git(repo, "log", "-p", run.savepoint.head)


async def test_a_conflict_with_no_markers_is_open_until_git_is_told_and_a_later_step_may_abort(home, repo):
    branch(repo, {"src/a.py": "x = 'other'\n", "theirs": "t\n"})
    async with delivery(home, repo) as run:
        (run.root / "src/a.py").unlink()
        ours = (await run.save()).savepoint
        shell(run.root, "git merge other")
        assert (await run.save()).savepoint.merge.conflicts == (b"src/a.py",)
        git(run.root, "merge", "--abort")
        after = (await run.save()).savepoint
        assert (after.head, after.tree, after.merge) == (ours.head, ours.tree, None)
        shell(run.root, "git rebase other")
        assert "`git rebase` was left half done" in (await run.save()).why


@once
async def test_a_success_with_conflicts_left_is_a_failure_and_its_result_has_no_markers(lab):
    branch(lab.repo, {"src/a.py": "x = 'other'\n"})
    lab.given("""
        steps:
          edit: {run: echo 1 > src/a.py, write: [src], next: merge}
          merge: {run: git merge other || true, write: [src], next: success}
    """)
    report = await lab.run()
    assert (report.status, report.error.code, report.publication.state) == ("failure", "unfinished_merge", "withheld")
    assert lab.file("src/a.py", report.publication.ref) == "1"
