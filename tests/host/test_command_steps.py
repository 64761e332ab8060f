import collections
import json
import sys
import threading
from pathlib import Path

import pytest

from jumar_actors.language import sandbox
from tests.support.lab import is_alive
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio
HOSTILE = "$(touch pwned); `id` {{ 7 * 7 }} ' \" \n é"


async def test_values_reach_a_command_as_they_are(lab):
    lab.given(
        """
        inputs: {text: string}
        steps:
          argv: {run: [printf, "%s", "{{ inputs.text }}"], next: env}
          env: {run: 'printf %s "$V"', env: {V: "{{ steps.argv.output }}"}, next: stdin}
          stdin: {run: [cat], stdin: "{{ steps.env.output }}", next: shell}
          shell: {run: 'echo "$JUMAR_DELIVERY $JUMAR_STEP"; echo ${#JUMAR_STEP} >&2', next: success}
        """
    )
    report = await lab.run(inputs={"text": HOSTILE})
    assert report.results["stdin"] == {"passed": True, "exit_code": 0, "output": HOSTILE}
    assert report.results["shell"]["output"] == "d shell\n5\n"
    assert report.publication.state == "unchanged"


async def test_a_value_too_large_for_an_argument_says_to_use_stdin(lab):
    lab.given('inputs: {text: string}\nsteps: {a: {run: [echo, "{{ inputs.text }}"], next: success}}')
    report = await lab.run(inputs={"text": "x" * 200_000}, repo=None)
    assert (report.status, "stdin" in report.reason) == ("failure", True)


async def test_output_is_the_tail_of_a_huge_line_and_need_not_be_text(lab):
    lab.given("""steps: {a: {run: "head -c 5000000 /dev/zero | tr '\\\\0' x; printf '\\\\377END'", next: success}}""")
    output = (await lab.run(repo=None)).results["a"]["output"]
    assert (len(output.encode()), output[-5:]) == (64 * 1024, "x\ufffdEND")


@pytest.mark.parametrize(
    ("run", "said"),
    [("'echo broke; exit 3'", "exited with 3:\nbroke"), ("[no-such-program]", "127"), ("'kill -9 $$'", "137")],
)
async def test_a_command_that_exits_non_zero_has_failed(lab, run, said):
    report = await lab.given(f"steps: {{a: {{run: {run}, next: success}}}}").run(repo=None)
    assert (report.status, report.error.code, report.path) == ("failure", "command_failed", [])
    assert said in report.reason


async def test_a_command_is_read_only_without_write_and_is_tried_as_often_as_declared(lab):
    lab.given(
        f"""
        steps:
          a: {{run: "touch src/made build.log", write: ["src/**"], next: b}}
          b: {{run: '{lab.effect}; test ! -e src/more && touch src/more', attempts: 2, next: success}}
        """
    )
    report = await lab.run()
    assert (report.status, report.error.code, lab.effects()) == ("failure", "out_of_scope", ["b", "b"])
    assert lab.changed(report.publication.commit) == ["src/made"]


@pytest.mark.parametrize(
    ("printed", "code", "reason"),
    [
        ('{"score": 95, "more": 1}', 0, "high"),
        ('{"score": 5}', 0, "low"),
        ('{"score": "x"}', 0, "not the declared result"),
        ("[1]", 0, "no JSON object"),
        ("words", 0, "not the declared result"),
    ],
)
async def test_stdout_gives_the_declared_fields(lab, printed, code, reason):
    lab.given(
        f"""
        steps:
          a:
            run: [sh, -c, 'echo noise >&2; echo "$0"; exit {code}', {json.dumps(printed)}]
            result: {{score: integer}}
            next: {{"result.score >= 90": {{true: high, false: low}}}}
          high: {{end: success, reason: high}}
          low: {{end: failure, reason: low}}
        """
    )
    assert reason in (await lab.run(repo=None)).reason


async def test_invariant_9_nothing_that_a_command_left_running_outlives_its_step(lab):
    escape = f"{sys.executable} -c 'import os, time; os.setsid(); time.sleep(600)' & echo $!; sleep 600 & echo $!"
    lab.given(
        f"""
        steps:
          a: {{run: {json.dumps(escape)}, next: b}}
          b: {{wait: Look., next: success}}
        """
    )
    pids = (await lab.run()).results["a"]["output"].split()
    assert [is_alive(int(pid)) for pid in pids] == [False, False]


async def test_a_timeout_is_a_result_only_where_the_command_routes_on_passed(lab):
    lab.given(
        """
        steps:
          a: {run: "sleep 600", timeout: 0.1s, next: {passed: {true: success, false: b}}}
          b: {run: "sleep 600", timeout: 0.1s, next: success}
        """
    )
    report = await lab.run(repo=None)
    assert report.results == {"a": {"passed": False, "exit_code": 124, "output": ""}}
    assert (report.status, report.error.code) == ("failure", "timeout")


async def test_setup_runs_once_and_copy_brings_ignored_files(lab):
    write(lab.repo, {".env": "SECRET=1", "other.log": "left behind"})
    lab.given(
        f"""
        setup: ['{lab.effect}; echo built > build.log; mkdir out; touch out/x']
        scratch: [out/]
        steps:
          pause: {{wait: Go?, next: a}}
          a: {{run: "cat .env *.log out/x", next: success}}
        """
    )
    await lab.run(copy=[".env"])
    report = await lab.resume({"approved": True})
    assert (report.results["a"]["output"], lab.effects()) == ("SECRET=1built\n", ["setup"])


