import os
import shutil

import pytest

from jumar.admission.instructions import repo_instructions
from jumar.admission.workspace import find_root, prepare_workspace
from jumar_schemas.errors import Refused
from tests.support.custody import admit, custody, manifest_of, plan
from tests.support.repos import FILES, git, make_repo, write


def refusal(work, *arguments, **options):
    with pytest.raises(Refused) as raised:
        work(*arguments, **options)
    return raised.value


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_root_is_found_from_any_folder_in_it(repo, tmp_path):
    (tmp_path / "link").symlink_to(repo)
    assert find_root(repo / "src") == find_root(tmp_path / "link") == repo.resolve()


def test_what_is_no_usable_repository_is_refused(repo, tmp_path, monkeypatch):
    assert refusal(find_root, tmp_path).code == "not_a_repository"
    assert refusal(find_root, repo / "README.md").code == "not_a_repository"
    git(tmp_path, "clone", "-q", "--bare", repo, "bare")
    assert refusal(find_root, tmp_path / "bare").code == "unsupported_repository"
    assert refusal(find_root, repo / ".git").code == "unsupported_repository"
    with (repo / ".git/config").open("a") as config:
        config.write("[core]\nrepositoryformatversion = 1\n[extensions]\nrefStorage = reftable\n")
    reftable = refusal(find_root, repo)
    assert reftable.code == "unsupported_repository"
    assert "refstorage" in reftable.message or "reftable" in reftable.message
    monkeypatch.setenv("PATH", str(tmp_path))
    assert refusal(find_root, repo).code == "git_missing"


def test_planning_changes_nothing_and_says_what_is_left_out(home, repo):
    assert plan(home, repo)[1] == []
    write(repo, {"README.md": "edited\n", "new.txt": "", "a.log": ""})
    os.utime(repo / "src/a.py", (1, 1))
    git(repo, "branch", "jumar/d1")
    before = snapshot(repo)
    workspace, (exists, left_out, unmatched) = plan(home, repo, copy=("*.log", ".env", "!b.log"))
    assert "jumar/d1 already exists" in exists
    assert "not part of this run: README.md, new.txt." in left_out
    assert unmatched.startswith("copy= .env matches no")
    assert (workspace.base, workspace.publish_from) == (git(repo, "rev-parse", "HEAD"), None)
    assert "main is checked out in" in plan(home, repo, publish="main", in_place=True)[1][0]
    assert "while refs/heads/main exists" in plan(home, repo, publish="main/x")[1][0]
    assert snapshot(repo) == before
    assert not home.exists()


@pytest.mark.parametrize(
    ("options", "code"),
    [
        *(
            ({"base": base}, "invalid_base")
            for base in ("nope", "", "--all", "HEAD:src", "^HEAD", "a\0b", "HEAD..HEAD")
        ),
        *(
            ({"publish": name}, "invalid_branch")
            for name in ("", "a..b", "-x", "HEAD", "a b", "refs/tags/v", "x" * 300)
        ),
        ({"delivery": "x.lock"}, "invalid_id"),
        ({"copy": ("../x",)}, "invalid_argument"),
    ],
)
def test_a_bad_option_is_refused(home, repo, options, code):
    assert refusal(plan, home, repo, **options).code == code


def test_the_base_and_the_branch_must_fit(home, repo):
    git(repo, "tag", "-am", "Old", "old")
    git(repo, "commit", "-q", "--allow-empty", "-m", "Later")
    assert plan(home, repo, base="old")[0].base == git(repo, "rev-parse", "HEAD^")
    diverged = refusal(plan, home, repo, base="old", publish="refs/heads/main")
    assert (diverged.code, diverged.message.endswith("base='main'")) == ("publish_diverged", True)
    assert refusal(plan, home, repo, base="old", in_place=True).code == "invalid_base"
    assert plan(home, repo, base="main", in_place=True)[0].worktree == str(repo)


