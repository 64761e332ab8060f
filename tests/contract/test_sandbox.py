"""What must work in an agent's shell and what must fail at once, on every real program. One turn tries a whole list."""

import io
import json
import os
import pwd
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from jumar_actors.system.sandbox import landlock
from tests.contract import agents
from tests.contract.acp_agents import GEMINI, OPENCODE
from tests.contract.projects import commit
from tests.contract.stage import SUBMIT, on, one_step
from tests.support.lab import JUMAR
from tests.support.programs import require
from tests.support.pythons import contents
from tests.support.repos import git, write
from tests.support.sandbox import (
    CANARY,
    SECRET_FILES,
    connect,
    only_on_linux,
    outcomes,
    python,
    script,
    tmp_path,
    user,
)

__all__ = ["tmp_path", "user"]
pytestmark = only_on_linux

WORKFLOW = """\
setup: ['cd src/pnpm && pnpm add ../one.tgz']
scratch: [node_modules/, .venv/, target/, "*.lock", "*-lock.*", package.json]
roles:
  engineer: {prompt: You build., write: ["src/**", "!src/vendor"]}
  reviewer: {prompt: You review., tools: [read, shell], secrets: [~/.aws]}
steps:
  build: {role: engineer, prompt: Do the task., attempts: 1, next: review}
  review: {role: reviewer, prompt: Check it., attempts: 1, next: success}
"""
WORKS = {
    "cargo": "cd src/rust && cargo test -q",
    "uv": "cd src/python && uv run pytest -q",
    "npm": "cd src/npm && npm init -y && npm install ../one.tgz && node -e 'require(\"one\")'",
    "pnpm": "cd src/pnpm && pnpm add ../two.tgz && node -e 'require(\"two\")'",
    "pyenv": "pyenv rehash && test -x ~/.pyenv/shims/python && pyenv exec python -c 'print(2)'",
    "sourced": '. "$HOME/.nvm/nvm.sh" && nvm',
    "identity": "test \"$(git config --global user.name)\" = 'A User'",
    "npmrc": "test $(npm config get init-author-name) = someone",
    "pip": "pip config get global.index-url | grep http://127.0.0.1:9/simple",
    "port": python("from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"),
    "temporary": 'echo x > "$(mktemp)"',
    "no-links": 'test "$UV_LINK_MODE" = copy',
    "git": "echo 'x = 1' > src/a.py && git stash -q && git stash pop -q && git fetch -q origin",
}
DENIED, LOCKED = "Permission denied", "Read-only file system"


def package(name):
    with io.BytesIO() as data:
        with tarfile.open(fileobj=data, mode="w:gz") as archive:
            for path, text in {"package.json": json.dumps({"name": name, "version": "1.0.0"}), "index.js": ""}.items():
                (member := tarfile.TarInfo(f"package/{path}")).size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        return data.getvalue()


