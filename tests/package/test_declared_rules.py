"""What the loader says of wrong states, sections, `requires` and `differs`."""

import pytest

from jumar.package.check.warnings import warnings

END = "\nsteps: {a: {end: success}}"
ROLES = """
inputs: {task: string, strict: boolean}
roles:
  dev: {prompt: p, routes: {fast: {}}}
  judge: {prompt: p, differs: %s}"""


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "artifacts: {a: {states: {draft: aproved, approved: []}}}",
            "unknown state 'aproved'. Did you mean 'approved'?",
        ),
        ("artifacts: {a: {states: {draft: draft, approved: draft}}}", "nothing leads to the state 'approved'"),
        ("artifacts: {a: {states: {}}}", "needs at least one state"),
        ("artifacts: {a: {from: {b: Goal}}}", "unknown Artifact 'b'"),
        ("artifacts: {a: {from: {a: Goal}}}", "cannot derive from itself"),
        ("artifacts: {a: {template: '# Goal'}, b: {from: {a: Goals}}}", "no heading 'Goals'. Did you mean 'goal'?"),
        ("artifacts:\n  a: {}\n  b:\n    from:\n      a: ## Goal", "A # starts a comment"),
        ("inputs: {design: artifact}\nrequires: {desing: ok}", "unknown input 'desing'. Did you mean 'design'?"),
        ("inputs: {design: string}\nrequires: {design: ok}", "Declare the input as design: artifact"),
        ("inputs: {design: artifact}\nrequires: {design: }", "say which state 'design' must be in"),
        (ROLES % "dev", "a map such as {from: engineer, in: model}"),
        (ROLES % "{from: dev}", "needs the key 'in'"),
        (ROLES % "{from: dev.fats, in: model}", "Did you mean 'dev.fast'?"),
        (ROLES % "{from: judge, in: model}", "cannot differ from itself"),
        (ROLES % "{from: dev, in: vendor}", "unknown thing to differ in 'vendor'"),
        (ROLES % "{from: dev, in: model, required: inputs.task}", "true, false or a boolean input"),
        (ROLES % "{from: dev, in: model, required: yes}", "true, false or a boolean input"),
        (ROLES % "{from: dev, in: model, required: inputs.strikt}", "strict"),
    ],
)
def test_a_wrong_rule_is_refused_once(package, text, problem):
    assert problem in package.problem(text + END)


def test_a_handoff_that_can_never_pass_draws_a_warning(package):
    package.workflow("inputs: {d: artifact}\nrequires: {d: Approved}" + END, "inner.yaml")
    steps = 'steps: {a: {workflow: inner.yaml, inputs: {d: "{{ inputs.d }}"}, next: success}}'
    outer = package.snapshot(f"inputs: {{d: artifact}}\nrequires: {{d: approved}}\n{steps}")
    assert list(warnings(outer.definition)) == ["step a must hand over d as Approved, which inputs.d never is."]
