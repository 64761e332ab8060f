"""A step that may do more than build runs again only where it can do nothing else, or no test gets its output."""

import os
import signal
import socket
import sys

import pytest

from tests.support.builds import BREAK, BUILD, CHANGELOG, HARMLESS, LIST, RENAME, given, listed, with_build
from tests.support.lab import finish, once
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def repo(repo):
    return with_build(repo)


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def calls(server):
    count = 0
    with pytest.raises(BlockingIOError):
        while True:
            server.accept()[0].close()
            count += 1
    return count


def calling(server):
    return f'{sys.executable} -c "import socket; socket.create_connection({server.getsockname()!r})"'.replace("'", "''")


@once
@pytest.mark.parametrize(("test", "passes"), [("cat src/a.js", True), ("cat dist/a.js", False)])
@pytest.mark.parametrize("line", ["BUILD; {}", "{} || exit; BUILD"])
async def test_a_build_that_also_deploys_does_not_deploy_again(lab, listener, line, test, passes):
    workflow = f"""
        steps:
          preview: {{run: '{line.format(calling(listener))}', next: work}}
          work: {{AGENT, next: test}}
          test: {{run: {test}, next: {{passed: {{true: look, false: look}}}}}}
          look: {{run: cat dist/a.js, next: success}}
        """
    report = await given(lab, workflow, BREAK).run()
    assert (report.results["test"]["passed"], report.results["look"]["output"], calls(listener)) == (passes, "good", 1)
    assert ("this ran without dist/" in report.results["test"]["output"]) != passes


@once
async def test_a_second_build_writes_nowhere_else(lab, tmp_path):
    (site := tmp_path / "site").mkdir()
    write(lab.home, {"jumar.toml": f'[sandbox]\nwritable = ["{site}"]'})
    workflow = f"""
        steps:
          build: {{run: 'BUILD; cp dist/a.js {site}; true', next: work}}
          work: {{AGENT, next: test}}
          test: {{run: cat dist/a.js, next: success}}
        """
    report = await given(lab, workflow, BREAK).run()
    assert (report.results["test"]["output"], (site / "a.js").read_text()) == ("bad", "good")


CANNOT_RUN_AGAIN = {
    "a secret": ("{run: 'EFFECT; BUILD', secrets: [A_TOKEN], next: work}", {}),
    "a write scope": ("{run: 'EFFECT; BUILD', write: [src/**], next: work}", {}),
    "no sandbox": ("{run: 'EFFECT; BUILD', next: work}", {"sandbox": "agent"}),
}


@once
@pytest.mark.parametrize("why", CANNOT_RUN_AGAIN)
async def test_invariant_16_what_cannot_be_built_again_is_kept_from_tests_and_from_nothing_else(lab, monkeypatch, why):
    monkeypatch.setenv("A_TOKEN", "a-secret-value-123")
    step, options = CANNOT_RUN_AGAIN[why]
    workflow = f"""
        steps:
          first: {step}
          work: {{AGENT, gates: ['test ! -e dist && test ! -e src/c.js'], next: test}}
          test: {{run: cat dist/a.js, next: {{passed: {{true: failure, false: look}}}}}}
          look: {{run: cat dist/a.js, next: success}}
        """
    report = await given(lab, workflow, HARMLESS, BREAK).run(**options)
    assert (report.results["look"]["output"], lab.effects()) == ("good", ["first"])
    assert "`keep`" in report.results["test"]["output"]
    # What returns is not taken for an agent's new file.
    assert sum("dist/a.js" in event.text for event in lab.events if event.kind == "notice") == (why == "a write scope")


@once
async def test_what_a_test_adds_to_a_folder_that_was_set_aside_joins_it(lab):
    workflow = f"""
        steps:
          draw: {{run: 'mkdir out; cp src/a.js out/x.html', next: work}}
          work: {{AGENT, next: test}}
          test: {{run: 'mkdir out; touch out/y.html', next: check}}
          check: {{run: 'test ! -e out/x.html', next: ship}}
          ship: {{run: '{LIST}', next: success}}
        """
    assert listed(await given(lab, workflow, BREAK).run(), "ship") == {"out/x.html", "out/y.html"}


@once
async def test_a_test_that_builds_for_itself_replaces_what_was_set_aside(lab):
    workflow = f"""
        steps:
          first: {{run: 'BUILD', write: [src/**], next: work}}
          work: {{AGENT, next: test}}
          test: {{run: 'BUILD; true', next: {{passed: {{true: check, false: failure}}}}}}
          check: {{run: '{LIST}', next: success}}
        """
    assert listed(await given(lab, workflow, RENAME).run(), "check") == {"dist/b.js"}


@once
@pytest.mark.parametrize(
    ("first", "kept"),
    [
        ("steps:\n  before: {run: 'mkdir out; cp src/a.js out/x.js', next: work}", "out/x.js"),
        ("steps:\n  build: {run: 'mkdir out; cat src/a.js > out/expected.js', next: work}", "out/expected.js"),
        ("setup: ['mkdir build; cp src/a.js build/old.js']\nsteps:", "build/old.js"),
        ("keep: [dist/]\nsteps:\n  build: {run: 'BUILD', next: work}", "dist/a.js"),
    ],
)
async def test_a_copy_from_before_the_change_is_not_made_again(lab, first, kept):
    workflow = f"{first}\n  work: {{AGENT, next: test}}\n  test: {{run: cat {kept}, next: success}}"
    assert (await given(lab, workflow, BREAK).run()).results["test"]["output"] == "good"


