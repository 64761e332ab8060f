import json
import shutil

import pytest

from jumar.package.cases import load_cases
from jumar.package.check.warnings import warnings
from jumar.package.loader import load_workflow
from jumar.package.locate import SHIPPED
from jumar.testing.cases import run_case, untaken
from jumar_actors.language import globs
from tests.support.programs import require
from tests.support.repos import git, write

NAMES = ["fix", "review", "feature", "issue", "pull-request", "race"]
native = pytest.mark.parametrize(("anyio_backend", "engine"), [("trio", "native")])


async def deliver(lab, name, replies, answers=(), **options):
    lab.package = SHIPPED / name
    lab.script.write_text(replies)
    left = list(answers)

    async def answer(request):
        return left.pop(0) if left else None

    return await lab.run(on_wait=answer, **options)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_its_cases_pass_and_take_every_transition(name):
    workflow = load_workflow(name)
    verdicts = [run_case(workflow, case) for case in load_cases(name)]
    assert {verdict.name: verdict.problems for verdict in verdicts if verdict.problems} == {}
    assert untaken(workflow, verdicts) == []


@pytest.mark.parametrize("name", NAMES)
def test_it_has_no_warning_and_no_stray_file_and_its_index_names_its_inputs(name):
    definition, folder = load_workflow(name).definition, SHIPPED / name
    assert list(warnings(definition)) == []
    files = {str(path.relative_to(folder)) for path in folder.rglob("*.*") if path.parent.name != "tests"}
    assert files - {resource.path for resource in definition.resources} == {"README.md", "workflow.yaml"}
    inputs = json.loads(definition.workflows[0].inputs)["properties"]
    assert inputs and all(f"`{each}`" in (folder / "README.md").read_text() for each in inputs)


def test_the_others_prepare_a_worktree_and_limit_an_engineer_as_fix_does():
    fix, feature, race, issue = (
        load_workflow(name).definition.workflows[0] for name in ("fix", "feature", "race", "issue")
    )
    assert fix.setup == feature.setup == race.setup == issue.setup and fix.scratch == feature.scratch == race.scratch
    repairer, racer = (load_workflow(name).definition.workflows[-1].roles[0] for name in ("pull-request", "race"))
    assert fix.roles[0].write == repairer.write == racer.write


@pytest.mark.parametrize(
    ("path", "writer"),
    [
        *((path, "tester") for path in ("tests/a.py", "pkg/a_test.go", "src/a.test.ts", "m/src/test/java/A.java")),
        *((path, "tester") for path in ("spec/a_spec.rb", "app/conftest.py", "t/a.t")),
        *((path, "engineer") for path in ("src/latest.py", "contest/a.go", "README.md")),
        (".github/workflows/test_all.yml", None),
        ("jumar.toml", None),
    ],
)
def test_a_file_is_the_testers_or_the_engineers_and_never_both(path, writer):
    roles = load_workflow("feature").definition.workflows[1].roles
    scopes = {role.name: tuple(glob.replace("{{ inputs.test_files }}", "t") for glob in role.write) for role in roles}
    assert [name for name, scope in scopes.items() if globs.allows((scope,), path)] == ([writer] if writer else [])


@pytest.mark.anyio
@native
async def test_fix_tells_each_round_what_went_wrong_and_publishes_no_junk(lab):
    replies = """
        implement:
          - {write: {README.md: outside}, result: {summary: Stray}}
          - {write: {src/a.py: x = 1}, result: {summary: One}}
          - {write: {src/a.py: x = 2, src/target/b.py: kept}, result: {summary: Two}}
        review: [{result: {verdict: revise, notes: Name it better.}}, {result: {verdict: approve, notes: Fine.}}]
    """
    test = "mkdir -p .pytest_cache target; touch .pytest_cache/a target/a a.out; grep 2 src/a.py || ! echo wanted two"
    report = await deliver(lab, "fix", replies, inputs={"task": "Make it two.", "test": test, "scope": "src/**"})
    assert report.status == "success"
    assert lab.changed() == ["src/a.py", "src/target/b.py"]
    first, stray, failed, revised = lab.prompts("implement")
    assert "Make it two." in first and "The tests failed" not in first
    assert "outside the write scope: README.md" in stray
    assert "wanted two\n" in failed and "+x = 1" in failed and "already committed" in failed
    assert "Name it better." in revised and "The tests failed" not in revised
    assert all("+x = 2" in prompt for prompt in lab.prompts("review"))


@pytest.mark.anyio
@pytest.mark.slow
@native
async def test_fix_tests_what_the_install_builds_from_each_change(lab, monkeypatch):
    require(shutil.which("npm"), "npm")
    for name, value in {"offline": "true", "audit": "false", "update_notifier": "false"}.items():
        monkeypatch.setenv(f"npm_config_{name}", value)
    scripts = {"prepare": "mkdir -p dist && cp src/*.js dist", "test": "node dist/a.js"}
    files = {"package.json": json.dumps({"scripts": scripts, "devDependencies": {}}), "src/a.js": ""}
    git(write(lab.repo, files | {".gitignore": "dist/\n"}), "add", ".")
    git(lab.repo, "commit", "-qm", "A package")
    replies = """
        implement:
          - {write: {src/a.js: throw Error('it is broken')}, result: {summary: Broken}}
          - {write: {src/b.js: ''}, delete: [src/a.js], result: {summary: Moved}}
          - {write: {src/a.js: console.log('it works')}, result: {summary: Mended}}
        review: {result: {verdict: approve, notes: Fine.}}
    """
    report = await deliver(lab, "fix", replies, inputs={"task": "Change it."})
    assert report.status == "success" and "it works" in report.results["test"]["output"]
    _, broken, moved = lab.prompts("implement")
    assert "Error: it is broken" in broken and "Cannot find module" in moved


