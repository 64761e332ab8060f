"""A thread of the real Codex program as an Execution, and one Work that all four providers advance."""

import json
import shutil
import subprocess
import sys

import anyio
import psutil
import pytest

import jumar
from jumar.work.providers.requests import path_of
from tests.contract.agents import CODEX, KEY, KEY_VARIABLE
from tests.support.model_server import Error, Hang
from tests.support.repos import git
from tests.work.rig import (
    JUMAR,
    Terminal,
    brief,
    documented_commands,
    in_another_process,
    kinds,
    refused,
    write_graph,
    write_workflow,
)

pytestmark = pytest.mark.anyio
ANSWERED = ("terminal", "succeeded", True, "observed")
CUT_SHORT = ("active", None, True, "observed")


@pytest.fixture
def ask(installed, server, home, repo):
    installed(CODEX)
    home.mkdir()
    (home / "jumar.toml").write_text(CODEX.table(server.url))
    return {"prompt": "Find the cause", "model": CODEX.model, "cwd": repo}


@pytest.fixture
async def core(ask):
    async with jumar.open() as system:
        await system.work.create("Make login work", id="login")
        yield system.work


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_identity_a_resumed_codex_thread_is_the_same(core, ask, server, home):
    said = []
    server.add("It is the cookie.", "Then rename it.", "Hello.")
    first = await core.start("login", "codex", ask, on_output=said.append)
    assert (brief(first), first.native.type, said) == (ANSWERED, "SessionRef", ["It is the cookie.\n"])
    resumed = await anyio.to_thread.run_sync(in_another_process, "work", "resume", first.id, "42")
    assert (resumed["execution"]["id"], server.requests[1].latest) == (first.id, "42")
    assert "It is the cookie." in server.requests[1].conversation
    (same,) = await core.executions("login", observe=True)
    assert (brief(same), same.native_refs) == (ANSWERED, first.native_refs)
    assert (await kinds(core))[-3:] == ["execution_dispatched", "projection_changed", "execution_terminal"]
    stored = b"".join(path.read_bytes() for path in home.glob("work.db*"))
    assert b"cookie" not in stored
    assert b"Find the cause" not in stored
    assert (await core.start("login", "codex", ask)).id == "login.2"
    assert "cookie" not in server.requests[2].conversation


async def test_it_edits_only_when_let_and_no_key_is_kept(core, ask, server, repo, home):
    said = []
    for write in (False, True):
        server.add(CODEX.shell(f"echo {KEY} > made.txt"), f"I saw {KEY}")
        await core.start("login", "codex", {**ask, "write": write}, on_output=said.append)
        assert (repo / "made.txt").exists() == write
    assert said[-1] == "I saw [credential]\n"
    assert server.requests[0].key == KEY
    kept = [path for path in home.rglob("*") if path.is_file() and not path.is_symlink()]
    assert not [path for path in kept if KEY.encode() in path.read_bytes()]


async def test_a_failed_turn_can_go_on_and_a_lost_thread_is_unreachable(core, ask, server, monkeypatch):
    server.add(Error(400, "no such model"), "Better now.")
    failed = await core.start("login", "codex", ask)
    assert brief(failed) == ("terminal", "failed", True, "observed")
    assert "no such model" in failed.detail
    assert brief(await core.resume(failed.id, {"prompt": "Again"})) == ANSWERED
    monkeypatch.delenv(KEY_VARIABLE)
    assert brief(await core.observe(failed.id)) == ANSWERED
    with refused("credential_missing"):
        await core.start("login", "codex", ask)
    shutil.rmtree(path_of(failed.native))
    assert brief(await core.observe(failed.id)) == ("unknown", None, False, "unreachable")
    assert (await core.get("login")).executions == (failed.id,)


async def test_a_thread_goes_on_after_its_driver_was_killed(core, ask, server, repo):
    server.add(hang := Hang(), "Back again.")
    argv = [*JUMAR, "work", "start", "login", "codex", "Find the cause", "--model", CODEX.model, "--cwd", repo]
    with subprocess.Popen(argv) as driver:
        try:
            assert await anyio.to_thread.run_sync(hang.reached.wait, 60)
            assert brief(await core.observe("login.1")) == ("active", None, False, "observed")
            with refused("not_resumable", "in a turn"):
                await core.resume("login.1", {"prompt": "Too soon"})
            (program,) = psutil.Process(driver.pid).children()
            program.suspend()  # So that it cannot notice that its driver has gone.
        finally:
            driver.kill()
    try:
        assert brief(await core.observe("login.1")) == CUT_SHORT
        assert brief(await core.resume("login.1", {"prompt": "Go on"})) == ANSWERED
        assert not program.is_running() or program.status() == psutil.STATUS_ZOMBIE
    finally:
        if program.is_running():
            program.kill()
    assert "Find the cause" in server.requests[1].conversation


