"""The script that finds, prepares and runs a repository's tests."""

import json
import os
import pwd
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from jumar.package.locate import SHIPPED
from tests.support.programs import require
from tests.support.repos import git, make_repo, write

NODE = '{"scripts": {"test": "x"}, "devDependencies": {}}'
UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        self.fail('it ran')\n"


def project(verb, folder, *given, repo=None, base="HEAD"):
    command = ["sh", SHIPPED / "fix/project.sh", verb, base, repo or folder, *given]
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
        ({"pnpm-workspace.yaml": "", "a/package.json": NODE}, ["pnpm install --no-lockfile", "pnpm -r run test"]),
        ({"Cargo.toml": "", "Cargo.lock": ""}, ["cargo test --workspace --locked"]),
        ({"Cargo.toml": "", "rust-toolchain.toml": ""}, ["cargo --version", "cargo test --workspace"]),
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


@pytest.mark.parametrize(
    ("files", "command", "code"),
    [
        ({}, "./no-such-script", 78),
        ({}, "true && no-such-runner", 78),
        ({}, "python3 -m no_such_runner", 78),
        ({"Makefile": "all:\n"}, "make test", 78),
        ({"requirements.txt": "Left-Out\nnot_there>=1\n"}, "python3 -c 'import not_there'", 78),
        ({"requirements.txt": "PyNot_There>=1\n"}, "python3 -c 'import not_there'", 78),
        (
            {"requirements.txt": "gone\n"},
            "printf \"\\033[31mModuleNotFoundError: No module named 'gone'\\033[0m\"; false",
            78,
        ),
        ({"requirements.txt": "opencv-python\n"}, "python3 -c 'import cv2'", 78),
        ({"pyproject.toml": 'name = "not_there"\n'}, "python3 -c 'import not_there'", 1),
        ({"a.py": "def ("}, "python3 a.py", 1),
        ({}, "bash tests/to_be_written.sh", 1),
        ({}, "echo 'user: not found'; exit 78", 1),
        ({}, "seq 100000", 0),
    ],
)
def test_the_first_run_tells_tests_that_cannot_run_from_tests_that_fail(tmp_path, files, command, code):
    got, output = project("baseline", make_repo(tmp_path / "repo", {"README.md": "", **files}), command)
    assert (got, "cannot run at all" in output) == (code, code == 78)
    assert output.startswith(f"$ {command}\n") and len(output) < 64 * 1024


@pytest.mark.parametrize("code", ["import pkg._version", "from pkg import _version"])
def test_a_module_that_git_ignores_is_named_as_the_cause(tmp_path, code):
    repo = make_repo(tmp_path / "repo", {"src/pkg/__init__.py": "", ".gitignore": "_version.py\n"})
    git(tmp_path, "clone", "-q", "repo", "workspace")
    assert project("baseline", tmp_path / "workspace", f"python3 -c '{code}'", repo=repo)[0] == 1
    write(repo, {"src/pkg/_version.py": ""})
    got, output = project("baseline", tmp_path / "workspace", f"python3 -c '{code}'", repo=repo)
    assert got == 78 and "--copy src/pkg/_version.py" in output


def test_an_empty_submodule_that_the_tests_read_is_named_as_the_cause(tmp_path):
    repo = make_repo(tmp_path / "repo", {"README.md": ""})
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{git(repo, 'rev-parse', 'HEAD')},dep")
    git(repo, "commit", "-qm", "Add dep")
    assert project("baseline", repo, "cat other/a.txt")[0] == 1
    got, output = project("baseline", repo, "cat dep/a.txt")
    assert got == 78 and "The submodule dep is empty" in output


@pytest.mark.parametrize(("before", "is_installed"), [("requirements.txt", True), ("README.md", False)])
def test_a_new_requirements_file_is_installed_unless_the_python_is_the_users(
    tmp_path, monkeypatch, before, is_installed
):
    write(tmp_path, {"bin/pip": '#!/bin/sh\necho "pip $*"\n'}).joinpath("bin/pip").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    repo = make_repo(tmp_path / "repo", {before: ""})
    base = git(repo, "rev-parse", "HEAD")
    write(repo, {"requirements-dev.txt": "six\n"})
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Add six")
    output = project("test", repo, "true", repo=tmp_path, base=base)[1]
    assert ("pip install -q -r requirements-dev.txt" in output) == is_installed


