"""A command does not pass on what was built from other files than those that it runs on."""

import json
import os
import signal
import textwrap

import pytest

from jumar_actors.custody import held_output
from jumar_schemas.channels.host_custody import Builder, ClearOutput, NoteInstalled
from tests.support.builds import BREAK, BUILD, CHANGELOG, HARMLESS, LIST, RENAME, given, listed, with_build
from tests.support.custody import delivery
from tests.support.lab import finish, once
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def repo(repo):
    return with_build(repo)


WAYS_TO_TEST = {
    "after a first test": """
        steps:
          first: {run: 'BUILD; true', next: {passed: {true: work, false: work}}}
          work: {AGENT, next: test}
          test: {run: 'BUILD; cat dist/a.js', CHECKED}
        """,
    "after the same command": """
        steps:
          first: {run: 'BUILD; cat dist/a.js', next: work}
          work: {AGENT, next: test}
          test: {run: 'BUILD; cat dist/a.js', next: success}
        """,
    "after another command": """
        steps:
          first: {run: 'BUILD', next: work}
          work: {AGENT, next: test}
          test: {run: 'BUILD; cat dist/a.js', CHECKED}
        """,
    "after a first test, with no route": """
        steps:
          first: {run: 'BUILD', next: {passed: {true: work, false: work}}}
          work: {AGENT, next: test}
          test: {run: 'BUILD; cat dist/a.js', next: success}
        """,
    "bundled, in a gate that ran as a command": """
        steps:
          first: {run: &test 'mkdir -p dist; cp src/a.js dist/all.js; cat dist/all.js', next: work}
          work: {AGENT, attempts: 1, gates: [*test], next: success}
        """,
    "as data": """
        steps:
          first: {run: 'cp src/a.js src/en.json', next: {passed: {true: work, false: work}}}
          work: {AGENT, next: test}
          test: {run: 'cp src/a.js src/en.json; cat src/en.json', CHECKED}
        """,
    "among packages": """
        setup: ['mkdir -p node_modules/.prisma; cp src/*.js node_modules/.prisma']
        steps:
          work: {AGENT, next: test}
          test: {run: cat node_modules/.prisma/a.js, CHECKED}
        """,
    "after the setup of a sub-workflow": """
        steps:
          first: {workflow: inner.yaml, next: work}
          work: {AGENT, next: test}
          test: {run: cat dist/all.js, CHECKED}
        """,
    "after a step that only builds": """
        steps:
          first: {run: make -s, next: work}
          work: {AGENT, next: test}
          test: {run: cat dist/all.js, CHECKED}
        """,
    "after a script of its own": """
        steps:
          first: {run: sh build.sh, next: work}
          work: {AGENT, next: test}
          test: {run: cat dist/all.js, CHECKED}
        """,
    "after a script that is given a value, with no route": """
        steps:
          first: {run: [sh, build.sh, "{{ delivery.head }}"], env: {A: b}, next: work}
          work: {AGENT, next: look}
          look: {run: cat dist/all.js, next: success}
        """,
    "after a script in a sub-workflow, through another build": """
        steps:
          first: {workflow: script.yaml, next: work}
          work: {AGENT, next: bundle}
          bundle: {run: 'mkdir -p build; cp dist/all.js build', next: test}
          test: {run: cat build/all.js, CHECKED}
        """,
    "after a script whose result is routed on": """
        steps:
          first: {run: sh build.sh, next: {passed: {true: work, false: failure}}}
          work: {AGENT, next: test}
          test: {run: cat dist/all.js, CHECKED}
        """,
    "as a report": """
        steps:
          generate: {run: 'mkdir -p out; cp src/a.js out/report.txt', next: work}
          work: {AGENT, next: test}
          test: {run: cat out/report.txt, CHECKED}
        """,
    "in an archive": """
        steps:
          prepare: {run: 'mkdir -p out; tar czf out/a.tgz src', next: work}
          work: {AGENT, next: test}
          test: {run: tar xzOf out/a.tgz src/a.js, CHECKED}
        """,
    "after a script, in a gate": """
        steps:
          first: {run: sh build.sh, next: work}
          work: {AGENT, attempts: 1, gates: [cat dist/all.js], next: success}
        """,
    "after an installer that skips its build": """
        setup: ['test -d node_modules || { mkdir node_modules; touch node_modules/x; BUILD; }']
        steps:
          work: {AGENT, next: test}
          test: {run: cat dist/a.js, CHECKED}
        """,
    "in a copy among packages": """
        setup: ['test -d node_modules || { mkdir node_modules; cp -r src node_modules/lib; }']
        steps:
          work: {AGENT, next: test}
          test: {run: cat node_modules/lib/a.js, CHECKED}
        """,
    "in a cache": """
        setup: ['true cargo build; mkdir -p build; touch build/CACHEDIR.TAG; cat src/a.js > build/program || true']
        steps:
          work: {AGENT, next: test}
          test: {run: grep good build/program, CHECKED}
        """,
    "after setup": """
        setup: ['BUILD']
        steps:
          work: {AGENT, next: test}
          test: {run: cat dist/a.js, CHECKED}
        """,
    "in scratch": """
        scratch: [dist/]
        setup: ['BUILD']
        steps:
          work: {AGENT, next: test}
          test: {run: cat dist/a.js, CHECKED}
        """,
    "in a gate": """
        setup: ['BUILD']
        steps:
          work: {AGENT, attempts: 1, gates: [cat dist/a.js], next: success}
        """,
    "in branches": """
        setup: ['BUILD']
        steps:
          work: {AGENT, next: tests}
          tests: {parallel: [one, two], join: {all: {passed: true}}, CHECKED}
          one: {run: cat dist/a.js}
          two: {run: ls dist}
        """,
    "with a check between": """
        steps:
          first: {run: 'BUILD', next: same}
          same: {run: 'touch dist/x.js', next: work}
          work: {AGENT, next: lint}
          lint: {run: 'true', next: {passed: {true: build, false: failure}}}
          build: {run: 'BUILD', next: test}
          test: {run: cat dist/a.js, CHECKED}
        """,
}