async def test_a_users_own_thread_is_attached_and_their_login_is_left_alone(
    core, ask, server, tmp_path, home, monkeypatch
):
    server.add("It is the cookie.", "Then rename it.")
    theirs = tmp_path / "user" / ".codex"
    theirs.mkdir()
    (theirs / "auth.json").write_text(login := json.dumps({"OPENAI_API_KEY": KEY}))
    async with jumar.open() as system:
        codex = system.work._registry.provider("codex")
        async with codex._session(theirs, "theirs", CODEX.model, ask["cwd"], False, Silent()) as session:
            thread = await session.create()
            await session.prompt("Find the cause")
    with refused("invalid_request", "no thread"):
        await core.attach("login", "codex", {"thread": "nothing", "codex_home": theirs})
    (home / "jumar.toml").write_text(CODEX.table(server.url, api_key_env=None, login=True))
    run = anyio.to_thread.run_sync
    attached = await run(in_another_process, "work", "attach", "login", "codex", thread, "--codex-home", theirs)
    assert attached["execution"]["projection"]["outcome"] == "succeeded"
    await run(in_another_process, "work", "resume", "login.1", "And now?")
    assert "It is the cookie." in server.requests[1].conversation
    assert server.requests[1].body["model"] == CODEX.model
    assert (theirs / "auth.json").read_text() == login


class Silent:
    def say(self, text):
        pass


def test_one_work_is_advanced_by_all_four_providers(ask, server, tmp_path, repo, monkeypatch):
    """Each command is a process of its own."""
    monkeypatch.chdir(repo)
    server.add("It is the cookie.", "Rename it.")
    command = in_another_process
    command("work", "create", "Make login work", "--id", "login")
    command("work", "start", "login", "codex", "Find the cause", "--model", CODEX.model)
    command("work", "start", "login", "subprocess", "--", "grep", "-q", "done", "notes.txt")
    command("work", "start", "login", "langgraph", write_graph(tmp_path))
    command("work", "resume", "login.1", "And the cure?")
    command("work", "resume", "login.3", "approved")
    run = [*JUMAR, "run", write_workflow(tmp_path), "--work", "login", "--id", "d1"]
    assert subprocess.run(run, capture_output=True, check=False).returncode == 3
    command("answer", "d1", '{"approved": true}')
    command("resume", "d1")
    shown = command("work", "show", "login")
    assert shown["work"]["state"] == "open"
    assert [
        (each["provider"], each["native_refs"][0]["type"], each["projection"]["outcome"])
        for each in shown["executions"]
    ] == [
        ("codex", "SessionRef", "succeeded"),
        ("subprocess", "RunRef", "failed"),
        ("langgraph", "WorkflowInstanceRef", "succeeded"),
        ("delivery", "WorkflowInstanceRef", "succeeded"),
    ]
    assert shown["executions"][3]["outputs"][0]["native_id"] == git(repo, "rev-parse", "jumar/d1")
    assert command("work", "close", "login")["work"]["state"] == "completed"
    assert command("work", "show", "login")["facts"][:-1] == shown["facts"]


def test_the_commands_in_the_docs(ask, server, repo, capfd, monkeypatch):
    monkeypatch.chdir(repo)
    monkeypatch.setattr(sys, "path", [*sys.path])
    server.add("It looks right.", "Firefox is fine.")
    terminal = Terminal(capfd)
    for argv in documented_commands(repo):
        terminal(*argv)
    assert server.requests[1].latest == "What about Firefox?"
    assert "resumed once; can go on" in terminal("work", "show", "login")
    assert "PROMPT" in terminal("work", "resume", "login.4", "--json", code=2)["error"]["message"]


async def test_a_thread_gets_the_variables_that_a_step_would(ask, server, home, monkeypatch):
    (home / "jumar.toml").write_text(CODEX.table(server.url, env={"SET": "one"}, pass_env=["CODEX_PASSED"]))
    monkeypatch.setenv("CODEX_PASSED", "two")
    server.add(CODEX.shell("echo $SET-$CODEX_PASSED"), "Done.")
    async with jumar.open() as system:
        await system.work.create("Make login work", id="login")
        await system.work.start("login", "codex", ask)
    assert "one-two" in server.requests[1].latest
