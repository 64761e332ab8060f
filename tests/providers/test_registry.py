import re
import subprocess
import sys
import tomllib

import pytest

from jumar_actors.providers import registry
from jumar_actors.providers.dsh.provider import Dsh
from jumar_actors.providers.errors import model_error
from jumar_actors.providers.registry import Providers, credentials_of
from jumar_schemas.activation import Agent
from jumar_schemas.channels.host_invocation import OpenRealms
from jumar_schemas.errors import Refused

SOURCE = "/state/jumar.toml"


def refusal(work, *arguments):
    with pytest.raises(Refused) as raised:
        work(*arguments)
    return f"{raised.value.code}: {raised.value}"


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"dhs": {}}, "unknown_provider: .*jumar.toml.*Did you mean 'dsh'"),
        ({"dsh": {"baseurl": ""}}, r"invalid_config: .*jumar.toml: \[providers.dsh\].*Did you mean 'base_url'"),
        ({"dsh": {"base_url": 3}}, "invalid_config: .*base_url"),
        ({"dsh": {"base_url": "127.0.0.1:80"}}, "invalid_config: .*must look like"),
        ({"dsh": {"base_url": "http://127.0.0.1:port"}}, "invalid_config: .*must look like"),
        ({"dsh": {"base_url": "http://me:sk-secret@127.0.0.1"}}, "invalid_config: .*no password"),
        ({"dsh": {"api_key_env": "sk-secret"}}, "invalid_config: .*not the key itself"),
        ({"dsh": {"command": []}}, "invalid_config: .*must name a program"),
        ({"dsh": "yes"}, "invalid_config: .*Expected `object`"),
        ({"dsh": {"login": True}}, "invalid_config: .*cannot use a login"),
        ({"codex": {"login": True, "api_key_env": "K"}}, "invalid_config: .*Keep one"),
        ({"copilot": {"login": True, "base_url": "http://127.0.0.1"}}, "invalid_config: .*for GitHub"),
        ({"acp": {"base_url": "http://127.0.0.1"}}, "invalid_config: .*Use `env`"),
        ({"acp": {"env": {"A=B": ""}}}, "invalid_config: .*names of variables"),
        ({"acp": {"env": {"MY_API_KEY": "sk-secret"}}}, "invalid_config: .*Use `api_key_env`"),
        ({"acp": {"login_files": ["../auth.json"]}}, "invalid_config: .*inside your home"),
        ({"script": {}}, "invalid_config: .*no settings"),
        ("dsh", "invalid_config: .*must be a table"),
    ],
)
def test_invariant_2_bad_settings_are_refused(settings, why):
    message = refusal(Providers, settings, SOURCE)
    assert re.match(why, message) and "sk-secret" not in message


def test_invariant_2_keys_are_exact_and_unique(monkeypatch):
    assert refusal(Providers({}, SOURCE).bind, "DSH", "m").startswith("unknown_provider")
    monkeypatch.setattr(registry, "ENTRIES", registry.ENTRIES * 2)
    assert "Two Providers have the key 'dsh'" in refusal(Providers, {}, SOURCE)


def test_a_missing_program_or_key_says_how_to_fix_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "deepseek_harness_runtime", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    bind = Providers({}, SOURCE).bind
    assert re.match("provider_unavailable: .*pip install .*deepseek-harness-runtime-bin", refusal(bind, "dsh", "m"))
    (tmp_path / "dsh").touch(0o755)
    assert re.match("credential_missing: .*export DEEPSEEK_API_KEY=", refusal(bind, "dsh", "m"))
    monkeypatch.chdir(tmp_path)
    relative = Providers({"dsh": {"command": "./dsh"}}, SOURCE).bind
    assert re.match("provider_unavailable: .*'/state/./dsh'.*Correct `command`", refusal(relative, "dsh", "m"))


def test_needs_that_a_provider_cannot_meet_are_refused(monkeypatch):
    check, agent = Providers({}, SOURCE).check_needs, Agent("dsh", "m")
    check(agent, ("read", "edit", "shell", "web"), True, True, False)
    check(Agent("script", "replies.yaml"), ("web",), True, True, True)
    assert re.match("provider_unsupported: .*does not report cost", refusal(check, agent, (), False, False, True))
    for name, value in {"tools": lambda *_: (), "resumes": lambda *_: False}.items():
        monkeypatch.setattr(Dsh, name, value)
    assert re.search("no tool 'web'.*cannot ask.*session: keep", refusal(check, agent, ("web",), True, True, False))


@pytest.mark.anyio
async def test_invariant_1_an_agent_runs_by_its_frozen_settings(rig, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-canary-123")
    dying = ["sh", "-c", 'echo "bad $DEEPSEEK_API_KEY [$MY_KEY]" >&2; exit 3']
    providers = Providers({"dsh": {"api_key_env": "MY_KEY", "command": dying}}, SOURCE)
    agent = providers.bind("dsh", "m")
    assert {"DEEPSEEK_API_KEY", "MY_KEY"} <= set(providers.credentials) & set(credentials_of(agent))
    assert "sk-canary-123" not in repr(agent)
    async with rig.running():
        failed = await rig.start(rig.dispatch(agent))
        assert failed.retryable and failed.why.endswith("exited with 3 before it finished. bad [credential] []")
        monkeypatch.delenv("MY_KEY")
        with pytest.raises(Refused, match="MY_KEY is not set"):
            await rig.call(OpenRealms("d", (agent,)))
        with pytest.raises(Refused, match="MY_KEY is not set"):
            await rig.start(rig.dispatch(agent, "/2"))
    assert len(rig.rows("SELECT * FROM attempts")) == 1


def test_the_settings_in_the_docs_are_valid(request):
    page = (request.config.rootpath / "docs/reference/providers.md").read_text()
    tables = tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))["providers"]
    assert "GATEWAY_KEY" in Providers(tables, SOURCE).credentials


def test_each_install_command_names_the_version_that_is_tested(request):
    pins = "".join(
        (request.config.rootpath / name).read_text() for name in ("pyproject.toml", "scripts/install-agents")
    )
    for key in ("dsh", "codex", "copilot", "claude"):
        assert Providers({}, SOURCE).chosen(key)[0].install.split()[-1] in pins


def test_importing_the_actor_loads_no_adapter_or_heavy_library():
    code = "import sys, jumar_actors.invocation.actor; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"psutil", "jsonschema_rs", "deepseek_harness_runtime", Dsh.__module__} & set(loaded)


def test_an_empty_balance_is_not_tried_again_though_it_comes_as_a_429():
    assert [model_error(text, 429).retryable for text in ("slow down", '{"code":"insufficient_quota"}')] == [
        True,
        False,
    ]
