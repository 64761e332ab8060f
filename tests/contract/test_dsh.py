"""The real DeepSeek Harness program in a linked worktree. Only the model's replies are scripted.

A start costs two seconds, so each test shows several things, and runs on one backend. tests/contract has the rest.
"""

import json
import os
import shutil
import sys

import anyio
import psutil
import pytest
from msgspec.structs import replace

from jumar_actors.providers.dsh.provider import Dsh
from jumar_actors.providers.homes import Homes
from jumar_actors.providers.readiness import ask_program
from jumar_actors.providers.registry import Providers, open_realm
from jumar_actors.system.environment import Environment
from jumar_schemas.channels.coordinator_invocation import CancelActions, InspectActions, RetireActions
from jumar_schemas.channels.host_invocation import Asked
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Usage
from jumar_schemas.snapshot import Budget
from tests.invocation.rig import Rig
from tests.support.model_server import TOKENS_PER_REPLY, Call, Hang, ModelServer, Text
from tests.support.programs import require
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio
on_trio = pytest.mark.parametrize("anyio_backend", ["trio"])
KEY = "sk-canary-0123456789"


def bash(command):
    return Call("bash", command=command, description="Run it")


def processes_of(rig):
    """Found by their HOME, which is independent of how the product tracks them."""
    everyone = psutil.process_iter(["environ"])
    return [each for each in everyone if (each.info["environ"] or {}).get("HOME", "").startswith(str(rig.home))]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return tmp_path_factory.mktemp("unpacked")


