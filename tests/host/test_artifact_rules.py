"""The rules that a package may declare for its Artifacts: changes of state, sections, and what a handoff demands."""

from pathlib import Path

import pytest

from jumar_actors.language.sections import digests
from tests.support.lab import once, refusal

SPEC = "# Spec\n\n## Goal\nBe fast.\n\n## Behaviour\n1. Cache.\n\n### Errors\nRaise.\n\n## Notes\nNone.\n"


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("Be fast.", "Be quick.", True),
        ("None.", "```\n## Behaviour\nquoted\n```", True),
        ("\n", "  \r\n", True),
        ("# Spec\n\n## Goal\nBe fast.\n\n", "\ufeff", True),
        ("## Behaviour\n", "BEHAVIOUR\n---\n\n", True),
        ("Cache.", "Do not cache.", False),
        ("Raise.", "Return.", False),
        ("Raise.", "Raise.\n```sh\n# a comment\n```", False),
        ("None.", "None.\n## Behaviour\n2. Log.", False),
    ],
)
def test_a_section_changes_only_with_its_own_words(old, new, is_same):
    assert (digests(SPEC.replace(old, new))["behaviour"] == digests(SPEC)["behaviour"]) == is_same


DESIGN = """
artifacts:
  spec: {states: {draft: [draft, approved], approved: []}}
  plan: {states: [ready], from: {spec: [Behaviour]}}
  tasks: {states: [ready], from: plan}
outputs: {stale: "{{ [artifacts.plan.stale, artifacts.tasks.stale] }}"}
steps:
  write: {role: reviewer, prompt: p, produces: {spec: draft, plan: ready, tasks: ready}, next: ok}
  ok: {wait: Approve, produces: {spec: "{{ 'approved' if result.approved else 'draft' }}"}, next: success}
"""
WRITTEN = f"""
write:
  write:
    "{{{{ artifacts.spec.path }}}}": "{SPEC.encode("unicode_escape").decode()}"
    "{{{{ artifacts.plan.path }}}}": A dict.
    "{{{{ artifacts.tasks.path }}}}": One.
  result: {{summary: s}}
"""
BUILD = """
inputs: {spec: artifact, plan?: artifact}
requires: {spec: approved, plan: [ready, done]}
steps: {a: {end: success}}
"""


@once
@pytest.mark.slow
@pytest.mark.anyio
async def test_only_an_edit_of_a_named_section_makes_stale_and_a_handoff_refuses_that_or_a_wrong_state(lab):
    lab.given(DESIGN, WRITTEN)
    for id, edit, approved, stale in [
        ("goal", ("Be fast", "Be quick"), True, False),
        ("errors", ("Raise", "Return"), True, True),
        ("renamed", ("Behaviour", "Rules"), False, True),
    ]:
        report = await lab.run(id=id)
        Path(report.worktree, ".jumar/artifacts/spec").write_text(SPEC.replace(*edit))
        assert (await lab.resume({"approved": approved}, id=id)).outputs == {"stale": [stale, stale]}
    assert "Markdown headings, word for word: Behaviour" in lab.prompts("write", "goal")[0]

    def given(spec, plan=None):
        return {"spec": f"artifact:{spec}/spec"} | ({"plan": f"artifact:{plan}/plan"} if plan else {})

    lab.given(BUILD)
    refused = await refusal(lab.run(inputs=given("renamed", "errors")))
    assert refused.code == "handoff_refused"
    assert "spec to be approved, but version 2 is draft" in refused.message
    assert "plan to be ready or done and current, but version 1 is stale" in refused.message
    assert (await lab.run(inputs=given("errors"), id="other")).status == "success"
    assert (await lab.run(inputs=given("goal", "goal"))).status == "success"
    async with lab.open() as system:
        assert (await refusal(system.fork("d", "a", inputs=given("renamed")))).code == "handoff_refused"


@once
@pytest.mark.slow
@pytest.mark.anyio
async def test_an_illegal_change_of_state_commits_nothing_and_a_sub_workflow_refuses_a_draft(lab):
    lab.given(
        """
        artifacts: {spec: {path: src/spec.md, states: {draft: [approved], approved: []}}}
        steps:
          write: {role: engineer, prompt: p, result: {as: string}, produces: {spec: "{{ result.as }}"}, next: early}
          early: {workflow: build.yaml, inputs: {spec: "{{ artifacts.spec }}"}, on: {failure: approve}, next: failure}
          approve: {run: "true", produces: {spec: approved}, next: code}
          code: {role: engineer, prompt: p, next: build}
          build: {workflow: build.yaml, inputs: {spec: "{{ artifacts.spec }}"}, next: again}
          again: {role: engineer, prompt: p, produces: {spec: draft}, next: success}
        """,
        """
        write: [{write: {src/spec.md: one}, result: {as: approved}}, {write: {src/spec.md: one}, result: {as: draft}}]
        code: [{write: {src/spec.md: weaker}, result: {summary: s}}, {write: {src/b.py: b}, result: {summary: s}}]
        again: {write: {src/spec.md: two}, result: {summary: s}}
        """,
        {"build.yaml": BUILD},
    )
    report = await lab.run()
    assert (report.path, report.error.code) == (["write", "approve", "code", "build"], "illegal_state")
    assert "must begin as draft, and not as approved" in lab.prompts("write")[1]
    assert "src/spec.md was changed" in lab.prompts("code")[1] and "no further version" in report.reason
    assert lab.prompts("again") == [] and lab.file("src/spec.md", report.publication.ref) == "one"
    assert any("spec to be approved, but version 1 is draft" in event.text for event in lab.events)
