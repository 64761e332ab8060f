"""Branches and items that each write in a workspace of their own."""

import shutil

import anyio
import pytest

from jumar.cli.live.board import Board
from jumar_actors.host.worktree import Worktree
from jumar_schemas.events import Event
from tests.support.lab import once, refusal
from tests.support.repos import git, make_repo
from tests.support.sandbox import only_on_linux

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

RACE = """
    setup: ['mkdir -p build; echo "MINE=$PWD" >> "$JUMAR_ENV"']
    scratch: [build]
    steps:
      first: {run: echo 0 > src/first.py, write: [src/**], commit: false, next: tries}
      tries: {parallel: [one, two, bad], isolate: true, join: collect, next: judge}
      one: {role: engineer, prompt: p, gates: ['test "$MINE" = "$PWD" -a -f src/first.py -a ! -e src/two.py']}
      two: {run: echo 2 > src/two.py, write: [src/**], commit: Second way}
      bad: {role: engineer, prompt: p, attempts: 1, gates: [exit 1], required: false}
      judge:
        role: reviewer
        prompt: "{{ changes.one.diff }} {{ changes.two.files }} bad:{{ changes.bad.diff }}:"
        next: success
    outputs: {one: "{{ changes.one }}", two: "{{ changes.two.commit }}"}
"""
REPLIES = """
    one: [{write: {README.md: no}, result: {summary: A}}, {write: {src/one.py: "1\\n"}, result: {summary: First way}}]
    bad: [{write: {src/bad.py: "3\\n"}, result: {summary: C}}]
    judge: [{result: {summary: J}}]
"""


def folders(lab):
    return sorted(lab.home.glob("isolated/*"))


@pytest.mark.parametrize("in_place", [False, True])
async def test_branches_write_apart_and_texts_see_their_changes(lab, in_place):
    # In place the workflow's setup is for the isolated workspaces alone.
    report = await lab.given(RACE, REPLIES).run(in_place=in_place)
    assert report.status == "success", report.reason
    (prompt,) = lab.prompts("judge")
    assert "+++ b/src/one.py\n@@ -0,0 +1 @@\n+1\n" in prompt
    assert "src/two.py" in prompt
    assert "bad::" in prompt
    assert "first.py" not in prompt
    one, two = report.outputs["one"], report.outputs["two"]
    assert one["files"] == ["src/one.py"]
    assert lab.subjects(one["commit"]) == ["Earlier changes of d", "First way"]
    assert lab.subjects(two) == ["Earlier changes of d", "Second way"]
    assert lab.changed() == ["src/first.py"]
    assert not (lab.repo / "src/one.py").exists()
    assert folders(lab) == []
    git(lab.repo, "gc", "-q", "--prune=now")
    git(lab.repo, "fsck", "--strict")
    assert lab.file("src/one.py", one["commit"]) == "1"


@once
async def test_what_was_not_taken_stays_readable_until_a_prune_and_in_a_fork(lab):
    await lab.given(RACE, REPLIES).run()
    async with lab.open() as system:
        works = (await system.diff("d")).isolated
        assert [(each.name, each.outcome, each.changed, each.merged) for each in works] == [
            ("one", "finished", True, False),
            ("two", "finished", True, False),
            ("bad", "failed", True, False),
        ]
        for work in works:
            for diff in (await system.diff("d", key=work.key), await system.diff("d", step=work.name)):
                assert [file.path for file in diff.files] == [f"src/{work.name}.py"]
        assert [file.path for file in (await system.diff("d", step="one", attempt=1)).files] == ["README.md"]
        assert [file.path for file in (await system.diff("d")).files] == ["src/first.py"]
        visits = {each.name: each for each in (await system.logs("d")).visits}
        assert (visits["two"].commit, visits["tries"].changed_files) == (works[1].commit, False)
        assert (visits["bad"].outcome, visits["bad/setup"].outcome) == ("failure", "committed")
        assert visits["bad/setup"].parent == visits["bad"].parent
        events = [(each.kind, each.step) async for each in system.events("d")]
        assert {("committed", "one"), ("raised", "bad")} <= set(events)
        fork = await system.fork("d", "judge", id="f")
    hints = lab.cli("diff", "d", "--step", "tries", expect=0).stderr
    assert "Not merged: jumar diff d --step two\nFailed: jumar diff d --step bad" in hints
    lab.cli("prune", "d", "--force", expect=0)
    assert git(lab.repo, "for-each-ref", "refs/jumar/d") == ""
    git(lab.repo, "gc", "-q", "--prune=now")
    async with lab.open() as system:
        assert (await system.runner.execute(fork)).status == "success"
    assert "+++ b/src/one.py" in lab.prompts("judge", "f")[0]


