"""A case that expects its inputs to be refused."""

import pytest

from jumar.package.cases import load_cases
from jumar.package.loader import load_workflow
from jumar.testing.cases import run_case
from tests.support.lab import once
from tests.support.repos import write


@once
@pytest.mark.slow
def test_it_passes_only_if_they_are_and_for_its_reason(lab):
    def case(state, expect):
        return f"inputs: {{spec: {{text: x, state: {state}}}}}\nexpect: {{{expect}}}"

    lab.given("inputs: {spec: artifact}\nrequires: {spec: approved}\nsteps: {a: {end: success}}")
    cases = {
        "refused": case("draft", "status: refused, reason: to be approved"),
        "other_reason": case("draft", "status: refused, reason: stale"),
        "admitted": case("approved", "status: refused"),
        "unexpected": case("draft", "status: success"),
    }
    write(lab.package, {f"tests/{name}.yaml": text for name, text in cases.items()})
    verdicts = [run_case(load_workflow(lab.package), each) for each in load_cases(lab.package)]
    assert len(verdicts) == 4 and [each.name for each in verdicts if not each.problems] == ["refused"]