@pytest.mark.anyio
@native
@pytest.mark.parametrize("name", ["fix", "feature"])
@pytest.mark.parametrize("in_place", [False, True])
async def test_no_agent_is_paid_when_there_is_no_test_command(lab, name, in_place):
    report = await deliver(lab, name, "implement: {result: {summary: x}}", inputs={"task": "x"}, in_place=in_place)
    assert report.status == "failure" and "--input test=" in report.reason
    assert lab.prompts("implement") == lab.prompts("clarify") == []


APPROVE = "review: {result: {verdict: approve, notes: Fine.}}"


@pytest.mark.anyio
@native
async def test_fix_may_be_told_that_making_the_tests_run_is_the_task(lab):
    replies = f"implement: {{write: {{run.sh: 'true'}}, result: {{summary: Add it}}}}\n{APPROVE}"
    report = await deliver(
        lab, "fix", replies, inputs={"task": "x", "test": "cat run.sh || exit 127", "baseline": False}
    )
    assert report.status == "success" and "cat run.sh" in lab.prompts("implement")[0]


@pytest.mark.anyio
@native
async def test_fix_names_the_test_command_its_first_failure_and_every_file_of_a_large_change(lab, repo):
    write(repo, {"Makefile": "test:\n\t@cat zebra.txt\n"})
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Add a test")
    files = json.dumps({"big.txt": "a line of text\n" * 20_000, "zebra.txt": "last"})
    replies = f"implement: {{write: {files}, result: {{summary: Add both}}}}\n{APPROVE}"
    assert (await deliver(lab, "fix", replies, inputs={"task": "x"})).status == "success"
    [asked], [shown] = lab.prompts("implement"), lab.prompts("review")
    assert "make test" in asked.rpartition("test command")[2] and "zebra.txt: No such file" in asked
    assert "big.txt\nzebra.txt" in shown and "+last" not in shown


REVIEW = """
    plan: {result: {reviewers: [security, tests], reason: x}}
    security: {result: {findings: [{severity: major, file: src/a.py, problem: It leaks., evidence: x}]}}
    tests: {result: {findings: []}}
    rule: {result: {verdict: revise, report: Plug it., findings: []}}
"""


@pytest.mark.anyio
@native
@pytest.mark.parametrize("in_place", [False, True])
async def test_review_shows_the_branch_to_all_and_the_findings_to_the_judge_alone(lab, repo, in_place):
    write(repo, {"later.txt": "on main only"})
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Move main on")
    git(repo, "switch", "-c", "topic", "HEAD~1")
    write(repo, {"src/a.py": "x = 'secret'\n"})
    if not in_place:
        git(repo, "commit", "-am", "Add a secret")
    report = await deliver(lab, "review", REVIEW, in_place=in_place)
    assert (report.outputs["verdict"], report.publication.state) == ("revise", "unchanged")
    for step in ("plan", "security", "tests", "rule"):
        [prompt] = lab.prompts(step)
        assert "+x = 'secret'" in prompt and "later.txt" not in prompt
        assert ("It leaks." in prompt) == (step == "rule")
    assert lab.prompts("design") == []


@pytest.mark.anyio
@native
async def test_review_takes_against_as_a_name_and_never_as_an_option(lab):
    report = await deliver(lab, "review", REVIEW, inputs={"against": "--all"})
    assert "There is no commit '--all'" in report.reason
    assert lab.prompts("plan") == []


@pytest.mark.anyio
@native
async def test_feature_commits_each_tasks_tests_before_its_code(lab):
    replies = """
        clarify: {write: {"{{ artifacts.requirements.path }}": It says both words.}, result: {summary: x}}
        design:
          write: {"{{ artifacts.design.path }}": One file each.}
          result: {summary: x, tasks: [{title: Hi, detail: Say hi.}, {title: Bye, detail: Say bye.}]}
        write_tests:
          - {write: {tests/all.sh: cat src/hi}, result: {summary: Test hi, should_fail: true}}
          - {write: {tests/all.sh: cat src/hi src/bye}, result: {summary: Test bye, should_fail: true}}
        implement:
          - {write: {src/hi: hi}, result: {summary: Say hi, outcome: done}}
          - {write: {src/by: bye}, result: {summary: Say by, outcome: done}}
          - {write: {src/bye: bye}, delete: [src/by], result: {summary: Say bye, outcome: done}}
        review: {result: {notes: Fine., tasks: []}}
    """
    answers = [{"decision": "redesign", "notes": "Use fewer files."}, {"decision": "approve"}]
    report = await deliver(lab, "feature", replies, answers, inputs={"task": "Greet.", "test": "sh tests/all.sh"})
    assert report.status == "success"
    assert lab.subjects() == [
        "Test hi",
        "Say hi",
        "Test bye",
        "Say by",
        "Say bye",
    ]
    assert "Use fewer files." in lab.prompts("design")[1]
    assert ["An earlier round" in text for text in lab.instructions("implement")] == [False, False, True]
    third = lab.prompts("implement")[2]
    assert all(text in third for text in ("It says both words.", "One file each.", "cat: src/bye"))
    assert all("sh tests/all.sh" in lab.prompts(step)[0] for step in ("write_tests", "implement"))
    assert "src/bye\nsrc/hi\ntests/all.sh" in lab.prompts("review")[0]