def test_a_crate_that_cannot_be_downloaded_means_that_the_tests_cannot_run(tmp_path, monkeypatch):
    require(shutil.which("cargo"), "cargo")
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    monkeypatch.setenv("CARGO_NET_RETRY", "0")
    manifest = '[package]\nname = "a"\nversion = "0.1.0"\n[dependencies]\nb = {version = "1", registry = "down"}\n'
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CARGO_REGISTRIES_DOWN_INDEX", f"sparse+http://127.0.0.1:{closed.getsockname()[1]}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        code, output = project("baseline", make_repo(tmp_path / "repo", {"Cargo.toml": manifest, "src/lib.rs": ""}))
    assert code == 78 and "failed to get `b`" in output, output


@pytest.mark.parametrize(
    ("file", "given", "installs"),
    [
        ("web/package.json", "", ["npm ci", "npm ci"]),
        ("requirements-dev.txt", "", ["npm ci", "npm ci", "pip install -q -r requirements-dev.txt"]),
        ("requirements-dev.txt", "pip mine", ["pip mine", "pip mine"]),
        ("README.md", "", ["npm ci"]),
    ],
)
def test_it_installs_again_once_when_the_dependencies_change(tmp_path, monkeypatch, file, given, installs):
    for program in ("npm", "pip"):
        write(tmp_path, {f"bin/{program}": f'#!/bin/sh\necho "{program} $*" >> {tmp_path}/ran\n'})
        (tmp_path / "bin" / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    repo = make_repo(tmp_path / "repo", {"package.json": NODE, "package-lock.json": "", file: ""})
    git(repo, "worktree", "add", "--detach", worktree := tmp_path / "worktree")
    project("prepare", worktree, "true", given, repo=repo, base="main")
    git(write(worktree, {file: "more"}), "commit", "-am", "Change it")
    assert [project("test", worktree, "true", given, repo=repo, base="main")[0] for _ in range(2)] == [0, 0]
    assert (tmp_path / "ran").read_text().splitlines() == installs


@pytest.mark.slow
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


def test_cargo_keeps_its_cache_but_no_program_of_an_earlier_build(tmp_path, repo):
    write(repo, dict.fromkeys(["target/CACHEDIR.TAG", "target/debug/old", "target/debug/deps/a.rlib"], ""))
    assert project("test", repo, "find target/debug -type f", repo=tmp_path)[1].splitlines()[1:] == [
        "target/debug/deps/a.rlib"
    ]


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


@pytest.mark.slow
@pytest.mark.parametrize("is_committed", [True, False])
def test_setup_runs_nothing_that_an_agent_wrote_and_leaves_it_whole(tmp_path, repo, is_committed):
    ran = tmp_path / "ran"
    write(repo, {"install.sh": f"echo base >> {ran}", "package.json": "{}", "test_a.py": ""})
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Install")
    git(repo, "worktree", "add", "--detach", worktree := tmp_path / "worktree")
    code = {"install.sh": f"echo agent >> {ran}", "pytest.py": f"open('{ran}', 'a').write('imported')"}
    write(worktree, code | {"package.json": "{ }"})
    git(worktree, "rm", "README.md")
    if is_committed:
        git(worktree, "add", ".")
        git(worktree, "commit", "-m", "An agent's")
    before = git(worktree, "status", "--short")
    assert project("prepare", worktree, "", "sh install.sh", repo=repo, base="main") == (0, "")
    assert ran.read_text() == "base\n" and git(worktree, "status", "--short") == before
    assert all((worktree / name).read_text() == text for name, text in code.items())
    if is_committed:  # this runs in the sandbox
        assert project("baseline", worktree, "true", "sh install.sh", repo=repo, base="main") == (0, "$ true\n\n")
        assert ran.read_text() == "base\nagent\n"
