"""Cases that crash, cancel and recover."""

import os

import pytest

from jumar import Refused
from jumar.cli.main import run
from jumar.testing import load_cases
from tests.support.repos import write

pytestmark = pytest.mark.slow

WORKFLOW = """\
format: 1
name: ship
inputs: {log: string}
roles: {dev: {prompt: Build., write: [src]}}
steps:
  work: {role: dev, prompt: Go., on: {cancelled: tidy}, next: rest}
  rest: {sleep: 2d, next: ok}
  ok: {wait: Ship?, timeout: 1h, next: {approved: {true: deploy, false: failure}}}
  deploy:
    run: echo $PPID >> "$LOG"; echo once >> deployed
    env: {LOG: "{{ inputs.log }}"}
    write: [deployed]
    on: {cancelled: tidy}
    next: record
  record: {call: record, result: {row: integer}, recovery: restart, attempts: 2, next: success}
  tidy: {run: 'echo tidy >> "$LOG"', env: {LOG: "{{ inputs.log }}"}, recovery: restart, next: cancelled}
"""


@pytest.fixture
def package(tmp_path):
    def package(**cases):
        shared = (
            f"inputs: {{log: {tmp_path}/log}}\nreplies: {{work: {{write: {{src/a: b}}, result: {{summary: s}}}}}}\n"
        )
        files = {f"tests/{name}.yaml": shared + text for name, text in cases.items()}
        return write(tmp_path / "package", {"workflow.yaml": WORKFLOW, **files})

    return package


def test_a_crash_kills_the_driver_and_another_recovers_while_functions_stay_in_the_test(package, tmp_path):
    calls = []

    def record(call):
        calls.append((call.key, os.getpid()))
        if len(calls) == 1:
            raise ConnectionError("The database is away.")
        return {"row": len(calls)}

    [case] = load_cases(
        package(
            unlucky="""\
answers: {ok: [{approved: true}]}
crash: {work: 1, deploy: 1, record: 2}
recover: {deploy: restart}
expect:
  status: success
  path: [work, rest, ok, deploy, record]
  results: {record: {row: 3}}
  files: {src/a: b, deployed: "once\\n", other: null}
"""
        )
    )
    case.run(functions={"record": record})
    assert calls == [(calls[0][0], os.getpid())] * 3
    drivers = (tmp_path / "log").read_text().split()
    assert len(drivers) == len({*drivers} - {str(os.getpid())}) == 2


def test_a_cancel_runs_the_clean_up_and_what_never_happened_fails_the_case(package, tmp_path, capsys):
    folder = package(
        a="cancel: work\nexpect: {status: cancelled, path: [tidy], files: {src/a: null}}",
        b="cancel: ok\nexpect: {status: cancelled, path: [work, rest]}",
        c="answers: {ok: [{approved: true}]}\ncrash: deploy\nexpect: {status: intervention, path: [work, rest, ok]}",
        d="cancel: {rest: 2}\ncrash: deploy\nrecover: {deploy: {done: {}}}\nexpect: {files: {src/a: c}}",
        e="crash: wokr\nexpect: {status: success}",
    )
    assert run(["test", str(folder)]) == 1
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert lines[:8] == [
        *("ok    a", "ok    b", "ok    c", "FAIL  d"),
        'files.src/a: expected "c", got "b"',
        "recover.deploy: 1 never asked for",
        "crash.deploy: it did not happen, since the step never ran",
        "cancel.rest: it did not happen, since the step ran only once",
    ]
    assert any("e.yaml:3: crash names 'wokr'" in line and "Did you mean 'work'?" in line for line in lines)
    assert ("deploy -> tidy (on cancelled)" in lines, "work -> tidy (on cancelled)" in lines) == (True, False)
    assert (tmp_path / "log").read_text().split()[::2] == ["tidy"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("cancel: [work, ok]", "cancelled only once"),
        ("cancel: work\ncrash: work", "To cancel the try after that: {work: 2}"),
        ("crash: {work: 0}", "a whole number from 1"),
        ("crash:", "must be a step's id"),
        ("recover: {work: retry}", "unknown ruling 'retry'"),
    ],
)
def test_a_wrong_disruption_is_refused(package, text, problem):
    with pytest.raises(Refused) as refusal:
        load_cases(package(a=f"{text}\nexpect: {{status: success}}"))
    assert problem in refusal.value.message