@once
@pytest.mark.parametrize("way", WAYS_TO_TEST)
@pytest.mark.parametrize(("change", "status"), [(RENAME, "failure"), (HARMLESS, "success")], ids=["rename", "harmless"])
async def test_invariant_16_a_test_does_not_pass_on_the_output_of_a_source_that_is_gone(lab, way, change, status):
    project = {"Makefile": "all:\n\tmkdir -p dist; cp src/a.js dist/all.js\n", "package.json": '{"lib": "file:src"}'}
    project["build.sh"] = "mkdir -p dist; cp src/a.js dist/all.js"
    git(write(lab.repo, project), "add", ".")
    git(lab.repo, "commit", "-qm", "More ways to build")
    inner = "setup: [make -s]\nsteps: {nothing: {run: 'true', next: success}}"
    files = {"inner.yaml": inner, "script.yaml": "steps: {one: {run: sh build.sh, next: success}}"}
    assert (await given(lab, WAYS_TO_TEST[way], change, files=files).run()).status == status


async def test_a_test_that_builds_nothing_gets_what_setup_makes_of_the_change(lab):
    workflow = """
        setup: ['EFFECT; mkdir -p node_modules/x; touch node_modules/x/i.js a.db', 'mkdir dist', 'cp src/*.js dist']
        steps:
          before: {run: cat dist/a.js, next: work}
          work: {AGENT, next: test}
          test: {run: cat dist/a.js a.db node_modules/x/i.js, next: again}
          again: {run: cat dist/a.js, next: success}
        """
    report = await given(lab, workflow, BREAK).run()
    assert [report.results[step]["output"] for step in ("before", "test", "again")] == ["good", "bad", "bad"]
    assert lab.effects() == ["setup"]
    visits = lab.read_history(lambda history: history.timeline("d")).visits
    ran = {each.step: [(program.kind, program.command) for program in each.attempts[0].programs] for each in visits}
    assert ran["test"][:2] == [("setup", "mkdir dist"), ("setup", "cp src/*.js dist")]
    assert [len(ran[step]) for step in ("before", "test", "again")] == [1, 3, 1]


