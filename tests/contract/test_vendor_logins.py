"""Codex and Copilot on the login, gateway and default model that the user already has."""

import json
import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

import jumar
from tests.contract.accounts import GITHUB_TOKEN, ChatGpt, GitHub
from tests.contract.agents import CODEX, COPILOT, KEY
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.model_server import Call, ModelServer
from tests.support.programs import require
from tests.support.repos import write

pytestmark = pytest.mark.anyio
LOGIN = {"api_key_env": None, "login": True}
USER = {"host": "https://github.com", "login": "me"}
COPILOT_LOGIN = {"loggedInUsers": [USER], "lastLoggedInUser": USER}


@pytest.fixture
def no_keyring(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("only on Linux can a test be kept from the user's own keychain")
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/bus")


@pytest.fixture
def keyring(no_keyring, tmp_path):
    """GNOME's, unlocked, on a bus of its own."""
    program = require(shutil.which("gnome-keyring-daemon"), "gnome-keyring")
    address = f"--address={os.environ['DBUS_SESSION_BUS_ADDRESS']}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["dbus-daemon", "--session", "--print-address", address], **pipes) as bus:
        bus.stdout.readline()
        options = ("--foreground", "--unlock", "--components=secrets", f"--control-directory={tmp_path}/control")
        with subprocess.Popen([program, *options], **pipes) as daemon:
            daemon.stdin.write(b"password")
            daemon.stdin.close()
            daemon.stdout.readline()
            yield
            daemon.terminate()
        bus.terminate()


def submit(request):
    """For sessions that run side by side."""
    return SUBMIT[1] if "Received." in request.latest else SUBMIT[0]


async def three_at_once(stage):
    stage.given(one_step())
    stage.server.fault = submit
    async with stage.open(max_agents=3) as system:

        async def run(id):
            await system.runner.execute(await stage.admit(system, id=id))

        async with anyio.create_task_group() as tasks:
            for id in "abc":
                tasks.start_soon(run, id)
        return [(await system.runner.inspect(id)).status for id in "abc"]


def doctor(stage):
    return next(check for check in stage.json("doctor")["checks"] if check["name"] == stage.agent.name)


@on(CODEX)
async def test_three_sessions_spend_a_refresh_token_once_and_the_user_gets_the_new_one(stage, server):
    chatgpt = ChatGpt(stage, life=60)
    assert await three_at_once(stage) == ["success"] * 3
    assert chatgpt.refreshes == ["refresh-canary-0"] and {each.key for each in server.requests} == {chatgpt.token}
    assert json.loads(chatgpt.file.read_text())["tokens"]["refresh_token"] == "refresh-canary-1"


@on(CODEX)
async def test_a_login_that_has_ended_is_refused_before_any_work(stage, server):
    ChatGpt(stage, life=-60).serial = 5
    stage.given(one_step())
    with pytest.raises(jumar.Refused, match=r"not logged in.*codex login"):
        await stage.run()
    assert not server.requests


@on(CODEX)
async def test_a_login_in_the_keyring_is_used_and_renewed_there(keyring, stage, server):
    chatgpt = ChatGpt(stage, life=60)
    config = chatgpt.file.with_name("config.toml")
    config.write_text('cli_auth_credentials_store = "auto"\n')
    assert await three_at_once(stage) == ["success"] * 3
    assert chatgpt.refreshes == ["refresh-canary-0"] and not chatgpt.file.exists()  # Codex has moved it.
    config.write_text('cli_auth_credentials_store = "keyring"\n')
    server.fault = None
    server.add(CODEX.shell("cat $CODEX_HOME/auth.json"), *SUBMIT)
    assert (await stage.run()).status == "success"
    assert {each.key for each in server.requests} == {chatgpt.token} and "No such file" in server.requests[-2].latest
    assert not stage.files_holding(chatgpt.token) and not stage.files_holding("refresh-canary")


@on(CODEX, COPILOT)
def test_a_keyring_that_cannot_be_reached_is_not_ready(no_keyring, stage, agent):
    if agent is COPILOT:
        write(Path.home(), {".copilot/config.json": json.dumps(COPILOT_LOGIN)})
        GitHub(stage, **LOGIN)
    else:
        write(Path.home(), {".codex/config.toml": 'cli_auth_credentials_store = "keyring"'})
        stage.configure(**LOGIN)
    stage.given(one_step())
    check = doctor(stage)
    assert not check["ready"] and check["problems"][0]["why"] in stage.cli(*stage.run_arguments(), expect=2).stderr


@on(CODEX)
@pytest.mark.parametrize("place", ["variable", "setting", "provider"])
async def test_the_users_gateway_is_frozen_and_its_key_goes_nowhere_else(stage, server, monkeypatch, place):
    configs = {
        "setting": f'openai_base_url = "{server.url}"',
        "provider": f'model_provider = "g"\n[model_providers.g]\nbase_url = "{server.url}"\nenv_key = "OPENAI_API_KEY"',
    }
    config = write(Path.home(), {".codex/config.toml": configs.get(place, "")}) / ".codex/config.toml"
    monkeypatch.setenv("OPENAI_BASE_URL", server.url if place == "variable" else "")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    stage.configure(base_url=None, api_key_env=None)
    stage.given(one_step("ask: true"))
    server.add(Call("ask_question", question="Which?"), *SUBMIT)
    assert (await stage.run()).status == "waiting"
    config.unlink()
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert (await stage.resume("This")).status == "success"
    assert [request.key for request in server.requests] == [KEY] * 3


@on(CODEX)
async def test_a_gateway_with_a_private_authority_is_trusted_by_codexs_variable(stage, tmp_path, monkeypatch):
    def openssl(name, *more):
        files = ("-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}")
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files, *more]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    openssl("authority")
    leaf = ("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")
    openssl("gateway", "-CA", "authority.pem", "-CAkey", "authority.key", *leaf)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "gateway.pem", tmp_path / "gateway.key")
    gateway = ModelServer(*SUBMIT)
    gateway.socket = context.wrap_socket(gateway.socket, server_side=True)
    monkeypatch.setenv("CODEX_CA_CERTIFICATE", str(tmp_path / "authority.pem"))
    stage.configure(base_url=gateway.url.replace("http", "https"))
    stage.given(one_step())
    with gateway:
        assert (await stage.run(max_pause=0)).status == "success"


