"""An agent, or a person, runs git in the worktree."""

import shutil
import subprocess

import pytest

from jumar_schemas.channels.coordinator_custody import Preserve
from jumar_schemas.channels.host_custody import Observed, Restored, Violation
from jumar_schemas.errors import Refused, Uncertain
from tests.support.custody import admit, as_a_step, custody, delivery
from tests.support.repos import git, make_repo, write

pytestmark = pytest.mark.anyio


def commit(root, files, message):
    write(root, files)
    git(root, "add", *files)
    git(root, "commit", "-qm", message, *files)
    return git(root, "rev-parse", "HEAD")


def kept_commits(repo):
    return git(repo, "rev-list", "--glob=refs/jumar/d1/kept").split()


def state(repo):
    return git(repo, "status", "--porcelain=v2", "--branch"), git(repo, "ls-files", "-sv")


async def test_an_agents_commits_become_the_steps_commit_and_no_branch_moves(home, repo):
    async with delivery(home, repo) as run:
        git(run.root, "switch", "-qc", "agent")
        own = commit(run.root, {"src/a.py": "x = 1\n"}, "Mine")
        await run.save(message="Step")
        assert (git(run.root, "rev-parse", "agent"), git(repo, "branch", "--list", "agent")) == (own, "")
        assert git(run.root, "log", "--format=%s").split() == ["Step", "Start"]
        assert git(run.root, "status", "--porcelain", "--branch") == "## HEAD (no branch)"
        detached = commit(run.root, {"src/a.py": "x = 2\n"}, "Detached")
        await run.restore()
        assert git(run.root, "rev-parse", "HEAD") == run.savepoint.head
    assert {own, detached} <= set(kept_commits(repo))


@pytest.mark.parametrize(
    ("command", "in_place"), [("rebase", False), ("cherry-pick", False), ("merge", True), ("rebase", True)]
)
async def test_a_command_that_stopped_at_a_conflict_is_undone(home, repo, command, in_place):
    git(repo, "switch", "-qc", "other")
    commit(repo, {"src/a.py": "x = 'other'\n"}, "Other")
    git(repo, "switch", "-q", "main")
    commit(repo, {"src/a.py": "x = 'main'\n"}, "Main")
    async with delivery(home, repo, in_place=in_place) as run:
        before = git(run.root, "status")
        await run.grant()
        with as_a_step():
            assert subprocess.run(["git", command, "other"], cwd=run.root, capture_output=True, check=False).returncode
        await run.restore()
        assert git(run.root, "status").splitlines()[1:] == before.splitlines()[1:]
        assert git(run.root, "rev-parse", "HEAD") == run.savepoint.head


async def test_a_lock_left_by_a_killed_agent_does_not_block_a_fresh_worktree(home, repo):
    async with delivery(home, repo) as run:
        write(run.root, {"new": "", git(run.root, "rev-parse", "--git-path", "index.lock"): ""})
        await run.save()
        assert git(run.root, "status", "--porcelain") == ""


async def test_in_place_step_commits_hold_only_their_own_changes(home, repo):
    write(repo, {"staged": "s\n", "forced.log": "f\n"})
    git(repo, "add", "-f", "staged", "forced.log")
    write(repo, {"README.md": "edited\n", "untracked": "u\n"})
    before = state(repo)
    async with delivery(home, repo, in_place=True) as run:
        await run.grant()
        git(repo, "stash", "-uq")
        await run.restore()
        assert state(repo) == before
        write(repo, {"src/a.py": "x = 1\n"})
        await run.save(message="Step")
        await run.publish()
        await run.retire()
    assert git(repo, "show", "--format=", "--name-only", "jumar/d1") == "src/a.py"
    assert git(repo, "diff", "--name-only", "main", "jumar/d1^").split() == [
        "README.md",
        "forced.log",
        "staged",
        "untracked",
    ]
    assert git(repo, "diff", "--name-only").split() == ["README.md", "src/a.py"]
    assert state(repo)[1] == before[1]


async def test_invariant_12_in_place_an_agents_commit_is_undone_and_a_persons_stands(home, repo):
    manifest = admit(home, repo, in_place=True)
    write(repo, {"mine": "staged\n"})
    git(repo, "add", "mine")
    write(repo, {"mine": "edited since\n"})
    before = state(repo)
    async with custody(home, manifest) as run:
        await run.grant(attempt="one")
    write(repo, {"src/a.py": "x = 1\n"})
    with as_a_step():
        git(repo, "commit", "-qam", "The agent's")
        git(repo, "switch", "-qc", "elsewhere")
    own = git(repo, "rev-parse", "HEAD")
    async with custody(home, manifest) as run:
        await run.grant(attempt="one")
        assert (await run.save()).changed == ("src/a.py",)
        assert state(repo)[1] == before[1]
        assert git(repo, "symbolic-ref", "HEAD") == "refs/heads/main"
        assert git(repo, "rev-parse", "main") == manifest.workspace.base
        assert own in kept_commits(repo)
        git(repo, "commit", "-qm", "The person's")
        git(repo, "add", "src/a.py")
        between = state(repo)
        await run.restore()
        await run.save()
        assert state(repo) == between


async def test_invariant_12_in_place_what_was_staged_during_an_attempt_is_kept(home, repo):
    async with delivery(home, repo, in_place=True) as run:
        await run.grant()
        write(repo, {"README.md": "only in the index\n"})
        git(repo, "add", "README.md")
        write(repo, {"README.md": "on disk\n"})
        kept = (await run.restore()).kept
    assert git(repo, "show", f"{kept}:README.md") == "on disk"
    assert git(repo, "show", f"{kept}^2:README.md") == "only in the index"


