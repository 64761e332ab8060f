"""The owner is killed, and a new one carries on."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from jumar_actors.system.environment import Environment
from jumar_actors.system.workspace_paths import WorkspacePaths
from tests.support.custody import admit, custody, manifest_of, plan
from tests.support.repos import git, write

SEEDS = range(int(os.environ.get("CRASH_SEEDS", "1")))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.slow
def test_invariant_5_kills_at_random_effects_lose_nothing_and_repeat_nothing(home, repo, in_place, seed):
    write(repo, {"mine": "staged\n", ".env": "key\n"})
    git(repo, "add", "mine")
    staged = git(repo, "ls-files", "-s")
    home.mkdir()
    manifest = manifest_of(plan(home, repo, in_place=in_place, copy=(".env",))[0])
    command = [
        sys.executable,
        "-m",
        "tests.support.custody_crashes",
        home,
        msgspec.json.encode(manifest),
        str(seed),
        "150",
    ]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) >= 2

    git(repo, "fsck", "--strict")
    git(repo, "gc", "-q", "--prune=now")
    assert git(repo, "log", "--format=%s", "main..jumar/d1").splitlines()[::-1][in_place:] == ["Step"]
    assert git(repo, "show", "--format=", "--name-only", "jumar/d1").split() == ["src/a.py", "src/new/b.py"]
    kept = (home / "kept ref").read_text()
    assert [git(repo, "show", f"{kept}:{name}") for name in ("src/a.py", "hidden")] == ["x = 2", "h"]
    assert {"accepted", "rejected"} <= set(git(repo, "log", "--format=%s", "--glob=refs/jumar").split())
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "ls-files", "-s")) == (manifest.workspace.base, staged)
    assert (repo / "src/a.py").read_text() == ("x = 1\n" if in_place else "x = 0\n")
    assert (repo / ".env").exists()
    assert not (repo / "hidden").exists()
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert "savepoints" not in git(repo, "for-each-ref")
    assert not [*home.glob("worktrees/*"), *home.glob("custody/*"), *repo.glob(".git/jumar*")]
    assert not [*repo.glob(".git/*.lock"), *repo.glob(".git/refs/**/*.lock")]


@pytest.mark.anyio
async def test_invariant_9_a_new_owner_ends_the_old_ones_git_and_trusts_none_of_its_files(home, repo):
    manifest = admit(home, repo)
    paths = WorkspacePaths(home, manifest, Environment(()))
    async with custody(home, manifest) as first:
        with subprocess.Popen(
            ["git", "hash-object", "--stdin"], stdin=subprocess.PIPE, env=paths.repository.git.env
        ) as orphan:
            write(paths.private, {"git/index": "torn", "git/index.lock": "", "index.lock": ""})
            write(repo, {f".git/{paths.savepoints_ref}.lock": ""})
            write(first.root, {"src/a.py": "x = 1\n"})
            async with custody(home, manifest) as second:
                assert (await second.save()).changed == ("src/a.py",)
            assert orphan.poll() is not None
        assert (await first.diff()).changed == ("src/a.py",)


@pytest.mark.anyio
async def test_invariant_9_an_orphan_in_a_new_session_dies_and_a_persons_shell_in_the_worktree_lives(home, repo):
    manifest = admit(home, repo)
    marked = WorkspacePaths(home, manifest, Environment(())).repository.git.env
    async with custody(home, manifest) as first:
        options = {"cwd": first.root, "stdin": subprocess.PIPE, "start_new_session": True}
        with subprocess.Popen(["cat"], env=marked, **options) as orphan, subprocess.Popen(["sh"], **options) as shell:
            async with custody(home, manifest) as second:
                await second.diff()
            assert (orphan.poll(), shell.poll()) == (-signal.SIGKILL, None)