@pytest.fixture
def rig(home, repo, tmp_path, unpacked):
    git(repo, "worktree", "add", "-q", "--detach", tmp_path / "work")
    (home / "invocation").mkdir(parents=True)
    (home / "invocation/cache").symlink_to(unpacked)
    return Rig(home, tmp_path / "work")


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def agent(server, monkeypatch):
    require(Dsh().bundled(), "the dsh extra")
    require(sys.platform == "darwin" or shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("MY_GATEWAY", KEY)
    return Providers({"dsh": {"base_url": server.url, "api_key_env": "MY_GATEWAY"}}, "jumar.toml").bind("dsh", "m-1")


@on_trio
async def test_invariant_14_it_edits_in_isolation_and_a_printed_key_is_kept_nowhere(rig, server, agent, monkeypatch):
    planted = {"AGENTS.md": "PLANTED", ".agents/skills/s/SKILL.md": "---\nname: s\ndescription: PLANTED\n---\n"}
    user = rig.home.parent / "user"
    for folder in (user, user / ".dsh", rig.root):
        write(folder, planted)
    write(rig.root, {".env": f"FROM_REPO=PLANTED\nDEEPSEEK_BASE_URL={server.url}/PLANTED\n", "key.log": KEY})
    for name in ("DSH_HOME", "XDG_CONFIG_HOME", "NODE_OPTIONS", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, str(user / ".dsh/PLANTED"))
    server.add(
        Call("read", file_path="src/a.py"),
        Call("edit", file_path="src/a.py", old_string="0", new_string="1"),
        bash("env; cat src/a.py"),
        bash("cat key.log"),
        Call("submit_result", summary=f"found {KEY}"),
        f"The key is {KEY}. \ud83d " + "long " * 1_000_000,
    )
    instructions = "Keep {{ braces }}, {{{model}}}, é, 🧗 and \x7f\u2028."
    async with rig.running():
        done = await rig.start(rig.dispatch(agent, instructions=instructions))
        assert not processes_of(rig) and not rig.files_holding(KEY)
        assert rig.files_holding("*" * len(KEY))
        await rig.call(RetireActions("d", "one"))
    assert done.result == {"summary": "found [credential]"}
    assert done.spent == Usage(6 * TOKENS_PER_REPLY, None, 6 * TOKENS_PER_REPLY, 0)
    assert (rig.root / "src/a.py").read_text() == "x = 1\n"
    first = server.requests[0]
    assert instructions in first.system and first.headers["x-api-key"] == KEY and first.body["model"] == "m-1"
    assert set(first.tools) == {
        *("read", "read_image", "glob", "grep", "write", "edit", "todo_write", "submit_result"),
        *("bash", "job_kill", "job_list", "job_output"),
    }
    shell = server.requests[3].latest
    assert "x = 1" in shell and "HOME=" in shell and KEY not in shell
    assert "PLANTED" not in json.dumps([request.body for request in server.requests])
    log = [text for (text,) in rig.rows("SELECT text FROM activity")]
    assert log == [event.text for event in rig.events if event.kind == "activity"]
    assert log[-1].startswith("The key is [credential]. \ufffd")
    [(progress,)] = rig.rows("SELECT progress FROM attempts")
    assert json.loads(progress).items() >= {"program_version": "0.2.1-rc.2", "reported_model": "m-1"}.items()
    assert not list((rig.home / "invocation/sessions").iterdir())


async def test_invariant_7_an_answer_and_a_later_attempt_go_on_in_the_same_session(rig, server, agent):
    dispatch = rig.dispatch(agent, questions=1, schema='{"type":"array","items":{"type":"integer"}}', tools=())
    server.add(Call("ask_question", question="Which port?"), Call("submit_result", result=[8080]), "Done.")
    async with rig.running():
        asked = await rig.start(dispatch)
        assert isinstance(asked, Asked) and asked.question == "Which port?" and not processes_of(rig)
    async with rig.running():
        assert (await rig.go_on(dispatch, asked.turn, "8080")).result == [8080]
        server.add(Text('Here it is:\n```json\n{"summary": "kept"}\n```', usage=False))
        kept = await rig.start(rig.dispatch(agent, "/2", session=dispatch.session, instructions="Now review."))
    assert kept.result == {"summary": "kept"} and kept.spent == Usage(None, None, 3 * TOKENS_PER_REPLY, 0)
    first, answered, _, later = server.requests
    assert set(first.tools) == {"todo_write", "submit_result", "ask_question"} and "ask_question" not in answered.tools
    assert "Do the task." in answered.conversation and "The answer: 8080" in answered.latest
    assert "The answer: 8080" in later.conversation and "Now review." in later.system + later.latest


@on_trio
async def test_invariant_8_cancel_kills_the_tree_and_a_lost_session_is_not_begun_again(rig, server, agent):
    os.mkfifo(rig.root / "started")
    server.add(bash("setsid sleep 600 & echo > started; sleep 600"))
    dispatch = rig.dispatch(agent)

    async def start(dispatch):
        with pytest.raises(Refused, match="stopped"):
            await rig.start(dispatch)

    async with rig.running(max_agents=1):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(start, dispatch)
            await anyio.to_thread.run_sync((rig.root / "started").read_text, abandon_on_cancel=True)
            tasks.start_soon(start, rig.dispatch(agent, "/queued"))
            await anyio.wait_all_tasks_blocked()
            await rig.call(CancelActions("d"))
            assert not processes_of(rig)
        assert (await rig.call(InspectActions("d"))).tokens == TOKENS_PER_REPLY
        assert rig.rows("SELECT attempt FROM attempts") == [(dispatch.attempt,)]
        shutil.rmtree(Homes(rig.home / "invocation").of_delivery("d"))
        lost = await rig.go_on(dispatch, 1)
        assert lost == replace(lost, turn=2, resumable=False) == await rig.go_on(dispatch, 2)
    assert len(server.requests) == 1


async def test_a_session_that_never_began_is_started_and_a_budget_stops_the_agent(rig, server, agent):
    hang = Hang()
    server.add(hang, *[Call("read", file_path="README.md")] * 2, Hang())
    dispatch = rig.dispatch(agent, budget=Budget(tokens=TOKENS_PER_REPLY))
    async with rig.running():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(rig.start, dispatch)
            assert await anyio.to_thread.run_sync(hang.reached.wait, 120)
            rig.supervisor.kill("invocation")
        shutil.rmtree(Homes(rig.home / "invocation").of_delivery("d"))
        stopped = await rig.go_on(dispatch, 1)
    assert "interrupted" not in server.requests[1].conversation
    assert (stopped.code, stopped.retryable, stopped.spent.tokens) == ("budget_exhausted", False, 2 * TOKENS_PER_REPLY)


async def test_default_is_its_own_choice_and_effort_reaches_the_model(rig, server, agent):
    found = await ask_program("dsh", open_realm(agent), rig.home, Environment(()), model=True)
    assert (found.fault, found.version) == (None, "0.2.1-rc.2") and found.default_model.startswith("deepseek-")
    server.add(Call("submit_result", summary="ok"), "Done.")
    async with rig.running():
        await rig.start(rig.dispatch(replace(agent, model=found.default_model, effort="low")))
    body = server.requests[0].body
    assert (body["model"], body["output_config"]["effort"]) == (found.default_model, "low")
