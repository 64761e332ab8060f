"""A route that must differ from another Role's."""

import pytest

import jumar
from jumar.admission.independence import check_independence
from jumar_schemas.activation import Agent, Binding
from tests.support.lab import once, refusal

WORKFLOW = """
format: 1
name: judged
inputs: {strict: boolean}
defaults: {strict: true}
roles:
  engineer: {prompt: p}
  reviewer: {prompt: p, differs: {from: engineer, in: %s, required: inputs.strict}}
steps:
  build: {role: engineer, prompt: p, next: review}
  review: {role: reviewer, prompt: p, next: success}
"""


def clashes(workflow, inputs, **agents):
    bindings = [Binding(role, "default", Agent(*spec.split(":"))) for role, spec in agents.items()]
    refusals = []
    notices = check_independence(workflow.definition, bindings, inputs, None, refusals)
    return "refused" if refusals else "noticed" if notices else None


@pytest.mark.parametrize(
    ("aspect", "engineer", "reviewer", "outcome"),
    [
        ("model", "claude:a", "claude:b", None),
        ("model", "claude:a", "copilot:a", "refused"),
        ("model", "claude:A", "opencode:anthropic/a", "refused"),
        ("model", "copilot:default", "claude:a", "refused"),
        ("provider", "claude:a", "claude:b", "refused"),
        ("provider", "claude:a", "copilot:a", None),
        ("[provider, model]", "claude:a", "copilot:a", "refused"),
        ("[provider, model]", "claude:a", "codex:b", None),
    ],
)
def test_what_counts_as_different(aspect, engineer, reviewer, outcome):
    workflow = jumar.parse_workflow(WORKFLOW % aspect)
    assert clashes(workflow, {"strict": True}, engineer=engineer, reviewer=reviewer) == outcome
    assert clashes(workflow, {"strict": False}, engineer=engineer, reviewer=reviewer) == (outcome and "noticed")


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ("{}", "refused"),
        ("{strict: false}", "noticed"),
        ('{strict: "{{ inputs.care }}"}', "noticed"),
        ('{strict: "{{ steps.ask.approved }}"}', "refused"),
    ],
)
def test_a_sub_workflows_rule_is_required_unless_it_is_known_not_to_be(tmp_path, given, outcome):
    (tmp_path / "inner.yaml").write_text(WORKFLOW % "model")
    steps = f"{{ask: {{wait: w, next: a}}, a: {{workflow: inner.yaml, inputs: {given}, next: success}}}}"
    workflow = jumar.parse_workflow(f"format: 1\nname: o\ninputs: {{care: boolean}}\nsteps: {steps}", folder=tmp_path)
    assert clashes(workflow, {"care": False}, engineer="dsh:a", reviewer="dsh:a") == outcome


@once
@pytest.mark.slow
@pytest.mark.anyio
async def test_admission_refuses_and_a_fork_cannot_have_work_judged_by_the_agent_that_did_it(lab):
    async def agent(_):
        return {"summary": "s"}

    lab.given(WORKFLOW % "provider")
    async with lab.open(providers=dict.fromkeys("abc", agent)) as system:
        refused = await refusal(lab.admit(system, agent="a", repo=None))
        assert refused.code == "not_independent" and "reviewer has the same Provider, a, as engineer" in refused.message
        assert await system.list() == []
        await lab.admit(system, agent={"engineer": "a", "reviewer": "b"}, repo=None)
        assert (await system.resume("d")).status == "success"

        assert (await refusal(system.fork("d", "build", agent="b"))).code == "not_independent"
        swapped = {"engineer": "b", "reviewer": "a"}
        assert "takes over from d" in (await refusal(system.fork("d", "review", agent=swapped))).message
        await system.fork("d", "build", agent=swapped)
        await system.fork("d", "review", agent={"engineer": "c"}, id="second")
        assert (await system.resume("second")).status == "success"
        assert "from second" in (await refusal(system.fork("second", "review", agent={"reviewer": "a"}))).message

        await lab.admit(system, agent="a", repo=None, inputs={"strict": False}, id="lax")
    assert [each.delivery for each in lab.events if "For a second opinion" in each.text] == ["lax"]
