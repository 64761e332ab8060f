import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from jumar import load_workflow
from jumar.config.settings import read_settings
from tests.support.docs import ROOT, blocks
from tests.support.repos import write


@pytest.mark.slow
def test_the_readmes_first_run_and_its_workflow(repo):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shown = subprocess.check_output(["sh", "-ec", *blocks("README.md", "sh")], cwd=repo, env=env, text=True)
    assert "git merge jumar/my-workflow-" in shown
    write(repo, {"ship.yaml": blocks("README.md", "yaml")[0]})
    load_workflow(repo / "ship.yaml")


@pytest.mark.slow
def test_the_demo_rolls_back_a_stray_write_and_fails_a_test_before_it_passes(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    shown = subprocess.check_output(
        [sys.executable, ROOT / "scripts/demo.py"], env=env, text=True, stderr=subprocess.STDOUT
    )
    story = (
        "`script` Provider",
        "rolled back",
        "(passed: false)",
        "(passed: true)",
        "branch jumar/demo-",
        "+    ordered",
    )
    assert re.search(".*".join(map(re.escape, story)), shown, re.S), shown


@pytest.mark.slow
def test_the_program_that_is_observed():
    shown = subprocess.check_output([sys.executable, "spans.py"], cwd=ROOT / "examples/traces", text=True)
    assert "invoke_workflow hello" in shown


@pytest.mark.slow
def test_the_program_with_tenants(tmp_path):
    program = ROOT / "examples/tenants.py"
    assert "assert " in program.read_text()
    subprocess.run([sys.executable, program], cwd=tmp_path, check=True)


def test_the_settings_file(tmp_path):
    write(tmp_path, {"jumar.toml": blocks("docs/reference/cli.md", "toml")[0]})
    assert list(read_settings(tmp_path).agents) == ["*", "reviewer", "engineer.deep"]
