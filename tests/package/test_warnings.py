import pytest

import jumar
from jumar.package.warnings import warnings
from tests.support.lab import once


@once
@pytest.mark.parametrize(
    ("workflow", "said"),
    [
        (
            "steps: {p: {parallel: [a], join: {all: {passed: true}}, next: success}, a: {run: 'false'}}",
            "passed is false",
        ),
        ("steps: {ok: {wait: w, next: success}}", "approved is false"),
        ("steps: {ok: {wait: w, next: {approved: {true: success, false: failure}}}}", None),
        ("steps: {a: {run: [pytest -q], next: success}}", "one string"),
        (
            """
            roles: {r: {prompt: p, tools: [read]}}
            artifacts: {d: {states: [working]}}
            steps: {a: {role: r, prompt: p, produces: {d: working}, next: success}}
            """,
            "no tool to write",
        ),
    ],
)
def test_what_is_allowed_and_rarely_meant(lab, workflow, said):
    found = list(warnings(jumar.load_workflow(lab.given(workflow).package).definition))
    assert [said in warning for warning in found] == [True] * bool(said)
