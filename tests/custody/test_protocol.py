"""The actor's messages, on both backends."""

import subprocess
import sys

import anyio
import pytest
from msgspec.structs import replace

from jumar_schemas.channels.coordinator_custody import InspectCustody, Preserve, Publish, RetireCustody
from jumar_schemas.channels.host_custody import Baseline, CompareFiles, FindSave, Patch, Restored, Save, Violation
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Publication
from tests.support.custody import SIGNER, SOURCES, admit, custody, delivery
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio


async def refusal(call):
    with pytest.raises(Refused) as raised:
        await call
    return raised.value.code


async def test_each_changing_step_is_one_commit_on_the_published_branch(home, repo):
    index = (repo / ".git/index").read_bytes()
    async with delivery(home, repo) as run:
        baseline = run.savepoint
        write(run.root, {"src/a.py": "x = 1\n"})
        assert (await run.save(SOURCES, "First")).changed == ("src/a.py",)
        first = run.savepoint
        assert (await run.save(SOURCES, "Nothing")).savepoint == first
        write(run.root, {"src/new/b.py": "y = 1\n"})
        await run.save(SOURCES, "Second")
        assert git(run.root, "status", "--porcelain") == ""
        assert git(run.root, "rev-parse", "HEAD") == run.savepoint.head
        assert "-x = 0\n+x = 1\n" in await run.call(Patch, baseline, run.savepoint)
        assert await run.call(Patch, first, first) == ""
        published = await run.publish()
        await run.retire()
    assert published.publication == Publication("published", "refs/heads/jumar/d1", run.savepoint.head)
    assert git(repo, "log", "--format=%s %an", "jumar/d1").splitlines() == ["Second Test", "First Test", "Start Test"]
    assert (repo / ".git/index").read_bytes() == index
    assert (repo / "src/a.py").read_text() == "x = 0\n"
    assert (
        git(repo, "for-each-ref", "--format=%(refname)", "refs/jumar")
        == f"refs/jumar/d1/result/{run.savepoint.head[:12]}"
    )
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert list((home / "worktrees").iterdir()) == list((home / "custody").iterdir()) == []
    git(repo, "fsck", "--strict")


async def test_invariant_12_a_rejected_tree_is_kept_under_a_ref_that_outlives_retirement(home, repo):
    async with delivery(home, repo) as run:
        write(run.root, {"src/a.py": "x = 1\n", "README.md": "mine\n", "new/file": "new\n"})
        violation = await run.save(SOURCES)
        assert violation == Violation((await run.diff(SOURCES)).violation)
        assert "README.md, new/file." in violation.why
        assert "src/**" in violation.why
        restored = await run.restore("key")
        assert git(run.root, "status", "--porcelain") == ""
        write(run.root, {"later": "later\n"})
        assert await run.restore("key") == restored
        assert (run.root / "later").exists()
        preserved = await run.call(Preserve, run.savepoint)
        assert (await run.publish(success=False)).publication == Publication(
            "withheld", preserved.ref, preserved.commit
        )
        write(run.root, {"latest": "latest\n"})
        await run.retire()
    git(repo, "gc", "-q", "--prune=now")
    assert git(repo, "show", f"{restored.kept}:README.md") == "mine"
    assert git(repo, "show", f"{preserved.kept}:later") == "later"
    assert git(repo, "show", f"{preserved.kept}:latest") == "latest"
    assert git(repo, "branch", "--list", "jumar/*") == ""


async def test_invariant_5_a_save_is_keyed_by_attempt_and_replayed_by_a_new_owner(home, repo):
    manifest = admit(home, repo)
    async with custody(home, manifest) as run:
        baseline = run.savepoint
        capability = await run.grant(attempt="one")
        assert await run.call(FindSave, "one") is None
        write(run.root, {"src/a.py": "x = 1\n"})
        saved = await run.save()
    write(run.root, {"src/a.py": "x = 2\n"})
    async with custody(home, manifest) as run:
        assert run.savepoint == baseline
        assert await run.call(FindSave, "one") == await run.call(Save, capability, "Again") == saved
        run.savepoint = saved.savepoint
        await run.restore()
        assert (run.root / "src/a.py").read_text() == "x = 1\n"
        assert await run.restore() == Restored()


