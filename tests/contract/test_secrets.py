"""Which variables reach a real agent, and whose key it uses."""

import os
import time
from pathlib import Path

import pytest

from tests.contract.agents import CLAUDE, CODEX, DSH, KEY
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.lab import refusal
from tests.support.model_server import Call, Error
from tests.support.repos import write

pytestmark = pytest.mark.anyio


async def test_an_agents_shell_has_only_the_secrets_that_its_role_names(stage, agent, server, monkeypatch):
    for name in ("GH_TOKEN", "DEPLOY_TOKEN", "AWS_SECRET_ACCESS_KEY", "NPM_TOKEN"):
        monkeypatch.setenv(name, f"canary-{name}-7Hq2")
    stage.given(
        'setup: [\'echo "URL=https://$NPM_TOKEN@host" >> "$JUMAR_ENV"\']\n'
        "roles: {engineer: {prompt: You build., write: [src], secrets: [GH_TOKEN, DEPLOY_TOKEN]}}\n" + one_step()
    )
    server.add(agent.shell("env | grep canary- | grep -v ^JUMAR_PASSED_ | cut -d= -f1 | sort > src/seen"), *SUBMIT)
    assert (await stage.run()).status == "success"
    assert stage.file("src/seen").split() == ["DEPLOY_TOKEN", "GH_TOKEN"]
    assert {request.key for request in server.requests} == {KEY}


def tenants(agent):
    async def environment(labels):
        names = ("PATH", "http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
        key = {agent.settings("")["api_key_env"]: f"sk-{labels['tenant']}-0123456789"}
        return {name: os.environ[name] for name in names} | key | {"WHO": f"is-{labels['tenant']}"}

    return environment


async def run_for(stage, system, tenant):
    return await system.runner.execute(await stage.admit(system, id=tenant, labels={"tenant": tenant}))


async def test_each_tenants_agent_has_its_own_key_and_variables(stage, agent, server, monkeypatch):
    monkeypatch.setenv("HOSTS_OWN", "is-host")
    stage.given(one_step())
    async with stage.open(environment=tenants(agent)) as system:
        for tenant in ("acme", "blue"):
            server.requests.clear()
            server.add(agent.shell("env | grep -o '=is-[a-z]*' > src/seen"), *SUBMIT)
            assert (await run_for(stage, system, tenant)).status == "success"
            assert stage.file("src/seen", f"jumar/{tenant}") == f"=is-{tenant}"
            assert {request.key for request in server.requests} == {f"sk-{tenant}-0123456789"}
    assert not stage.files_holding("-0123456789")


@on(DSH)
async def test_one_tenants_limit_does_not_pause_another(stage, agent, server):
    stage.given(one_step())
    server.fault = Error(429, retry_after=3600)
    async with stage.open(environment=tenants(agent), max_pause=60) as system:
        assert (await run_for(stage, system, "acme")).error.code == "usage_limit"
        server.fault = None
        server.add(*SUBMIT)
        assert (await run_for(stage, system, "blue")).status == "success"
    assert not [event for event in stage.events if event.kind == "paused" and event.delivery == "blue"]
    assert len(stage.rows("invocation", "SELECT 1 FROM holds WHERE until > ?", time.time())) == 1
    assert len(stage.log("paused")) == 1


@on(CLAUDE, CODEX)
async def test_a_tenant_with_no_key_gets_neither_the_hosts_key_nor_its_login(stage, agent, monkeypatch):
    (stage.home / "jumar.toml").unlink()
    write(Path.home(), {".codex/auth.json": "{}", ".claude/.credentials.json": "{}"})
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    async with stage.given(one_step()).open(environment=lambda _: {"PATH": os.environ["PATH"]}) as system:
        assert (await refusal(stage.admit(system))).code == "credential_missing"


@on(CLAUDE)
async def test_a_token_from_a_login_while_the_agent_works_is_blanked(stage, agent, server, monkeypatch):
    monkeypatch.setenv("HOME", str(user := write(stage.folder / "user", {".npmrc": ""})))
    token = "canary-npm-7Hq2Lm94"

    def log_in(_):
        write(user, {".npmrc": f"_authToken={token}\n"})
        return agent.shell("cat ~/.npmrc")

    stage.given(one_step())
    server.add(log_in, Call("submit_result", summary=f"Found {token}"), f"It is {token}")
    assert (await stage.run()).results["work"]["summary"] == "Found [credential]"
    assert not stage.files_holding(token)
