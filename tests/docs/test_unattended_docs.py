import configparser
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from jumar.cli.grammar.parser import build_parser
from jumar.config.settings import read_settings
from tests.support.docs import ROOT, blocks
from tests.support.lab import once
from tests.support.repos import write

PAGE = "docs/guide/leave-it-running.md"


def test_the_settings_for_notifications(tmp_path):
    write(tmp_path, {"jumar.toml": blocks(PAGE, "toml")[0]})
    assert list(read_settings(tmp_path).notify.urls) == ["ntfys://my-topic"]


def test_the_first_commands_exist():
    lines = re.findall(r"^    jumar (.*)", (ROOT / PAGE).read_text(), re.M)
    commands = [shlex.split(line, comments=True) for line in lines]
    assert commands and all(build_parser(each).parse_args(each).verb == each[0] for each in commands)


def test_the_unit_starts_a_command_that_exists():
    (unit := configparser.ConfigParser(interpolation=None)).read_string(*blocks(PAGE, "ini"))
    arguments = unit["Service"]["ExecStart"].split()[1:]
    assert build_parser(arguments).parse_args(arguments).verb == "serve"


@once
@pytest.mark.slow
def test_the_ci_job_goes_on_when_it_is_run_again(lab):
    write(lab.repo, {"ci-workflow/workflow.yaml": "format: 1\nname: ci\nsteps: {ok: {wait: Go, next: success}}"})
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PERSISTENT": str(lab.folder)}

    def job():
        return subprocess.run(["sh", "-ec", *blocks(PAGE, "sh")], cwd=lab.repo, env=env, check=False).returncode

    assert job() == 3
    lab.cli("answer", "ci-", '{"approved": true}', env=env | {"JUMAR_HOME": str(lab.folder / "jumar")}, expect=0)
    assert job() == 0
