import hashlib
from pathlib import Path

import pytest

import jumar

pytestmark = pytest.mark.anyio

DESIGN = """
artifacts:
  spec: {path: src/spec.md, template: {file: spec.md}, states: [working, approved]}
  plan: {states: [working], from: [spec]}
outputs:
  spec: "{{ artifacts.spec.version }} {{ artifacts.spec.state }} {{ artifacts.spec.text }}"
  plan: "{{ artifacts.plan.version }} {{ artifacts.plan.stale }} {{ artifacts.plan.text }}"
steps:
  specify: {role: engineer, prompt: p, produces: {spec: working}, next: plan}
  plan: {role: reviewer, prompt: p, produces: {plan: working}, max_visits: 3, next: amend}
  amend: {role: engineer, prompt: p, produces: {spec: working}, next: {artifacts.plan.stale: {true: plan, false: ok}}}
  ok: {wait: Approve, produces: {spec: "{{ 'approved' if result.approved else 'working' }}"}, next: success}
"""
REPLIES = """
specify: [{result: {summary: forgot}}, {write: {src/spec.md: one}, result: {summary: s}}]
plan:
  - {write: {"{{ artifacts.plan.path }}": for one}, result: {summary: s}}
  - {write: {"{{ artifacts.plan.path }}": for two}, result: {summary: s}}
amend: [{write: {src/spec.md: two}, result: {summary: s}}]
"""


async def design(lab):
    await lab.given(DESIGN, REPLIES, {"spec.md": "## THE TEMPLATE"}).run()
    return await lab.resume({"approved": True})


async def test_a_change_upstream_makes_what_derives_from_it_stale(lab):
    report = await design(lab)
    assert report.path == ["specify", "plan", "amend", "plan", "amend", "ok"]
    assert report.outputs == {"spec": "4 approved two", "plan": "2 false for two"}
    assert lab.changed() == ["src/spec.md"]
    first, second = lab.prompts("specify")
    assert ("THE TEMPLATE" in first, "was not written" in second) == (True, True)


async def test_an_artifact_is_handed_over_by_digest_and_a_consumer_can_only_ask_for_a_new_version(lab):
    await design(lab)
    lab.given(
        """
        inputs: {design: artifact}
        steps:
          read:
            role: reviewer
            prompt: "{{ inputs.design.text }}"
            result: {sound: boolean}
            next: {sound: {true: success, false: back}}
          back: {end: incomplete, reason: "Version {{ inputs.design.version }} ({{ inputs.design.digest }}) is wrong."}
        """,
        "read: [{result: {sound: false}}]",
    )
    report = await lab.run(id="consumer", inputs={"design": "artifact:d/plan"})
    assert (report.status, report.reason) == (
        "incomplete",
        f"Version 2 ({hashlib.sha256(b'for two').hexdigest()}) is wrong.",
    )
    assert ">for two</data-" in lab.prompts("read", "consumer")[0]
    for given, code in [
        ("artifact:d/plam", "unknown_artifact"),
        ("artifact:e/plan", "unknown_delivery"),
        ("text", "invalid_input"),
    ]:
        with pytest.raises(jumar.Refused) as caught:
            await lab.run(id="other", inputs={"design": given})
        assert caught.value.code == code


@pytest.mark.parametrize(("change", "text"), [("echo new >", "new\n"), ("rm", "")])
async def test_a_change_on_the_side_does_not_inherit_an_approval(lab, change, text):
    lab.given(
        f"""
        artifacts: {{spec: {{path: src/a.py, states: [working, approved]}}}}
        outputs: {{spec: "{{{{ artifacts.spec }}}}"}}
        steps:
          approve: {{run: "true", produces: {{spec: approved}}, next: change}}
          change: {{run: "{change} src/a.py", write: ["src/**"], next: more}}
          more: {{run: "true", next: success}}
        """
    )
    spec = (await lab.run()).outputs["spec"]
    assert (spec["version"], spec["state"], spec["text"]) == (2, "working", text)


async def test_a_version_cannot_be_altered_by_a_step_that_does_not_produce_it(lab):
    lab.given(
        """
        artifacts: {notes: {states: [working]}}
        steps:
          panel: {parallel: [take], join: collect, next: spoil}
          take: {run: [sh, -c, 'printf true > "$0"', "{{ artifacts.notes.path }}"], produces: {notes: working}}
          spoil: {run: [sh, -c, 'printf false > "$0"', "{{ artifacts.notes.path }}"], next: read}
          read: {run: [cat, "{{ artifacts.notes.path }}"], next: success}
        """
    )
    assert (await lab.run()).results["read"]["output"] == "true"


@pytest.mark.parametrize(
    ("command", "state", "said"),
    [
        ('printf "\\377" > $0', "working", "not UTF-8"),
        ("ln -s /bin/sh $0", "working", "not written"),
        ("touch $0", "{{ result.output }}", "has no state"),
    ],
)
async def test_what_is_no_usable_artifact_does_not_commit(lab, command, state, said):
    lab.given(
        f"""
        artifacts: {{notes: {{states: [working]}}}}
        steps:
          take:
            run: [sh, -c, '{command}', "{{{{ artifacts.notes.path }}}}"]
            produces: {{notes: "{state}"}}
            next: success
        """
    )
    report = await lab.run(repo=None)
    assert (report.status, said in report.reason) == ("failure", True)


@pytest.mark.parametrize(("produces", "state"), [("produces: {notes: approved},", "approved"), ("", "working")])
async def test_invariant_12_a_persons_edit_during_a_wait_is_a_new_version(lab, produces, state):
    lab.given(
        f"""
        artifacts: {{notes: {{states: [working, approved]}}}}
        outputs: {{notes: "{{{{ artifacts.notes }}}}"}}
        steps:
          take: {{run: "echo agent > .jumar/artifacts/notes", produces: {{notes: working}}, next: spoil}}
          spoil: {{run: "echo spoiled > .jumar/artifacts/notes", next: ok}}
          ok: {{wait: Edit it, {produces} next: success}}
        """
    )
    file = Path((await lab.run()).worktree, ".jumar/artifacts/notes")
    file.write_text(file.read_text() + "person")
    notes = (await lab.resume({"approved": True})).outputs["notes"]
    assert (notes["version"], notes["state"], notes["text"]) == (2, state, "agent\nperson")


async def test_approving_a_stale_artifact_does_not_freshen_it(lab):
    lab.given(
        """
        artifacts: {need: {states: [working]}, plan: {states: [working, approved], from: [need]}}
        outputs: {stale: "{{ artifacts.plan.stale }}"}
        steps:
          both:
            {run: "cd .jumar/artifacts; echo 1 | tee need plan", produces: {need: working, plan: working}, next: more}
          more: {run: "echo 2 > .jumar/artifacts/need", produces: {need: working}, next: ok}
          ok: {wait: Approve, produces: {plan: approved}, next: success}
        """
    )
    await lab.run(repo=None)
    assert (await lab.resume({"approved": True})).outputs == {"stale": True}
