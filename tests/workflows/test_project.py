"""The script that finds, prepares and runs a repository's tests."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from jumar.package.locate import SHIPPED
from tests.support.programs import require
from tests.support.repos import git, make_repo, write

NODE = '{"scripts": {"test": "x"}, "devDependencies": {}}'
UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        self.fail('it ran')\n"


def project(verb, folder, *given, repo=None):
    command = ["sh", SHIPPED / "fix/project.sh", verb, "HEAD", repo or folder, *given]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"Makefile": "test: all\n", "package.json": '{"scripts": {"test": "x"}}'}, ["make test"]),
        ({"Makefile": "test := 1\n", "go.mod": ""}, ["go test ./..."]),
        ({"package.json": NODE, "package-lock.json": ""}, ["npm ci", "npm run test"]),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, ["pnpm install --frozen-lockfile", "pnpm run test"]),
        ({"package.json": NODE, "yarn.lock": "", ".yarnrc.yml": ""}, ["yarn install --immutable", "yarn run test"]),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}', "pom.xml": ""}, ["mvn -B -q test"]),
        ({"Cargo.toml": "", "Cargo.lock": ""}, ["cargo test --workspace --locked"]),
        ({"App.sln": ""}, ["dotnet test"]),
        ({"uv.lock": "", "test_a.py": ""}, ["uv sync --locked", "uv run --locked python -m pytest"]),
    ],
)
def test_what_is_run(tmp_path, monkeypatch, files, commands):
    for program in {command.split()[0] for command in commands}:
        write(tmp_path, {f"bin/{program}": f'#!/bin/sh\necho "{program} $*" >> {tmp_path}/ran\n'})
        (tmp_path / "bin" / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    repo = make_repo(tmp_path / "repo", files)
    assert [project(verb, repo)[0] for verb in ("prepare", "test")] == [0, 0]
    assert (tmp_path / "ran").read_text().splitlines() == commands


@pytest.mark.parametrize(
    "files",
    [
        {"test_a.py": UNITTEST},
        {"tests/test_a.py": UNITTEST},
        {"pkg/__init__.py": "", "pkg/test_a.py": UNITTEST},
        {"src/a.py": "", "tests/a_test.py": "import a\ndef test():\n    raise Exception('it ran')\n"},
    ],
)
def test_python_tests_really_run(tmp_path, monkeypatch, files):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    code, output = project("test", make_repo(tmp_path / "repo", files))
    assert code == 1 and "it ran" in output


def test_an_editable_install_does_not_lead_back_to_the_users_checkout(tmp_path):
    repo = make_repo(tmp_path / "my repo", {"lib/where.py": "print('theirs')"})
    venv.create(repo / ".venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": repo / ".venv"}))
    write(packages, {"editable.pth": str(repo / "lib"), "dependency.py": ""})
    git(repo, "worktree", "add", "--detach", tmp_path / "worktree")
    write(tmp_path / "worktree", {"lib/where.py": "print('ours')"})
    code, output = project("test", tmp_path / "worktree", "python -c 'import dependency, where'", repo=repo)
    assert (code, output.splitlines()[-1]) == (0, "ours")


def test_npm_installs_and_leaves_no_lock_file(tmp_path, monkeypatch):
    require(shutil.which("npm"), "npm")
    for name, value in {"offline": "true", "audit": "false", "update_notifier": "false"}.items():
        monkeypatch.setenv(f"npm_config_{name}", value)
    manifest = {"scripts": {"test": "node -p \"require('dep')\""}, "devDependencies": {"dep": "file:dep"}}
    files = {"package.json": json.dumps(manifest), "dep/package.json": "{}", "dep/index.js": "module.exports = 40 + 2"}
    repo = make_repo(tmp_path / "repo", files)
    assert project("prepare", repo)[0] == 0
    assert project("test", repo)[1].endswith("42\n")
    assert git(repo, "status", "--short") == "?? node_modules/"


def test_a_run_takes_away_what_it_built_but_never_in_the_users_checkout(tmp_path, repo):
    git(repo, "worktree", "add", "--detach", tmp_path / "worktree")
    for folder, left in ((tmp_path / "worktree", {"earlier"}), (repo, {"earlier", "*", "out/a b"})):
        write(folder, {"earlier": ""})
        assert project("test", folder, "mkdir out; touch '*' 'out/a b' kept.log; exit 3", repo=repo)[0] == 3
        assert set(git(folder, "ls-files", "--others").splitlines()) == {"kept.log", *left}


def test_a_file_that_was_added_later_picks_no_runner(tmp_path):
    repo = write(make_repo(tmp_path / "repo", {"test_a.py": UNITTEST}), {"Makefile": "test:\n\ttrue\n"})
    assert "it ran" in project("test", repo)[1]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ((), "No test command was found"),
        (("no-such-runner --all",), "no-such-runner is not installed"),
        (("true", "exit 3"), "could not be installed with: exit 3"),
    ],
)
def test_what_cannot_run_says_what_to_do(tmp_path, given, complaint):
    # Discovery would not reach this folder, and so would pass.
    code, output = project("prepare", make_repo(tmp_path / "repo", {"checks/test_a.py": UNITTEST}), *given)
    assert code and complaint in output and "--input" in output