@once
@pytest.mark.parametrize(
    ("change", "shipped"), [([CHANGELOG], "good key"), ([BREAK], "bad"), ([HARMLESS, CHANGELOG], "good")]
)
async def test_a_step_ships_a_build_of_the_final_files(lab, monkeypatch, change, shipped):
    monkeypatch.setenv("A_TOKEN", "a-secret-value-123")
    workflow = """
        steps:
          build: {run: 'BUILD; echo " ${A_TOKEN:+key}" >> dist/a.js', next: work}
          work: {AGENT, gates: ['test ! -e src/c.js'], next: publish}
          publish: {run: cat dist/*, next: success}
        """
    assert (await given(lab, workflow, *change).run()).results["publish"]["output"].strip() == shipped


@once
@pytest.mark.parametrize(
    ("name", "line", "reason"),
    [
        ("look", "cat dist/a.js", "this ran without dist/"),
        ("deploy", "cat dist/a.js | cat", "An earlier step made dist/"),
    ],
)
async def test_no_step_gets_an_old_build_that_cannot_be_made_again(lab, name, line, reason):
    workflow = f"""
        steps:
          build: {{run: 'BUILD', write: [src/**], next: work}}
          work: {{AGENT, next: {name}}}
          {name}: {{run: {line}, next: success}}
        """
    assert reason in (await given(lab, workflow, BREAK).run()).reason


@once
@pytest.mark.parametrize(("recovery", "count"), [("intervene", 1), ("restart", 2)])
async def test_a_usual_build_has_the_network_again_only_if_it_is_safe_to_repeat(lab, listener, recovery, count):
    upload = f"curl -sf --noproxy 127.0.0.1 -m 0.1 127.0.0.1:{listener.getsockname()[1]}"
    git(write(lab.repo, {"Makefile": f"all:\n\t{BUILD}; {upload} || true\n"}), "add", ".")
    git(lab.repo, "commit", "-qm", "A Makefile")
    workflow = f"""
        steps:
          build: {{run: make, recovery: {recovery}, next: work}}
          work: {{AGENT, next: test}}
          test: {{run: cat dist/a.js, next: success}}
        """
    assert ((await given(lab, workflow, BREAK).run()).results["test"]["output"], calls(listener)) == ("bad", count)


@once
async def test_a_test_that_builds_and_compares_gets_the_earlier_build(lab):
    workflow = """
        steps:
          build: {run: 'mkdir -p out; cp -r src out/main', next: work}
          work: {AGENT, next: test}
          test: {run: 'cp -r src out/new; diff -r out/main out/new', CHECKED}
        """
    assert "< good" in (await given(lab, workflow, BREAK).run()).results["test"]["output"]


@once
@pytest.mark.parametrize(
    ("added", "shipped"),
    [
        ("{run: echo name > dist/CNAME, next: work}", "name\nbad"),
        ("{run: echo signed > dist/sig, secrets: [A_TOKEN], next: work}", None),
    ],
)
@pytest.mark.parametrize("gates", ["[]", "[grep bad dist/a.js]"])
async def test_what_a_step_added_to_a_build_is_added_again_or_nothing_is_shipped(
    lab, monkeypatch, added, shipped, gates
):
    monkeypatch.setenv("A_TOKEN", "a-secret-value-123")
    workflow = f"""
        steps:
          build: {{run: 'BUILD', next: add}}
          add: {added}
          work: {{AGENT, gates: {gates}, next: deploy}}
          deploy: {{run: cat dist/CNAME dist/a.js || true, next: success}}
        """
    report = await given(lab, workflow, BREAK).run()
    assert report.results["deploy"]["output"] == shipped if shipped else "This step did not run" in report.reason


@once
@pytest.mark.parametrize("first", ["steps:\n  build: {run: 'BUILD; KEY', next: work}", "setup: ['BUILD; KEY']\nsteps:"])
@pytest.mark.parametrize(("then", "status"), [("deploy", "failure"), ("build_again", "success")])
async def test_a_build_that_has_lost_its_secret_is_tested_but_not_shipped(lab, monkeypatch, first, then, status):
    monkeypatch.setenv("MAPS_SECRET", "a-secret-value-123")
    workflow = f"""{first}
  work: {{AGENT, next: test}}
  test: {{run: cat dist/a.js, next: {{passed: {{true: {then}, false: build_again}}}}}}
  build_again: {{run: 'rm -r dist; BUILD; KEY', next: deploy}}
  deploy: {{run: wc -c < dist/key.js, next: success}}"""
    report = await given(lab, workflow.replace("KEY", 'echo "$MAPS_SECRET" > dist/key.js'), BREAK).run()
    assert (report.results["test"]["output"], report.status) == ("bad", status)
    assert "did not run" in report.reason if then == "deploy" else int(report.results["deploy"]["output"]) > 1