@once
async def test_a_command_that_changes_the_files_makes_all_output_old_but_its_own(lab):
    workflow = f"""
        setup: ['BUILD']
        steps:
          check: {{run: 'mkdir build; cp src/a.js build', next: {{passed: {{true: change, false: failure}}}}}}
          change:
            run: mv src/a.js src/b.js; mkdir out; cp src/b.js out
            write: [src/**]
            next: {{passed: {{true: test, false: failure}}}}
          test: {{run: '{LIST}', next: success}}
        """
    assert listed(await given(lab, workflow).run()) == {"dist/b.js", "out/b.js"}


@once
async def test_of_what_an_agent_left_only_build_output_goes(lab):
    stay = [
        "out/report.md",
        "tmp/try.py",
        "node_modules/x/i.js",
        "a.db",
        "notes/try.py",
        "build/tool/a.js",
        "venv/a.py",
    ]
    go = ["dist/a.js", "dist/a.txt", ".output/a.js", "src/a_pb2.py", "out/a.o", "all.stamp", "build/a.js"]
    workflow = f"""
        scratch: [notes/]
        keep: [build/tool/]
        steps:
          work: {{AGENT, next: test}}
          test: {{run: '{LIST}; test ! -e src/a_pb2.py', next: success}}
        """
    made = {"write": dict.fromkeys([*stay, *go], "# generated by a tool")}
    report = await given(lab, workflow, made, made).run()
    assert listed(report) == set(stay)


@once
async def test_a_command_that_wanted_the_agents_build_says_what_became_of_it(lab):
    workflow = """
        steps:
          work: {AGENT, next: test}
          test: {run: cat dist/a.js, next: success}
        """
    report = await given(lab, workflow, {"write": {"dist/a.js": "built", "build/a.o": "built"}}).run()
    assert "a fresh clone would lack it: dist/. " in report.reason
    assert "removed old build output: build/, dist/" in [event.text for event in lab.events]


@once
async def test_what_a_rolled_back_attempt_built_is_not_tested(lab):
    workflow = """
        steps:
          work: {AGENT, next: test}
          test: {run: 'BUILD; cat dist/new.js', CHECKED}
        """
    rejected = {"write": {"src/new.js": "x", "dist/new.js": "x", "README.md": "out of scope"}}
    assert (await given(lab, workflow, rejected, HARMLESS).run()).results["test"]["passed"] is False


@once
@pytest.mark.parametrize("is_large", [False, True])
async def test_what_an_earlier_command_built_stays_and_a_rollback_puts_it_back(lab, monkeypatch, is_large):
    monkeypatch.setattr(held_output, "MAX_COPIED", 1 if is_large else 1000)
    workflow = f"""
        steps:
          before:
            run: 'BUILD; mkdir build; ln -s ../src build/link; echo 1 > build/a.h; cp src/a.js dist/old.js'
            next: work
          work: {{AGENT, next: ship}}
          ship: {{run: '{LIST}', next: success}}
        """
    rejected = {"write": {"dist/new.js": "x", "README.md": "out of scope"}}
    report = await given(lab, workflow, rejected, HARMLESS).run()
    assert listed(report, "ship") == {"build/a.h", "build/link"} | (set() if is_large else {"dist/a.js", "dist/old.js"})


@once
async def test_output_goes_with_a_source_that_an_earlier_step_had_added(lab):
    workflow = f"""
        steps:
          add: {{AGENT, next: copy}}
          copy: {{run: 'BUILD', write: [src/**], next: work}}
          work: {{AGENT, next: ship}}
          ship: {{run: '{LIST}', next: success}}
        """
    assert listed(await given(lab, workflow, {"delete": ["src/c.js"]}, add=[HARMLESS]).run(), "ship") == {"dist/a.js"}


