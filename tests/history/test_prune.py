import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

import jumar
from jumar.admission.records import Records
from jumar_actors.coordinator.ledger import Ledger
from jumar_schemas.channels.records import Erase, RemoveRemains
from tests.support.history import STORES, admit, run, traces
from tests.support.lab import Lab, refusal
from tests.support.repos import git, write

ENDS = "steps: {only: {end: success}}"
WAITS = "steps: {ok: {wait: Go, result: string, next: success}}"
MESSY = """
steps:
  work: {role: engineer, prompt: p, commit: false, next: nest}
  nest: {run: "git init -q src/inner; echo x > src/inner/x", write: ["src/**"], next: ok}
  ok: {wait: Go, result: string, next: success}
"""
REPLIES = "work: [{write: {outside: x}, result: {summary: s}}, {write: {src/b: b}, result: {summary: s}}]"
DIES_AFTER_WRITES = """
import os, signal, sys
from jumar.cli.main import run
from jumar_actors.storage.store import Store

write, left = Store.write, iter(range(int(sys.argv[1]) - 1))

async def write_and_die(self, *statements):
    changed = await write(self, *statements)
    if next(left, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return changed

Store.write = write_and_die
sys.exit(run(sys.argv[2:]))
"""


async def answer(request):
    return "yes"


def private_refs(lab):
    return git(lab.repo, "for-each-ref", "--format=%(refname)", "refs/jumar").split()


def resources(lab):
    return lab.rows("admission", "SELECT count(*) FROM resources")[0][0]


def pruned(report):
    return [each["delivery"] for each in report["deliveries"]]


def test_it_leaves_the_branch_and_nothing_else_and_a_dry_run_says_so_first(lab, shell):
    run(lab.given(MESSY, REPLIES), id="messy", on_wait=answer)
    before, tip = (traces(lab, "messy"), private_refs(lab)), git(lab.repo, "rev-parse", "jumar/messy")
    assert {trace.partition(".")[0] for trace in before[0]} == set(STORES)
    assert "jumar prune --older-than 30d" in shell.refusal("prune")["message"]
    preview = shell("prune", "--dry-run")
    assert all(part in preview for part in ("rolled back", "/kept/messy-", "Would delete 1 Delivery", "prune --all"))
    planned = shell.json("prune", "messy", "--dry-run")
    assert (traces(lab, "messy"), private_refs(lab)) == before
    assert planned["deliveries"][0]["remains"]["refs"] == before[1] and planned["size"] > 20_000
    assert shell.json("prune", "messy") == planned | {"dry_run": False}
    assert (traces(lab, "messy"), private_refs(lab), resources(lab)) == ([], [], 0)
    assert list(lab.home.rglob("*messy*")) == []
    git(lab.repo, "gc", "-q", "--prune=now")
    assert (git(lab.repo, "rev-parse", "jumar/messy"), lab.file("src/b", "jumar/messy")) == (tip, "b")
    assert shell.refusal("status", "messy")["code"] == "unknown_delivery"
    assert shell("prune", "--all") == "Nothing to delete.\n"


def test_it_takes_only_what_has_settled_and_was_chosen(lab, shell):
    for id, end in (("good", "success"), ("bad", "failure"), ("short", "incomplete")):
        run(lab.given(f"steps: {{only: {{end: {end}}}}}"), id=id, repo=None)
    admit(lab.given(WAITS), id="fresh", repo=None)
    run(lab, id="asks", repo=None)
    run(lab, id="late", repo=None, on_wait=answer)
    # All were admitted long ago, and one has only just ended.
    lab.rows("admission", "UPDATE manifests SET admitted_ms = 1000")
    lab.rows("host", "UPDATE facts SET at = 2 WHERE delivery != 'late'")
    for arguments in (["good", "asks"], ["fresh", "--force"], ["--status", "interrupted"]):
        assert shell.refusal("prune", *arguments)["code"] == "not_settled"
    for arguments in (["--status", ""], ["--repo", ""], ["--older-than", ""], ["--older-than", "30"], ["--works"]):
        assert shell.refusal("prune", *arguments)["code"] == "invalid_argument"
    assert shell.refusal("prune", "")["code"] == "unknown_delivery"
    assert pruned(shell.json("prune", "--repo", ".")) == pruned(shell.json("prune", "--workflow", "other")) == []
    assert pruned(shell.json("prune", "--status", "failure")) == ["bad"]
    assert pruned(shell.json("prune", "--older-than", "30d")) == ["good", "short"]
    assert pruned(shell.json("prune", "--older-than", "0s", "--force")) == ["late"]
    assert (shell.listed(), resources(lab)) == (["asks", "fresh"], 1)
    assert anyio.run(lambda: lab.resume("yes", id="asks")).status == "success"


