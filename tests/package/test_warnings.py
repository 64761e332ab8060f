import pytest

import jumar
from jumar.package.check.warnings import warnings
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
        ("steps: {a: {run: [make, a, '&&', make, b], next: success}}", "'&&' as it is"),
        ("steps: {a: {run: [x], gates: [[ls, $HOME/a]], next: success}}", "'$HOME/a' as it is"),
        ("steps: {a: {run: [sh, -c, $COMMAND], next: success}}", None),
        ("steps: {a: {run: [find, ., -exec, ls, '{}', ';'], next: success}}", None),
        ("setup: [npm, install]\nsteps: {a: {end: success}}", "[[npm, install]]"),
        ("steps: {a: {run: [x], gates: [cargo, test], next: success}}", "[[cargo, test]]"),
        ("steps: {a: {run: [x], gates: [mypy, pytest, make], next: success}}", None),
        ("inputs: {x: string}\nsteps: {a: {run: [ls, '${{ inputs.x }}'], next: success}}", "Leave out the $"),
        ("inputs: {x: number}\nsteps: {a: {end: success, reason: 'It costs ${{ inputs.x }}'}}", None),
        ("inputs: {task: {type: string}}\nsteps: {a: {end: success}}", "write task: string"),
        ("steps: {a: {wait: w, result: {n: {array: {m: {type: integer}}}}, next: success}}", "write m: integer"),
        ("steps: {a: {wait: w, result: {type: string, bug: {type: string, id: integer}}, next: success}}", None),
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
