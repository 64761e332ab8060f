"""The files, commits and worktree of a fork."""

import pytest

from tests.support.forks import collect_garbage, footprint, fork
from tests.support.lab import refusal
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio

UNCOMMITTED = """
setup: ["echo set up > setup.log"]
steps:
  first: {run: echo first > src/a.py, write: ["src/**"], commit: First, next: save}
  save: {run: "echo saved > src/b.py; chmod +x src/b.py; rm README.md", write: ["**"], commit: false, next: look}
  look: {run: "git log -1 --format=%s; git status --short; cat src/b.py setup.log .env; test -x src/b.py", next: last}
  last: {run: echo last > src/b.py, write: ["src/**"], commit: Last, next: success}
"""


async def test_saved_files_outlive_the_source_and_stay_uncommitted_beside_setup_and_copies(lab):
    write(lab.repo, {".env": "KEY\n"})
    before = await lab.given(UNCOMMITTED).run(copy=[".env"])
    collect_garbage(lab.repo)
    report = await fork(lab, "look")
    seen = "First\nD  README.md\nA  src/b.py\nsaved\nset up\nKEY\n"
    assert (before.results["look"]["output"], report.results["look"]["output"]) == (seen, seen)
    assert (lab.subjects("jumar/f"), lab.changed("jumar/f")) == (["First", "Last"], lab.changed())
    assert lab.kept("f") == []


async def test_a_fork_that_changes_nothing_more_publishes_what_it_inherited_on_its_own_branch(lab):
    lab.given("steps: {edit: {run: echo 1 > src/a.py, write: [src/a.py], next: ok}, ok: {run: ':', next: success}}")
    before = await lab.run(publish="feature")
    publication = (await fork(lab, "ok")).publication
    assert (publication.state, publication.ref) == ("published", "refs/heads/jumar/f")
    assert publication.commit == before.publication.commit
    assert any("leaves feature alone" in event.text for event in lab.events)


async def test_a_fork_of_a_run_in_place_has_the_uncommitted_changes_of_then_and_leaves_the_user_alone(lab):
    write(lab.repo, {"mine.txt": "then\n"})
    lab.given(
        """
        outputs: {diff: "{{ delivery.diff }}"}
        steps:
          edit: {run: cat mine.txt > src/a.py, write: [src/a.py], commit: Edit, next: look}
          look: {run: cat mine.txt src/a.py, next: success}
        """
    )
    before = await lab.run(in_place=True)
    write(lab.repo, {"mine.txt": "now\n", "src/a.py": "now\n"})
    for step in ("look", "edit"):
        report = await fork(lab, step, id=step)
        assert (report.results, report.outputs) == (before.results, before.outputs)
        assert lab.subjects(f"jumar/{step}") == lab.subjects()
    assert ("+then" in before.outputs["diff"], "mine.txt" in before.outputs["diff"]) == (True, False)
    assert (lab.repo / "src/a.py").read_text() == "now\n"
    notices = [event.text for event in lab.events if event.kind == "notice" and event.delivery == "look"]
    assert [notice[:14] for notice in notices] == ["Forked from d,", "d ran in place"]


async def test_what_an_interrupted_step_had_written_stays_with_the_source(lab):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          one: {{run: echo one > src/a.py, write: [src/a.py], next: two}}
          two: {{run: 'echo two >> src/a.py; {latch.hold_once}', write: [src/a.py], next: success}}
        """
    )
    await lab.interrupt_at(latch)
    assert ((await fork(lab, "two")).status, lab.file("src/a.py", "jumar/f")) == ("success", "one\ntwo")
    async with lab.open() as system:
        assert (await system.runner.inspect("d")).status == "interrupted"


async def test_a_fork_that_has_not_begun_already_has_its_past_and_keeps_it_when_cancelled(lab):
    write(lab.repo, {".env": ""})
    await lab.given(UNCOMMITTED).run(copy=[".env"])
    async with lab.open() as system:
        await system.fork("d", "last", id="f")
        ready = await system.runner.inspect("f")
        await system.fork("f", "look", id="g")
        cancelled = await system.runner.cancel("f")
    assert (ready.status, ready.path, cancelled.path) == ("ready", ["first", "save", "look"], ready.path)
    assert (lab.file("src/b.py", cancelled.publication.ref), lab.kept("f")) == ("saved", [])
    assert (await lab.resume(id="g")).status == "success"


async def test_a_source_that_never_began_forks_from_its_base(lab):
    lab.given("steps: {look: {run: cat src/a.py, next: success}}")
    async with lab.open() as system:
        await lab.admit(system)
    report = await fork(lab, "look")
    assert (report.results["look"]["output"], report.publication.state) == ("x = 0\n", "unchanged")


async def test_a_worktree_that_cannot_be_made_or_files_that_are_gone_leave_nothing_behind(lab):
    await lab.given("steps: {a: {run: echo > src/b, write: [src/b], next: b}, b: {run: 'false', next: success}}").run()
    before = footprint(lab)
    write(lab.repo, {".git/info/attributes": "* filter=broken\n"})
    git(lab.repo, "config", "filter.broken.smudge", "false")
    git(lab.repo, "config", "filter.broken.required", "true")
    assert "broken" in (await refusal(fork(lab, "b"))).message
    assert footprint(lab) == before

    for ref in git(lab.repo, "for-each-ref", "--format=%(refname)", "refs/jumar").split():
        git(lab.repo, "update-ref", "-d", ref)
    collect_garbage(lab.repo)
    assert (await refusal(fork(lab, "b"))).code == "files_missing"
    lab.repo.rename(lab.folder / "moved")
    assert (await refusal(fork(lab, "b"))).code == "repository_missing"
