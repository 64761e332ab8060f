"""What Custody works out without starting git is what git would have said. `SAME_SEEDS=200` tries more."""

import os
import random
import shutil
import subprocess
from collections import Counter

import pytest

from jumar_actors.git import config, patterns
from jumar_actors.git.raw import RawFiles
from jumar_actors.git.repository import Repository
from jumar_actors.git.store import PrivateStore
from jumar_schemas.channels.host_custody import FindHidden
from tests.git.test_file_contents import on_disk
from tests.support.custody import admit, custody, delivery
from tests.support.repos import FILES, git, make_repo, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SEEDS = range(int(os.environ.get("SAME_SEEDS", "2")))
NAMES = ["a", "a", "b", "b", "a.b", "A", "x.log", "x.pyc", "x.up", "x.txt", "sp ", "#c", "!d", "[a]", ":e", "ü", "n\nl"]
IGNORES = ["a", "a/", "/b", "*.log", "!x.log", "*.py[cod]", "a/*", "!a/b", "**/b", "a/**", "a/**/x.*", "*", "!*/", "?"]
IGNORES += ["sp\\ ", "b  ", "\\#c", "\\!d", "#c", "\\[a]", "[!a]", "[[:upper:]]", "??", "b\r", "/", ".gitignore", "**"]
ATTRIBUTES = ["* text=auto", "*.txt text", "*.txt -text", "a/* eol=crlf", "*.up filter=upper", "b ident", "* diff"]
ATTRIBUTES += ['"x.txt" filter=upper', "**/a crlf", "  a.b\tfilter=upper", "A loud", "[attr]loud filter=upper"]
CONTENTS = [b"", b"one\n", b"two\n", b"crlf\r\n", b"$Id: 1 $\n", b"\0\r\n"]


