"""Ignored files are outside custody, and a step cannot move a file across that line unnoticed."""

import pytest

from tests.support.custody import SOURCES, delivery
from tests.support.repos import FILES, git, make_repo, write

pytestmark = pytest.mark.anyio


def stored(repo, text):
    return text in git(repo, "cat-file", "--batch-all-objects", "--batch")


@pytest.mark.parametrize("in_place", [False, True])
async def test_an_ignored_file_that_a_step_unignores_is_never_stored_or_deleted(home, repo, in_place):
    write(repo, {".env": "the secret\n"})
    async with delivery(home, repo, in_place=in_place, copy=(".env",)) as run:
        write(run.root, {".gitignore": ""})
        await run.restore()
        write(run.root, {".gitignore": ""})
        assert (await run.save()).changed == (".gitignore",)
        assert "not saved, as they were ignored before: .env" in run.notices
        write(run.root, {"src/a.py": "x = 1\n"})
        await run.restore()
        assert (run.root / ".env").read_text() == "the secret\n"
    assert not stored(repo, "the secret")


async def test_a_copied_file_is_spared_even_if_the_base_does_not_ignore_it(home, repo):
    write(repo, {".gitignore": "key\n", "key": "the secret\n"})
    async with delivery(home, repo, copy=("key",)) as run:
        assert (await run.save()).changed == ()
        await run.restore()
        assert (run.root / "key").exists()
    assert not stored(repo, "the secret")


async def test_what_an_earlier_step_left_ignored_is_spared_until_it_is_deleted(home, repo):
    async with delivery(home, repo) as run:
        write(run.root, {"out/build.log": "log\n"})
        await run.save()
        write(run.root, {".gitignore": "", "out/seen.txt": "new\n"})
        assert (await run.save()).changed == (".gitignore", "out/seen.txt")
        (run.root / "out/build.log").unlink()
        await run.save()
        write(run.root, {"out/build.log": "wanted\n"})
        assert (await run.save()).changed == ("out/build.log",)


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "hidden\n", "src/hidden": "h\n"},
        {"src/.gitignore": "*\n", "src/hidden": "h\n"},
        {".gitignore": "new/\n", "new/.gitignore": "hidden\n", "new/hidden": "h\n"},
    ],
)
async def test_a_file_that_a_step_hides_is_kept_and_rolled_back(home, repo, files):
    async with delivery(home, repo) as run:
        write(run.root, files)
        assert (await run.diff()).violation
        kept = (await run.restore()).kept
        assert git(run.root, "status", "--porcelain", "--ignored") == ""
    assert {name: git(repo, "show", f"{kept}:{name}") + "\n" for name in files} == files


async def test_caches_scratch_and_artifacts_are_exempt(home, tmp_path):
    repo = make_repo(tmp_path / "repo", {**FILES, ".gitignore": "!*.md\n!*/\n"})
    exempt = {
        ".venv/.gitignore": "*\n",
        ".venv/bin/x": "",
        "src/__pycache__/a.pyc": "",
        ".jumar/plan.md": "",
        "t/a.md": "",
    }
    async with delivery(home, repo, scratch=("t/",)) as run:
        write(run.root, exempt)
        assert (await run.save(())).changed == ()
        assert (await run.restore()).kept is None
        assert all((run.root / name).exists() for name in exempt)


async def test_excludes_outside_the_tree_count_as_they_stood_at_the_baseline(home, repo, tmp_path):
    write(tmp_path / "user", {".config/git/ignore": "*.swp"})
    write(repo, {".git/info/exclude": "*.local"})
    async with delivery(home, repo) as run:
        write(repo, {".git/info/exclude": "hidden\n"})
        write(run.root, {"a.swp": "", "a.local": "", "hidden": ""})
        assert (await run.diff()).changed == ("hidden",)


async def test_a_scan_does_not_depend_on_the_scans_before_it(home, repo):
    write(repo, {"forced.log": "tracked\n"})
    git(repo, "add", "-f", "forced.log")
    git(repo, "commit", "-qm", "Force")
    async with delivery(home, repo) as run:
        (run.root / "forced.log").unlink()
        write(run.root, {"src/junk": ""})
        assert (await run.diff()).changed == ("forced.log", "src/junk")
        write(run.root, {"forced.log": "tracked\n"})
        assert (await run.diff()).changed == ("src/junk",)
        write(run.root, {"src/.gitignore": "junk\n"})
        assert (await run.save(SOURCES)).changed == ("src/.gitignore",)


async def test_a_home_inside_the_worktree_is_exempt_in_place(repo):
    home = repo / "my [state]"
    async with delivery(home, repo, in_place=True) as run:
        assert run.savepoint.head == git(repo, "rev-parse", "HEAD")
        write(repo, {"src/a.py": "x = 1\n"})
        assert (await run.diff()).changed == ("src/a.py",)
        await run.restore()
        assert (home / "custody.db").exists()
