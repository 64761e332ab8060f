import base64
import shutil
import subprocess

import anyio
import pytest

from jumar_actors.custody import patches
from tests.support.history import admit, on_terminal, run
from tests.support.repos import git, make_repo, write

ODD = r"""
printf '\0\1\2' > picture.bin; printf 'caf\351\r\n' > latin.txt; printf 'no end' > 'with space "and" é'
printf x > "$(printf 'new\nline')"; printf 'diff --git a/x b/x\n\033]0;title\007\033[31mred\n' > trap.txt
mv README.md READ.md; rm src/a.py; ln -s elsewhere src/a.py; chmod +x .gitignore; : > empty
"""
LOOP = """
steps:
  work: {role: engineer, prompt: p, commit: false, max_visits: 2, on: {exhausted: last}, next: work}
  last: {run: echo z > z, write: [z], on: {failure: never}, next: success}
  never: {end: failure}
"""
REPLIES = """
work:
  - {write: {src/b: "one\\n", outside: "no\\n"}, result: {summary: s}}
  - {write: {src/b: "one\\n"}, result: {summary: s}}
  - {write: {src/b: "one\\ntwo\\n"}, result: {summary: s}}
"""


def apply(repo, patch):
    """The tree that the patch makes of the checked-out one."""
    subprocess.run(["git", "-C", repo, "apply", "--index"], input=patch, check=True, capture_output=True)
    tree = git(repo, "write-tree")
    git(repo, "reset", "-q", "--hard")
    return tree


def paths(shell, *arguments):
    return [file["path"] for file in shell.json("diff", "d", *arguments)["files"]]


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
def test_git_applies_the_patch_whatever_the_files_and_the_users_settings(lab, shell, hash):
    repo = make_repo(
        lab.folder / hash, {"README.md": "# Sample\n", "src/a.py": "x\n", ".gitignore": ""}, f"--object-format={hash}"
    )
    for setting in ("diff.noprefix=true", "color.ui=always", "diff.external=false", "diff.context=0"):
        git(repo, "config", *setting.split("="))
    lab.given("files: [odd.sh]\nsteps: {odd: {run: 'sh $JUMAR_PACKAGE/odd.sh', write: ['**'], next: success}}")
    write(lab.package, {"odd.sh": ODD})
    assert run(lab, id="done", repo=repo).status == "success"
    patch = shell.raw("diff", "d")
    assert apply(repo, patch) == git(repo, "rev-parse", "jumar/done^{tree}")
    told = shell.json("diff", "d")
    assert base64.b64decode(told["patch_base64"]) == patch
    files = {file.pop("path"): tuple(file.values()) for file in told["files"]}
    assert (files["picture.bin"], files["new\nline"]) == ((None, "added", None, None), (None, "added", 1, 0))
    assert (files["READ.md"], files["src/a.py"]) == (("README.md", "renamed", 0, 0), (None, "modified", 1, 1))
    stat = shell("diff", "d", "--stat")
    assert (len(stat.splitlines()), "README.md -> READ.md" in stat) == (len(files) + 1, True)
    if hash == "sha1":
        shown = on_terminal("diff", "d")
        assert b"\x1b[32m+\\x1b]0;title\\x07\\x1b[31mred" in shown and b"caf\\xe9\\r" in shown
        assert b"\x07" not in shown and b"GIT binary patch" not in shown


def test_a_step_has_all_its_visits_and_an_attempt_is_there_after_a_rollback_and_a_gc(lab, shell, monkeypatch):
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    run(lab.given(LOOP, REPLIES))
    git(lab.repo, "gc", "-q", "--prune=now")
    assert (paths(shell), paths(shell, "--step", "last")) == (["src/b", "z"], ["z"])
    tree = apply(lab.repo, shell.raw("diff", "d", "--step", "work"))
    assert git(lab.repo, "show", f"{tree}:src/b") == "one\ntwo"
    assert shell.errors == "Rolled back: jumar diff d --step work --attempt 1\n"
    tree = apply(lab.repo, shell.raw("diff", "d", "--step", "work", "--attempt", 1))
    assert (git(lab.repo, "show", f"{tree}:outside"), lab.kept()[0] in shell.errors) == ("no", True)
    assert shell("diff", "d", "--step", "work", "--attempt", 3).endswith(" one\n+two\n")
    assert (shell("diff", "d", "--step", "never"), shell.errors) == ("", "No file changed.\nnever has not run.\n")
    assert "It has: 1, 2, 3." in shell.refusal("diff", "d", "--step", "work", "--attempt", 4)["message"]
    assert "Did you mean 'work'" in shell.refusal("diff", "d", "--step", "wrok")["message"]
    assert "needs --step" in shell.refusal("diff", "d", "--attempt", 1)["message"]
    git(lab.repo, "update-ref", "-d", lab.kept()[0])
    assert shell.refusal("diff", "d", "--step", "work", "--attempt", 1)["code"] == "files_missing"
    lab.repo.rename(lab.folder / "moved")
    assert shell.refusal("diff", "d")["code"] == "repository_missing"
    assert "outside the write scope" in shell("logs", "d")


