"""Repositories as people have set them up."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import pytest
from msgspec.structs import replace

from jumar.admission.workspace import prepare_workspace
from jumar_actors.system.environment import Environment
from tests.support.custody import Caller, admit, as_a_step, custody, delivery, manifest_of, plan
from tests.support.repos import FILES, git, make_repo, write

pytestmark = pytest.mark.anyio


async def edit_reject_and_publish(run):
    write(run.root, {"src/a.py": "x = 1\n"})
    await run.save()
    write(run.root, {"src/a.py": "x = 2\n"})
    await run.restore()
    assert (run.root / "src/a.py").read_text() == "x = 1\n"
    assert (await run.publish()).publication.state == "published"
    await run.retire()


async def test_no_hook_or_monitor_runs(home, repo, tmp_path):
    for hook in ("post-checkout", "post-index-change", "reference-transaction", "pre-commit", "monitor"):
        write(repo / ".git/hooks", {hook: f"#!/bin/sh\necho {hook} >> {tmp_path}/ran\nexit 1\n"})
        (repo / ".git/hooks" / hook).chmod(0o755)
    git(repo, "config", "core.fsmonitor", repo / ".git/hooks/monitor")
    async with delivery(home, repo) as run:
        await edit_reject_and_publish(run)
    assert not (tmp_path / "ran").exists()


async def test_variables_inherited_from_a_git_hook_are_ignored(home, repo, tmp_path, monkeypatch):
    other = make_repo(tmp_path / "other", {"theirs": ""})
    index = (other / ".git/index").read_bytes()
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    async with delivery(home, repo) as run:
        await edit_reject_and_publish(run)
    assert (other / ".git/index").read_bytes() == index
    assert (repo / ".git/refs/heads/jumar/d1").exists()


async def test_invariant_14_a_filter_gets_no_credential(home, repo, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "secret")
    monkeypatch.setenv("PLAIN", "plain")
    git(repo, "config", "filter.env.clean", 'cat >/dev/null; echo "$PLAIN:$MODEL_KEY"')
    async with custody(home, admit(home, repo), environment=Environment(["MODEL_KEY"])) as run:
        write(run.root, {".gitattributes": "seen filter=env\n", "seen": "text"})
        await run.save()
    assert git(repo, "show", f"{run.savepoint.head}:seen") == "plain:"


async def test_invariant_14_nor_one_that_only_the_manifest_names(home, repo, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "secret")
    git(repo, "config", "filter.env.clean", 'cat >/dev/null; echo "key:$MODEL_KEY"')
    async with custody(home, replace(admit(home, repo), credentials=("MODEL_KEY",))) as run:
        write(run.root, {".gitattributes": "seen filter=env\n", "seen": "text"})
        await run.save()
    assert git(repo, "show", f"{run.savepoint.head}:seen") == "key:"


async def test_a_sha256_repository_gets_refs_that_git_can_read(home, tmp_path):
    repo = make_repo(tmp_path / "repo", FILES, "--object-format=sha256")
    async with delivery(home, repo) as run:
        await edit_reject_and_publish(run)
    assert git(repo, "show", "jumar/d1:src/a.py") == "x = 1"
    git(repo, "fsck", "--strict")


@pytest.mark.parametrize("in_place", [False, True])
async def test_no_commit_and_no_identity_yet(home, tmp_path, in_place):
    repo = make_repo(tmp_path / "repo", {})
    git(repo, "config", "--remove-section", "user")
    async with delivery(home, repo, in_place=in_place) as run:
        await run.grant()
        write(run.root, {"first": ""})
        git(run.root, "add", "first")
        with as_a_step():
            git(run.root, "-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "-qm", "The agent's")
        await run.restore()
        await edit_reject_and_publish(run)
    assert git(repo, "log", "--format=%s by %an", "jumar/d1").splitlines() == ["Step by Jumar", "Empty start by Jumar"]
    assert git(repo, "branch", "--format=%(refname)") == "refs/heads/jumar/d1"
    assert git(repo, "ls-files") == ""
    git(repo, "fsck", "--strict")


async def test_a_sparse_checkout_gets_a_whole_worktree(home, repo):
    git(repo, "sparse-checkout", "set", "--sparse-index", "docs")
    assert plan(home, repo)[1] == []
    async with delivery(home, repo) as run:
        assert (run.root / "src/a.py").exists()
        await edit_reject_and_publish(run)
    assert git(repo, "diff", "--name-only", "main", "jumar/d1") == "src/a.py"
    assert not (repo / "src").exists()


@pytest.mark.parametrize("option", ["--filter=blob:none", "--filter=tree:0", "--depth=2", "--shared"])
async def test_a_clone_that_lacks_objects(home, repo, tmp_path, option):
    for text in ("older\n", "newest\n"):
        write(repo, {"README.md": text, "src/b.py": text})
        git(repo, "commit", "-qam", "Edit")
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", option, repo if option == "--shared" else repo.as_uri(), "clone")
    async with delivery(home, tmp_path / "clone", base="HEAD^") as run:
        await edit_reject_and_publish(run)
    assert git(tmp_path / "clone", "show", "jumar/d1:README.md") == "older"


async def test_a_worktree_of_a_bare_repository_with_an_unknown_extension(home, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "bare.git")
    git(tmp_path / "bare.git", "worktree", "add", "-q", "--detach", tmp_path / "linked")
    git(tmp_path / "bare.git", "config", "core.repositoryformatversion", "1")
    git(tmp_path / "bare.git", "config", "extensions.noop-v1", "true")
    async with delivery(home, tmp_path / "linked", publish="main") as run:
        assert git(run.root, "status", "--porcelain") == ""
        await edit_reject_and_publish(run)
    assert git(tmp_path / "linked", "show", "main:src/a.py") == "x = 1"


async def test_many_worktrees_come_and_go_at_once(home, repo):
    home.mkdir()
    manifests = [manifest_of(plan(home, repo, f"d{number}")[0], f"d{number}") for number in range(12)]
    with ThreadPoolExecutor(len(manifests)) as threads:
        list(threads.map(lambda manifest: prepare_workspace(home, manifest), manifests))
    assert len(list(home.glob("worktrees/*/src/a.py"))) == 12

    async def finish(run: Caller):
        await run.start()
        write(run.root, {"src/a.py": "the same in each\n"})
        await run.save()
        await run.publish()
        await run.retire()

    async with custody(home, manifests[0]) as first, anyio.create_task_group() as tasks:
        for manifest in manifests:
            tasks.start_soon(finish, first.for_another(manifest))
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert len(git(repo, "branch", "--list", "jumar/*").split()) == 12
    git(repo, "fsck", "--strict")


async def test_invariant_5_objects_and_their_folders_are_synced_before_the_ref(home, repo, monkeypatch):
    synced = []
    fsync = os.fsync

    def noting(descriptor):
        synced.append(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    async with delivery(home, repo) as run:
        baseline = run.savepoint
        write(run.root, {"src/new/b.py": "y = 1\n"})
        git(run.root, "add", "-A")  # so the blob is there already, and nobody has synced it
        monkeypatch.setattr(os, "fsync", noting)
        await run.save()
    [ref] = (repo / ".git/refs/jumar/d1").iterdir()
    before_the_ref = set(synced[: synced.index(ref.stat().st_ino)])
    new = git(repo, "rev-list", "--objects", "--no-object-names", f"{baseline.head}..{run.savepoint.head}").split()
    files = [Path(repo, ".git/objects", name[:2], name[2:]) for name in new]
    assert len(files) == 5
    assert {path.stat().st_ino for file in files for path in (file, *file.parents[:2])} <= before_the_ref
    assert ref.parent.stat().st_ino in synced
