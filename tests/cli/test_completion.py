"""Tab in real shells."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from jumar_actors.providers.registry import Providers
from tests.support.docs import ROOT
from tests.support.lab import JUMAR, once
from tests.support.programs import require
from tests.support.repos import write

pytestmark = once
SHELLS = {
    "bash": (["--norc"], 'eval "$(jumar completion bash)"'),
    "zsh": (["-f"], 'autoload -U compinit; compinit -u -D; eval "$(jumar completion zsh)"'),
    "fish": (["--no-config"], "jumar completion fish | source"),
}


@pytest.fixture
def delivery(lab, jumar):
    lab.given("steps: {prepare: {wait: Ship, next: success}}")
    jumar(*lab.run_arguments("nightly-17"), expect=3)


def offers(lab, line):
    env = {"_ARGCOMPLETE": "1", "_ARGCOMPLETE_IFS": "\n", "COMP_LINE": line, "COMP_POINT": str(len(line))}
    env |= {"_ARGCOMPLETE_STDOUT_FILENAME": str(lab.folder / "offers"), "_ARGCOMPLETE_SUPPRESS_SPACE": "1"}
    subprocess.run([JUMAR], env=os.environ | env, cwd=lab.repo, check=True)
    return (lab.folder / "offers").read_text().split()


@pytest.mark.parametrize("shell", SHELLS)
def test_a_verb_an_id_a_flag_and_a_step_are_completed(delivery, on_terminal, shell):
    options, set_up = SHELLS[shell]
    program = require(shutil.which(shell), shell)
    terminal = on_terminal(*options, program=program, columns=200, PATH=f"{Path(JUMAR).parent}:{os.environ['PATH']}")
    assert set_up.rpartition("; ")[2] in (ROOT / "docs/reference/cli.md").read_text()
    terminal.type(f"{set_up}; echo is'' ready\n")
    terminal.until("is ready")
    line = ""
    for keys, whole in (("jumar for", "jumar fork"), ("ni", "nightly-17"), ("--fr", "--from"), ("pr", "prepare")):
        terminal.type(f"{keys}\t")
        terminal.until(line := f"{line} {whole}".strip())
    assert terminal.lines[-1].endswith("jumar fork nightly-17 --from prepare")


def test_packages_agents_and_the_grammar_that_is_added_late(lab):
    write(lab.repo, {"flow.yaml": "", "fun.txt": ""})
    assert offers(lab, "jumar graph f") == ["feature", "fix", "flow.yaml"]
    assert offers(lab, "jumar run fix --agent reviewer=cl") == ["reviewer=claude:"]
    assert offers(lab, "jumar run fix --agent script:f") == ["script:flow.yaml"]
    assert offers(lab, "jumar work cr") == ["create"]
    assert not lab.home.exists()
    assert set(offers(lab, "jumar run fix --agent ")) >= {f"{key}:" for key in Providers({}, "").keys}


def test_each_id_of_a_prune(lab, delivery):
    assert offers(lab, "jumar prune other ni") == ["nightly-17"]


def test_the_script_as_json_and_an_unknown_shell(jumar):
    assert "complete" in jumar("completion", "fish", "--json")["script"]
    assert "There is no shell 'csh'" in jumar("completion", "csh", expect=2)
