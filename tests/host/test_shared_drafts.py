"""Invariant 16: nothing passes on a sibling's draft."""

import shutil
import threading

import anyio
import pytest

from jumar_actors.host import watch
from tests.support.lab import once
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, once]

PAIR = """
steps:
  both: {parallel: [drafter, check], join: {all: {passed: true}}, next: {passed: {true: success, false: incomplete}}}
  drafter: {run: {file: drafter.sh}, recovery: restart}
  check: {run: {file: check.sh}}
"""
DRAFTS = {
    "an edit": ("echo draft > src/a.py", "echo 'x = 0' > src/a.py", "src/a.py"),
    "with its time": ("cp -p src/a.py ../a; echo draft > src/a.py", "cp -p ../a src/a.py", "src/a.py"),
    "a rename": ("mv src/a.py ../a; echo draft > src/a.py", "mv ../a src/a.py", "src/a.py"),
    "a folder": ("mv src ../src; mkdir src; echo draft > src/a.py", "rm -r src; mv ../src src", "src/"),
    "a new file": ("echo draft > src/template.py", "rm src/template.py; mkdir src/__pycache__", "src/template.py"),
    "a new folder": ("mkdir src/new; echo draft > src/new/b.py", "rm -r src/new", "src/new/"),
    "moved out": ("echo draft > src/b.py", "mv src/b.py ../b", "src/b.py"),
}


def meeting(lab, edit, undo):
    """Two scripts, of which the second looks while the first has its draft in place."""
    latch = lab.folder / "meet"
    fifos = f"mkfifo {latch}.1 {latch}.2 2>/dev/null; "
    return {
        "drafter.sh": f"{fifos}{edit}; echo > {latch}.1; cat {latch}.2; {undo}",
        "check.sh": f"{fifos}cat {latch}.1; grep -rq draft src; seen=$?; echo > {latch}.2; exit $seen",
    }


@pytest.mark.parametrize("draft", DRAFTS)
async def test_invariant_16_a_branch_does_not_pass_on_a_draft_that_was_put_back(lab, draft):
    edit, undo, path = DRAFTS[draft]
    report = await lab.given(PAIR, files=meeting(lab, edit, undo)).run()
    assert (report.status, report.error.code, report.path) == ("failure", "out_of_scope", [])
    assert "written and then put back" in report.reason and path in report.reason


async def test_without_inotify_an_edit_is_seen_by_its_time_of_change(lab, monkeypatch):
    monkeypatch.setattr(watch, "watch", watch.ChangeTimeWatcher)
    report = await lab.given(PAIR, files=meeting(lab, *DRAFTS["with its time"][:2])).run()
    assert "put back: src/a.py." in report.reason


@pytest.mark.slow
async def test_without_inotify_a_file_that_came_and_went_is_seen_by_looking(tmp_path, engine):
    watcher = watch.ChangeTimeWatcher(write(tmp_path, {"src/a.py": ""}), ["src/a.py"])
    write(tmp_path, {"src/draft.py": "", "src/new/b.py": "", "src/stays.py": ""})
    with anyio.fail_after(50):
        await watcher.wait_for_change()
    assert watcher.take(last=False) == set()
    (tmp_path / "src/draft.py").unlink()
    (tmp_path / "src/stays.py").rename(tmp_path / "src/renamed.py")
    shutil.rmtree(tmp_path / "src/new")
    assert watcher.take(last=True) == {"src/draft.py", "src/new/"}


async def test_overlapping_items_are_watched_too(lab):
    steps = """
        inputs: {names: {array: string}}
        steps:
          all: {workflow: one.yaml, each: inputs.names, max_concurrency: 2, next: success}
    """
    one = """
        files: ["*.sh"]
        steps: {go: {run: [sh, -c, 'sh "$JUMAR_PACKAGE/$0.sh"', "{{ item }}"], next: success}}
    """
    lab.given(steps, files={"one.yaml": one, **meeting(lab, *DRAFTS["an edit"][:2])})
    report = await lab.run(inputs={"names": ["drafter", "check"]})
    assert report.status == "failure" and "put back: src/a.py." in report.reason


async def test_agents_go_round_again_and_are_told_why(lab):
    steps = """
        steps:
          both: {parallel: [a, b], join: collect, next: success}
          a: {role: reviewer, prompt: p}
          b: {role: reviewer, prompt: p}
    """
    replies = """
        a: [{write: {src/a.py: "x = 0\\n"}, result: {summary: first}}, {result: {summary: second}}]
        b: {result: {summary: fine}}
    """
    report = await lab.given(steps, replies).run()
    assert (report.status, report.results["a"]) == ("success", {"summary": "second"})
    assert "put back: src/a.py" in lab.prompts("a")[1]


async def test_a_draft_is_remembered_across_a_stop(lab):
    latch = lab.latch()
    files = meeting(lab, *DRAFTS["an edit"][:2])
    files["drafter.sh"] = f"if mkdir {lab.folder}/first; then {files['drafter.sh']}; {latch.hold}; fi"
    checked = threading.Event()
    lab.given(PAIR, files=files)
    async with (
        lab.open(on_event=lambda event: (event.kind, event.step) == ("committed", "check") and checked.set()) as system,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(system.runner.execute, await lab.admit(system))
        await latch.reached()
        await anyio.to_thread.run_sync(checked.wait)
        tasks.cancel_scope.cancel()
    report = await lab.resume()
    assert report.status == "failure" and "put back: src/a.py." in report.reason


async def test_branches_that_take_turns_may_try_an_edit_but_not_leave_it(lab):
    steps = """
        steps:
          all: {parallel: [a, b, c], max_concurrency: 1, join: collect, next: success}
          a: {run: "echo draft > src/a.py; %s"}
          b: {run: "grep -q draft src/a.py"}
          c: {run: "echo 'x = 0' > src/a.py"}
    """
    assert (await lab.given(steps % "true").run()).error.code == "out_of_scope"
    report = await lab.given(steps % "echo 'x = 0' > src/a.py").run(id="tidy")
    assert (report.status, report.results["b"]["passed"]) == ("success", False)


async def test_caches_and_temporary_files_cost_nothing(lab, repo):
    write(repo, {".git/info/exclude": "local.out\n", ".gitignore": "*.log\n/target\n"})
    git(repo, "commit", "-qam", "Ignore more")
    noise = """
        mkdir src/__pycache__; touch src/__pycache__/a.pyc src/a.py; chmod 644 src/a.py; ln README.md ../link
        mkdir pytest-cache-files-x1; echo '*' > pytest-cache-files-x1/.gitignore; mv pytest-cache-files-x1 .pytest_cache
        mkdir targetAb3x; mv targetAb3x target; echo built > target/a; rm -r target
        for name in a.log local.out junit.xml .coverage.host.1 tmpab12 vite.config.ts.timestamp-1.mjs db-journal; do
            echo x > $name; rm $name
        done
    """
    report = await lab.given(f"scratch: [junit.xml]{PAIR}", files={"drafter.sh": noise, "check.sh": "true"}).run()
    assert report.status == "success", report.reason
