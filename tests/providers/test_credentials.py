"""The choice between a key and a login, and what of either reaches a program."""

import json
import os
import sys
from pathlib import Path

import pytest

from jumar_actors.providers.homes import LoginEnvironment
from jumar_actors.providers.registry import Providers, open_realm
from jumar_actors.system.environment import Environment
from jumar_schemas.errors import Refused
from tests.support.repos import write

TOKEN = "login-canary-0123456789"
URL = "https://gateway.invalid"


@pytest.fixture(autouse=True)
def no_login(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("CODEX_", "CLAUDE", "COPILOT_")):
            monkeypatch.delenv(name)


def bind(provider, **settings):
    return Providers({provider: {"command": "true", **settings}}, "jumar.toml").bind(provider, "m")


def test_a_key_comes_before_a_login_and_the_choice_is_frozen(monkeypatch):
    login = write(Path.home(), {".codex/auth.json": "{}"}) / ".codex/auth.json"
    logged_in = bind("codex")
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    keyed = bind("codex")
    assert open_realm(logged_in)[3:] == open_realm(bind("codex", login=True))[3:] == ("", (login,))
    assert open_realm(keyed)[3:] == ("a-key", ())
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(Refused, match="OPENAI_API_KEY is not set"):
        open_realm(keyed)
    login.unlink()
    with pytest.raises(Refused, match=r"none at .*auth\.json.*codex login"):
        open_realm(logged_in)


@pytest.mark.parametrize("settings", [{"base_url": URL}, {"api_key_env": "MY_KEY"}, {"login": False}])
def test_a_login_does_not_stand_in_unasked(settings):
    write(Path.home(), {".codex/auth.json": "{}"})
    with pytest.raises(Refused, match=r"is not set\. To fix it: export \w+=\.\.\.$"):
        bind("codex", **settings)


def test_githubs_token_never_goes_to_a_gateway_and_a_bare_config_is_no_login(monkeypatch):
    write(Path.home(), {".copilot/config.json": '// managed\n{"firstLaunchAt": "2020"}'})
    with pytest.raises(Refused, match="copilot login"):
        bind("copilot")
    monkeypatch.setenv("COPILOT_GITHUB_TOKEN", TOKEN)
    with pytest.raises(Refused, match="COPILOT_PROVIDER_API_KEY is not set"):
        bind("copilot", base_url=URL)


def test_needs_depend_on_the_settings(monkeypatch):
    write(Path.home(), {".claude/.credentials.json": "{}"})
    monkeypatch.setenv("MY_KEY", "a-key")
    check = Providers({}, "jumar.toml").check_needs
    check(bind("claude", api_key_env="MY_KEY"), (), False, False, True)
    for agent, needs, why in (
        (bind("claude"), ((), False, False, True), "does not report cost"),
        (bind("copilot", api_key_env="MY_KEY", base_url=URL), (("web",), False, False, False), "no tool 'web'"),
        (bind("acp", resumes=False), ((), True, True, False), "cannot ask.*session: keep"),
    ):
        with pytest.raises(Refused, match=why):
            check(agent, *needs)


def test_a_renewed_token_is_hidden_as_well_as_the_old_one(tmp_path):
    file = (
        write(tmp_path, {"auth.json": json.dumps({"tokens": {"access": TOKEN}, "mode": "subscription"})}) / "auth.json"
    )
    hiding = LoginEnvironment(Environment(()), [file])
    assert hiding.redact(f"{TOKEN} subscription") == "[credential] subscription"
    file.write_text('{"apiKey": "renewed-0123"}')
    assert hiding.redact(f"{TOKEN} renewed-0123") == "[credential] [credential]"
    file.write_text("{half")
    assert hiding.redact("renewed-0123") == "[credential]"


# Stands in for Copilot, and writes down what it is given.
RECORDER = r"""
import json, os, pathlib, sys
def read(): return json.loads(sys.stdin.buffer.read(int(sys.stdin.buffer.readline().split()[1]) + 2))
reply = json.dumps({"id": read()["id"], "result": {"protocolVersion": 3, "version": "1.0"}})
print(f"Content-Length: {len(reply)}\r\n\r\n{reply}", end="", flush=True)
config = pathlib.Path(os.environ["COPILOT_HOME"], "config.json")
seen = {"argv": sys.argv, "env": dict(os.environ), "session": read()["params"]}
pathlib.Path(sys.argv[1]).write_text(json.dumps(seen | {"config": config.exists() and config.read_text()}))
"""


@pytest.mark.anyio
async def test_copilot_gets_a_token_by_its_pipe_or_only_the_login_of_its_config(rig, tmp_path, monkeypatch):
    login = {"loggedInUsers": [{"login": "me"}], "copilotTokens": {"host:me": TOKEN}}
    write(Path.home(), {".copilot/config.json": "// managed\n" + json.dumps(login | {"installedPlugins": ["p"]})})
    record = tmp_path / "record"
    command = [sys.executable, "-S", "-c", RECORDER, str(record)]
    async with rig.running():
        await rig.start(rig.dispatch(bind("copilot", command=command)))
        seen = json.loads(record.read_text())
        assert json.loads(seen["config"]) == login and "--no-auto-login" not in seen["argv"]
        monkeypatch.setenv("COPILOT_GITHUB_TOKEN", TOKEN)
        monkeypatch.setenv("COPILOT_GH_HOST", "company.invalid")
        await rig.start(rig.dispatch(bind("copilot", command=command), "/2"))
        seen = json.loads(record.read_text())
    assert seen["session"]["gitHubToken"] == TOKEN and not seen["config"] and "--no-auto-login" in seen["argv"]
    assert seen["env"]["COPILOT_GH_HOST"] == "company.invalid"
    assert TOKEN not in seen["env"].values() and not rig.files_holding(TOKEN)