def test_the_same_command_twice_never_takes_a_longer_id(lab, shell):
    for id in ("fix-1", "fix-12"):
        run(lab.given(ENDS), id=id, repo=None)
    assert pruned(shell.json("prune", "fix-1")) == ["fix-1"]
    refused = shell.refusal("prune", "fix-1")
    assert (refused["code"], refused["message"].endswith("jumar prune fix-12")) == ("unknown_delivery", True)
    assert shell.listed() == ["fix-12"]


@pytest.mark.parametrize("writes", range(1, 8))
@pytest.mark.slow
def test_killed_after_any_write_it_leaves_nothing_to_run_and_the_next_prune_finishes(lab, shell, writes):
    lab.given(f"steps: {{work: {{run: '{lab.effect}', next: success}}}}")
    run(lab, id="gone")
    activation = admit(lab, id="gone")
    victim = subprocess.run([sys.executable, "-c", DIES_AFTER_WRITES, str(writes), "prune", "--all"], check=False)
    assert victim.returncode == -signal.SIGKILL

    async def execute():
        async with lab.open() as system:
            assert not any((await system.history.counts()).values())
            return await refusal(system.runner.execute(activation))

    assert (anyio.run(execute).code, shell.listed()) == ("unknown_delivery", [])
    if is_half_done := bool(traces(lab, "gone")):
        assert "jumar prune" in shell.refusal("resume", "gone")["message"]
        assert "jumar prune" in shell.refusal(*lab.run_arguments("gone"))["message"]
    assert is_half_done == (writes < 7)
    shell("prune", *[["--all"], ["gone"], []][writes % 7 % 3])
    assert (traces(lab, "gone"), private_refs(lab), resources(lab), lab.effects()) == ([], [], 0, ["work"])


@pytest.mark.anyio
async def test_an_activation_that_outlives_its_prune_never_runs_again(lab, monkeypatch):
    lab.given(f"steps: {{work: {{run: '{lab.effect}', next: success}}}}")
    claim = Ledger.claim
    async with lab.open() as system:
        execute, stale = system.runner.execute, await lab.admit(system, repo=None)
        await execute(stale)

        async def prune_and_claim(ledger, delivery):
            await system.prune(all=True)
            return await claim(ledger, delivery)

        with monkeypatch.context() as patch:
            patch.setattr(Ledger, "claim", prune_and_claim)
            assert (await refusal(execute(stale))).code == "unknown_delivery"
        assert traces(lab, "d") == []
        new = await lab.admit(system, repo=None)
        assert "a new one is now d" in (await refusal(execute(stale))).message
        assert (lab.effects(), (await execute(new)).status) == (["work"], "success")
        assert (await refusal(execute(stale))).code == "unknown_delivery"


@pytest.mark.anyio
async def test_an_admission_that_a_prune_overtakes_stores_its_resources_again(lab, monkeypatch):
    lab.given(
        "files: [x.sh]\nsteps: {work: {role: reviewer, prompt: p, gates: ['sh $JUMAR_PACKAGE/x.sh'], next: success}}",
        "work: [{result: {summary: s}}]",
        {"x.sh": "true"},
    )
    await lab.run(id="old", repo=None)
    add = Records.add
    async with lab.open() as other:

        async def prune_and_add(records, *arguments):
            await other.prune(all=True)
            return await add(records, *arguments)

        monkeypatch.setattr(Records, "add", prune_and_add)
        async with lab.open() as system:
            await lab.admit(system, repo=None)
        await other.prune(all=True)
    assert (traces(lab, "old"), resources(lab), (await lab.resume()).status) == ([], 3, "success")


@pytest.mark.anyio
@pytest.mark.slow
async def test_a_fork_runs_after_its_source_is_pruned_and_collected(lab):
    await lab.given(MESSY, REPLIES).run()
    await lab.cancel()
    async with lab.open() as system:
        await system.fork("d", "nest", id="f")
        assert [each.delivery for each in (await system.prune(all=True)).deliveries] == ["d"]
    git(lab.repo, "gc", "-q", "--prune=now")
    report = await lab.resume(id="f", on_wait=answer)
    assert (report.path, lab.file("src/b", "jumar/f")) == (["work", "nest", "ok"], "b")
    async with lab.open() as system:
        await system.prune(all=True)
    assert (private_refs(lab), resources(lab)) == ([], 0)


@pytest.mark.anyio
async def test_an_owner_erases_nothing_that_it_has_not_retired(lab):
    await lab.given(MESSY, REPLIES).run()
    before = traces(lab, "d"), private_refs(lab)
    async with lab.open() as system:
        owners = system.history._owners
        await owners.custody.call(RemoveRemains("d", system.history.activation("d").manifest))
        for owner in (owners.coordinator, owners.host, owners.invocation, owners.custody):
            await owner.call(Erase("", ("d",)))
    assert ((traces(lab, "d"), private_refs(lab)), (await lab.resume("yes")).status) == (before, "success")