ITEMS = """
    inputs: {parts: {array: string}}
    defaults: {parts: [a, b, c]}
    services: {web: {run: 'echo $WEB_PORT > .port; exec sleep 600', ready: test -s .port}}
    scratch: [.port]
    outputs: {files: "{{ changes.build | map(attribute='files') | list }}", ports: "{{ steps.build.items }}"}
    steps:
      build: {workflow: part.yaml, each: inputs.parts, isolate: true, max_concurrency: 2, next: success%s}
"""
PART = """
    outputs: {port: "{{ steps.write.output }}"}
    steps:
      write:
        run: 'test "$(cat .port)" = $WEB_PORT && echo $PART >> src/$PART && printf $WEB_PORT && %s'
        env: {PART: "{{ item }}"}
        write: [src/**]
        max_visits: 2
        next: check
      check: {wait: "{{ item }}", next: {approved: {true: success, false: write}}, on: {cancelled: tidy}}
      tidy: {run: 'test -f src/$PART && %s', env: {PART: "{{ item }}"}, next: cancelled}
"""


def given_items(lab, more=""):
    return lab.given(ITEMS % more, files={"part.yaml": PART % (lab.effect, lab.effect)})


def worktrees(lab):
    return sorted(lab.home.glob("isolated/*/*/d-*"))


async def answer(lab, report, prompt, approved):
    (request,) = (each.request for each in report.pending if each.prompt == prompt)
    return await lab.resume({"approved": approved}, request=request)


async def test_items_loop_and_ask_with_their_own_services_and_no_more_than_the_limit_are_on_disk(lab):
    report = await given_items(lab).run()
    assert ([each.prompt for each in report.pending], len(worktrees(lab))) == (["a", "b"], 2)
    async with lab.open() as system:
        diff = await system.diff("d", step="build[2]")
        assert ([file.path for file in diff.files], diff.isolated[0].outcome) == (["src/b"], "waiting")
        assert (await system.diff("d", step="write")).patch.count(b"diff --git") == 2
    report = await answer(lab, report, "b", False)
    assert ([each.prompt for each in report.pending], len(worktrees(lab))) == (["a", "b"], 2)
    report = await answer(lab, report, "b", True)
    assert ([each.prompt for each in report.pending], len(worktrees(lab))) == (["a", "c"], 2)
    report = await answer(lab, await answer(lab, report, "a", True), "c", True)
    assert (report.status, report.outputs["files"]) == ("success", [["src/a"], ["src/b"], ["src/c"]])
    assert report.outputs["ports"][0] != report.outputs["ports"][1]
    assert (lab.effects(), folders(lab), report.publication.state) == (["write"] * 4, [], "unchanged")


async def test_a_cancel_cleans_up_inside_each_workspace_and_keeps_its_work_and_a_persons_edit(lab):
    await given_items(lab).run()
    (worktrees(lab)[0] / "notes.txt").write_text("by hand\n")
    assert (await lab.cancel()).status == "intervention"  # as a clean-up step is to run on those files
    assert (await lab.resume({"recover": "restart"})).status == "cancelled"
    assert (lab.effects(), folders(lab)) == (["write", "write", "tidy", "tidy"], [])
    kept = git(lab.repo, "log", "-p", "--format=", "--glob=refs/jumar/d/isolated")
    assert {"+a", "+b", "+by hand"} <= set(kept.splitlines())
    assert "--force" in (done := lab.cli("prune", "d")).stdout + done.stderr
    assert git(lab.repo, "for-each-ref", "refs/jumar/d/isolated")


