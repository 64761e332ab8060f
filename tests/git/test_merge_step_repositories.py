"""The `merge` step in repositories with submodules, Git LFS, missing objects or moved folders."""

import shutil
import subprocess

import pytest

from tests.support.lab import once
from tests.support.programs import require
from tests.support.repos import git, make_repo, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow, once, pytest.mark.parametrize("anyio_backend", ["asyncio"])]


def commit(repo, line, on="main"):
    """A new branch starts at the commit tagged `start`."""
    git(repo, "switch", "-q", *(["main"] if on == "main" else ["-c", on, "start"]))
    subprocess.run(f"{line}; git commit -qm Change", shell=True, cwd=repo, check=True, capture_output=True)
    git(repo, "switch", "-q", "main")


def merging(lab, resolve, ref="other"):
    lab.given(f"""
        steps:
          sync: {{merge: {{ref: {ref}}}, next: idle}}
          idle: {{run: "true", write: ["**"], next: still}}
          still: {{merge: {{ref: {ref}}}, next: resolve}}
          resolve: {{run: '{resolve}', write: ["**"], next: success}}
    """)


async def test_a_submodule_follows_the_merge_and_one_with_a_conflict_waits(lab):
    library = make_repo(lab.folder / "library", {"v": "0\n"})
    git(library, "tag", "start")
    commit(library, "echo 1 > v; git add v", on="one")
    commit(library, "echo 2 > v; git add v", on="two")
    one, two = git(library, "rev-parse", "one", "two").split()
    for name in ("moved", "torn"):
        git(lab.repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, name)
    commit(lab.repo, "true")
    git(lab.repo, "tag", "start")
    link = "git update-index --cacheinfo 160000,{},{}".format
    commit(lab.repo, f"{link(one, 'moved')}; {link(one, 'torn')}", on="other")
    commit(lab.repo, link(two, "torn"))
    merging(lab, f"cat moved/v torn/v; {link(one, 'torn')}")
    report = await lab.run()
    assert (report.results["still"]["conflicts"], report.results["resolve"]["output"].split()) == (["torn"], ["1", "2"])
    assert git(lab.repo, "rev-parse", "jumar/d:moved", "jumar/d:torn").split() == [one, one]
    assert git(lab.repo, "rev-parse", "jumar/d^2") == git(lab.repo, "rev-parse", "other")


async def test_large_files_arrive_whole_and_a_pointer_gets_no_markers(lab):
    require(shutil.which("git-lfs"), "git-lfs")
    git(lab.repo, "lfs", "install", "--local")
    commit(lab.repo, "git lfs track '*.big'; echo 0 > a.big; git add -A")
    git(lab.repo, "tag", "start")
    commit(lab.repo, "echo theirs > a.big; echo new > b.big; git add -A", on="other")
    commit(lab.repo, "echo ours > a.big; git add -A")
    merging(lab, "cat a.big b.big; git checkout -q --theirs a.big")
    report = await lab.run()
    assert report.results["still"]["conflicts"] == ["a.big"]
    assert report.results["resolve"]["output"].split() == ["ours", "new"]
    assert git(lab.repo, "diff", "other", "jumar/d") == ""


@pytest.mark.parametrize("option", ["--filter=blob:none", "--depth=2"])
async def test_a_clone_that_lacks_objects_merges_a_remote_tracking_branch(lab, option):
    commit(lab.repo, "seq 9 > src/a.py; git add -A")
    git(lab.repo, "tag", "start")
    commit(lab.repo, "sed -i 1d src/a.py; echo t > theirs; git add -A", on="other")
    commit(lab.repo, "sed -i 9d src/a.py; git add -A")
    git(lab.repo, "config", "uploadpack.allowFilter", "true")
    git(lab.folder, "clone", "-q", option, "--no-single-branch", lab.repo.as_uri(), "clone")
    merging(lab, "cat src/a.py theirs", "origin/other")
    report = await lab.run(repo=lab.folder / "clone")
    assert (report.status, "".join(report.results["resolve"]["output"].split())) == ("success", "2345678t")


async def test_a_new_file_in_a_folder_that_was_split_up_is_a_conflict(lab):
    write(lab.repo, {"old/a": "a\n", "old/b": "b\n"})
    commit(lab.repo, "git add -A")
    git(lab.repo, "tag", "start")
    commit(lab.repo, "mkdir x y; git mv old/a x; git mv old/b y", on="other")
    commit(lab.repo, "echo c > old/c; git add -A")
    merging(lab, "mv old/c x")
    report = await lab.run()
    assert (report.status, report.results["still"]["conflicts"]) == ("success", ["old/c"])


async def test_a_history_with_nothing_in_common_is_refused(lab):
    git(lab.repo, "branch", "other", git(lab.repo, "commit-tree", "-m", "Root", "HEAD^{tree}"))
    merging(lab, "true")
    assert "other has no history in common" in (await lab.run()).error.message
