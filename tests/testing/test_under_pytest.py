import pytest

import jumar.testing
from tests.support.repos import write

pytestmark = pytest.mark.slow
WORKFLOW = """
format: 1
name: orders
steps:
  ask: {wait: Go, timeout: 30d, next: success, on: {expired: save}}
  save: {call: record, result: {row: integer}, next: success}
"""
SAVED = "expect: {results: {save: {row: 7}}}"


@pytest.fixture
def cases(tmp_path):
    files = {
        "answered": "answers: {ask: [{approved: true}]}\nexpect: {path: [ask]}",
        "real": SAVED,
        "scripted": "replies: {save: {result: {row: 7}}}\n" + SAVED,
    }
    write(tmp_path, {"workflow.yaml": WORKFLOW, **{f"tests/{name}.yaml": text for name, text in files.items()}})
    return {str(case): case for case in jumar.testing.load_cases(tmp_path)}


def test_a_case_needs_no_function_for_a_step_that_it_scripts_or_does_not_reach(cases):
    assert list(cases) == ["answered", "real", "scripted"]
    cases["answered"].run()
    cases["scripted"].run()
    with pytest.raises(AssertionError, match=r"replies\.save: the step ran, and has no reply"):
        cases["real"].run()


def test_a_case_calls_the_functions_that_it_is_given_after_a_month_of_virtual_time(cases):
    cases["real"].run(functions={"record@2": lambda call: {"row": 7}})
    with pytest.raises(AssertionError, match=r'real\.yaml:\nresults\.save: expected {"row":7}, got {"row":8}'):
        cases["real"].run(functions={"record": lambda call: {"row": 8}})


def test_a_package_without_cases_is_refused_so_that_no_test_is_skipped_unseen(tmp_path):
    write(tmp_path, {"workflow.yaml": WORKFLOW})
    with pytest.raises(jumar.Refused, match="has no cases"):
        jumar.testing.load_cases(tmp_path)
