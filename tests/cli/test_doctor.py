"""The programs here only print a version. tests/contract asks the real ones."""

import json
import os
import shutil
from pathlib import Path

import pytest

from jumar.cli import main
from jumar_actors.providers.claude.provider import Claude
from jumar_actors.providers.codex.provider import Codex
from jumar_actors.providers.dsh.provider import Dsh
from tests.support.repos import write

KEY = "sk-canary-0123456789"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    for name in list(os.environ):
        if name.startswith(("CODEX_", "CLAUDE", "COPILOT_")):
            monkeypatch.delenv(name)
    for provider in (Claude, Codex, Dsh):
        monkeypatch.setattr(provider, "bundled", lambda _: None)

    def install(name, script):
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
        return str(folder / name)

    return install


@pytest.fixture
def doctor(capfd):
    def run(*options, expect=0):
        assert main.run(["doctor", *options]) == expect
        printed = capfd.readouterr()
        assert KEY not in printed.out + printed.err
        return printed.out

    return run


def checks(doctor):
    return {check["name"]: check for check in json.loads(doctor("--json"))["checks"]}


def mends(check):
    return [problem["mend"] for problem in check["problems"]]


def test_with_nothing_installed_it_says_how_to_mend_each(programs, doctor, tmp_path):
    (tmp_path / "bin/git").unlink()
    found = checks(doctor)
    assert list(found) == ["git", "dsh", "codex", "claude", "copilot", "acp"]
    assert not any(check["ready"] or check["program"] for check in found.values())
    assert mends(found["codex"]) == [Codex.install, "export OPENAI_API_KEY=...  # or: codex login"]
    assert mends(found["copilot"])[0].startswith("npm install") and "[providers.acp]" in mends(found["acp"])[0]
    assert "No Provider is ready" in doctor()


def test_it_shows_versions_and_where_each_credential_is(programs, doctor, monkeypatch, home):
    codex = programs("codex", 'echo "codex-cli 1.2.3$OPENAI_API_KEY"')
    programs("claude", 'case "$HOME" in */probe-*) echo "4.5.6 (Claude Code)";; esac')
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    login = write(Path.home(), {".claude/.credentials.json": json.dumps({"token": KEY})}) / ".claude/.credentials.json"
    found = checks(doctor)
    ready = {"name": "codex", "ready": True, "program": codex, "version": "1.2.3", "problems": []}
    assert found["codex"] == {**ready, "credential": "OPENAI_API_KEY"}
    assert (found["claude"]["version"], found["claude"]["credential"]) == ("4.5.6", str(login))
    assert found["git"]["ready"] and found["git"]["version"].startswith(("2.", "3."))
    page = doctor()
    assert "codex    ready      1.2.3" in page and "--agent codex:MODEL" in page
    assert not list(home.iterdir())


def test_a_broken_program_is_not_ready(programs, doctor, home):
    for name in ("git", "dsh", "agent"):
        programs(name, "exit 1")
    write(home, {"jumar.toml": '[providers.acp]\ncommand = "agent"\n[providers.codex]\ncommand = "/none"\n'})
    found = checks(doctor)
    assert all("does not start" in found[name]["problems"][0]["why"] for name in ("git", "dsh", "acp"))
    assert "correct `command` under [providers.codex]" in mends(found["codex"])[0]


def test_bad_settings_are_refused(programs, doctor, home):
    write(home, {"jumar.toml": f'[providers.codex]\napi_key_env = "{KEY}"\n'})
    assert json.loads(doctor("--json", expect=2))["error"]["code"] == "invalid_config"


def test_it_and_init_say_to_name_a_model_if_there_is_no_default(programs, doctor, home, repo, monkeypatch, capfd):
    programs("copilot", "echo 1.0.102")
    write(home, {"jumar.toml": '[providers.copilot]\nbase_url = "http://127.0.0.1:9/v1"\n'})
    (line,) = (line for line in doctor().splitlines() if line.startswith("copilot  ready"))
    assert line.endswith("no default: name a model")
    monkeypatch.chdir(repo)
    assert main.run(["init", "flow", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["next"][-1] == "jumar run ./flow --agent copilot:MODEL"