@on(CODEX)
async def test_codex_default_is_the_programs_own_choice(stage, server):
    stage.given(one_step())
    server.add(*SUBMIT)
    assert (await stage.run(agent="codex:default")).status == "success"
    assert {request.body["model"] for request in server.requests} == {CODEX.model}


@on(COPILOT)
async def test_copilot_on_a_login_with_its_default_model_and_an_effort(no_keyring, stage, server):
    login = COPILOT_LOGIN | {"copilotTokens": {"https://github.com:me": GITHUB_TOKEN}}
    write(Path.home(), {".copilot/config.json": json.dumps(login)})
    GitHub(stage, **LOGIN)
    stage.given("roles:\n  engineer: {prompt: Build., effort: max}\n" + one_step())
    server.add(*SUBMIT)
    assert (await stage.run(agent="copilot:default")).status == "success"
    sent = {(each.key, each.body["model"], each.body.get("reasoning_effort")) for each in server.requests}
    assert sent == {(GITHUB_TOKEN, "claude-sonnet-5", "xhigh")} and not stage.files_holding(GITHUB_TOKEN)


@on(COPILOT)
async def test_copilot_behind_a_gateway_takes_an_effort_and_has_no_default(stage, server):
    stage.given("roles:\n  engineer: {prompt: Build., effort: max}\n" + one_step())
    with pytest.raises(jumar.Refused, match="default"):
        await stage.run(agent="copilot:default")
    server.add(*SUBMIT)
    assert (await stage.run()).status == "success"
    assert [request.body["reasoning_effort"] for request in server.requests] == ["high"] * 2
