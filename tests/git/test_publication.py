"""Publication is a compare-and-swap."""

import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from jumar_actors.git.repository import Repository
from jumar_actors.system.environment import Environment
from jumar_schemas.channels.coordinator_custody import InspectCustody, Preserve, Preserved
from jumar_schemas.errors import Refused, Uncertain
from jumar_schemas.reports import Publication
from tests.support.custody import delivery
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def target(repo):
    git(repo, "branch", "target")


async def step(run):
    write(run.root, {"src/a.py": "x = 1\n"})
    await run.save()


def move(repo, branch):
    git(
        repo,
        "update-ref",
        f"refs/heads/{branch}",
        git(repo, "commit-tree", "-p", branch, "-m", "On", f"{branch}^{{tree}}"),
    )


def rebase(repo):
    git(repo, "worktree", "add", "-q", repo.parent / "linked", "target")
    git(repo.parent / "linked", "-c", "sequence.editor=echo break >", "rebase", "-qi", "HEAD")


async def test_a_packed_branch_that_has_not_moved_advances(home, repo):
    async with delivery(home, repo, publish="target") as run:
        await step(run)
        git(repo, "pack-refs", "--all")
        assert (await run.publish()).publication == Publication("published", "refs/heads/target", run.savepoint.head)
        await run.retire()
    assert git(repo, "rev-parse", "target") == run.savepoint.head
    assert "savepoints" not in git(repo, "for-each-ref")


@pytest.mark.parametrize(
    ("publish", "meanwhile", "cause"),
    [
        ("target", lambda repo: move(repo, "target"), "has moved"),
        ("target", lambda repo: git(repo, "branch", "-D", "target"), "has moved"),
        ("target", lambda repo: git(repo, "switch", "-q", "target"), "is checked out in"),
        ("target", rebase, "linked, so"),
        (None, lambda repo: git(repo, "branch", "jumar/d1"), "already exists"),
        (None, lambda repo: git(repo, "branch", "jumar"), "while refs/heads/jumar exists"),
        (None, lambda repo: (git(repo, "branch", "jumar/d1/x"), git(repo, "pack-refs", "--all")), "jumar/d1/x exists"),
    ],
)
async def test_invariant_12_a_conflict_moves_no_branch_and_says_how_to_get_the_result(
    home, repo, publish, meanwhile, cause
):
    async with delivery(home, repo, publish=publish) as run:
        await step(run)
        meanwhile(repo)
        branches = git(repo, "for-each-ref", "refs/heads")
        published = await run.publish()
        await run.retire()
    assert published.publication.state == "conflict"
    assert cause in published.why
    assert git(repo, "for-each-ref", "refs/heads") == branches
    subprocess.run(shlex.split(published.why.partition("with: ")[2]), check=True, capture_output=True)
    assert (repo / "src/a.py").read_text() == "x = 1\n"


@pytest.mark.parametrize("success", [True, False])
async def test_invariant_11_an_unknown_publication_does_not_settle_and_a_swap_that_landed_is_found(
    home, repo, monkeypatch, success
):
    monkeypatch.setattr("jumar_actors.git.disk.LOCK_PATIENCE", 0)
    async with delivery(home, repo, publish="target") as run:
        await step(run)
        write(repo, {".git/refs/heads/target.lock": "somebody else's\n"})
        for _ in range(2):
            with pytest.raises(Uncertain, match=r"target\.lock") as raised:
                await run.publish()
        assert raised.value.code == "publication_uncertain"
        assert await run.coordinator.call(InspectCustody("d1")) is None
        (repo / ".git/refs/heads/target.lock").unlink()
        git(repo, "branch", "-f", "target", run.savepoint.head)
        move(repo, "target")
        assert (await run.publish(success)).publication.state == "published"


async def test_a_delivery_whose_repository_is_gone_can_be_given_up(home, repo):
    async with delivery(home, repo) as run:
        await step(run)
        repo.rename(repo.with_name("moved"))
        with pytest.raises(Refused, match=r"cancel\('d1'\)") as raised:
            await run.diff()
        assert raised.value.code == "repository_missing"
        with pytest.raises(Uncertain):
            await run.publish()
        assert (await run.publish(success=False)).publication == Publication("withheld", None, None)
        await run.retire()
        assert await run.call(Preserve, run.savepoint) == Preserved(None, None)
    assert (run.root / "src/a.py").read_text() == "x = 1\n"
    assert str(run.root) in run.notices
    assert not repo.exists()


async def test_a_result_is_published_once_its_repository_is_back(home, repo):
    async with delivery(home, repo) as run:
        await step(run)
        away = repo.rename(repo.with_name("moved"))
        with pytest.raises(Uncertain):
            await run.publish()
        away.rename(repo)
        assert (await run.publish()).publication.commit == git(repo, "rev-parse", "jumar/d1")


def test_no_swap_is_lost_while_refs_are_packed(repo):
    def advance(name):
        with closing(Repository(repo / ".git", Environment(()).for_child())) as repository:
            objects, refs, done = repository.objects, repository.refs, 0
            while done < 25:
                tip = refs.read("refs/heads/target")
                done += refs.swap("refs/heads/target", tip, objects.commit(objects.tree_of(tip), [tip], name))

    with ThreadPoolExecutor(3) as threads:
        writers = [threads.submit(advance, name) for name in "abc"]
        while not all(writer.done() for writer in writers):
            git(repo, "pack-refs", "--all")
    for writer in writers:
        writer.result()
    assert git(repo, "rev-list", "--count", "main..target") == "75"
