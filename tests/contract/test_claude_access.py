"""Each way in which a user's Claude Code may already reach a model."""

import json
import ssl
import subprocess
from pathlib import Path

import pytest

from jumar.system.doctor import examine
from tests.contract.agents import CLAUDE, KEY, KEY_VARIABLE
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.clouds import CloudServer
from tests.support.lab import refusal
from tests.support.model_server import Call, ModelServer
from tests.support.repos import write

pytestmark = [pytest.mark.anyio, on(CLAUDE)]
TOKEN = "login-canary-0123456789"


@pytest.fixture
def shell(stage, monkeypatch):
    """Sets variables, for a home with no jumar.toml."""
    (stage.home / "jumar.toml").unlink()
    monkeypatch.delenv(KEY_VARIABLE)
    stage.given(one_step())

    def export(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return export


async def check_of(stage):
    return next(check for check in await examine(stage.home) if check.name == "claude")


async def test_a_gateway_in_the_shell_is_frozen_with_its_token_and_headers(stage, agent, server, shell, monkeypatch):
    shell(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_AUTH_TOKEN=KEY, ANTHROPIC_CUSTOM_HEADERS=f"X-Team-Key: {TOKEN}")
    shell(ANTHROPIC_API_KEY="sk-for-the-vendor", ANTHROPIC_MODEL="in-house")
    async with stage.open() as system:
        await stage.admit(system, agent="claude:default")
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL"):
        monkeypatch.delenv(name)
    server.add(agent.shell("env"), Call("submit_result", summary=TOKEN), "Done.")
    assert (await stage.resume()).results == {"work": {"summary": "[credential]"}}
    first = server.requests[0]
    assert (first.key, first.headers["x-team-key"], first.body["model"]) == (KEY, TOKEN, "in-house")
    assert stage.all_requests_lack(f"{KEY}|sk-for-the-vendor") and TOKEN not in server.requests[1].latest


async def test_a_token_from_setup_token_needs_no_setting(stage, server, shell):
    shell(ANTHROPIC_BASE_URL=server.url, CLAUDE_CODE_OAUTH_TOKEN=TOKEN)
    server.add(*SUBMIT)
    report = await stage.run()
    assert (report.status, report.usage["cost"]) == ("success", None), report
    assert server.requests[0].headers["authorization"] == f"Bearer {TOKEN}"


async def test_a_console_login_is_used_and_hidden(stage, server):
    write(Path.home(), {".claude.json": json.dumps({"primaryApiKey": TOKEN})})
    stage.configure(api_key_env=None, login=True)
    server.add(Call("submit_result", summary=TOKEN), "Done.")
    report = await stage.given(one_step()).run()
    assert report.results == {"work": {"summary": "[credential]"}} and report.usage["cost"] > 0
    assert server.requests[0].key == TOKEN and not stage.files_holding(TOKEN)


async def test_doctor_and_a_run_both_ask_the_program_whether_it_is_logged_in(stage, server):
    write(Path.home(), {".claude/.credentials.json": "{}"})
    stage.configure(api_key_env=None, login=True)
    check = await check_of(stage)
    assert (check.ready, check.problems[0].why) == (False, "is not logged in")
    refused = await refusal(stage.given(one_step()).run())
    assert refused.code == "credential_missing" and "claude auth login" in refused.message


async def test_default_is_the_model_that_doctor_names_and_effort_arrives(stage, server):
    check = await check_of(stage)
    server.add(*SUBMIT)
    assert (await stage.given(one_step()).run(agent="claude:default", effort="low")).status == "success"
    assert check.ready and stage.briefs("work")[0]["agent"]["model"] == check.default_model
    body = server.requests[0].body
    assert (body["model"], body["output_config"]["effort"]) == (check.default_model.removesuffix("[1m]"), "low")


async def test_env_and_pass_env_reach_the_agents_shell(stage, agent, server, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/passed")
    monkeypatch.setenv("NPM_TOKEN", TOKEN)
    stage.configure(env={"COLOUR": "set"}, pass_env=["XDG_DATA_HOME", "NPM_TOKEN"])
    server.add(agent.shell('echo "$COLOUR $XDG_DATA_HOME $NPM_TOKEN"'), Call("submit_result", summary=TOKEN), "Done.")
    assert (await stage.given(one_step()).run()).results == {"work": {"summary": "[credential]"}}
    assert f"set /passed {TOKEN}" in server.requests[1].latest


async def test_a_model_that_has_no_effort_is_sent_none(stage, server):
    server.add(*SUBMIT)
    assert (await stage.given(one_step()).run(effort="max")).status == "success"
    assert "effort" not in server.requests[0].body.get("output_config", {})


async def test_a_gateway_that_wants_a_client_certificate_gets_it(stage, shell, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    made = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*made.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    gateway = ModelServer(*SUBMIT)
    gateway.socket = context.wrap_socket(gateway.socket, server_side=True)
    shell(ANTHROPIC_BASE_URL=gateway.url.replace("http", "https"), ANTHROPIC_API_KEY=KEY)
    shell(NODE_EXTRA_CA_CERTS=certificate, CLAUDE_CODE_CLIENT_CERT=certificate, CLAUDE_CODE_CLIENT_KEY=key)
    with gateway:
        report = await stage.run(max_pause=0)
    assert report.status == "success", report


@pytest.mark.parametrize(
    ("cloud", "more", "path"),
    [
        ("BEDROCK", {"AWS_REGION": "eu-west-1"}, "/model/m-1/invoke-with-response-stream"),
        (
            "VERTEX",
            {"ANTHROPIC_VERTEX_PROJECT_ID": "ours", "CLOUD_ML_REGION": "europe-west1"},
            "/projects/ours/locations/europe-west1/publishers/anthropic/models/m-1:streamRawPredict",
        ),
        ("FOUNDRY", {}, "/v1/messages"),
    ],
    ids=["bedrock", "vertex", "foundry"],
)
async def test_a_cloud_needs_no_key_and_is_frozen(stage, shell, monkeypatch, cloud, more, path):
    # So that the program never looks for a cloud's credentials.
    shell(AWS_EC2_METADATA_DISABLED="true", METADATA_SERVER_DETECTION="none")
    stage.configure(base_url=None, api_key_env=None, env={f"CLAUDE_CODE_SKIP_{cloud}_AUTH": "1"})
    with CloudServer() as server:
        more = {**more, f"CLAUDE_CODE_USE_{cloud}": "1", f"ANTHROPIC_{cloud}_BASE_URL": server.url}
        shell(ANTHROPIC_API_KEY="sk-for-the-vendor", **more)
        async with stage.open() as system:
            await stage.admit(system, agent="claude:m-1")
        for name in more:
            monkeypatch.delenv(name)
        server.add(*SUBMIT)
        report = await stage.resume(max_pause=0)
    assert report.status == "success", report
    assert server.paths[-1].startswith(path) and "sk-for-the-vendor" not in str(server.requests[0].headers)