def test_in_place_it_leaves_out_what_was_uncommitted_before_and_never_touches_the_index(lab, shell):
    write(lab.repo, {"src/a.py": "mine\n", "notes": "mine\n"})
    lab.given(
        """
        scratch: [tmp/]
        steps:
          one: {run: echo 1 >> src/a.py, write: [src/a.py], next: two}
          two: {role: engineer, prompt: p, ask: true, next: success}
        """,
        "two: [{write: {src/b: b, tmp/x: x, x.log: x}, ask: Why, result: {summary: s}}]",
    )
    run(lab, in_place=True)
    index = (lab.repo / ".git/index").read_bytes()
    assert shell("diff", "d").endswith(" mine\n+1\n")
    assert shell.errors == "Not yet committed: jumar diff d --step two --attempt 1\n"
    assert paths(shell, "--step", "two", "--attempt", 1) == ["src/b"]
    assert (lab.repo / ".git/index").read_bytes() == index


def test_it_says_why_there_is_nothing_to_show(lab, shell):
    lab.given("steps: {work: {role: engineer, prompt: p, ask: true, next: success}}", "work: [{ask: Why, result: {}}]")
    admit(lab, id="new")
    assert (shell("diff", "new"), shell.errors) == ("", "No file changed.\n")
    run(lab, id="bare", repo=None)
    assert (shell("diff", "bare"), "has no repository" in shell.errors) == ("", True)
    shutil.rmtree(run(lab).worktree)
    assert "is gone" in shell.json("diff", "d", "--step", "work", "--attempt", 1)["notes"][0]


def test_a_step_inside_one_of_the_same_name_is_not_shown_twice(lab, shell):
    inner = "steps: {make: {run: echo b > src/b, write: [src/b], next: success}}"
    run(lab.given("steps: {make: {workflow: inner.yaml, next: success}}", files={"inner.yaml": inner}))
    assert paths(shell, "--step", "make") == paths(shell, "--step", "make/make") == ["src/b"]


def test_a_page_gets_a_bounded_patch_and_still_every_files_counts(lab):
    run(lab.given("steps: {big: {run: 'seq 9999 > a; echo b > b; echo c > c', write: ['*'], next: success}}"))

    async def read(limit):
        async with lab.open() as system:
            return await system.history.diff("d", limit=limit)

    cut, whole = anyio.run(read, 1000), anyio.run(read, 1 << 20)
    assert (cut.is_cut, whole.is_cut, 900 < len(cut.patch) <= 1000) == (True, False, True)
    assert [(file.added, file.patch[-1:]) for file in cut.files] == [(9999, "\n"), (1, ""), (1, "")]
    assert "".join(file.patch for file in whole.files).encode() == whole.patch
    shared = anyio.run(read, 20_000)
    assert [(file.is_cut, file.patch[-3:]) for file in shared.files[1:]] == [(False, "+b\n"), (False, "+c\n")]
    assert shared.files[0].is_cut and len(shared.patch) <= 20_000


@pytest.mark.parametrize("size", [1, 5, 13, 1000])
def test_a_patch_is_parted_alike_wherever_its_chunks_end(size):
    patch = b"diff --git a b\n+diff --git c d\ndiff --git e f\n" + b"+x\n" * 99 + b"diff --git g h\n+y\n"
    chunks = [patch[start : start + size] for start in range(0, len(patch), size)]
    assert patches.bounded(chunks, len(patch)) == patches.whole(patch)