@once
async def test_an_edit_in_a_waiting_workspace_is_an_intervention_and_one_that_is_gone_is_made_again(lab):
    report = await given_items(lab).run(inputs={"parts": ["a"]})
    (worktree,) = worktrees(lab)
    (worktree / "src/a").write_text("mine\n")
    report = await answer(lab, report, "a", False)
    assert (report.status, str(worktree) in report.pending[0].prompt) == ("intervention", True)
    await lab.resume({"recover": "continue"})
    shutil.rmtree(worktree)
    assert "is gone" in (await lab.resume({"approved": True})).pending[0].prompt
    assert (await lab.resume({"recover": "restart"})).status == "success"
    (work,) = lab.read_history(lambda history: history.isolated("d"))
    assert lab.file("src/a", work.commit) == "mine\na"


@once
async def test_a_required_branch_that_fails_ends_its_waiting_sibling_and_nothing_is_lost(lab):
    lab.given(
        """
        steps:
          tries: {parallel: [asks, fails], isolate: true, join: collect, next: success}
          asks: {role: engineer, prompt: p, ask: true}
          fails: {run: 'true', gates: [exit 1]}
        """,
        "asks: [{write: {src/draft.py: half}, ask: Which way, result: {summary: A}}]",
    )
    report = await lab.run()
    assert (report.status, report.error.code, folders(lab)) == ("failure", "gate_failed", [])
    async with lab.open() as system:
        diff = await system.diff("d", step="asks")
    assert ([file.path for file in diff.files], diff.isolated[0].outcome) == (["src/draft.py"], "abandoned")


@once
async def test_a_timeout_stops_the_branches_and_removes_their_workspaces(lab):
    lab.given("""
        steps:
          tries: {parallel: [slow], isolate: true, join: collect, timeout: 1s, next: success}
          slow: {run: exec sleep 600}
    """)
    report = await lab.run()
    assert (report.status, report.error.code, folders(lab)) == ("failure", "timeout", [])


def test_a_branch_is_paused_with_its_files_and_is_told_a_message(lab):
    lab.given(
        """
        steps:
          tries: {parallel: [one, two], isolate: true, join: collect, next: success}
          one: {role: engineer, prompt: p}
          two: {role: engineer, prompt: p}
        outputs: {one: "{{ changes.one.files }}", two: "{{ changes.two.files }}"}
        """,
        """
        one: [{write: {src/one.py: x}, limit: 100h, result: {summary: A}}]
        two: [{write: {src/two.py: x}, result: {summary: B}}]
        """,
    )

    async def main():
        async with lab.open() as system:
            activation = await lab.admit(system)
            await system.tell("d", "Be brief", step="one")
            report = await system.runner.execute(activation)
        assert (report.status, report.error.code) == ("interrupted", "usage_limit")
        await anyio.sleep(101 * 3600)
        return await lab.resume()

    report = lab.virtually(main)
    assert report.outputs == {"one": ["src/one.py"], "two": ["src/two.py"]}
    attempts = lab.agent_attempts()
    told = lab.read_history(lambda history: history.transcripts("d", [each.key for each in attempts]))
    assert [any("Be brief" in entry.text for entry in each.entries) for each in told.values()] == [True, False]


