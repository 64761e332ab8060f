"""Small projects of four kinds, each as its developer has it. Each says 41 where its tests want 42."""

import json
import os
import pwd
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.pythons import PROJECT, activate, make_venv
from tests.support.repos import git, make_repo, write


@dataclass(frozen=True)
class Project:
    source: str
    """The file that holds the 41."""
    test: str
    setup: str = "true"


def run(folder, command):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit(repo, files):
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Add the project")


def python(repo, monkeypatch):
    """Installed as editable in an active environment, which borrows pytest from the one that runs this."""
    commit(repo, PROJECT | {"tests/test_app.py": "import app\ndef test():\n    assert app.ANSWER == 42\n"})
    make_venv(folder := repo / ".venv", {"pytest.pth": str(Path(pytest.__file__).parent.parent)})
    script = f"#!{folder}/bin/python\nimport sys, pytest\nsys.exit(pytest.main())\n"
    write(folder, {"bin/pytest": script}).joinpath("bin/pytest").chmod(0o755)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    activate(monkeypatch, folder)
    run(repo, "uv pip install --offline -e .")
    return Project("src/app.py", "[pytest, -q]")


def pnpm(repo, monkeypatch):
    """One package tests another, through the link that pnpm makes."""
    require(shutil.which("pnpm"), "pnpm: scripts/install-toolchains")
    for name, value in {"offline": "true", "update_notifier": "false"}.items():
        monkeypatch.setenv(f"npm_config_{name}", value)
    app = {"name": "app", "dependencies": {"lib": "workspace:*"}, "scripts": {"test": "node test.js"}}
    files = {
        ".gitignore": "node_modules/\n",
        "package.json": json.dumps({"private": True, "scripts": {"test": "pnpm -r test"}}),
        "pnpm-workspace.yaml": "packages: ['src/*']\n",
        "src/lib/package.json": json.dumps({"name": "lib", "version": "1.0.0"}),
        "src/lib/index.js": "module.exports = 41\n",
        "src/app/package.json": json.dumps(app),
        "src/app/test.js": "require('assert').equal(require('lib'), 42)\n",
    }
    run(write(repo, files), "pnpm install --no-frozen-lockfile")
    commit(repo, {})
    return Project("src/lib/index.js", "[pnpm, test]", "pnpm install --frozen-lockfile")


def rust(repo, monkeypatch):
    """Built once already, in a folder that all the user's projects share."""
    require(shutil.which("cargo"), "cargo")
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"))
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    monkeypatch.setenv("CARGO_TARGET_DIR", str(repo / "target"))
    files = {
        ".gitignore": "/target\n",
        "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
        "src/lib.rs": "pub const ANSWER: u8 = 41;\n#[test]\nfn answer() { assert_eq!(ANSWER, 6 * 7); }\n",
    }
    run(write(repo, files), "cargo test --no-run")
    commit(repo, {})
    return Project("src/lib.rs", "[cargo, test]")


def submodule_and_lfs(repo, monkeypatch):
    """The check lies in the submodule, and compares two LFS files."""
    require(shutil.which("git-lfs"), "git-lfs")
    checks = make_repo(repo.with_name("checks"), {"check.sh": 'test "$(cat src/answer.bin)" = "$(cat wanted.bin)"\n'})
    git(repo, "lfs", "install", "--local")
    git(repo, "lfs", "track", "*.bin")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", checks, "vendor/checks")
    makefile = "test:\n\tgrep -qx 42 wanted.bin\n\tsh vendor/checks/check.sh\n"
    commit(repo, {"Makefile": makefile, "src/answer.bin": "41\n", "wanted.bin": "42\n"})
    return Project("src/answer.bin", "[make, test]")


ALL = (python, pnpm, rust, submodule_and_lfs)
