import json

import pytest

from jumar.cli.main import run
from tests.support.repos import write

WORKFLOW = """\
format: 1
name: sample
inputs: {doc?: artifact}
outputs: {doc: "{{ inputs.doc.state }} {{ inputs.doc.text }}"}
roles: {dev: {prompt: Build., write: [src]}}
steps:
  work: {role: dev, prompt: Go., ask: true, timeout: 1h, attempts: 1, next: check}
  check: {run: [cat, given.txt], next: ship}
  ship: {wait: Ship it?, timeout: 2d, next: {approved: {true: success, false: failure}}}
"""
DONE = {"result": {"summary": "x"}}
CASE = {"files": {"given.txt": "hello"}, "replies": {"work": DONE}, "answers": {"ship": [{"approved": True}]}}


@pytest.fixture
def jumar_test(tmp_path, capsys):
    def jumar_test(*options, **cases):
        files = {f"tests/{name}.yaml": json.dumps(CASE | case, indent=1) for name, case in cases.items()}
        code = run(["test", str(write(tmp_path / "package", {"workflow.yaml": WORKFLOW, **files})), *options])
        return code, capsys.readouterr().out

    return jumar_test


def test_it_reports_each_case_and_the_transitions_that_none_took(jumar_test, home):
    passes = {"expect": {"status": "success", "path": ["work", "check", "ship"]}}
    assert jumar_test(a=passes, b={"expect": {"status": "failure"}}) == (
        1,
        "ok    a\nFAIL  b\n      status: expected failure, got success\n\n"
        "No case took these transitions:\n  ship -> failure\n  ship -> incomplete (on expired)\n\n1 passed, 1 failed\n",
    )
    assert not home.exists()


@pytest.mark.parametrize(
    "case",
    [
        {"answers": {}, "expect": {"status": "incomplete", "reason": "not answered in time"}},
        {"answers": {}, "expect": {"status": "waiting", "results": {"check": {"output": "hello"}}}},
        {"answers": {}, "replies": {"work": {"sleep": "2h", **DONE}}, "expect": {"reason": "timeout of 1h"}},
        {"files": {}, "replies": {"work": DONE, "check": {"result": {}}}, "expect": {"status": "success"}},
        {"answers": {"work": [8080]}, "replies": {"work": {"ask": "Port?", **DONE}}, "expect": {"reason": "Step ship"}},
        {"inputs": {"doc": "plan"}, "expect": {"outputs": {"doc": "working plan"}}},
        {"inputs": {"doc": {"text": "plan", "state": "done"}}, "expect": {"outputs": {"doc": "done plan"}}},
    ],
)
def test_a_case_that_passes(jumar_test, case):
    code, printed = jumar_test("--json", only=case)
    assert (code, json.loads(printed)["cases"]) == (0, [{"name": "only", "passed": True, "problems": []}])


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        ({"expect": {"path": ["work"]}}, "path: expected [work], got [work, check, ship]"),
        ({"expect": {"results": {"check": {"passed": 1}}}}, 'expected {"passed":1}, got {"passed":true}'),
        ({"expect": {"outputs": {"absent": "x"}}}, 'outputs.absent: expected "x", got null'),
        ({"expect": {"reason": "late"}}, "reason: expected it to hold 'late'"),
        ({"answers": {"ship": [{"approved": True}] * 2}}, "answers.ship: 1 never asked for"),
        ({"answers": {"ship": ["yes"]}}, 'Expected: {"approved": boolean}'),
        ({"replies": {"work": {"ask": "Port?", **DONE}}}, "work has no answer to its question: Port?"),
        ({"replies": {}, "answers": {}, "expect": {"status": "failure"}}, "replies.work: the step ran, and has no"),
        (
            {"replies": {"chek": DONE}},
            "only.yaml:6: replies names 'chek', which is no agent, command or call step. Did you",
        ),
        ({"answers": {"check": [1]}}, "answers names 'check', which is no step that waits or asks"),
        ({"expect": {"path": ["wrok"]}}, "Did you mean 'work'?"),
        ({"inputs": {"dok": "x"}}, "Did you mean 'doc'?"),
        ({"files": {"a" * 300: ""}}, "File name too long"),
    ],
)
def test_a_case_that_fails(jumar_test, case, problem):
    code, printed = jumar_test("--json", only={"expect": {"status": "success"}} | case)
    report = json.loads(printed)
    assert (code, report["passed"], report["failed"]) == (1, 0, 1)
    assert problem in "\n".join(report["cases"][0]["problems"])


@pytest.mark.parametrize(("cases", "code"), [({}, "no_cases"), ({"a": {"expect": {"staus": "x"}}}, "invalid_case")])
def test_a_refusal(jumar_test, cases, code):
    exit_code, printed = jumar_test("--json", **cases)
    assert (exit_code, json.loads(printed)["error"]["code"]) == (2, code)


def test_without_git_a_case_says_so(jumar_test, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "git is not installed" in jumar_test(a={"expect": {"status": "success"}})[1]