@once
async def test_an_isolated_step_runs_inside_an_isolated_branch_with_artifacts_of_its_own(lab):
    inner = """
        outputs: {commit: "{{ changes.deep.commit }}", diff: "{{ changes.deep.diff }}"}
        steps:
          base: {run: echo base > src/base, write: [src/**], next: again}
          again: {parallel: [deep], isolate: true, join: collect, next: success}
          deep: {run: cat src/base > src/deep, write: [src/**]}
    """
    lab.given(
        """
        artifacts: {plan: {states: [done]}, notes: {states: [done]}}
        outputs: {deep: "{{ steps.outer }}", notes: "{{ artifacts.notes.text }}"}
        steps:
          plan: {run: [sh, -c, 'echo plan > "$0"', "{{ artifacts.plan.path }}"], produces: {plan: done}, next: tries}
          tries: {parallel: [noting, outer], isolate: true, join: collect, max_concurrency: 1, next: success}
          noting:
            run: [cp, "{{ artifacts.plan.path }}", "{{ artifacts.notes.path }}"]
            produces: {notes: done}
          outer: {workflow: inner.yaml, gates: [[test, "!", -e, "{{ artifacts.notes.path }}"]]}
        """,
        files={"inner.yaml": inner},
    )
    report = await lab.run()
    assert (report.status, report.outputs["notes"], folders(lab)) == ("success", "plan\n", [])
    assert report.outputs["deep"]["diff"].endswith("+base\n")
    git(lab.repo, "gc", "-q", "--prune=now")
    assert lab.changed(report.outputs["deep"]["commit"]) == ["src/base", "src/deep"]
    assert [each.name for each in lab.read_history(lambda it: it.isolated("d"))] == ["noting", "outer", "outer/deep"]


@once
@only_on_linux
async def test_a_branch_sees_no_file_object_or_ref_of_its_siblings(lab):
    """One has ended and one is waiting when it looks."""
    look = f"""
        git cat-file --batch-all-objects --batch | grep -ac 'sibling-secre[t]'
        git for-each-ref refs/jumar/d/isolated | wc -l
        grep -rl 'sibling-secre[t]' {lab.home}/isolated {lab.home}/packages/d/printed 2>/dev/null | wc -l
        for each in {lab.home}/isolated/*/*/held/refs/*/d/*/*/*/change; do cat $each 2>/dev/null; done | wc -l
        for each in {lab.home}/isolated/*/*/d-*; do touch $each/src/mine 2>/dev/null && echo wrote; done | wc -l
        git status --short
    """
    waits = """
        steps:
          a: {run: echo sibling-secret | tee src/a, write: [src/**], next: b}
          b: {wait: Go, next: success}
    """
    done = """
        steps:
          a: {run: echo sibling-secret | tee src/done, write: [src/**], next: b}
          b: {wait: Done, next: success}
    """
    lab.given(
        """
        files: [look.sh]
        steps:
          tries: {parallel: [done, waits, looks], isolate: true, join: collect, max_concurrency: 2, next: success}
          done: {workflow: done.yaml}
          waits: {workflow: waits.yaml}
          looks: {run: 'sh "$JUMAR_PACKAGE/look.sh"', sandbox: true, write: [src/**]}
        """,
        files={"look.sh": look, "waits.yaml": waits, "done.yaml": done},
    )
    report = await answer(lab, await answer(lab, await lab.run(), "Done", True), "Go", True)
    assert report.results["looks"]["output"].split() == ["0", "0", "0", "0", "1", "??", "src/mine"]


@once
async def test_an_item_can_read_an_artifact_and_no_later_step_goes_on_in_a_branchs_session(lab):
    lab.given(
        """
        artifacts: {plan: {states: [done]}}
        outputs: {diff: "{{ changes.build[0].diff }}"}
        steps:
          plan: {run: [sh, -c, 'echo plan > "$0"', "{{ artifacts.plan.path }}"], produces: {plan: done}, next: build}
          build: {workflow: copy.yaml, each: "[artifacts.plan.path]", isolate: true, next: tries}
          tries: {parallel: [one], isolate: true, join: collect, next: last}
          one: {role: engineer, prompt: p}
          last: {role: engineer, prompt: p, session: keep, next: success}
        """,
        "{one: [{result: {summary: A}}], last: [{result: {summary: B}}]}",
        files={"copy.yaml": 'steps: {copy: {run: [cp, "{{ item }}", src/plan], write: [src/**], next: success}}'},
    )
    assert (await lab.run()).outputs["diff"].endswith("+plan\n")
    assert lab.briefs("one")[0]["session"] != lab.briefs("last")[0]["session"]


