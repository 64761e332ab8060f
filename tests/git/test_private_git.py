"""Git works in a workspace as it does in the checkout, and the checkout's repository gains only commits."""

import shutil
import subprocess

import pytest

from jumar_schemas.errors import Refused
from tests.support.custody import delivery
from tests.support.programs import require
from tests.support.repos import FILES, git, make_repo, write

pytestmark = pytest.mark.anyio
ROT13 = "tr a-z n-za-m"


def fails(root, *arguments):
    return bool(subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=False).returncode)


def everything_stored(repo):
    return git(repo, "cat-file", "--batch-all-objects", "--batch")


@pytest.fixture
def encrypted(repo):
    for name in ("clean", "smudge"):
        git(repo, "config", f"filter.crypt.{name}", ROT13)
    write(repo, {".gitattributes": "*.key filter=crypt\n", "a.key": "plain one\n"})
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Encrypt")
    return repo


async def test_invariant_19_a_step_cannot_pop_the_users_stash(home, repo):
    write(repo, {"README.md": "stashed\n"})
    git(repo, "stash", "-q")
    async with delivery(home, repo) as run:
        git(run.root, "stash")
        assert fails(run.root, "stash", "pop")
        assert (await run.save()).changed == ()
    assert git(repo, "show", "stash:README.md") == "stashed"


async def test_invariant_19_settings_branches_and_hooks_stay_in_the_workspace_and_roll_back(home, repo):
    git(repo, "branch", "doomed")
    git(repo, "branch", "other")
    before = (git(repo, "for-each-ref"), (repo / ".git/config").read_text())
    async with delivery(home, repo) as run:
        git(run.root, "config", "jumar.accepted", "yes")
        git(run.root, "tag", "accepted")
        await run.save()
        git(run.root, "config", "user.name", "Rejected")
        git(run.root, "branch", "-qD", "doomed")
        git(run.root, "switch", "-q", "other")
        git(run.root, "commit", "-qm", "On another branch", "--allow-empty")
        git(run.root, "switch", "-q", "--detach", "main")
        write(run.root, {"src/a.py": "stashed\n", git(run.root, "rev-parse", "--git-path", "hooks/pre-push"): ""})
        git(run.root, "stash", "-q")
        kept = (await run.restore()).kept
        assert [git(run.root, "config", name) for name in ("user.name", "jumar.accepted")] == ["Test", "yes"]
        assert len({*git(run.root, "rev-parse", "main", "doomed", "other", "accepted").split()}) == 1
        assert git(run.root, "stash", "list") == ""
    assert (git(repo, "for-each-ref", "refs/heads", "refs/tags"), (repo / ".git/config").read_text()) == before
    assert not (repo / ".git/hooks/pre-push").exists()
    assert all(text in git(repo, "log", "--format=%s", kept) for text in ("On another branch", "WIP on"))
    git(repo, "fsck", "--strict")