def test_in_place_needs_a_whole_and_merged_checkout(home, repo):
    git(repo, "sparse-checkout", "set", "src")
    assert refusal(plan, home, repo, in_place=True).code == "sparse_checkout"
    git(repo, "sparse-checkout", "disable")
    tree = git(repo, "write-tree")
    sides = []
    for text in ("ours", "theirs"):
        write(repo, {"README.md": text})
        git(repo, "add", "README.md")
        sides.append(git(repo, "write-tree"))
    git(repo, "read-tree", "-m", tree, *reversed(sides))
    assert "unmerged files: README.md." in refusal(plan, home, repo, in_place=True).message


def test_in_place_the_home_cannot_be_the_worktree(repo):
    assert refusal(admit, repo, repo, in_place=True).code == "invalid_config"


@pytest.mark.anyio
async def test_invariant_12_one_delivery_at_a_time_holds_a_worktree(home, repo, tmp_path):
    other_home = tmp_path / "other home"
    rival = manifest_of(plan(other_home, repo, "d2", in_place=True)[0], "d2")
    first = admit(home, repo, in_place=True)
    prepare_workspace(home, first)
    for busy in (refusal(plan, home, repo, "d2", in_place=True), refusal(prepare_workspace, other_home, rival)):
        assert (busy.code, busy.message.endswith("cancel('d1')")) == ("worktree_busy", True)
    async with custody(other_home, rival, baseline=False) as run:
        await run.retire()
    assert refusal(plan, home, repo, "d2", in_place=True).code == "worktree_busy"
    async with custody(home, first, baseline=False) as run:
        await run.retire()
    admit(other_home, repo, "d3", in_place=True)
    shutil.rmtree(other_home)
    other_home.mkdir()
    admit(home, repo, "d4", in_place=True)
    assert "cancel('d4')" in refusal(plan, home, repo, in_place=True).message


def test_a_worktree_is_detached_and_made_once(home, repo):
    write(repo, {".env": "key\n", "src/deep.log": "d\n", "other.log": "", "untracked": ""})
    (repo / ".env").chmod(0o600)
    (repo / "link.log").symlink_to("nowhere")
    make_repo(repo / "clone.log")
    manifest = admit(home, repo, copy=(".env", "**/*.log", "!other.log", "untracked"))
    root = home / "worktrees/d1"
    assert git(root, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").split() == [manifest.workspace.base, "HEAD"]
    copied = ["!! .env", "!! clone.log/", "!! link.log", "!! src/deep.log"]
    assert git(root, "status", "--porcelain", "--ignored").splitlines() == copied
    assert (root / ".env").stat().st_mode & 0o777 == 0o600
    write(root, {"README.md": "work\n"})
    prepare_workspace(home, manifest)
    assert (root / "README.md").read_text() == "work\n"


def test_a_failed_checkout_leaves_nothing(home, tmp_path):
    repo = make_repo(tmp_path / "repo", {**FILES, ".gitattributes": "*.py filter=bad\n"})
    manifest = manifest_of(plan(home, repo)[0])
    git(repo, "config", "filter.bad.smudge", "false")
    git(repo, "config", "filter.bad.required", "true")
    failed = refusal(prepare_workspace, home, manifest)
    assert (failed.code, "src/a.py" in failed.message) == ("git_failed", True)
    assert list((home / "worktrees").iterdir()) == []
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_instructions_come_from_the_base_commit(home, repo):
    def after_commit():
        git(repo, "add", "-A")
        git(repo, "commit", "-qm", "Instructions")
        return plan(home, repo)[0]

    assert repo_instructions(plan(home, repo)[0]) is None
    write(repo, {"CLAUDE.md": "\ufeffClaude's\n", "docs/rules.md": "Rules\n"})
    (repo / "AGENTS.md").symlink_to("../outside")
    earlier = after_commit()
    (repo / "AGENTS.md").unlink()
    (repo / "AGENTS.md").symlink_to("docs/rules.md")
    assert repo_instructions(after_commit()) == "[From AGENTS.md.]\n\nRules\n\n[From CLAUDE.md.]\n\nClaude's"
    assert repo_instructions(earlier) == "Claude's\n"
