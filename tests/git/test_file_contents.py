"""Every change is seen, a restore brings back the very bytes, and a commit is the one that git would make."""

import os
import random
import shutil

import pytest

from jumar_schemas.channels.host_custody import Patch
from tests.support.custody import admit, custody, delivery
from tests.support.repos import FILES, git, make_repo, write

pytestmark = pytest.mark.anyio


def on_disk(root):
    found = {}
    for path in root.rglob("*"):
        if ".git" not in path.relative_to(root).parts and (path.is_symlink() or not path.is_dir()):
            found[path] = path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mode & 0o100)
    return found


def what_git_would_commit(root):
    git(root, "add", "-A")
    return git(root, "write-tree")


async def test_an_edit_of_the_same_size_in_the_same_second_is_seen(home, repo):
    async with delivery(home, repo) as run:
        for number in range(1, 6):
            write(run.root, {"src/a.py": f"x = {number}\n"})
            assert (await run.save()).changed == ("src/a.py",)


@pytest.mark.parametrize("in_place", [False, True])
async def test_no_index_flag_or_setting_hides_a_change(home, repo, in_place):
    git(repo, "config", "core.ignoreStat", "true")
    git(repo, "config", "core.fileMode", "false")
    write(repo, {"forced.log": "tracked\n"})
    git(repo, "add", "-f", "forced.log")
    git(repo, "commit", "-qm", "Force")
    git(repo, "update-index", "--index-version=4", "--skip-worktree", "README.md")
    async with delivery(home, repo, in_place=in_place) as run:
        git(run.root, "update-index", "--assume-unchanged", "src/a.py")
        write(run.root, {"README.md": "new\n", "src/a.py": "x = 1\n", "forced.log": "new\n"})
        (run.root / ".gitignore").chmod(0o755)
        assert (await run.save()).changed == (".gitignore", "README.md", "forced.log", "src/a.py")
    assert git(repo, "ls-tree", run.savepoint.head, ".gitignore").startswith("100755")
    assert git(repo, "show", f"{run.savepoint.head}:README.md") == "new"


@pytest.mark.parametrize("in_place", [False, True])
async def test_line_endings_and_filters_apply_to_commits_and_not_to_restores(home, tmp_path, in_place):
    attributes = "*.up filter=upper\n*.id ident\n*.bat eol=crlf\n*.16 working-tree-encoding=UTF-16LE\n"
    repo = make_repo(tmp_path / "repo", {**FILES, "old.txt": "committed\r\nwith CRLF\r\n"})
    for name, value in {"core.autocrlf": "true", "core.safecrlf": "warn", "filter.upper.clean": "tr a-z A-Z"}.items():
        git(repo, "config", name, value)
    write(repo, {".gitattributes": attributes, "a.id": "$Id$\n", "a.bat": "one\r\n", "a.up": "QUIET\n"})
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Attributes")
    edits = {
        "mixed.txt": "one\r\ntwo\n",
        "old.txt": "still\r\nwith CRLF\r\n",
        "a.up": "lower\n",
        "a.bat": "bare\n",
        "a.16": "wide\n".encode("utf-16-le"),
    }
    async with delivery(home, repo, in_place=in_place) as run:
        assert run.savepoint.head == git(repo, "rev-parse", "HEAD")
        assert (await run.diff()).changed == ()
        write(run.root, edits)
        expected = what_git_would_commit(run.root)
        await run.save(message=None)
        assert run.savepoint.tree == expected != run.savepoint.files
        saved = on_disk(run.root)
        git(repo, "gc", "-q", "--prune=now")
        for path in saved:
            path.write_bytes(b"spoilt\n")
        await run.restore()
        assert on_disk(run.root) == saved
        commit = (await run.publish()).publication.commit
    assert git(repo, "rev-parse", f"{commit}^{{tree}}") == expected
    assert git(repo, "show", f"{commit}:a.up") == "LOWER"