@once
async def test_a_stop_repeats_no_finished_branch_and_forgets_nothing_that_it_spent(lab):
    latch = lab.latch()
    lab.given(
        f"""
        steps:
          tries: {{parallel: [one, two], isolate: true, join: collect, max_concurrency: 1, next: success}}
          one: {{role: engineer, prompt: p}}
          two: {{run: '{latch.hold_once}'}}
        """,
        "one: [{usage: {tokens: 60}, result: {summary: A}}]",
    )
    await lab.interrupt_at(latch)
    assert len(worktrees(lab)) == 1
    assert (await lab.resume()).status == "intervention"
    assert (await lab.resume({"recover": "done"})).status == "success"
    (commit,) = lab.read_history(lambda history: history.commits("d"))
    assert (len(lab.agent_attempts("one")), commit.spent.tokens) == (1, 60)


@once
async def test_in_place_a_cancel_leaves_what_the_user_wrote_while_the_branches_ran(lab):
    latch = lab.latch()
    lab.given(
        f"steps: {{a: {{parallel: [b], isolate: true, join: collect, next: success}}, b: {{run: '{latch.hold}'}}}}"
    )
    async with lab.open() as system, anyio.create_task_group() as tasks:
        tasks.start_soon(system.runner.execute, await lab.admit(system, in_place=True))
        await latch.reached()
        (lab.repo / "README.md").write_text("mine")
        assert (await system.runner.cancel("d")).status == "cancelled"
    assert ((lab.repo / "README.md").read_text(), folders(lab)) == ("mine", [])


@once
async def test_it_needs_a_repository(lab):
    assert "tries has isolate: true" in (await refusal(lab.given(RACE, REPLIES).run(repo=None))).message


@once
async def test_a_winner_is_known_as_merged_in_a_repository_with_sha256_and_filters(lab):
    files = {".gitattributes": "*.txt text eol=crlf\n", "src/a.txt": "a\n"}
    lab.repo = make_repo(lab.folder / "other", files, "--object-format=sha256")
    lab.given("""
        steps:
          tries: {parallel: [one, two], isolate: true, join: collect, next: take}
          one: {run: 'printf "1\\r\\n" >> src/a.txt', write: [src/**]}
          two: {run: 'printf "2\\r\\n" >> src/a.txt', write: [src/**]}
          take: {merge: [two], next: success}
    """)
    assert (await lab.run()).status == "success"
    works = lab.read_history(lambda history: history.isolated("d"))
    assert [(each.merged, lab.file("src/a.txt", each.commit)) for each in works] == [(False, "a\n1"), (True, "a\n2")]
    git(lab.repo, "fsck", "--strict")


@once
async def test_a_capability_is_good_only_for_its_own_workspace(lab, monkeypatch):
    granted, grant, save = [], Worktree.grant, Worktree.save

    async def noting(self, *arguments):
        granted.append(await grant(self, *arguments))
        return granted[-1]

    monkeypatch.setattr(Worktree, "grant", noting)
    monkeypatch.setattr(Worktree, "save", lambda self, _, *more, **how: save(self, granted[1], *more, **how))
    lab.given("""
        steps:
          tries: {parallel: [one, two], isolate: true, max_concurrency: 1, join: collect, next: success}
          one: {run: 'true'}
          two: {run: 'true'}
    """)
    report = await lab.run()
    assert len({each.authority.workspace for each in granted}) == 3
    assert (report.status, report.error.code) == ("interrupted", "invalid_capability")


def test_the_live_view_has_a_row_for_each_setup_until_its_first_step_begins():
    board = Board()
    for step, place in (("setup", "/1.tries/1/one/setup/0.0/1"), ("setup", "/1.tries/1/two/1/item2/setup/0.0/1")):
        board.take(Event("activity", "d", step, "$ make", place), 0)
    assert [row.label for row in board.rows] == ["tries", "tries/one/setup", "tries/two", "tries/two[2]/setup"]
    for step, place in (("one", "/1.tries/1/one/1"), ("make", "/1.tries/1/two/1/item2/1.make/1")):
        board.take(Event("attempt", "d", step, "", place), 1)
    assert [row.label for row in board.rows] == ["tries", "tries/one", "tries/two", "tries/two[2]/make"]
