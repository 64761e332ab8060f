"""The command line, called in this process where a test needs nothing of a real one."""

import re
import shlex

import pytest

from jumar.cli.grammar.parser import build_parser
from tests.support.lab import once
from tests.support.repos import git, write

pytestmark = once
REPORT = [
    "delivery",
    "status",
    "path",
    "results",
    "pending",
    "outputs",
    "reason",
    "worktree",
    "publication",
    "usage",
    "error",
    "paused",
]


@pytest.mark.parametrize(("end", "code"), [("success", 0), ("failure", 1), ("incomplete", 5), ("cancelled", 6)])
def test_each_end_has_its_exit_code_and_the_report_stays_whole(lab, jumar, end, code):
    lab.given(f"steps: {{a: {{run: 'echo hi', next: done}}, done: {{end: {end}, reason: Because.}}}}")
    report = jumar(*lab.run_arguments(), "--json", expect=code)
    assert (list(report), report["status"], report["reason"]) == (REPORT, end, "Because.")
    assert list(report["publication"]) == ["state", "ref", "commit"]
    assert jumar("status", "d", "--json") == jumar(*lab.run_arguments(), "--json", expect=code) == report
    assert "Because." in jumar("resume", "d", expect=code)


def test_a_waiting_run_says_what_to_type_and_a_conflict_exits_with_7(lab, jumar):
    lab.given(
        "steps: {work: {role: engineer, prompt: p, next: ok}, ok: {wait: Ship, timeout: 1d, next: success}}",
        "work: [{write: {src/b: b}, usage: {tokens: 1200, cost: 0.5}, result: {summary: s}}]",
    )
    assert "No Deliveries" in jumar("list")
    shown = jumar(*lab.run_arguments(), expect=3)
    for part in ("work         done -> ok", """jumar answer d '{"approved":true}'""", "1,200 tokens, $0.50", "expires"):
        assert part in shown
    (pending,) = jumar("status", "d", "--json")["pending"]
    assert list(pending) == ["request", "kind", "step", "prompt", "schema", "expires_at"]
    assert jumar("resume", "d", "--recover", "done", "--json", expect=2)["error"]["code"] == "nothing_pending"
    assert jumar("answer", "d", "yes", "--json", expect=2)["error"]["code"] == "invalid_answer"
    assert "jumar resume d" in jumar("answer", "d", '{"approved": true}')
    assert jumar("list").splitlines()[1].split()[:3] == ["d", "ready", "workflow"]
    assert jumar("list", "--json")["deliveries"][0]["repo"] == str(lab.repo)
    git(lab.repo, "branch", "jumar/d")
    assert "refs/jumar/d/result" in jumar("resume", "d", expect=7)


def test_inputs_take_their_declared_types_or_a_files_text(lab, jumar):
    lab.given(
        """
        inputs: {n: integer, digits: string, names: {array: string}, file: string, at: string, mode: [a, b]}
        outputs: {all: "{{ inputs }}"}
        steps: {a: {end: success}}
        """
    )
    write(lab.folder, {"task.md": "héllo\n".encode("utf-16"), "mode": "b\n"})
    given = ["n=3", "digits=3", 'names=["x"]', f"file=@{lab.folder}/task.md", "at=@@me=you", f"mode=@{lab.folder}/mode"]
    report = jumar(*lab.run_arguments(), *(f"--input={each}" for each in given), "--json")
    assert report["outputs"]["all"] == {
        "n": 3,
        "digits": "3",
        "names": ["x"],
        "file": "héllo\n",
        "at": "@me=you",
        "mode": "b",
    }


def test_cancel_and_resume_open_the_engine_that_the_manifest_names(lab, jumar):
    lab.given("steps: {ok: {wait: Ship, next: success}}")
    jumar(*lab.run_arguments(), expect=3)
    jumar("resume", "d", expect=3)
    assert jumar("cancel", "d").startswith("cancelled  d")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["staus", "d"], "Did you mean 'status'"),
        (["run"], "PACKAGE"),
        (["run", "fix", "--engine", "fast"], "langgraph"),
        (["run", "fix", "--input", "task"], "NAME=VALUE"),
        (["run", "fix", "--input", "task=a", "--input", "task=b"], "twice"),
        (["run", "fix", "--input", "task=@nowhere"], "nowhere"),
        (["run", "fix", "--input", "task=\udcff"], "UTF-8"),
        (["run", "fix", "--agent", "dsh:a", "--agent", "dsh:b"], "twice"),
        (["run", "fxi"], "fix"),
        (["status", "nobody"], "jumar list"),
        (["resume", "d", "--result", "{}"], "--recover done"),
        (["resume", "d", "--recover", "done", "--result", "{"], "not JSON"),
    ],
)
def test_a_mistake_is_one_error_object_that_says_what_to_do(jumar, arguments, said):
    (error,) = jumar(*arguments, "--json", expect=2).values()
    assert (list(error), said in error["message"]) == (["code", "message"], True), error