def test_it_warns_of_a_result_on_no_branch_and_spares_the_same_id_in_another_home(lab, shell):
    fails = "steps: {work: {role: engineer, prompt: p, next: failure}}"
    run(Lab(lab.folder, lab.folder / "other-home", lab.repo, "native").given(fails, REPLIES.replace(": b", ": c")))
    theirs = private_refs(lab)
    commit = run(lab.given(fails, REPLIES), in_place=True).publication.commit
    assert f"on no branch. To keep it: git branch NAME {commit[:12]}" in shell("prune", "d", "--dry-run", "--force")
    git(lab.repo, "tag", "saved", commit)
    assert "no branch" not in shell("prune", "d", "--force")
    assert (private_refs(lab), len(theirs), (lab.repo / "src/b").read_text()) == (theirs, 2, "b")


def test_a_repository_that_is_gone_is_named_and_the_only_copy_of_files_needs_force(lab, shell):
    run(lab.given(ENDS), id="ended")
    worktree = Path(run(lab.given(WAITS), id="left").worktree)
    lab.repo.rename(lab.folder / "moved")
    anyio.run(lab.cancel, "left")
    told = shell("prune", "--repo", lab.repo)
    assert "If it has moved, refs/jumar/ended/ stays in it" in told and f"left stays.\n  {worktree} holds" in told
    assert (shell.listed(), worktree.exists()) == (["left"], True)
    (lab.folder / "moved").rename(lab.repo)
    shell("prune", "left", "--force")
    assert (shell.listed(), worktree.exists(), len(git(lab.repo, "worktree", "list").splitlines())) == ([], False, 1)
    assert [ref for ref in private_refs(lab) if "/left/" in ref] == []


def test_a_ref_that_git_cannot_delete_holds_up_that_delivery_alone(lab, shell):
    ref = run(lab.given(ENDS), id="stuck").publication.ref
    run(lab, id="free")
    write(lab.repo / ".git", {f"{ref}.lock": ""})
    report = shell.json("prune", "--all")
    assert (pruned(report), "finish with: jumar prune" in report["spared"][0]["why"]) == (["free"], True)
    (lab.repo / ".git" / f"{ref}.lock").unlink()
    assert shell("prune").split()[:3] == ["stuck", "half", "pruned"]
    assert private_refs(lab) == []


def test_an_open_work_keeps_its_delivery_and_a_closed_one_goes_only_when_asked(lab, shell):
    async def prepare():
        async with lab.given(WAITS).open() as system:
            await lab.admit(system, repo=None)
            for work in ("goal", "busy"):
                await system.work.create("Mend it", id=work)
            await system.work.start("goal", "delivery", {"id": "d"})
            await system.work.start("goal", "subprocess", {"argv": ["echo", "output"]})
            await system.runner.cancel("d")
            await lab.admit(system, id="live", repo=None)
            await system.work.attach("busy", "delivery", {"id": "live"})
            await system.work.close("busy")

    anyio.run(prepare)
    told = shell("prune", "--all", "--works")
    assert "d stays.\n  It is an Execution of the open Work goal" in told and "busy.1 has not ended" in told
    shell("work", "close", "goal")
    assert pruned(shell.json("prune", "--all")) == ["d"]
    assert shell.json("work", "show", "goal")["executions"][0]["projection"]["outcome"] == "cancelled"
    assert shell.json("prune", "--works", "--older-than", "1h")["works"] == []
    assert "Would delete 1 Work" in shell("prune", "--works", "--all", "--dry-run")
    (folder,) = lab.home.glob("work/subprocess/*")
    assert shell.json("prune", "--works", "--all")["works"][0]["folders"] == [str(folder)]
    assert (folder.exists(), lab.rows("work", "SELECT DISTINCT work FROM facts")) == (False, [("busy",)])


@pytest.mark.anyio
async def test_the_stores_shrink_on_disk_while_another_runner_has_them_open(lab):
    def size():
        return sum(path.stat().st_size for files in ("host.db*", "output/*/*") for path in lab.home.glob(files))

    lab.given("steps: {work: {run: 'head -c 30000 /dev/urandom | od -x', max_visits: 20, next: work}}")
    async with jumar.open(jumar.Config(home=lab.home, engine="native")) as system, lab.open() as system:
        await system.runner.execute(await lab.admit(system, repo=None))
        waiting = await lab.given(WAITS).admit(system, id="asks", repo=None)
        await system.runner.execute(waiting)
        before, report = size(), await system.prune(all=True)
        assert size() < 150_000 < 1_200_000 < report.size < before
        await system.answer("asks", "yes")
        assert (await system.runner.execute(waiting)).status == "success"