@pytest.mark.parametrize(("command", "said"), [("exit 2", "exited with 2"), ("touch new", "only ignored files")])
async def test_a_setup_that_fails_or_changes_a_file_ends_the_delivery(lab, command, said):
    report = await lab.given(f"setup: [{command}]\nsteps: {{a: {{run: '{lab.effect}', next: success}}}}").run()
    assert (report.status, report.error.code, said in report.reason, lab.effects()) == (
        "failure",
        "setup_failed",
        True,
        [],
    )


async def test_invariant_1_package_files_are_as_frozen_whatever_a_step_does_to_them(lab):
    lab.given(
        """
        files: ["bin/*"]
        steps:
          spoil: {run: 'cd "$JUMAR_PACKAGE"; echo exit 1 > bin/check; touch bin/planted; mkdir more', next: check}
          check: {run: 'cd "$JUMAR_PACKAGE"; sh bin/check; ls . bin', next: success}
        """,
        files={"bin/check": "echo frozen"},
    )
    assert (await lab.run()).results["check"]["output"].split() == ["frozen", ".:", "bin", "bin:", "check"]


async def test_a_gate_on_a_terminal_can_turn_success_into_failure(lab):
    report = await lab.given("steps: {done: {end: success, gates: ['test -e proof']}}").run()
    assert (report.status, report.error.code) == ("failure", "gate_failed")


async def test_a_script_stands_in_for_a_command_that_it_names(lab):
    lab.given(
        f"""
        steps:
          a:
            run: '{lab.effect}'
            result: {{n: integer}}
            max_visits: 2
            next: {{passed: {{true: success, false: a}}}}
        """,
        "a: [{result: {passed: false}}, {result: {n: 4}}]",
    )
    report = await lab.run(repo=None)
    assert (report.path, report.results["a"]["n"], lab.effects()) == (["a", "a"], 4, [])


async def test_invariant_14_a_key_reaches_no_command_and_no_record(lab, monkeypatch):
    key = "sk-canary-0123456789"
    monkeypatch.setenv("DEEPSEEK_API_KEY", key)
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    monkeypatch.setenv("ORDINARY", "kept")
    leak = write(lab.folder, {"leak": key}) / "leak"
    lab.given(f"steps: {{a: {{run: 'echo $DEEPSEEK_API_KEY$GIT_DIR$ORDINARY; cat {leak}', next: success}}}}")
    report = await lab.run()
    assert report.results["a"]["output"] == "kept\n[credential]"
    assert not [path for path in lab.home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


async def test_invariant_14_a_key_in_a_file_or_its_name_reaches_no_text(lab, monkeypatch):
    key = "sk-canary-0123456789"
    monkeypatch.setenv("DEEPSEEK_API_KEY", key)
    write(lab.repo, {"leak": key})  # only a key that the repository already has can be saved
    git(lab.repo, "add", "leak")
    git(lab.repo, "commit", "-qm", "Leak")
    lab.given(
        """
        outputs: {diff: "{{ delivery.diff }}"}
        steps:
          copy: {run: [cp, leak, src/key], write: [src], next: ok}
          ok: {wait: Ship, next: success}
        """
    )
    write(Path((await lab.run()).worktree), {key: ""})
    assert "[credential]" in (await lab.resume({"approved": True})).pending[0].prompt
    assert "+[credential]" in (await lab.resume({"recover": "restart"})).outputs["diff"]
    assert not [path for path in lab.home.glob("*.db*") if key.encode() in path.read_bytes()]


async def test_invariant_5_an_output_that_fails_on_the_steps_own_commit_takes_that_commit_back(lab):
    lab.given(
        """
        outputs: {ratio: "{{ 1 // (0 if delivery.diff else 1) }}"}
        steps: {a: {run: [touch, src/b], write: [src], next: success}}
        """
    )
    report = await lab.run()
    assert (report.status, report.error.code, report.path) == ("failure", "template_error", [])
    assert (lab.changed(report.publication.commit), lab.changed(*lab.kept())) == ([], ["src/b"])


async def test_a_long_template_is_rendered_off_the_event_loop_wherever_it_stands(lab, monkeypatch):
    spend, turns_on_loop = sandbox.Meter.spend, collections.Counter()

    def counting(meter, *args, **kwargs):
        turns_on_loop[meter] += threading.current_thread() is threading.main_thread()
        spend(meter, *args, **kwargs)

    text = '"{% for _ in range(10000) %}{% endfor %}x"'
    lab.given(
        """
        env: {A: TEXT}
        state: {s: {type: string, initial: ""}}
        outputs: {out: TEXT}
        steps:
          a: {run: [echo, TEXT], env: {B: TEXT}, stdin: TEXT, gates: [[echo, TEXT]], set: {s: TEXT}, next: b}
          b: {end: success, reason: TEXT}
        """.replace("TEXT", text)
    )
    monkeypatch.setattr(sandbox.Meter, "spend", counting)
    report = await lab.run(repo=None)
    assert (report.results["a"]["output"], report.outputs, report.reason) == ("x\n", {"out": "x"}, "x")
    assert 0 < max(turns_on_loop.values()) < 3000
