"""`jumar init`, with programs that only print a version in place of the agents."""

import json
import os
import shlex
import shutil
import tomllib

import pytest

from jumar.config.settings import read_settings
from jumar.package.editor_schema import workflow_schema
from jumar.package.loader import load_workflow
from jumar_actors.providers.claude.provider import Claude
from jumar_actors.providers.codex.provider import Codex
from jumar_actors.providers.dsh.provider import Dsh
from tests.support.docs import blocks
from tests.support.lab import once
from tests.support.repos import write

pytestmark = once


@pytest.fixture(autouse=True)
def programs(tmp_path, repo, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name in ("git", "sh"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    for name in [name for name in os.environ if name.startswith(("CODEX_", "CLAUDE", "COPILOT_"))]:
        monkeypatch.delenv(name)
    for provider in (Claude, Codex, Dsh):
        monkeypatch.setattr(provider, "bundled", lambda _: None)
    return folder


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*") if ".git" not in path.parts}


@pytest.mark.slow
def test_with_no_agent_all_that_it_says_to_type_works(lab, jumar):
    shown = jumar("init")
    commands = [shlex.split(line)[1:] for line in shown.splitlines() if line.startswith("  jumar ")]
    documented = [shlex.split(line)[1:] for line in blocks("docs/reference/cli.md", "sh")[0].splitlines()]
    assert [["init"], *commands] == [*documented, ["doctor"]]
    assert jumar(*commands[0], "--json")["untaken"] == []
    assert jumar(*commands[1], "--engine", "native", "--json")["status"] == "success"
    assert jumar("validate", "my-workflow", "--json")["warnings"] == []
    assert jumar("run", "my-workflow", "--id", "d", "--engine", "native", "--json")["status"] == "success"
    assert lab.changed() == ["HELLO.md"]
    assert jumar("run", "fix", "--input", "task=x", "--json", expect=2)["error"]["code"] == "unbound_role"

    modeline = (lab.repo / "my-workflow/workflow.yaml").read_text().splitlines()[0]
    schema = lab.repo / "my-workflow" / modeline.removeprefix("# yaml-language-server: $schema=")
    assert json.loads(schema.read_text()) == jumar("schema", "--json") == workflow_schema()


def test_the_approval_that_the_package_offers_in_a_comment_is_valid(lab, jumar):
    jumar("init", "--agent", "dsh:m")
    file = lab.repo / "my-workflow/workflow.yaml"
    head, _, tail = file.read_text().partition("  # sign_off:")
    file.write_text(head.replace("approve: success", "approve: sign_off") + "  sign_off:" + tail.replace("# ", ""))
    assert jumar("validate", file, "--json")["steps"][-1] == "sign_off"


def test_it_binds_an_agent_that_is_ready_and_offers_the_others(lab, jumar, programs, monkeypatch):
    async def default_model(*_):
        return "m-1"

    for name in ("dsh", "codex", "claude"):
        write(programs, {name: "#!/bin/sh\necho 9.2.3\n"})
        (programs / name).chmod(0o755)
    for provider in (Claude, Codex):
        monkeypatch.setattr(provider, "default_model", default_model)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-canary-0123456789")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-canary-0123456789")
    monkeypatch.chdir(lab.repo / "src")
    assert jumar("init", "--json")["next"][-1] == "jumar run ./my-workflow"
    text = (lab.repo / "jumar.toml").read_text()
    assert tomllib.loads(text) == {"agents": {"*": "codex:default"}}
    assert ('# "*" = "claude:default"' in text, "dsh" in text, "canary" in text) == (True, False, False)


def test_it_does_not_override_the_agent_in_the_home(lab, jumar):
    write(lab.home, {"jumar.toml": '[agents]\n"*" = "claude:opus"\n'})
    assert (jumar("init", "--json")["agent"], read_settings(lab.repo).agents) == ("claude:opus", {})


def test_it_never_overwrites(lab, jumar):
    write(lab.repo, {"jumar.toml": "# mine\n", "own/workflow.yml": "mine", "half/tests/sent_back.yaml": "mine"})
    (lab.repo / "linked").mkdir()
    (lab.repo / "linked/replies.yaml").symlink_to(lab.folder / "nowhere")
    before = files_in(lab.repo)
    again = jumar("init", "own", "--agent", "dsh:m", "--json")
    assert (again["written"], again["kept"]) == ([], ["own/workflow.yml", "jumar.toml"])
    assert again["next"] == ["jumar validate ./own", "jumar run ./own --agent dsh:m"]
    for folder in ("half", "linked"):
        assert jumar("init", folder, "--json", expect=2)["error"]["code"] == "file_exists"
    assert files_in(lab.repo) == before


def test_a_failure_half_way_leaves_nothing(lab, jumar):
    write(lab.repo, {"pack/tests": "a file where a folder must go"})
    before = files_in(lab.repo)
    assert "pack/tests" in jumar("init", "pack", expect=2)
    assert files_in(lab.repo) == before


@pytest.mark.parametrize(
    ("folder", "name"),
    [("a/My Flow's", "my-flow-s"), ("null", "my-workflow"), ("9é", "my-workflow"), (".", "elsewhere")],
)
def test_any_folder_will_do_even_outside_a_repository(lab, jumar, monkeypatch, folder, name):
    (lab.folder / "elsewhere").mkdir()
    monkeypatch.chdir(lab.folder / "elsewhere")
    first, test, *_ = jumar("init", folder, "--json")["next"]
    assert (first.startswith("git init"), load_workflow(shlex.split(test)[-1]).name) == (True, name)
    assert not test.endswith("./.")
    script = read_settings(lab.folder / "elsewhere").agents["author"]
    assert os.path.isfile(script.removeprefix("script:"))


@pytest.mark.parametrize(("agent", "said"), [("cladue:x", "'claude'"), ("codex", "names no model")])
def test_a_mistaken_agent_is_refused(lab, jumar, agent, said):
    assert said in jumar("init", "--agent", agent, expect=2)
    assert not (lab.repo / "my-workflow").exists()