async def test_commands_keep_their_remotes_and_see_what_the_user_commits_meanwhile(home, repo, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    git(repo, "remote", "add", "origin", "../remote.git")
    async with delivery(home, repo) as run:
        git(repo, "commit", "-qm", "Meanwhile", "--allow-empty")
        await run.grant()
        git(run.root, "push", "-q", "origin", "main")
    assert git(tmp_path / "remote.git", "log", "-1", "--format=%s", "main") == "Meanwhile"


async def test_settings_that_are_included_for_the_checkout_alone_hold_in_the_workspace(home, repo, tmp_path):
    included = f'[includeIf "gitdir:{repo}/"]\npath = work\n'
    write(tmp_path / "user/.config/git", {"config": included, "work": "[jumar]\nplace = at work\n"})
    async with delivery(home, repo) as run:
        assert git(run.root, "config", "jumar.place") == git(repo, "config", "jumar.place") == "at work"


@pytest.mark.parametrize("in_place", [False, True])
async def test_invariant_19_what_a_filter_encrypts_never_reaches_the_repository_in_the_clear(home, encrypted, in_place):
    async with delivery(home, encrypted, in_place=in_place) as run:
        assert (run.root / "a.key").read_text() == "plain one\n"
        write(run.root, {"a.key": "plain two\n"})
        await run.save(message=None)
        write(run.root, {"a.key": "plain three\n"})
        kept = (await run.restore()).kept
        write(run.root, {"a.key": "plain four\n", ".gitattributes": ""})
        await run.restore()
        assert (run.root / "a.key").read_text() == "plain two\n"
        write(run.root, {"b.key": "plain five\n"})
        await run.publish()
        await run.retire()
    assert "plain" not in everything_stored(encrypted)
    assert git(encrypted, "cat-file", "--filters", f"{kept}:a.key") == "plain three"
    assert git(encrypted, "cat-file", "--filters", "jumar/d1:a.key") == "plain two"
    assert "plain four\n" in [file.read_text() for file in home.glob("kept/*/*/a.key")]


@pytest.mark.parametrize("options", [(), ("--skip-smudge",)])
async def test_large_files_are_there_and_are_committed_as_pointers(home, tmp_path, options):
    require(shutil.which("git-lfs"), "git-lfs")
    repo = make_repo(tmp_path / "repo", {**FILES, ".gitattributes": "*.bin filter=lfs -text\n"})
    git(repo, "lfs", "install", "--local", *options)
    write(repo, {"old.bin": "large old\n"})
    git(repo, "add", "old.bin")
    git(repo, "commit", "-qm", "Large")
    async with delivery(home, repo) as run:
        assert (run.root / "old.bin").read_text() == "large old\n"
        write(run.root, {"new.bin": "large new\n"})
        assert (await run.save()).changed == ("new.bin",)
        assert git(run.root, "status", "--porcelain") == run.notices == ""
        if options:  # as in a new clone
            shutil.rmtree(repo / ".git/lfs/objects")
            shutil.rmtree(repo / ".git/refs/jumar")
        await run.publish()
        await run.retire()
    assert "large " not in everything_stored(repo)
    git(repo, "switch", "-q", "jumar/d1")
    git(repo, "lfs", "checkout", "new.bin")
    assert (repo / "new.bin").read_text() == "large new\n"


async def test_commits_are_signed_if_git_is_set_to_sign(home, repo, tmp_path):
    require(shutil.which("ssh-keygen"), "ssh-keygen")
    key = tmp_path / "key"
    settings = {"gpg.format": "ssh", "commit.gpgsign": "true", "user.signingkey": key}
    for name, value in (settings | {"gpg.ssh.allowedSignersFile": tmp_path / "signers"}).items():
        git(repo, "config", name, value)
    async with delivery(home, repo) as run:
        write(run.root, {"src/a.py": "x = 1\n"})
        with pytest.raises(Refused, match="signing failed"):
            await run.save()
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        write(tmp_path, {"signers": f"test@example.invalid {key.with_suffix('.pub').read_text()}"})
        await run.save()
        write(run.root, {"src/a.py": "x = 2\n"})
        await run.save(message=None)
        await run.publish()
    assert git(repo, "log", "--format=%G?", "main..jumar/d1").split() == ["G", "G"]


async def test_hooks_in_an_ignored_folder_run_as_in_the_checkout(home, repo):
    write(repo, {".husky/_/.gitignore": "*\n", ".husky/_/pre-commit": "#!/bin/sh\nexit 1\n"})
    (repo / ".husky/_/pre-commit").chmod(0o755)
    git(repo, "config", "core.hooksPath", ".husky/_")
    async with delivery(home, repo) as run:
        assert fails(run.root, "commit", "--allow-empty", "-m", "Refused")
        assert not fails(run.root, "commit", "--allow-empty", "-m", "Allowed", "--no-verify")
        assert (await run.save()).changed == ()
