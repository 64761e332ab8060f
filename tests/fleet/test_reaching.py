"""Which server a command goes to, and what it says when there is none."""

import json
import os
import socket
import subprocess
import sys

import pytest

import jumar
from jumar.fleet.connection import Server, settings_for
from tests.support.fleet import Remote
from tests.support.lab import once

PROFILES = """
[profile.default]
address = "127.0.0.1:1"
[profile.team]
address = "127.0.0.1:2"
namespace = "team"
api_key = "a-key-of-the-team"
"""


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def nowhere():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_flag_wins_over_the_environment_and_that_over_the_profile(tmp_path, monkeypatch):
    assert settings_for(Server()) == {"target_host": "localhost:7233", "namespace": "default"}
    (file := tmp_path / "temporal.toml").write_text(PROFILES)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(file))
    assert settings_for(Server())["target_host"] == "127.0.0.1:1"
    team = {"target_host": "127.0.0.1:2", "namespace": "team", "api_key": "a-key-of-the-team", "tls": True}
    assert settings_for(Server(profile="team")) == team
    monkeypatch.setenv("TEMPORAL_PROFILE", "team")
    monkeypatch.setenv("TEMPORAL_ADDRESS", "127.0.0.1:3")
    assert settings_for(Server()) == team | {"target_host": "127.0.0.1:3"}
    assert settings_for(Server("127.0.0.1:4", "mine")) == team | {"target_host": "127.0.0.1:4", "namespace": "mine"}


@pytest.mark.parametrize(
    ("text", "server"),
    [
        (PROFILES, Server(profile="other")),
        ('[profile.default]\napi_key = "hunter2', Server()),
        ('[profile.default.tls]\nserver_ca_cert_path = "/gone.pem"', Server()),
        ("", Server("me:hunter2@127.0.0.1:1")),
    ],
)
def test_bad_settings_are_refused_without_their_secrets(tmp_path, monkeypatch, text, server):
    (file := tmp_path / "temporal.toml").write_text(text)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(file))
    with pytest.raises(jumar.Refused) as caught:
        settings_for(server)
    assert caught.value.code == "invalid_config"
    assert "hunter2" not in caught.value.message


@once
def test_the_environment_alone_sends_no_command_to_a_fleet(lab, nowhere, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", nowhere)
    local = lab.json("cancel", "d", expect=2)["error"]
    assert (local["code"], local["message"][-12:]) == ("unknown_delivery", "add --fleet.")
    remote = lab.json("cancel", "d", "--fleet", expect=2)["error"]
    assert remote["code"] == "server_unreachable"
    assert f"at {nowhere}: Connection refused" in remote["message"]


@once
@pytest.mark.slow
def test_submit_and_worker_say_that_the_server_is_away(lab, nowhere):
    lab.given("steps: {a: {run: 'true', next: success}}")
    repo = Remote(lab.repo, lab.folder / "remote.git").url
    for command in (["worker"], ["submit", lab.package, "--repo", repo]):
        assert lab.json(*command, "--address", nowhere, expect=2)["error"]["code"] == "server_unreachable"


def test_without_the_extra_it_says_how_to_get_it(nowhere):
    program = "import sys; sys.modules['temporalio'] = None; from jumar.cli.main import main; main()"
    command = [sys.executable, "-c", program, "worker", "--address", nowhere, "--json"]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 2
    assert "temporalio>=" in json.loads(done.stdout)["error"]["message"]