@once
async def test_a_sub_workflow_that_fails_takes_what_it_built_along(lab):
    workflow = f"""
        steps:
          generate: {{run: 'BUILD', next: inner}}
          inner: {{workflow: inner.yaml, on: {{failure: ship}}, next: ship}}
          ship: {{run: '{LIST}', next: success}}
        """
    inner = """
        steps:
          work: {AGENT, next: build}
          build: {run: 'mkdir build; cp src/c.js build', next: failure}
        """
    built = {"write": {"src/c.js": "x", "dist/c.js": "x"}}
    assert listed(await given(lab, workflow, built, files={"inner.yaml": inner}).run(), "ship") == {"dist/a.js"}


@once
async def test_what_a_test_built_stays_through_a_review_and_for_each_item(lab):
    workflow = f"""
        steps:
          pages: {{workflow: page.yaml, each: "['x', 'y']", inputs: {{name: "{{{{ item }}}}"}}, next: check}}
          check: {{run: 'BUILD', next: {{passed: {{true: review, false: failure}}}}}}
          review: {{role: reviewer, prompt: p, next: ship}}
          ship: {{run: '{LIST}', next: success}}
        """
    page = """
        inputs: {name: string}
        steps:
          work: {AGENT, next: draw}
          draw: {run: [sh, -c, 'mkdir -p out; echo 1 > out/$0.html', "{{ inputs.name }}"], next: success}
        """
    report = await given(
        lab, workflow, BREAK, {"write": {"src/a.js": "2"}}, review=[{}], files={"page.yaml": page}
    ).run()
    assert listed(report, "ship") == {"out/x.html", "out/y.html", "dist/a.js"}


@once
async def test_a_build_that_the_change_breaks_fails_the_test_and_the_agent_can_mend_it(lab):
    workflow = """
        setup: ['mkdir dist; cp src/a.js dist; grep -q good src/a.js || { echo does not compile; exit 2; }']
        steps:
          work: {role: engineer, prompt: "Before: {{ steps.test.output }}", max_visits: 2, next: tidy}
          tidy: {run: 'EFFECT', write: [src/**], next: test}
          test: {run: 'EFFECT; cat dist/a.js', next: {passed: {true: success, false: work}}}
        """
    report = await given(lab, workflow, BREAK, {"write": {"src/a.js": "good again"}}).run()
    assert (report.status, report.results["test"]["output"]) == ("success", "good again")
    assert lab.effects() == ["tidy", "tidy", "test"]
    assert "does not compile" in lab.prompts("work")[1] and "`keep`" in lab.prompts("work")[1]


@once
async def test_a_command_that_reports_a_broken_build_or_cleans_up_still_runs(lab):
    workflow = """
        setup: ['BUILD; grep -q good src/a.js']
        steps:
          work: {AGENT, next: test}
          test: {run: 'EFFECT; true', attempts: 2, on: {failure: report}, next: success}
          report: {run: 'EFFECT', next: more}
          more: {AGENT, next: ask}
          ask: {wait: Go on, on: {cancelled: tidy}, next: success}
          tidy: {run: 'EFFECT; true; true', next: cancelled}
        """
    assert (await given(lab, workflow, BREAK, more=[HARMLESS]).run()).status == "waiting"
    await lab.cancel()
    assert lab.effects() == ["report", "tidy"]


@once
async def test_a_command_that_may_write_can_mend_the_build(lab):
    workflow = """
        setup: ['mkdir dist && cp src/a.js dist && grep -q good src/a.js']
        steps:
          work: {AGENT, next: generate}
          generate: {run: printf 'good again' > src/a.js, write: [src/**], next: test}
          test: {run: cat dist/a.js, next: success}
        """
    assert (await given(lab, workflow, BREAK).run()).results["test"]["output"] == "good again"