def change(root, chance, rules):
    """One random edit. `rules` maps the name of a file of rules to the lines that it may get."""
    files = sorted(path for path in on_disk(root) if not path.is_symlink())
    kind = chance.choice(["new"] * 5 + ["rules", "rules", "edit", "edit", "copy", "mode", "delete", "link", "folder"])
    if kind in ("edit", "copy", "mode", "delete") and files:
        path = chance.choice(files)
        before = path.stat()
        if kind == "delete":
            path.unlink()
        elif kind == "mode":
            path.chmod(before.st_mode ^ 0o100)
        elif path.name not in rules:  # in the same second, to the same size, and for a copy with the same date
            path.write_bytes(bytes(chance.choices(b"abc", k=before.st_size)))
            if kind == "copy":
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return
    folder = root.joinpath(*chance.choices(NAMES[:6], k=chance.randint(0, 2)))
    path = folder / chance.choice(sorted(rules) if kind == "rules" else NAMES)
    for step in reversed([path, *path.parents][: len(path.relative_to(root).parts)]):
        if step.is_symlink() or step.is_file():
            step.unlink()
    shutil.rmtree(path, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "rules":
        path.write_text("\n".join(chance.choices(rules[path.name], k=3)))
    elif kind == "link":
        path.symlink_to(chance.choice(["nowhere", "a", root]))
    elif kind == "folder":
        path.mkdir()
    else:
        path.write_bytes(chance.choice(CONTENTS))


@pytest.fixture
def commands(monkeypatch):
    """How often Jumar has started each git command."""
    counts, start = Counter(), subprocess.Popen.__init__

    def counting(process, argv, *arguments, **options):
        if options.get("start_new_session") and argv[0] == "git":
            counts[next(word for word in argv[1:] if word != "-c" and "=" not in word)] += 1
        start(process, argv, *arguments, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", counting)
    return counts


@pytest.mark.parametrize("seed", SEEDS)
def test_a_walk_finds_what_a_scan_by_git_finds(tmp_path, seed, commands):
    chance, walks = random.Random(seed), 0
    root = make_repo(tmp_path / "repo", FILES, f"--object-format={'sha256' if seed % 2 else 'sha1'}")
    stores = [PrivateStore(tmp_path / name, Repository(root / ".git", dict(os.environ))) for name in ("walk", "git")]
    for store in stores:
        store.make()
    excludes, commit = chance.choice(IGNORES[:6]).encode(), git(root, "rev-parse", "HEAD")
    walking = RawFiles(stores[0], root, excludes, "MARK")

    def leave(path):
        return path.endswith(b"x.up")

    for _ in range(30):
        for _ in range(chance.randint(0, 4)):
            change(root, chance, {".gitignore": IGNORES})
        if is_nested := chance.random() < 0.1:
            git(root, "init", "-q", "inner")
            write(root, {"inner/file": "f\n"})
        (stores[1].common_dir / "index").unlink(missing_ok=True)  # so that git reads every file
        by_git = RawFiles(stores[1], root, excludes, "MARK")
        by_git._walker = None
        by_git.start_at(commit)
        expected, statuses = by_git.scan(leave), commands["status"]
        walking.start_at(commit)
        found = walking.scan(leave)
        assert (found.changes, found.repositories) == (expected.changes, expected.repositories)
        if commands["status"] == statuses:  # what git calls ignored also depends on what its index held
            assert found == expected
            walks += 1
        if is_nested:
            shutil.rmtree(root / "inner/.git")
        if chance.random() < 0.2:
            untouched = set(on_disk(root)) - {root / os.fsdecode(each.path) for each in found.changes}
            dates = {path: path.lstat().st_mtime_ns for path in untouched}
            walking.roll_back(found)
            assert all(path.lstat().st_mtime_ns == date for path, date in dates.items() if os.path.lexists(path))
        elif chance.random() < 0.7:
            commit = stores[0].commit(found.tree, [commit], "Step")
    assert walks >= 5
    git(root, "fsck", "--strict", commit)


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_commit_and_the_steps_index_hold_what_git_add_would(home, tmp_path, seed, commands):
    chance = random.Random(seed)
    repo = make_repo(tmp_path / "repo", FILES, f"--object-format={'sha256' if seed % 2 else 'sha1'}")
    git(repo, "config", "filter.upper.clean", "tr a-z A-Z")
    other = {"GIT_INDEX_FILE": str(tmp_path / "index"), "GIT_DIR": str(repo / ".git")}

    def in_worktree(*arguments, stdin=b""):
        options = {"cwd": run.root, "env": os.environ | other, "input": stdin, "capture_output": True, "check": True}
        return subprocess.run(["git", "--work-tree=.", *arguments], **options).stdout.decode().strip()

    async with delivery(home, repo) as run:
        for _ in range(20):
            before = run.savepoint
            if chance.random() < 0.3:
                git(repo, "config", "core.autocrlf", chance.choice(["true", "input", "false", "false"]))
                write(repo, {".git/info/attributes": chance.choice(["", "", *ATTRIBUTES])})
            for _ in range(chance.randint(1, 4)):
                change(run.root, chance, {".gitattributes": ATTRIBUTES})
            await run.save()
            stored = next(home.glob("custody/*/git/objects"))
            other["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(stored)
            listing = ("diff-tree", "-r", "-z", "--name-only", before.files, run.savepoint.files)
            gone, present = (in_worktree(*listing, f"--diff-filter={each}").encode() for each in "Dd")
            in_worktree("read-tree", before.tree)
            in_worktree("update-index", "-z", "--force-remove", "--stdin", stdin=gone)
            in_worktree("update-index", "-z", "--add", "--replace", "--stdin", stdin=present)
            assert run.savepoint.tree == in_worktree("write-tree") == git(run.root, "rev-parse", "HEAD^{tree}")
            assert git(run.root, "diff", "--cached", "--name-only") == ""
            if chance.random() < 0.3:
                git(run.root, "status")  # which writes the index again
    git(repo, "fsck", "--strict")


@pytest.mark.parametrize("attributes", ["* text=auto\n", "*.bat eol=crlf\n"])
async def test_a_large_checkout_is_read_again_only_if_git_may_have_converted_it(
    home, tmp_path, monkeypatch, commands, attributes
):
    for module in ("objects", "raw"):
        monkeypatch.setattr(f"jumar_actors.git.{module}.MAX_LISTED", 2)
    repo = make_repo(tmp_path / "repo", {**FILES, "src/.gitattributes": attributes, "src/a.bat": "one\n"})
    manifest = admit(home, repo)
    assert len(list(home.glob("custody/*/git/index"))) == ("crlf" not in attributes)
    write(home / "worktrees/d1", {"src/a.py": "x = 9\n"})  # of the same size, and most likely in the same second
    async with custody(home, manifest) as run:
        assert commands["read-tree"] == 3 + ("crlf" in attributes)  # two checkouts and the rollback between them
        assert "had changed before the first step" in run.notices
        before = on_disk(run.root)
        assert before[run.root / "src/a.py"][0] == b"x = 0\n"
        write(run.root, {"src/a.bat": "spoilt"})
        await run.restore()
        assert on_disk(run.root) == before
        write(run.root, {"src/a.py": "x = 1\n", "new": ""})
        assert (await run.save()).changed == ("new", "src/a.py")
        assert git(run.root, "status", "--porcelain") == ""
    assert commands["status"] > 1


async def test_a_small_step_starts_no_git(home, repo, commands):
    async with delivery(home, repo) as run:
        for files in ({"src/a.py": "x = 1\n"}, {}, {"src/a.py": "x = 2\n", "src/new/b.py": "b\n"}):
            commands.clear()
            write(run.root, files)
            assert (await run.save()).changed == tuple(files)
    assert set(commands) <= {"config"}  # a file of settings that was written just now is read again


async def test_an_agents_step_is_scanned_once_unless_a_gate_may_have_run(home, repo, commands, monkeypatch):
    monkeypatch.setattr("jumar_actors.git.objects.MAX_LISTED", 0)  # as for a large repository
    async with delivery(home, repo) as run:
        for attempt, has_gate, scans in (("/1.a/1", False, 1), ("/2.b/1", True, 3)):
            await run.grant(attempt=attempt)
            write(run.root, {"src/a.py": attempt})
            commands.clear()
            await run.call(FindHidden, attempt, run.savepoint)
            if has_gate:
                await run.diff()
                write(run.root, {"src/late.py": ""})
            assert (await run.save()).changed == ("src/a.py", *["src/late.py"] * has_gate)
            assert commands["status"] == scans


def test_remembered_settings_outlive_the_worktree_from_which_they_were_read(repo, tmp_path, monkeypatch):
    monkeypatch.setattr("jumar_actors.kernel.stamps.settled_before", lambda: 2**63)
    git(repo, "config", "user.name", "Renamed")
    repository = Repository(repo / ".git", {"PATH": os.environ["PATH"], "GIT_AUTHOR_EMAIL": "a@b"})
    (tmp_path / "worktree").mkdir()
    config.of(repository.git.at(repo / ".git", tmp_path / "worktree"))
    (tmp_path / "worktree").rmdir()
    commit = repository.objects.commit(repository.objects.empty_tree(), [], "Empty")
    assert git(repo, "log", "-1", "--format=%an <%ae>", commit) == "Renamed <a@b>"


def test_no_pattern_is_said_to_miss_a_path_that_git_ignores(repo):
    chance = random.Random(0)
    paths = sorted({"/".join(chance.choices(NAMES, k=chance.randint(1, 3))) for _ in range(300)})
    asked, matched = "".join(f"./{path}\0" for path in paths).encode(), 0
    parts = ["a", "b", "x", ".", "/", "/", "*", "**", "?", "[ab]", "[a-c]", "[!b]", "[/a]", "[", "]", "\\", " ", "!"]
    for pattern in IGNORES + ["".join(chance.choices(parts, k=chance.randint(1, 4))) for _ in range(100 * len(SEEDS))]:
        (repo / ".gitignore").write_text(pattern)
        command = ["git", "check-ignore", "--no-index", "-z", "--stdin"]
        ours = patterns.ignoring(pattern.encode())
        for path in subprocess.run(command, cwd=repo, input=asked, capture_output=True).stdout.split(b"\0")[:-1]:
            names, matched = path.split(b"/")[1:], matched + 1
            assert any(ours.may_match(b"/".join(names[: end + 1])) for end in range(len(names))), (pattern, path)
    assert matched > len(paths)
    assert not patterns.ignoring(b"*.py[cod]\n.vscode/*\n/build/\n!*.py\n").may_match(b"src/new.py")


def test_settings_are_read_again_when_any_file_that_they_come_from_changes(repo, tmp_path, commands, monkeypatch):
    monkeypatch.setattr("jumar_actors.kernel.stamps.settled_before", lambda: 2**63)
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "user")}
    plain = Repository(repo / ".git", env).git
    git(repo, "config", "includeIf.onbranch:other.path", "../extra")
    write(repo, {"extra": "[a]\nb = branch\n"})
    assert config.of(plain) is config.of(plain)
    assert (config.of(plain).get("a.b"), commands["config"]) == (None, 1)
    for name, text, value in [
        ("user/.config/git/config", "[a]\nb = first\n", "first"),
        ("user/.gitconfig", "[include]\npath = ~/later\n", "first"),
        ("user/later", "[a]\nb = later\n", "later"),
        ("repo/.git/HEAD", "ref: refs/heads/other\n", "branch"),
    ]:
        write(tmp_path, {name: text})
        assert config.of(plain).get("a.b") == value