def scramble(root, chance):
    names = ["a", "b", "new\nline", "-dash", "sp ace", ":(glob)*", '"q\\', "ü"]
    for _ in range(6):
        path = root.joinpath(*chance.choices(names[: chance.choice([2, 8])], k=chance.randint(1, 3)))
        for step in reversed([path, *path.parents][: len(path.relative_to(root).parts)]):
            if step.is_symlink() or step.is_file():
                step.unlink()
        shutil.rmtree(path, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        kind = chance.choice(["file", "program", "link", "nothing"])
        if kind == "link":
            path.symlink_to(chance.choice(["nowhere", root / "src"]))
        elif kind != "nothing":
            path.write_bytes(chance.randbytes(4))
            path.chmod(0o755 if kind == "program" else 0o644)


@pytest.mark.parametrize(("seed", "object_format"), [(1, "sha1"), (2, "sha256")])
async def test_random_swaps_of_files_folders_and_links(home, tmp_path, seed, object_format):
    repo = make_repo(tmp_path / "repo", FILES, f"--object-format={object_format}")
    chance = random.Random(seed)
    async with delivery(home, repo) as run:
        # A filter makes the committed tree differ from the raw one, so both ways of building a tree are checked.
        write(run.root, {".gitattributes": "crlf text\n", "crlf": "a\r\n"})
        await run.save()
        for _ in range(8):
            scramble(run.root, chance)
            expected = what_git_would_commit(run.root)
            await run.save()
            assert run.savepoint.tree == expected
            saved = on_disk(run.root)
            scramble(run.root, chance)
            await run.diff()
            scramble(run.root, chance)
            await run.restore()
            assert on_disk(run.root) == saved
        published = await run.publish()
    assert git(repo, "rev-parse", "jumar/d1") == published.publication.commit
    git(repo, "fsck", "--strict")


async def test_names_that_are_no_text_and_files_that_git_cannot_store(home, repo):
    async with delivery(home, repo) as run:
        (run.root / "src/a.py").unlink()
        os.mkfifo(run.root / "src/a.py")
        write(run.root, {"tab\there": ""})
        assert (await run.diff()).changed == ("src/a.py", "tab\\there")
        await run.restore()
        assert (run.root / "src/a.py").read_text() == "x = 0\n"
        try:
            write(run.root, {os.fsdecode(b"caf\xe9"): ""})
        except OSError:
            return  # this file system takes only UTF-8
        assert (await run.save()).changed == ("caf\\xe9",)


@pytest.mark.parametrize(
    ("message", "stored"), [("--amend\0 $(x) \ud800\n\n# body", "--amend $(x) ?\n\n# body"), (" ", "(no message)")]
)
async def test_any_text_makes_a_sound_commit_message(home, repo, message, stored):
    async with delivery(home, repo) as run:
        write(run.root, {"src/a.py": "x = 1\n"})
        await run.save(message=message)
    assert git(repo, "log", "-1", "--format=%B", run.savepoint.head) == stored
    git(repo, "fsck", "--strict")


async def test_a_patch_and_a_violation_are_bounded(home, repo):
    async with delivery(home, repo) as run:
        baseline = run.savepoint
        write(run.root, {f"f{number:02}": f"{number}\n" * 20_000 for number in range(25)})
        assert "f19 and 5 more." in (await run.diff()).violation
        await run.save()
        patch = await run.call(Patch, baseline, run.savepoint)
    assert 2**20 < len(patch) < 2**20 + 200
    assert "cut off at 1 MiB" in patch[-200:]


async def test_uncommitted_saves_fold_into_the_next_commit_and_survive_git_clean(home, repo):
    async with delivery(home, repo) as run:
        write(run.root, {"one": "1\n"})
        await run.save(message=None)
        assert run.savepoint.head == run.manifest.workspace.base
        git(run.root, "clean", "-fdq")
        write(run.root, {"two": "2\n"})
        await run.save(message="Both")
        write(run.root, {"three": "3\n"})
        await run.save(message=None)
        await run.publish()
    log = git(repo, "log", "--format=%s", "--name-only", "main..jumar/d1").split()
    assert log == ["Remaining", "changes", "of", "d1", "three", "Both", "one", "two"]


async def test_a_file_committed_against_its_attributes_is_no_change(home, tmp_path):
    repo = make_repo(tmp_path / "repo", {**FILES, "crlf.txt": "a\r\n", "a.bat": "b\n"})
    write(repo, {".gitattributes": "*.txt text\n*.bat eol=crlf\n"})
    git(repo, "add", ".gitattributes")
    git(repo, "commit", "-qm", "Attributes")
    manifest = admit(home, repo)
    os.utime(home / "worktrees/d1/crlf.txt", (1, 1))
    async with custody(home, manifest) as run:
        assert (run.root / "a.bat").read_bytes() == b"b\r\n"
        write(run.root, {"src/a.py": "x = 1\n"})
        await run.save()
    assert git(repo, "diff", "--name-only", "main", run.savepoint.head) == "src/a.py"
    assert git(repo, "for-each-ref", "refs/jumar/d1/kept") == ""


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
async def test_invariant_16_a_copy_that_keeps_the_size_and_an_old_date_is_seen(home, tmp_path, object_format):
    repo = make_repo(tmp_path / "repo", FILES, f"--object-format={object_format}")
    async with delivery(home, repo) as run:
        for number in range(1, 7):
            write(run.root, {"src/a.py": f"x = {number}\n"})
            os.utime(run.root / "src/a.py", (1e9, 1e9))
            assert (await run.save()).changed == ("src/a.py",)
            assert git(repo, "show", f"{run.savepoint.head}:src/a.py") == f"x = {number}"