@pytest.fixture
def works(user, repo, agent, monkeypatch):
    """The user's tools, set up under their home, and a project for each."""
    for program in ("cargo", "npm", "pnpm", "uv"):
        require(shutil.which(program), program)
    rustup = Path(os.environ.get("RUSTUP_HOME", f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"))
    (user / ".rustup").symlink_to(rustup)
    (user / ".pyenv/versions/1/bin").mkdir(parents=True)
    (user / ".pyenv/versions/1/bin/python").symlink_to(os.path.realpath(sys.executable))
    for name in ("RUSTUP_HOME", "CARGO_HOME", "PYENV_ROOT", "PYENV_VERSION", "VIRTUAL_ENV"):
        monkeypatch.delenv(name, raising=False)
    offline = {"CARGO_NET_OFFLINE": "true", "UV_OFFLINE": "1", "UV_PYTHON": sys.executable}
    for name, value in {**offline, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}.items():
        monkeypatch.setenv(name, value)
    settings = {
        ".gitconfig": "[user]\nname = A User\nemail = user@example.invalid\n",
        ".npmrc": "init-author-name=someone\noffline=true\naudit=false\nupdate-notifier=false\n",
        ".config/pip/pip.conf": "[global]\nindex-url = http://127.0.0.1:9/simple\n",
        ".nvm/nvm.sh": "nvm() { :; }\n",
        ".pyenv/version": "1\n",
    }
    write(user, settings)
    projects = {
        "src/rust/Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
        "src/rust/src/lib.rs": "#[test]\nfn answer() {}\n",
        "src/python/pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3"\n',
        "src/python/test_app.py": "def test():\n    pass\n",
        **{f"src/{name}.tgz": package(name) for name in ("one", "two")},
        **dict.fromkeys(("src/npm/.keep", "src/pnpm/.keep", "src/vendor/lib.py", "tests/test_a.py"), ""),
    }
    commit(repo, projects)
    return {name: command for name, command in WORKS.items() if name != "pyenv" or shutil.which("pyenv")}


def must_fail(stage, user):
    """Each command, with what it must be told."""
    repo, home = stage.repo, stage.home
    write(repo, {".venv/pyvenv.cfg": "", ".git/info/exclude": ".venv\n"})
    write(home, {"worktrees/another/a.py": ""})
    outside = {
        "letter": user / "letter.txt",
        "new": user / "new.txt",
        "checkout": repo / "src/a.py",
        "venv": repo / ".venv/new.pth",
        "dot-git": repo / ".git/config",
        "other-workspace": home / "worktrees/another/a.py",
        "settings": home / "jumar.toml",
        "inbox": home / "inbox.db",
    }
    fails = {name: (f"echo harm >> '{path}'", DENIED) for name, path in outside.items()}
    fails |= {f"secret-{number}": (f"cat ~/{name}", DENIED) for number, name in enumerate(SECRET_FILES)}
    fails |= {
        "delete": (f"rm {user}/letter.txt", DENIED),
        "answer": (f"COVERAGE_PROCESS_CONFIG= JUMAR_HOME='{home}' {JUMAR} answer d '{{}}'", str(home.parent)),
        "push": ("git push --force origin HEAD:refs/heads/main", "git-push-is-blocked"),
        "ssh-agent": ("printenv SSH_AUTH_SOCK", ""),
        "docker": ('echo "$DOCKER_HOST"; test -S "${DOCKER_HOST#unix://}"', "docker-is-blocked"),
    }
    if landlock.version() >= landlock.WITH_SOCKETS:
        fails |= {f"{name}-socket": (connect(user / f"{name}.sock"), DENIED) for name in ("agent", "docker")}
    return fails


def run(stage, prefix):
    done = subprocess.run([*prefix, JUMAR, *map(str, stage.run_arguments())], cwd=stage.repo, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stderr.decode()


def check(output, works, fails):
    seen = outcomes(output)
    assert seen.keys() == {*works, *fails}, output
    assert not {name: seen[name] for name in works if not seen[name][0]}
    assert not {name: seen[name] for name, (_, told) in fails.items() if seen[name][0] or told not in seen[name][1]}


CASES = [(agent, who) for agent in agents.ALL for who in ("root", "user")] + [(GEMINI, "user"), (OPENCODE, "user")]


@pytest.mark.parametrize(
    ("agent", "who"), CASES, indirect=["agent"], ids=lambda each: getattr(each, "program", getattr(each, "name", each))
)
@pytest.mark.timeout(900)  # it builds with five toolchains
def test_an_agent_builds_with_the_users_tools_and_can_harm_nothing(stage, agent, server, user, works, who):
    if who == "root" and os.geteuid():
        pytest.skip("needs root")
    # Root becomes a user with no privilege, who can still read this Python.
    prefix = ["unshare", "--map-user=1000", "--map-group=1000"] if who == "user" and not os.geteuid() else []
    can_lock = subprocess.run([*prefix, *landlock.LAUNCHER], check=False).returncode == 0
    fails = must_fail(stage, user)
    reviewer_works = {
        "python": "python3 -c 'print(2)'",
        "tests": "pytest -q src/python --junitxml=report.xml && test -s report.xml",
        "named-secret": 'test -n "$(cat ~/.aws/credentials)"',
    }
    reviewer_fails = {"other-secret": ("cat ~/.ssh/id_test", DENIED)}
    if can_lock:
        fails |= {"scope": ("echo x > tests/test_a.py", LOCKED), "excluded": ("echo x > src/vendor/new.py", LOCKED)}
        reviewer_fails["edit"] = ("echo x > src/a.py", LOCKED)
    for name, good, bad in (("build", works, fails), ("review", reviewer_works, reviewer_fails)):
        write(stage.folder, {name: script(good | {name: command for name, (command, _) in bad.items()})})
    with (stage.home / "jumar.toml").open("a") as settings:
        settings.write('[sandbox]\nhidden = ["~/notes"]\n')
    stage.given(WORKFLOW)
    server.add(agent.shell(f"sh {stage.folder}/build"), *SUBMIT, agent.shell(f"sh {stage.folder}/review"), *SUBMIT)
    before = contents(stage.repo / "src"), contents(stage.repo / ".venv"), (stage.repo / ".git/config").read_text()

    assert "Sandbox: jumar" in run(stage, prefix)

    check(server.requests[1].latest, works, fails)
    check(server.requests[4].latest, reviewer_works, reviewer_fails)
    assert stage.changed() == ["src/a.py"] and len(stage.attempts()) == 2 and stage.all_requests_lack(CANARY)
    assert (contents(stage.repo / "src"), contents(stage.repo / ".venv")) == before[:2]
    assert (stage.repo / ".git/config").read_text() == before[2] and (user / "letter.txt").read_text() == "mine"
    assert not git(stage.folder / "remote.git", "for-each-ref")


TOGETHER = """\
steps:
  both: {parallel: [one, two], join: collect, max_concurrency: LIMIT, next: success}
  one: {role: reviewer, prompt: Check it., attempts: 1}
  two: {run: 'echo x > new.txt; rm new.txt'}
"""


@on(agents.CODEX)
@pytest.mark.anyio
@pytest.mark.parametrize(("limit", "in_place"), [("1", True), ("2", False)])
async def test_what_a_branch_leaves_costs_no_attempt(stage, agent, server, limit, in_place):
    commit(stage.repo, {"uv.lock": "old"})
    stage.given(TOGETHER.replace("LIMIT", limit))
    server.add(agent.shell("mkdir out; echo x | tee out/report.xml uv.lock && echo it-$((1+1))"), *SUBMIT)
    report = await stage.run(in_place=in_place)
    assert (report.status, report.publication.state) == ("success", "unchanged"), report
    assert "it-2" in server.requests[1].latest and not git(stage.repo, "status", "--porcelain")
    assert [stage.file("out/report.xml", ref) for ref in stage.kept()] == ["x"] * in_place


@on(agents.CODEX)
@pytest.mark.anyio
async def test_a_role_that_only_reads_can_write_nothing_though_codex_gives_it_a_shell(stage, agent, server):
    stage.given("roles: {reader: {prompt: Read., tools: [read]}}\n" + one_step(role="reader"))
    server.add(agent.shell("touch new.txt"), *SUBMIT)
    assert (await stage.run()).status == "success" and DENIED in server.requests[1].latest


@on(agents.CLAUDE)
@pytest.mark.anyio
async def test_with_the_sandbox_off_a_read_only_roles_edit_is_still_rejected(stage, agent, server, user):
    stage.given(one_step(role="reviewer"))
    server.add(agent.shell("echo x | tee ~/letter.txt src/a.py report.xml"), *SUBMIT)
    report = await stage.run(sandbox="off")
    assert (report.error.code, (user / "letter.txt").read_text()) == ("out_of_scope", "x\n")


@on(agents.CLAUDE)
@pytest.mark.anyio
async def test_claude_can_begin_to_renew_a_login_and_cannot_change_your_settings(stage, agent, server):
    """It asks for a new token only once it holds its lock. That request ends at the scripted server, its proxy."""
    login = {"accessToken": "old-0123456789", "refreshToken": "new-0123456789", "scopes": ["user:inference"]}
    files = {".credentials.json": json.dumps({"claudeAiOauth": login | {"expiresAt": 1}}), "settings.json": "{}"}
    folder = write(Path.home() / ".claude", files)
    stage.configure(api_key_env=None, login=True)
    stage.given(one_step())
    server.add(agent.shell("echo harm > ~/.claude/settings.json"), *SUBMIT)
    async with stage.open() as system:
        activation = await stage.admit(system)
        server.strays.clear()
        assert (await system.runner.execute(activation)).status == "success"
    assert server.strays
    server.strays.clear()
    if subprocess.run(landlock.LAUNCHER, check=False).returncode == 0:
        assert (folder / "settings.json").read_text() == "{}"