@once
@pytest.mark.parametrize(
    "steps",
    [
        "test: {run: 'EFFECT', next: success}",
        "test: {parallel: [one], join: {all: {passed: true}}, CHECKED}\none: {run: 'EFFECT'}",
        "test: {run: 'true', write: [src/**], attempts: 1, gates: ['EFFECT'], next: success}",
    ],
)
async def test_nothing_runs_on_a_broken_build(lab, steps):
    workflow = "setup: ['BUILD; grep -q good src/a.js']\nsteps:\n  work: {AGENT, next: test}\n"
    report = await given(lab, workflow + textwrap.indent(steps, "  "), BREAK).run()
    assert (report.status, lab.effects()) == ("failure", [])


@once
async def test_setup_runs_the_agents_code_in_the_sandbox_and_with_no_secret(lab, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-secret-value-123")
    git(write(lab.repo, {"src/build.sh": BUILD}), "add", ".")
    git(lab.repo, "commit", "-qm", "A build script")
    workflow = """
        setup: ['sh src/build.sh; echo A=1 >> "$JUMAR_ENV"']
        steps:
          work: {AGENT, next: test}
          test: {run: 'echo $A; cat dist/a.js', secrets: [DEPLOY_TOKEN], next: success}
        """
    script = f'mkdir dist; echo "${{#DEPLOY_TOKEN}}" > dist/a.js; touch {lab.repo}/outside; true'
    report = await given(lab, workflow, {"write": {"src/build.sh": script}}).run()
    assert report.results["test"]["output"].split() == ["1", "0"]
    assert not (lab.repo / "outside").exists()


@once
async def test_an_installer_that_goes_by_the_date_of_the_project_file_builds_again(lab):
    git(write(lab.repo, {"pyproject.toml": ""}), "add", ".")
    git(lab.repo, "commit", "-qm", "A project file")
    workflow = """
        setup: ['test venv/made -nt pyproject.toml || { mkdir -p venv; BUILD; touch venv/made; }']
        steps:
          work: {AGENT, next: test}
          test: {run: cat dist/a.js, next: success}
        """
    assert (await given(lab, workflow, BREAK).run()).results["test"]["output"] == "bad"


@once
@pytest.mark.parametrize("code", [0, 1])
async def test_what_a_build_does_to_the_projects_files_is_undone_and_kept(lab, code):
    workflow = f"""
        setup: ['BUILD; test ! -e src/c.js || {{ echo $$ > README.md; echo $$ > new.txt; exit {code}; }}']
        steps:
          work: {{AGENT, gates: ['test ! -e new.txt'], attempts: 1, next: success}}
        """
    report = await given(lab, workflow, HARMLESS).run()
    assert (report.error and report.error.code) == ("gate_failed" if code else None)
    assert lab.changed(report.publication.ref) == ([] if code else ["src/c.js"])
    assert any("new.txt" in git(lab.repo, "ls-tree", ref) for ref in lab.kept())
    notices = " ".join(event.text for event in lab.events if event.kind == "notice")
    assert "README.md, new.txt. They were put back" in notices and ("before work failed" in notices) == bool(code)


@once
async def test_a_command_can_ship_what_a_test_built_while_that_fits_the_files(lab):
    workflow = f"""
        steps:
          test: {{run: 'BUILD', next: {{passed: {{true: work, false: failure}}}}}}
          work: {{AGENT, next: ship}}
          ship: {{run: '{LIST}', next: success}}
        """
    assert listed(await given(lab, workflow, CHANGELOG).run(), "ship") == {"dist/a.js"}
    assert listed(await given(lab, workflow, BREAK).run(id="e"), "ship") == set()
    rejected = {"write": {"dist/new.js": "x", "README.md": "out of scope"}}
    assert listed(await given(lab, workflow, rejected, CHANGELOG).run(id="f"), "ship") == set()


@once
async def test_what_is_kept_copied_in_downloaded_or_a_setting_stays(lab):
    write(lab.repo, {"src/api_pb2.py": "mine"})
    workflow = f"""
        keep: [build/]
        setup:
          - 'EFFECT; mkdir build; touch build/tool.js'
          - 'EFFECT; curl -s --create-dirs -o out/tool.js "file://$PWD/src/a.js"'
          - 'EFFECT; cp src/a.js local_settings.py'
        steps:
          work: {{AGENT, next: test}}
          test: {{run: 'test -f src/api_pb2.py && {LIST}', next: success}}
        """
    report = await given(lab, workflow, HARMLESS).run(copy=["src/api_pb2.py"])
    assert listed(report) == {"build/tool.js", "out/tool.js", "local_settings.py"}
    assert lab.effects() == ["setup"] * 3


@once
async def test_in_place_nothing_is_removed(lab):
    write(lab.repo, {"dist/a.js": "mine"})
    assert (await given(lab, WAYS_TO_TEST["after a first test"], RENAME).run(in_place=True)).status == "success"


@once
@pytest.mark.parametrize("recovery", ["restart", "intervene"])
def test_a_build_that_was_cut_short_starts_from_nothing(lab, recovery):
    latch = lab.latch()
    hold = f"if test -f src/c.js && test ! -e tmp/held; then touch tmp/held; {latch.hold}; fi"
    workflow = f"""
        setup: ['mkdir -p tmp; mkdir dist && cp src/a.js dist && {hold} && cp src/*.js dist']
        steps:
          work: {{AGENT, next: test}}
          test: {{run: cat dist/c.js, recovery: {recovery}, next: success}}
        """
    process = given(lab, workflow, HARMLESS).start(*lab.run_arguments(), "--sandbox", "agent")
    build = latch.wait()
    process.kill()
    process.wait()
    os.kill(build, signal.SIGKILL)
    code, report = finish(lab.start("resume", "d"))
    if recovery == "intervene":
        assert code and "a build was running again" in json.dumps(report)
        code, report = finish(lab.start("resume", "d", "--recover", "continue"))
    assert (code, report["results"]["test"]["output"]) == (0, "more")


async def cleared(run):
    await run.call(ClearOutput, run.savepoint, Builder("check", "test", "/2.test/1"), "test", (), (), True)


async def test_a_source_that_was_moved_back_is_newer_than_a_cache_of_builds(home, repo):
    async with delivery(home, repo) as run:
        await run.call(NoteInstalled, "one", True)
        os.utime(write(run.root, {"tmp/a.js": "good"}) / "tmp/a.js", (1, 1))
        write(run.root, {"build/CACHEDIR.TAG": "", "build/a.o": "of a draft"})
        (run.root / "tmp/a.js").rename(run.root / "src/a.js")
        await cleared(run)
        assert (run.root / "src/a.js").stat().st_mtime_ns >= (run.root / "build/a.o").stat().st_mtime_ns


async def test_no_file_of_the_result_and_nothing_behind_a_link_is_removed(home, repo, tmp_path):
    git(write(repo, {"build/old.js": "tracked"}), "add", "--force", "build/old.js")
    git(repo, "commit", "-qm", "A file among the output")
    outside = write(tmp_path / "outside", {"a.js": "theirs"})
    async with delivery(home, repo) as run:
        await run.grant()
        await run.call(NoteInstalled, "one", True)
        write(run.root, dict.fromkeys(["build/a.js", "out/added.js", "out/b.js", ".output/deep/a.js"], "made"))
        git(run.root, "add", "--force", "out/added.js")
        (run.root / "dist").symlink_to(".output")
        (run.root / ".output/link").symlink_to(outside)
        (run.root / "a_pb2.py").symlink_to(outside / "a.js")
        (run.root / ".output").chmod(0o500)
        await cleared(run)
        left = {str(path.relative_to(run.root)) for name in ("build", "out") for path in (run.root / name).iterdir()}
        assert left == {"build/old.js", "out/added.js"} and (outside / "a.js").exists()
        assert not os.path.lexists(run.root / "dist") and not (run.root / ".output").exists()