@once
async def test_a_build_that_comes_twice_still_feeds_the_step_between(lab):
    workflow = """
        steps:
          build: {run: &build 'BUILD', next: pack}
          pack: {run: mkdir -p out && tar czf out/a.tgz dist, next: work}
          work: {AGENT, next: rebuild}
          rebuild: {run: *build, next: more}
          more: {AGENT, next: test}
          test: {run: tar xzOf out/a.tgz dist/a.js, next: success}
        """
    assert (await given(lab, workflow, HARMLESS, more=[BREAK]).run()).results["test"]["output"] == "bad"


@once
@pytest.mark.parametrize(("change", "rows"), [("other.py", 1), ("rows.sh", 2)])
@pytest.mark.parametrize("target", ["out/a.csv", "out/page.html"])
async def test_what_a_script_made_is_old_only_if_it_names_a_changed_file(lab, target, change, rows):
    git(write(lab.repo, {"go.sh": f"mkdir -p out; sh ./rows.sh > {target}", "rows.sh": "echo 1"}), "add", ".")
    git(lab.repo, "commit", "-qm", "Scripts")
    workflow = f"""
        roles: {{all: {{prompt: p, write: ["**"]}}}}
        steps:
          {"generate" if "csv" in target else "prepare"}: {{run: sh go.sh, next: work}}
          work: {{role: all, prompt: p, next: test}}
          test: {{run: cat {target}, next: success}}
        """
    report = await given(lab, workflow, {"write": {change: "echo 2"}}).run()
    assert report.results["test"]["output"] == f"{rows}\n"
    assert any("building again" in event.text for event in lab.events) == (rows == 2)


@once
@pytest.mark.parametrize(("source", "stays"), [("src/*.js", True), ("src/a.js", False)])
async def test_a_download_that_seems_a_build_stays_unless_it_names_a_changed_file(lab, listener, source, stays):
    workflow = f"""
        steps:
          generate: {{run: '{calling(listener)} && cat {source} > a.csv', next: work}}
          work: {{AGENT, next: test}}
          test: {{run: grep good a.csv, CHECKED}}
        """
    assert ((await given(lab, workflow, BREAK).run()).results["test"]["passed"], calls(listener)) == (stays, 1)


@once
async def test_a_step_between_the_agent_and_the_test_does_not_end_the_loop(lab):
    workflow = """
        steps:
          build: {run: 'BUILD; grep -q good src/a.js', next: work}
          work: {AGENT, max_visits: 2, next: stat}
          stat: {run: git log -1 --stat, next: test}
          test: {run: cat dist/a.js, next: {passed: {true: success, false: work}}}
        """
    report = await given(lab, workflow, BREAK, {"write": {"src/a.js": "good again"}}).run()
    assert (report.results["test"]["output"], report.path.count("test")) == ("good again", 2)


@once
def test_a_fork_builds_what_its_source_had_built(lab):
    workflow = f"""
        steps:
          work: {{AGENT, next: build}}
          build: {{run: 'BUILD', next: test}}
          test: {{run: 'test -e {lab.folder}/up && cat dist/a.js', next: success}}
        """
    assert finish(given(lab, workflow, BREAK).start(*lab.run_arguments()))[0]
    (lab.folder / "up").touch()
    code, report = finish(lab.start("fork", "d", "--from", "test"))
    assert (code, report["results"]["test"]["output"]) == (0, "bad")


@once
async def test_a_script_that_the_change_breaks_fails_the_test_and_the_agent_can_mend_it(lab):
    workflow = """
        steps:
          build: {run: 'BUILD; grep -q good src/a.js || { echo does not compile; exit 2; }', next: work}
          work: {role: engineer, prompt: "Before: {{ steps.test.output }}", max_visits: 2, next: test}
          test: {run: cat dist/a.js, next: {passed: {true: success, false: work}}}
        """
    report = await given(lab, workflow, BREAK, {"write": {"src/a.js": "good again"}}).run()
    assert report.results["test"]["output"] == "good again" and "does not compile" in lab.prompts("work")[1]


@once
@pytest.mark.parametrize("leaves", ["true", "mkdir dist; touch dist/half.js"])
def test_what_was_set_aside_outlasts_a_kill(lab, leaves, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "a-secret-value-123")
    latch = lab.latch()
    workflow = f"""
        steps:
          first: {{run: 'BUILD; cp src/a.js a_pb2.py', secrets: [A_TOKEN], next: work}}
          work: {{AGENT, next: test}}
          test:
            run: 'test -e tmp || {{ mkdir tmp; {leaves}; {latch.hold}; }}'
            recovery: restart
            next: look
          look: {{run: grep -r "" dist a_pb2.py, next: success}}
        """
    process = given(lab, workflow, BREAK).start(*lab.run_arguments())
    test = latch.wait()
    process.kill()
    process.wait()
    os.kill(test, signal.SIGKILL)
    code, report = finish(lab.start("resume", "d"))
    assert (code, report["results"]["look"]["output"]) == (0, "dist/a.js:good\na_pb2.py:good\n")