async def test_only_what_custody_granted_and_made_is_accepted(home, repo):
    async with delivery(home, repo) as run:
        granted = await run.grant(())
        assert granted.authority.access == "read"
        assert SIGNER.verifies(granted.authority, granted.signature)
        widened = replace(granted, authority=replace(granted.authority, scope=SOURCES))
        assert await refusal(run.call(Save, widened, "Step")) == "invalid_capability"
        other = replace(granted.authority, delivery="d2")
        assert (
            await refusal(run.call(Save, replace(granted, authority=other, signature=SIGNER.sign(other)), ""))
            == "invalid_capability"
        )
        assert await refusal(run.call(CompareFiles, replace(run.savepoint, head="0" * 40))) == "unknown_savepoint"
        assert await refusal(run.host.call(Baseline("d2", run.manifest))) == "correlation_mismatch"
        assert await refusal(run.host.call(Publish("d1", run.manifest, True))) == "wrong_channel"
        assert await refusal(run.call(Publish, True)) == "not_preserved"
        write(run.root, {"src/a.py": "x = 1\n"})
        assert "read-only" in (await run.save()).why


async def test_a_gate_that_changes_a_file_is_a_violation(home, repo):
    async with delivery(home, repo) as run:
        write(run.root, {"src/a.py": "x = 1\n"})
        before = await run.diff(SOURCES)
        assert (before.changed, before.violation) == (("src/a.py",), None)
        write(run.root, {"src/gate.py": ""})
        assert (await run.save(expect=before.files)).why.endswith("nothing: src/gate.py.")
        (run.root / "src/gate.py").unlink()
        assert (await run.save(expect=before.files)).savepoint.files == before.files


async def test_invariant_11_the_end_replays_and_retirement_takes_one_authorization(home, repo):
    manifest = admit(home, repo)
    async with custody(home, manifest) as run:
        assert await run.coordinator.call(InspectCustody("d1")) is None
        preserved = await run.call(Preserve, run.savepoint)
        published = await run.publish()
        assert published.publication == Publication("unchanged", preserved.ref, manifest.workspace.base)
        async with custody(home, manifest) as other, anyio.create_task_group() as tasks:
            tasks.start_soon(other.retire)
            retired = await run.retire()
        assert await run.retire() == retired
        assert await refusal(run.call(RetireCustody, "another")) == "wrong_authorization"
        assert await refusal(run.grant()) == "retired"
        assert await run.call(Preserve, None) == preserved
        assert await run.call(Publish, False) == await run.coordinator.call(InspectCustody("d1")) == published
    assert not run.root.exists()
    assert git(repo, "branch", "--list", "jumar/*") == ""


@pytest.mark.parametrize("has_files", [True, False])
async def test_a_delivery_with_no_workspace(home, has_files):
    async with delivery(home, None) as run:
        authority = (await run.grant()).authority
        scratch = home / "worktrees" / f"d1-{run.manifest.nonce[:6]}"
        assert (authority.access, authority.root, authority.scope) == ("none", str(scratch), ())
        assert not scratch.exists()
        assert await refusal(run.call(Baseline)) == "no_workspace"
        if has_files:
            write(scratch, {"note": ""})
        await run.retire()
        assert not scratch.exists()
        assert await refusal(run.grant()) == "retired"


def test_importing_the_actor_loads_no_heavy_library():
    code = "import sys, jumar_actors.custody.actor, jumar.admission.workspace; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "jumar_actors.custody.actor" in loaded
    assert not {"dulwich", "psutil", "pathspec"} & set(loaded)