async def test_in_place_the_end_changes_no_file_and_edits_alone_publish_nothing(home, repo):
    write(repo, {"README.md": "before\n"})
    async with delivery(home, repo, in_place=True) as run:
        write(repo, {"README.md": "after\n"})
        assert git(repo, "show", f"{(await run.call(Preserve, run.savepoint)).kept}:README.md") == "after"
        assert (await run.publish()).publication.state == "unchanged"
        await run.retire()
    assert (repo / "README.md").read_text() == "after\n"


async def test_anothers_index_lock_in_place_makes_a_restore_uncertain(home, repo, monkeypatch):
    monkeypatch.setattr("jumar_actors.git.disk.LOCK_PATIENCE", 0)
    async with delivery(home, repo, in_place=True) as run:
        await run.grant()
        git(repo, "rm", "-q", "README.md")
        write(repo, {".git/index.lock": ""})
        with pytest.raises(Uncertain, match=r"index\.lock is in the way") as raised:
            await run.restore("key")
        assert raised.value.code == "restore_uncertain"
        (repo / ".git/index.lock").unlink()
        assert (await run.restore("key")).kept
        assert git(repo, "status", "--porcelain") == ""


async def test_a_persons_edits_are_adopted_whatever_the_scope(home, repo):
    async with delivery(home, repo) as run:
        write(run.root, {"README.md": "edited\n"})
        assert (await run.save((), kind="edits")).changed == ("README.md",)


async def test_gc_takes_no_savepoint(home, repo):
    write(repo, {"uncommitted": "u\n"})
    async with delivery(home, repo, in_place=True) as run:
        baseline = run.savepoint
        (repo / "uncommitted").unlink()
        await run.save(message=None)
        git(repo, "gc", "-q", "--prune=now")
        run.savepoint = baseline
        await run.restore()
    assert (repo / "uncommitted").read_text() == "u\n"


@pytest.mark.parametrize("damage", ["deleted", "replaced", "unregistered"])
async def test_a_broken_git_file_never_leads_to_an_enclosing_repository(tmp_path, repo, damage):
    outer = make_repo(tmp_path / "outer")
    write(outer, {"README.md": "edits out here\n"})
    async with delivery(outer / "home", repo) as run:
        git(repo, "worktree", "prune", "--expire=now")
        (run.root / ".git").unlink()
        if damage == "replaced":
            git(run.root, "init", "-q")
        if damage == "unregistered":
            shutil.rmtree(next(outer.glob("home/custody/*/workspace.git")))
        write(run.root, {"README.md": "spoilt\n"})
        await run.restore()
        assert git(run.root, "rev-parse", "--show-toplevel", "HEAD").split() == [str(run.root), run.savepoint.head]
        assert git(run.root, "status", "--porcelain") == ""
    assert (outer / "README.md").read_text() == "edits out here\n"


async def test_in_place_in_a_linked_worktree_whose_git_file_is_deleted(home, repo, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "linked")
    manifest = admit(home, tmp_path / "linked", in_place=True)
    async with custody(home, manifest) as run:
        await run.grant()
    (run.root / ".git").unlink()
    async with custody(home, manifest) as run:
        await run.restore()
    assert git(run.root, "status", "--porcelain", "--branch") == "## linked"


async def test_a_deleted_worktree_is_made_anew(home, repo):
    write(repo, {".env": "key\n"})
    async with delivery(home, repo, copy=(".env",)) as run:
        write(run.root, {"new": "saved\n"})
        await run.save(message=None)
        shutil.rmtree(run.root)
        git(repo, "worktree", "prune", "--expire=now")
        assert await run.diff() == Observed(None, violation="The working folder was deleted.")
        assert isinstance(await run.save(), Violation)
        assert await run.restore() == Restored(None, rebuilt=True)
        assert git(run.root, "status", "--porcelain", "--ignored").splitlines() == ["A  new", "!! .env"]
        assert await run.restore() == Restored()


async def test_a_deleted_worktree_of_the_users_is_not_made_anew(home, repo, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "linked")
    async with delivery(home, tmp_path / "linked", in_place=True) as run:
        shutil.rmtree(run.root)
        with pytest.raises(Uncertain, match="is gone"):
            await run.restore()
        assert (await run.publish(success=False)).publication.state == "withheld"
        await run.retire()


@pytest.mark.parametrize(("baseline", "name"), [(True, "README.md"), (True, "notes"), (False, "README.md")])
async def test_invariant_12_edits_made_before_the_first_step_are_kept(home, repo, baseline, name):
    manifest = admit(home, repo)
    write(home / "worktrees/d1", {name: "early\n"})
    async with custody(home, manifest, baseline=baseline) as run:
        assert (await run.publish(success=False)).publication.commit == manifest.workspace.base
        await run.retire()
    [kept] = git(repo, "for-each-ref", "--format=%(refname)", "refs/jumar/d1/kept").split()
    assert git(repo, "show", f"{kept}:{name}") == "early"
    assert kept in run.notices


async def test_a_failing_filter_is_reported_in_gits_words(home, repo):
    git(repo, "config", "filter.bad.clean", "echo no licence >&2; false")
    git(repo, "config", "filter.bad.required", "true")
    async with delivery(home, repo) as run:
        write(run.root, {".gitattributes": "*.bin filter=bad\n", "a.bin": "data"})
        with pytest.raises(Refused, match="no licence") as raised:
            await run.save()
        assert raised.value.code == "git_failed"
        assert (await run.restore()).kept
