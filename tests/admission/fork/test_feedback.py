"""Forks with a message or new inputs, the step that Jumar suggests, and a fork's Work."""

import re

import pytest

from tests.support.forks import footprint, fork
from tests.support.lab import once, refusal

pytestmark = pytest.mark.anyio
FLOW = """
inputs: {task: string}
steps:
  build: {role: engineer, prompt: "{{ inputs.task }}", next: review}
  review: {role: reviewer, prompt: "{{ delivery.diff }} {{ delivery.told | join(',') }}", next: done}
  done: {end: success}
"""
REPLIES = """
build:
  - {write: {src/a: FIRST}, result: {summary: one}}
  - {write: {src/b: SECOND}, result: {summary: two}}
  - {write: {src/c: THIRD}, result: {summary: three}}
review: {result: {summary: ok}}
"""
HANDLED = """
steps:
  build: {role: engineer, prompt: p, next: check}
  check: CHECK
  notify: {run: 'true', next: tidy}
  tidy: {run: 'true', next: failure}
"""


def told(lab, id):
    return [
        text for (text,) in lab.rows("invocation", "SELECT text FROM activity WHERE kind = 'told' AND delivery = ?", id)
    ]


@pytest.mark.slow
async def test_feedback_goes_on_from_the_result_and_the_review_sees_the_whole_change(lab):
    await lab.given(FLOW, REPLIES).run(inputs={"task": "old"})
    report = await fork(lab, None, tell="Add b too")
    assert (report.status, report.path) == ("success", ["build", "review", "build", "review", "done"])
    assert told(lab, "f") == ["Add b too"] and lab.subjects("jumar/f") == ["one", "two"]

    await fork(lab, "build", source="f", id="g", inputs={"task": "NEWER"})
    [review] = lab.prompts("review", "g")
    assert all(each in review for each in ("+FIRST", "+SECOND", "+THIRD", "Add b too"))
    assert "NEWER" in lab.prompts("build", "g")[0] and lab.changed() == ["src/a"]
    assert lab.read_history(lambda history: history.drawing("g", "success"))


@once
async def test_the_same_feedback_is_a_replay_and_bad_feedback_makes_nothing(lab):
    await lab.given(FLOW, REPLIES).run(inputs={"task": "old"})
    request = {"id": "f", "tell": "More", "inputs": {"task": "new"}}
    async with lab.open() as system:
        assert await system.fork("d", **request) == await system.fork("d", **request)
        before = footprint(lab)
        for change, code in (
            ({"tell": "Less"}, "id_conflict"),
            ({"inputs": {}}, "id_conflict"),
            ({"id": "g", "inputs": {"taks": "x"}}, "unknown_input"),
            ({"id": "g", "inputs": {"task": 1}}, "invalid_input"),
            ({"id": "g", "tell": " "}, "invalid_argument"),
            ({"id": "g", "tell": None, "inputs": {}}, "invalid_argument"),
            ({"id": "g", "work": "nope"}, "unknown_work"),
        ):
            assert (await refusal(system.fork("d", **request | change))).code == code
    assert footprint(lab) == before and lab.rows("inbox", "SELECT text FROM messages") == [("More",)]


@once
async def test_feedback_on_a_failure_keeps_the_work_and_leaves_out_the_handlers(lab):
    check = "{run: 'test -e src/b', on: {failure: notify}, next: success}"
    assert (await lab.given(HANDLED.replace("CHECK", check), REPLIES).run()).status == "failure"
    async with lab.open() as system:
        assert "system.fork('d', tell=" in (await refusal(system.tell("d", "Add b"))).message
    report = await fork(lab, None, tell="Add b")
    assert report.status == "success" and "notify" not in report.path
    assert lab.changed("jumar/f") == ["src/a", "src/b"]


@once
@pytest.mark.slow
@pytest.mark.parametrize(
    "edges", ["on: {failure: notify}, next: success", "next: {passed: {true: success, false: notify}}"]
)
def test_the_suggested_fork_names_the_step_that_failed_and_not_its_handler(lab, edges):
    lab.given(HANDLED.replace("CHECK", f"{{run: 'test -e {lab.folder}/mended', {edges}}}"), REPLIES)
    [command] = re.findall(r"^  next +jumar (.*)", lab.cli(*lab.run_arguments(), expect=1).stdout, re.MULTILINE)
    assert command == "fork d --from check"
    (lab.folder / "mended").touch()
    lab.cli(*command.split(), expect=0)


@once
async def test_a_fork_stays_in_its_sources_work_unless_another_is_named(lab):
    await lab.given(FLOW, REPLIES).run(inputs={"task": "old"})
    async with lab.open() as system:
        one, two = [(await system.work.create(title)).id for title in ("One", "Two")]
        source = await system.work.attach(one, "delivery", {"id": "d"})
        for id, work in (("f", None), ("f", None), ("g", two), ("g", None)):
            await system.fork("d", "review", id=id, work=work)
        found = [
            (each.native.native_id, each.parent) for work in (one, two) for each in await system.work.executions(work)
        ]
        assert found == [("d", None), ("f", source.id), ("g", None)]
        await system.work.close(one)
        await system.fork("d", "review", id="h")
        assert len(await system.work.executions(one)) == 2
    assert any("is closed" in each.text for each in lab.events)


@once
@pytest.mark.slow
def test_fix_asks_a_question_and_takes_feedback_from_the_command_line(lab):
    lab.script.write_text(
        """
        implement:
          - {ask: Which year, write: {src/a: FIRST}, result: {summary: one}}
          - {write: {src/b: SECOND}, result: {summary: two}}
        review: {result: {verdict: approve, notes: ok}}
        """
    )
    lab.cli("work", "create", "Dates", "--id", "w", expect=0)
    inputs = ("--input", "task=Dates", "--input", "test=true", "--input", "install=true")
    run = ("run", "fix", "--id", "d", "--engine", "native", "--agent", f"script:{lab.script}", "--work", "w", *inputs)
    assert lab.json(*run, expect=3)["pending"][0]["prompt"] == "Which year"
    lab.cli("answer", "d", "1969", expect=0)
    lab.cli("resume", "d", expect=0)
    assert "--from" in lab.cli("fork", "d", expect=2).stderr
    lab.cli("fork", "d", "--id", "f", "--tell", "Zones too", "--input", "task=Dates and more", expect=0)
    [review] = lab.prompts("review", "f")
    assert all(each in review for each in ("+FIRST", "+SECOND", "Zones too", "Dates and more"))
    [(recorded,)] = lab.rows("work", "SELECT execution FROM executions WHERE id = 'w.2'")
    assert b"succeeded" in recorded
