import anyio
import pytest

pytestmark = pytest.mark.anyio

EACH = """
steps:
  plan: {role: reviewer, prompt: p, result: {items: {array: string}}, next: tasks}
  tasks: {workflow: task.yaml, each: steps.plan.items, inputs: {name: "{{ item }}"}, %s next: success}
"""
PLAN = "plan: [{result: {items: [a, bad, c]}}]"
WRITING_TASK = """
inputs: {name: string}
outputs: {made: "{{ inputs.name }}"}
steps:
  make: {run: [touch, "src/{{ inputs.name }}"], write: ["src/**"], commit: "make {{ inputs.name }}", next: check}
  check: {run: [test, "{{ inputs.name }}", "!=", bad], next: success}
"""


async def test_waits_and_questions_work_inside_and_nothing_is_repeated(lab):
    inner = f"""
    inputs: {{n: integer}}
    state: {{total: {{type: integer, initial: 1}}}}
    outputs: {{total: "{{{{ state.total }}}}"}}
    steps:
      begin: {{run: '{lab.effect}', next: work}}
      work: {{role: engineer, prompt: p, ask: true, next: ok}}
      ok:
        wait: Add
        result: {{more: integer}}
        set: {{total: "{{{{ state.total + inputs.n + result.more }}}}"}}
        next: success
    """
    lab.given(
        """
        outputs: {total: "{{ steps.inner.total }}"}
        steps: {inner: {workflow: inner.yaml, inputs: {n: 10}, next: success}}
        """,
        "work: [{write: {src/b: b}, ask: Which, result: {summary: s}}]",
        {"inner.yaml": inner},
    )
    assert (await lab.run()).pending[0].kind == "question"
    (lab.package / "inner.yaml").unlink()
    assert (await lab.resume("this")).pending[0].kind == "wait"
    report = await lab.resume({"more": 100})
    assert (report.path, report.outputs, lab.effects(), lab.changed()) == (
        ["inner"],
        {"total": 111},
        ["begin"],
        ["src/b"],
    )


async def test_a_failed_item_takes_the_whole_step_back(lab):
    report = await lab.given(EACH % "", PLAN, {"task.yaml": WRITING_TASK}).run()
    assert (report.status, report.path, "for item 2" in report.reason) == ("failure", ["plan"], True)
    assert lab.changed(report.publication.commit) == []
    assert lab.changed(*lab.kept()) == ["src/a", "src/bad"]


async def test_an_item_that_is_not_required_leaves_no_trace_when_it_fails(lab):
    report = await lab.given(EACH % "required: false,", PLAN, {"task.yaml": WRITING_TASK}).run()
    assert report.results["tasks"] == {"items": [{"made": "a"}, None, {"made": "c"}]}
    assert (lab.subjects(), lab.changed()) == (["make a", "make c"], ["src/a", "src/c"])


async def test_read_only_items_overlap_and_keep_their_order(lab):
    task = """
    inputs: {name: string}
    outputs: {said: "{{ steps.ask.text }}"}
    steps: {ask: {wait: "{{ inputs.name }}", result: {text: string}, next: success}}
    """
    asked, all_asked = [], anyio.Event()

    async def answer(request):
        asked.append(request.request)
        if len(set(asked)) == 3:
            all_asked.set()
        await all_asked.wait()
        return {"text": request.prompt.upper()}

    report = await lab.given(EACH % "max_concurrency: 3,", PLAN, {"task.yaml": task}).run(on_wait=answer)
    assert report.results["tasks"] == {"items": [{"said": "A"}, {"said": "BAD"}, {"said": "C"}]}
    assert sorted({request.rpartition("-")[0] for request in asked}) == ["tasks-1-ask", "tasks-2-ask", "tasks-3-ask"]


async def test_an_incomplete_sub_workflow_raises_exhausted_and_one_can_be_a_branch(lab):
    lab.given(
        """
        steps:
          panel: {parallel: [fine], join: {all: {ok: true}}, next: {passed: {true: stuck, false: failure}}}
          fine: {workflow: fine.yaml}
          stuck: {workflow: stuck.yaml, next: failure, on: {exhausted: noted}}
          noted: {end: success, reason: "{{ previous.error }}"}
        """,
        files={
            "fine.yaml": "outputs: {ok: '{{ steps.a.passed }}'}\nsteps: {a: {run: 'true', next: success}}",
            "stuck.yaml": "steps: {a: {end: incomplete, reason: No idea.}}",
        },
    )
    report = await lab.run()
    assert (report.status, report.reason) == ("success", "stuck ended in incomplete. No idea.")
