"""Where a key may go. No program is started, and no server is reached."""

import json
import os
import sys
from pathlib import Path

import pytest

from jumar_actors.providers.registry import Providers, adapter_of, open_realm
from jumar_schemas.errors import Refused
from tests.providers.test_credentials import bind
from tests.support.repos import write

GATEWAY = {"ANTHROPIC_BASE_URL": "https://gateway.invalid", "ANTHROPIC_API_KEY": "for-the-gateway"}
VENDOR = {"ANTHROPIC_API_KEY": "for-the-vendor"}
CLOUD_GATEWAY = {
    "CLAUDE_CODE_USE_BEDROCK": "1",
    "ANTHROPIC_BEDROCK_BASE_URL": "https://gateway.invalid",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Key: for-the-gateway",
}


@pytest.fixture(autouse=True)
def shell(monkeypatch):
    def become(variables):
        for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE"))]:
            monkeypatch.delenv(name)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    become({})
    return become


@pytest.mark.parametrize(
    ("admitted", "resumed", "fix"),
    [
        (VENDOR, GATEWAY, "unset ANTHROPIC_BASE_URL"),
        (VENDOR, VENDOR | CLOUD_GATEWAY, "unset ANTHROPIC_BEDROCK_BASE_URL"),
        (GATEWAY, VENDOR, "export ANTHROPIC_BASE_URL=https://gateway.invalid"),
        (GATEWAY, VENDOR | {"ANTHROPIC_BASE_URL": "https://other.invalid"}, "export ANTHROPIC_BASE_URL=https://gate"),
    ],
)
def test_a_later_shells_key_never_goes_to_another_server(shell, admitted, resumed, fix):
    shell(admitted)
    agent = bind("claude")
    shell(resumed)
    with pytest.raises(Refused, match=f"your key is for another server. To fix it: {fix}"):
        open_realm(agent)
    shell(admitted | {"ANTHROPIC_API_KEY": "a-new-key"})
    realm = open_realm(agent)
    assert (realm.key, realm.settings.base_url) == ("a-new-key", admitted.get("ANTHROPIC_BASE_URL"))


@pytest.mark.parametrize("settings", [{"base_url": "https://api.anthropic.com"}, {"api_key_env": "ANTHROPIC_API_KEY"}])
def test_settings_do_not_send_a_gateways_secret_to_the_vendor(shell, settings):
    shell(GATEWAY if "base_url" in settings else VENDOR | CLOUD_GATEWAY)
    with pytest.raises(Refused, match="your key is for another server"):
        bind("claude", **settings)


@pytest.mark.parametrize("url", ["https://mine.invalid", "http://127.0.0.1:9"])
@pytest.mark.parametrize(
    ("provider", "endpoint", "key"),
    [
        ("claude", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        ("codex", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
        ("dsh", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY"),
        ("copilot", "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY"),
    ],
)
def test_the_key_of_the_shells_gateway_never_goes_to_another_base_url(monkeypatch, provider, endpoint, key, url):
    monkeypatch.setenv(key, "for-mine")
    monkeypatch.setenv("MY_KEY", "also-for-mine")
    admitted = bind(provider, base_url=url)
    monkeypatch.setenv(endpoint, url)
    assert open_realm(admitted).key == open_realm(bind(provider, base_url=url)).key == "for-mine"

    monkeypatch.setenv(endpoint, "https://gateway.invalid")
    monkeypatch.setenv(key, "for-the-gateway")
    with pytest.raises(Refused, match=f"{endpoint} differs, so your key is for another server.*api_key_env"):
        bind(provider, base_url=url)
    with pytest.raises(Refused, match="your key is for another server"):
        open_realm(admitted)
    assert open_realm(bind(provider, base_url=url, api_key_env="MY_KEY")).key == "also-for-mine"
    if vendor := adapter_of(provider).endpoint:
        with pytest.raises(Refused, match="your key is for another server"):
            bind(provider, base_url=f"https://{vendor.vendor_host}")


def test_the_headers_of_the_shells_gateway_never_go_to_another_base_url(shell):
    shell(GATEWAY | {"ANTHROPIC_CUSTOM_HEADERS": "X-Key: for-the-gateway", "MY_KEY": "for-mine"})
    with pytest.raises(Refused, match="is for another server"):
        bind("claude", base_url="https://mine.invalid", api_key_env="MY_KEY")


def test_a_refusal_says_when_the_gateways_variable_is_not_set(shell):
    shell(GATEWAY)
    agent = bind("claude")
    shell(VENDOR)
    with pytest.raises(Refused, match="but ANTHROPIC_BASE_URL is not set, so your key"):
        open_realm(agent)


def test_a_gateway_in_claudes_own_settings_counts_and_gets_no_login_unasked():
    files = {"settings.json": json.dumps({"env": GATEWAY}), ".credentials.json": "{}"}
    folder = write(Path.home() / ".claude", files)
    realm = open_realm(bind("claude"))
    assert (realm.settings.base_url, realm.key, realm.logins) == (*GATEWAY.values(), ())
    write(folder, {"settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://gateway.invalid"}})})
    with pytest.raises(Refused, match="set login = true to send your login there"):
        bind("claude")


def test_a_gateways_url_with_a_password_is_refused_and_not_shown(shell):
    shell(GATEWAY | {"ANTHROPIC_BASE_URL": "https://me:sk-secret@gateway.invalid"})
    with pytest.raises(Refused, match="ANTHROPIC_BASE_URL must look like") as raised:
        bind("claude")
    assert "sk-secret" not in str(raised.value)


def test_a_server_on_this_machine_needs_no_key_and_gets_no_login():
    write(Path.home(), {".claude/.credentials.json": "{}"})
    assert open_realm(bind("claude", base_url="http://127.0.0.1:9"))[3:] == ("none", ())


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"env": {"ANTHROPIC_BASE_URL": "https://gateway.invalid"}}, "Use `base_url`"),
        ({"pass_env": ["ANTHROPIC_API_KEY"]}, "Use `api_key_env`"),
        ({"pass_env": ["A=b"]}, "no values"),
        ({"env": {"CLAUDE_CODE_USE_VERTEX": "1"}, "login": True}, "Keep one"),
        ({"admitted": {}}, "no setting 'admitted'"),
    ],
)
def test_variables_cannot_go_round_the_settings(settings, why):
    with pytest.raises(Refused, match=why):
        Providers({"claude": settings}, "jumar.toml")


@pytest.mark.anyio
async def test_on_macos_the_program_is_led_to_the_users_keychain(rig, tmp_path, monkeypatch):
    """No Mac is at hand, so a script stands in for the program and writes down what it is given."""
    (keychains := Path.home() / "Library/Keychains").mkdir(parents=True)
    monkeypatch.setattr("jumar_actors.providers.claude.access.sys", type(sys)("sys"))
    monkeypatch.setattr("jumar_actors.providers.claude.access.sys.platform", "darwin", raising=False)
    script = f'echo "[${{CLAUDE_SECURESTORAGE_CONFIG_DIR-unset}}] $(readlink ~/Library/Keychains)" > {tmp_path}/seen'
    async with rig.running():
        await rig.start(rig.dispatch(bind("claude", command=["sh", "-c", script])))
    assert (tmp_path / "seen").read_text() == f"[] {keychains}\n"
