"""Submodules, and repositories that somebody made inside the worktree."""

import shutil

import pytest

from jumar_schemas.channels.host_custody import Saved
from tests.support.custody import as_a_step, delivery
from tests.support.repos import git, make_repo, write

pytestmark = pytest.mark.anyio
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def parent(repo, tmp_path):
    library = make_repo(tmp_path / "library", {"lib.py": "v = 1\n", ".gitignore": "*.o\n"})
    git(repo, *LOCAL, "submodule", "add", "-q", library, "vendor/lib")
    git(repo, "commit", "-qm", "Add a submodule")
    return repo


def fill(root):
    git(root, *LOCAL, "submodule", "update", "-q", "--init")


@pytest.mark.parametrize("accepted", [True, False])
async def test_a_steps_repositories_lose_their_git_folder_to_the_home(home, repo, accepted):
    async with delivery(home, repo) as run:
        make_repo(run.root / "app", {"main.py": "m\n"})
        make_repo(run.root / "app/deeper", {"d.py": "d\n"})
        make_repo(run.root / "empty", {})
        git(run.root / "src", "init", "-q")
        (run.root / "README.md").unlink()
        make_repo(run.root / "README.md", {"was_a_file": "w\n"})
        changed = ("README.md", "README.md/was_a_file", "app/deeper/d.py", "app/main.py")
        assert (await run.diff()).changed == changed
        assert (run.root / "app/.git").exists()
        holder = (await run.save()).savepoint.head if accepted else (await run.restore()).kept
        assert git(repo, "show", f"{holder}:app/deeper/d.py") == "d"
        assert list(run.root.rglob(".git")) == [run.root / ".git"]
        assert (run.root / "app/main.py").exists() == accepted
        assert git(run.root, "status", "--porcelain") == ""
        await run.publish()
        await run.retire()
    [moved] = home.glob("kept/*/*/app/.git")
    assert str(moved) in run.notices
    assert git(moved.parent, "log", "--format=%s") == "Start"


async def test_a_link_to_a_repository_is_only_a_link(home, repo, tmp_path):
    other = make_repo(tmp_path / "other", {"a.py": "theirs\n"})
    async with delivery(home, repo) as run:
        shutil.rmtree(run.root / "src")
        (run.root / "src").symlink_to(other)
        assert (await run.diff()).changed == ("src", "src/a.py")
        await run.restore()
    assert git(other, "status", "--porcelain", "--branch") == "## main"


async def test_the_users_own_inner_repositories_are_left_alone_in_place(home, repo):
    mine = make_repo(repo / "mine")
    git(repo / "src", "init", "-q")
    async with delivery(home, repo, in_place=True) as run:
        write(mine, {"README.md": "edited\n"})
        assert (await run.save(())).changed == ()
        await run.restore()
    assert git(mine, "status", "--porcelain") == "M README.md"
    assert (repo / "src/.git").is_dir()


async def test_submodules_are_filled_as_in_the_checkout_at_any_depth(home, parent, tmp_path):
    inner = parent / "vendor/lib"
    git(inner, *LOCAL, "submodule", "add", "-q", make_repo(tmp_path / "deep", {"deep.py": "d\n"}), "deep")
    git(inner, "-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "-qm", "Never pushed")
    git(parent, "commit", "-qam", "Move the submodule")
    async with delivery(home, parent) as run:
        for _ in range(2):
            assert (run.root / "vendor/lib/deep/deep.py").read_text() == "d\n"
            assert git(run.root, "status", "--porcelain") == ""
            assert git(run.root, "submodule", "status", "--recursive") == git(
                parent, "submodule", "status", "--recursive"
            )
            assert (await run.save(())).changed == ()
            shutil.rmtree(run.root)
            assert (await run.restore()).rebuilt
        assert run.notices == ""


async def test_a_merge_that_moves_a_submodule_moves_it_in_the_result_and_on_disk(home, parent):
    async with delivery(home, parent) as run:
        write(run.root, {"src/a.py": "x = 1\n"})
        await run.save()
        write(parent, {"vendor/lib/lib.py": "v = 2\n"})
        git(parent / "vendor/lib", "-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "-qam", "Two")
        git(parent, "commit", "-qam", "Move the submodule")
        await run.grant()
        git(run.root, "merge", "-q", "--no-edit", "main")
        await run.save()
        assert (run.root / "vendor/lib/lib.py").read_text() == "v = 2\n"
        assert (git(run.root, "status", "--porcelain"), (await run.diff()).changed) == ("", ())
    assert git(parent, "diff", "--name-only", "main", run.savepoint.head) == "src/a.py"


async def test_an_uninitialised_submodule_stays_empty(home, parent):
    git(parent, "submodule", "deinit", "-q", "--all")
    async with delivery(home, parent) as run:
        fill(run.root)
        assert "in a submodule, which no step may change: vendor/lib/.gitignore" in (await run.save()).why
        await run.restore()
        assert list((run.root / "vendor/lib").iterdir()) == []
        assert git(run.root, "status", "--porcelain") == ""


async def test_setup_may_fill_a_submodule_and_later_edits_there_are_undone(home, parent):
    git(parent, "submodule", "deinit", "-q", "--all")
    async with delivery(home, parent) as run:
        fill(run.root)
        assert isinstance(await run.save((), kind="setup"), Saved)
        assert run.savepoint.head == git(parent, "rev-parse", "HEAD")
        write(run.root, {"vendor/lib/lib.py": "v = 2\n", "vendor/lib/lib.o": ""})
        assert (await run.save()).why.endswith("vendor/lib/lib.py.")
        await run.restore()
        assert git(run.root, "status", "--porcelain") == ""

        shutil.rmtree(run.root)
        assert (await run.restore()).rebuilt
        fill(run.root)
        assert (await run.save((), kind="setup")).changed == ()

        write(run.root, {"src/a.py": "x = 1\n"})
        await run.save()
        await run.publish()
        await run.retire()
    assert git(parent, "diff", "--name-only", "main", "jumar/d1") == "src/a.py"
    assert not run.root.exists()


@pytest.mark.parametrize("in_place", [False, True])
async def test_a_commit_made_in_a_submodule_is_undone(home, parent, in_place):
    async with delivery(home, parent, in_place=in_place) as run:
        fill(run.root)
        await run.save((), kind="setup")
        inner = run.root / "vendor/lib"
        await run.grant()
        write(inner, {"lib.py": "v = 2\n"})
        with as_a_step():
            git(inner, "-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "-qam", "The agent's")
        kept = (await run.restore()).kept
        assert git(run.root, "status", "--porcelain") == ""
        assert next(home.glob(f"kept/*/{kept.rpartition('/')[2]}/vendor/lib/lib.py")).read_text() == "v = 2\n"
        assert git(inner, "log", "-1", "--format=%s", "--glob=refs/jumar") == "The agent's"


async def test_a_deleted_submodule_is_restored_in_place_with_its_uncommitted_edits(home, parent):
    write(parent, {"vendor/lib/lib.py": "the user's\n"})
    async with delivery(home, parent, in_place=True) as run:
        assert run.savepoint.head == git(parent, "rev-parse", "HEAD")
        await run.grant()
        shutil.rmtree(parent / "vendor")
        await run.restore()
    assert git(parent / "vendor/lib", "diff", "--name-only") == "lib.py"
    assert (parent / "vendor/lib/lib.py").read_text() == "the user's\n"
