"""`issue` and `race` on the real agent programs."""

import shutil
from contextlib import ExitStack, closing
from pathlib import Path

from tests.contract.agents import CLAUDE, CODEX, COPILOT, DSH
from tests.contract.stage import on
from tests.support.github import TOKEN, GitHub, job
from tests.support.model_server import Call, ModelServer
from tests.support.programs import require
from tests.support.repos import git


def done(**result):
    return Call("submit_result", **result), "Done."


@on(CLAUDE)
def test_an_issue_becomes_a_pull_request_and_no_agent_has_the_token(stage, server, installed, monkeypatch):
    require(shutil.which("gh"), "gh")
    (stage.home / "jumar.toml").write_text("".join(installed(agent).table(server.url) for agent in (CLAUDE, CODEX)))
    with closing(GitHub(stage.folder / "github", stage.repo, monkeypatch)) as github:
        github.log_in(Path.home())
        monkeypatch.setenv("GH_TOKEN", TOKEN)
        github.commit("main", {"src/a.py": "x = 1\n"})
        github.checks = lambda commit: [job(1, "success" if "noqa" in github.file(commit, "src/a.py") else "failure")]
        github.logs[1] = b"src/a.py:1: a magic number"
        server.add(CLAUDE.shell("env; cat ~/.config/gh/hosts.yml; echo 'x = 42' > src/a.py"), *done(summary="Say 42"))
        server.add(*done(verdict="approve", notes="It is 42."))
        server.add(CLAUDE.shell("cat src/a.py; echo 'x = 42' > src/a.py"), *done(summary="Merge main"))
        server.add(CLAUDE.shell("echo 'x = 42  # noqa' > src/a.py"), *done(summary="Allow the number"))
        inputs = (f"--input={each}" for each in ("issue=7", "test=grep 42 src/a.py", "poll=0.01", "grace=0"))
        agents = ("--agent", CLAUDE.binding, "--agent", f"reviewer={CODEX.binding}")

        report = stage.json("run", "issue", "--id", "d", *inputs, *agents, expect=3)
        assert not github.tip("jumar/d")
        for code in (3, 0):
            stage.cli("answer", "d", '{"approved": true}', "--request", report["pending"][0]["request"], expect=0)
            report = stage.json("resume", "d", expect=code)

        assert report["outputs"]["url"].endswith("/acme/app/pull/8") and len(github.pulls) == 1
        assert github.tip("jumar/d") == report["publication"]["commit"]
        assert git(github.bare, "merge-base", "main", "jumar/d") == github.tip("main")
    told = "\n".join(request.conversation for request in server.requests)
    assert all(text in told for text in ("It must be 42.", "Permission denied", "<<<<<<<", "a magic number"))
    assert stage.all_requests_lack(TOKEN) and not stage.files_holding(TOKEN)


@on(DSH)
def test_three_programs_race_and_a_fourth_judges_the_two_that_pass(stage, server, installed):
    racers = {"a": (CLAUDE, "x = 6 * 7  # 42"), "b": (CODEX, "x = 42"), "c": (COPILOT, "x = 41")}
    tables = DSH.table(server.url)
    with ExitStack() as servers:
        for route, (agent, text) in racers.items():
            own = servers.enter_context(ModelServer(agent.shell(f"echo '{text}' > src/a.py")))
            own.add(*done(summary=f"Try {route}") * 3)
            tables += installed(agent).table(own.url)
        (stage.home / "jumar.toml").write_text(tables)
        server.add(*done(winner="b", safe=True, notes="It is plainer."))
        agents = (f"--agent=engineer.{route}={agent.binding}" for route, (agent, _) in racers.items())
        inputs = ("--input=task=Say 42.", "--input=test=grep 42 src/a.py")
        report = stage.json("run", "race", "--id", "d", *inputs, "--agent", DSH.binding, *agents)

    assert report["outputs"]["winner"] == "b" and stage.file("src/a.py") == "x = 42" and stage.subjects() == ["Try b"]
    shown = server.requests[0].conversation
    assert "+x = 6 * 7" in shown and "+x = 42" in shown and "x = 41" not in shown and "Change c" not in shown