def test_a_bad_package_is_refused_with_all_its_lines_before_a_home_is_made(lab, jumar):
    lab.given("steps:\n  a: {run: 'true', next: sucess}\n  b: {rn: 'true', next: a}")
    shown = jumar(*lab.run_arguments(), expect=2)
    assert ("workflow.yaml:4" in shown, "workflow.yaml:5" in shown, "Did you mean 'success'" in shown) == (True,) * 3
    assert not lab.home.exists()


def test_list_shows_a_page_and_says_if_there_is_more(lab, jumar):
    lab.given("steps: {a: {end: success}}")
    for id in ("old", "new"):
        jumar(*lab.run_arguments(id))
    page = jumar("list", "--limit", 1, "--json")
    assert ([each["delivery"] for each in page["deliveries"]], page["more"]) == (["new"], True)
    assert "old" in jumar("list", "--limit", 0)
    assert "at least 0" in jumar("list", "--limit", -1, expect=2)


def test_help_and_version(lab, jumar):
    verbs = build_parser().commands
    overview = jumar()
    assert "exit codes" in overview and max(map(len, overview.splitlines())) < 80
    assert [verb for verb in verbs if f"\n  {verb} " not in overview] == []
    assert lab.cli("--version", expect=0).stdout.startswith("jumar 0.")


def test_every_example_in_the_help_is_a_command_that_parses(engine):
    verbs = build_parser().commands
    for verb, command in verbs.items():
        examples = re.findall(r"^  jumar ([^|>\n]*)", command.format_help(), re.MULTILINE)
        assert examples and all(build_parser().parse_args(shlex.split(each)).verb == verb for each in examples)


@pytest.mark.slow
def test_an_id_may_be_shortened_to_a_unique_prefix_but_not_a_new_one(lab, jumar):
    lab.given("steps: {ok: {wait: Ship, next: success}}")
    for id in ("alpha-1", "alpha-2", "beta", "be"):
        assert jumar(*lab.run_arguments(id), "--json", expect=3)["delivery"] == id
    for verb, *rest in (["status"], ["resume"], ["cancel"], ["answer", "{}"]):
        error = jumar(verb, "al", *rest, "--json", expect=2)["error"]
        assert (error["code"], "alpha-1, alpha-2" in error["message"]) == ("ambiguous_delivery", True)
    assert jumar("status", "be", "--json")["delivery"] == "be"
    assert jumar("answer", "bet", '{"approved": true}', "--json")["delivery"] == "beta"
    assert jumar("resume", "bet").startswith("success  beta")
    jumar(*lab.run_arguments("gamma"), expect=3)
    assert jumar("cancel", "g").startswith("cancelled  gamma")


def test_cancel_says_so_when_its_clean_up_needs_a_person(lab, jumar):
    lab.given(
        """
        steps:
          ok: {wait: Ship, on: {cancelled: tidy}, next: success}
          tidy: {wait: Drop the staging database, next: cancelled}
        """
    )
    jumar(*lab.run_arguments(), expect=3)
    shown = jumar("cancel", "d")
    assert "Not cancelled yet: its clean-up needs a person to answer at tidy" in shown
    for command in re.findall(r"^  (?:answer|then) +jumar (.*)", shown, re.MULTILINE):
        shown = jumar(*shlex.split(command), expect=6 if command.startswith("resume") else 0)
    assert shown.startswith("cancelled  d")


def test_a_report_lists_what_changed_and_its_next_command_works(lab, jumar):
    many = ", ".join(f"src/n{number:02}: x" for number in range(12))
    lab.given(
        f"""
        steps:
          work: {{role: engineer, prompt: p, next: check}}
          check: {{run: 'test -e {lab.folder}/mended', on: {{failure: stop}}, next: success}}
          stop: {{end: incomplete, reason: Mend it.}}
        """,
        'work: {write: {"src/a\\e[2J\\n  next  rm": "1\\n2\\n", MANY}, result: {summary: s}}'.replace("MANY", many),
    )
    shown = jumar(*lab.run_arguments(), expect=5)
    assert "changed   +2 -0  src/a\\x1b[2J\\n next rm (new)\n" in shown and "and 4 more files, +4 -0" in shown
    assert "jumar logs d\n" in shown and "jumar diff d\n" in shown
    assert re.findall(r"^  next +(.*)", jumar("status", "d"), re.MULTILINE) == ["jumar fork d --from check"]
    (lab.folder / "mended").touch()
    [merge] = re.findall(r"^  next +git (.*)", jumar("fork", "d", "--from", "check"), re.MULTILINE)
    git(lab.repo, *shlex.split(merge))
    assert (lab.repo / "src/n11").read_text() == "x"


def test_an_answer_that_was_meant_as_json_is_told_that_it_is_not(lab, jumar):
    lab.given("steps: {ok: {wait: Ship, next: success}}")
    jumar(*lab.run_arguments(), expect=3)
    refused = jumar("answer", "d", "{approved: true}", "--json", expect=2)["error"]
    assert (refused["code"], "is not JSON" in refused["message"]) == ("invalid_answer", True)
    assert "is not JSON" not in jumar("answer", "d", '{"approved": 1}', expect=2)
