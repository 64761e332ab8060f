"""The sandbox's policy, shown on commands, which start faster than agents. tests/contract has the agents."""

import json
import os
import subprocess

import pytest

from jumar.package.locate import SHIPPED
from jumar.system.doctor import examine_sandbox
from jumar_actors.system.sandbox import landlock
from tests.support.lab import once, refusal, spawned
from tests.support.repos import git, write
from tests.support.sandbox import CANARY, connect, only_on_linux, outcomes, python, script, tmp_path, user

__all__ = ["tmp_path", "user"]
pytestmark = [only_on_linux, once, pytest.mark.anyio, pytest.mark.slow]
needs_mounts = pytest.mark.skipif("subprocess.run(landlock.LAUNCHER).returncode", reason="needs a mount namespace")
PUSH = "git push -q origin HEAD:refs/heads/main"


@pytest.fixture
def anyio_backend():
    return "trio"


def configure(lab, text):
    write(lab.home, {"jumar.toml": f"[sandbox]\n{text}"})


def trying(lab, commands, **keys):
    step = {"run": 'sh "$JUMAR_PACKAGE/try.sh"', "sandbox": True, "next": "success", **keys}
    lab.given(f"files: [try.sh]\nsteps: {json.dumps({'try': step})}", files={"try.sh": script(commands)})


async def passing(lab, commands, keys=None, **options):
    """The names of those that pass."""
    trying(lab, commands, **(keys or {}))
    report = await lab.run(**options)
    seen = outcomes(report.results["try"]["output"])
    assert seen.keys() == commands.keys()
    return {name for name, (passed, _) in seen.items() if passed}


async def test_a_command_and_its_gate_are_confined_only_if_it_says_so(lab, user):
    lab.given("""\
        setup: ['echo setup >> ~/letter.txt']
        steps:
          outside: {run: echo outside >> ~/letter.txt, next: inside}
          inside:
            run: '! echo inside >> ~/letter.txt && echo 1 > src/a.py'
            gates: ['! echo gate >> ~/letter.txt']
            write: [src/**]
            sandbox: true
            next: success
        """)
    assert (await lab.run()).status == "success" and lab.changed() == ["src/a.py"]
    assert (user / "letter.txt").read_text() == "minesetup\noutside\n"


async def test_secrets_opens_what_it_names_and_only_for_reading(lab, user, monkeypatch):
    monkeypatch.setenv("ONE_TOKEN", "one-0123456789")
    monkeypatch.setenv("TWO_TOKEN", "two-0123456789")
    (user / "link").symlink_to(user / ".netrc")
    commands = {
        "aws": "cat ~/.aws/credentials",
        "change-aws": "echo >> ~/.aws/credentials",
        "ssh": "cat ~/.ssh/id_test",
        "by-link": "cat ~/link",
        "signing-key": f"cat {lab.home}/admission.db",
        "settings": f"cat {write(lab.home, {'jumar.toml': ''})}/jumar.toml",
        "backup": f"cat {write(lab.home, {'backups/format-1/admission.db': ''})}/backups/format-1/admission.db",
        "one": "printenv ONE_TOKEN",
        "two": "printenv TWO_TOKEN",
        "docker": f'test -S "${{DOCKER_HOST#unix://}}" && {connect(user / "docker.sock")}',
        "database": connect(user / "database.sock"),
        "push": PUSH,
    }
    secrets = ["~/.aws", "ONE_TOKEN", "DOCKER_HOST"]
    assert await passing(lab, commands, {"secrets": secrets}) == {"aws", "one", "docker", "database"}


async def test_a_git_credential_in_secrets_allows_pushing(lab, user):
    configure(lab, f'writable = ["{lab.folder}/remote.git"]')
    commands = {"push": PUSH, "agent": f'test -S "$SSH_AUTH_SOCK" && {connect(user / "agent.sock")}'}
    assert await passing(lab, commands, id="closed") == set()
    assert await passing(lab, commands, {"secrets": ["SSH_AUTH_SOCK"]}) == {"push", "agent"}


async def test_no_spelling_of_a_remote_lets_a_push_through(lab, repo, user):
    remote = lab.folder / "remote.git"
    configure(lab, f'writable = ["{remote}"]')  # so that only git can stop it, as with a server
    git(repo, "remote", "add", "split", f"{lab.folder}/it's elsewhere")
    git(repo, "config", "remote.split.pushurl", f"file://{remote}")
    git(repo, "remote", "add", "short", "here:remote.git")
    git(repo, "config", "--global", f"url.{lab.folder}/.pushInsteadOf", "here:")
    commands = {name: f"git push {name} HEAD:refs/heads/main" for name in ("origin", "split", "short")}
    commands["by-url"] = f"git push {remote} HEAD:refs/heads/main"
    commands["fetch"] = "git fetch origin"
    commands["own"] = 'git init --bare "$TMPDIR/r" && git push "$TMPDIR/r" HEAD:refs/heads/main'
    commands["built"] = 'git init --bare build/r && git push "$PWD/build/r" HEAD:refs/heads/main && rm -r build'
    assert await passing(lab, commands) == {"fetch", "own", "built"} and not git(remote, "for-each-ref")


async def test_a_wide_writable_leaves_jumars_home_the_checkout_and_secrets_closed(lab, repo, user):
    configure(lab, f'writable = ["{lab.folder}"]\nhidden = ["~/notes"]')
    places = {"letter": "~/letter.txt", "home": lab.home / "jumar.toml", "checkout": repo / "README.md"}
    commands = {name: f"echo >> {path}" for name, path in {**places, "ssh": "~/.ssh/id_test"}.items()}
    assert await passing(lab, commands | {"notes": "cat ~/notes/diary"}) == {"letter"}


async def test_caches_are_open_but_for_what_the_user_keeps_there(lab, user):
    write(user, {".cache/pypoetry/virtualenvs/a/x": "", ".cache/huggingface/token": CANARY, ".cache/other/x": ""})
    commands = {
        "other": "echo > ~/.cache/other/y",
        "venv": "echo > ~/.cache/pypoetry/virtualenvs/a/x",
        "token": "cat ~/.cache/huggingface/token",
    }
    assert await passing(lab, commands) == {"other"}


@needs_mounts
async def test_a_closed_path_leaves_the_folder_round_it_open_to_new_files(lab, repo, user):
    write(user, {".cache/pypoetry/virtualenvs/a/x": "", ".cache/huggingface/token": CANARY})
    write(repo, {".env": CANARY, "private/key": CANARY, ".git/info/exclude": ".env\nprivate\n"})
    configure(lab, f'hidden = ["{repo}/.env", "{repo}/private"]')
    new = {"tool": "~/.cache/tool", "models": "~/.cache/huggingface/hub", "build": "build"}
    commands = {name: f"mkdir {path} && echo > {path}/x && cat {path}/x" for name, path in new.items()}
    closed = {"token": "~/.cache/huggingface/token", "env": ".env", "key": "private/key"}
    for name, path in closed.items():
        commands |= {f"read-{name}": f"cat {path}", f"write-{name}": f"echo > {path}", f"remove-{name}": f"rm {path}"}
    commands |= {"venv": "rm -r ~/.cache/pypoetry/virtualenvs/a", "status": "git status"}
    assert await passing(lab, commands, {"write": ["build"]}, in_place=True) == {*new, "status"}


async def test_a_secret_is_closed_where_a_link_in_its_folder_leads(lab, user):
    """As a manager of dotfiles lays them out."""
    links = {".ssh/id_linked": "key", ".ssh/work/id": "deep", ".aws/sso": "folder", ".aws/python": "program"}
    write(user / "dotfiles", {**dict.fromkeys(("key", "deep", "folder/token", "vimrc"), CANARY), "program": ""})
    (user / "dotfiles/program").chmod(0o755)
    (user / ".ssh/work").mkdir()
    for link, target in {**links, ".ssh/up": "..", ".ssh/gone": "gone"}.items():
        (user / link).symlink_to(user / "dotfiles" / target)
    commands = {name: f"cat ~/dotfiles/{name}" for name in ("key", "deep", "program", "vimrc")}
    commands |= {"link": "cat ~/.ssh/id_linked", "token": "cat ~/.aws/sso/token"}
    assert await passing(lab, commands, id="closed") == {"program", "vimrc"}
    assert await passing(lab, commands, {"secrets": ["~/.ssh"]}) == commands.keys() - {"token"}


async def test_the_build_folder_that_stands_in_for_the_users_can_be_made(lab, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(lab.folder / "target"))
    assert await passing(lab, {"build": 'mkdir -p "$CARGO_TARGET_DIR/debug"'}) == {"build"}
    assert not (lab.folder / "target").exists() and not (lab.home / "packages/d").exists()


async def test_a_command_gets_all_its_input_and_cannot_read_the_process_that_started_it(lab):
    commands = {
        "input": "test $(wc -c) = 300000",
        "driver": "cat /proc/$DRIVER/environ",
        "threads": "cat /proc/$DRIVER/task/*/environ | grep -q .",
    }
    lines = " ".join(f"({line}) >/dev/null 2>&1 && echo {name};" for name, line in commands.items())
    trying(lab, {}, run=f"{lines} true", stdin="x" * 300_000, env={"DRIVER": str(os.getpid())})
    assert (await lab.run()).results["try"]["output"].split() == ["input"]


async def test_a_program_inherits_nothing_from_the_launcher_and_leaves_no_folder(lab, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(temporary := lab.folder / "t"))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    temporary.mkdir()
    for name in ("LANG", "LC_ALL", "LC_CTYPE"):
        monkeypatch.delenv(name, raising=False)
    commands = {
        "locale": "! printenv LC_CTYPE",
        "pipe": 'test -z "$( (yes | head -n 0) 2>&1)"',
        "temporary": f'test "${{TMPDIR%/*}}" = {temporary} && test -z "$(ls -A "$TMPDIR")" && touch "$TMPDIR/x"',
        "terminal": python("import os; os.openpty()"),
        "semaphore": python("import multiprocessing; multiprocessing.Lock()"),
    }
    assert await passing(lab, commands) == commands.keys() and not [*temporary.iterdir()]


@pytest.mark.skipif(landlock.version() < landlock.WITH_SIGNALS, reason="needs Linux 6.12")
async def test_it_can_kill_only_its_own_processes(lab):
    with spawned(["cat"], stdin=subprocess.PIPE) as other:
        assert await passing(lab, {"other": f"kill {other.pid}", "own": "sleep 999 & kill $!"}) == {"own"}


@pytest.mark.parametrize("version", [2, 3, 6])
async def test_an_older_kernel_is_given_only_what_it_knows(lab, user, monkeypatch, version):
    monkeypatch.setattr(landlock, "version", lambda known=landlock.version(): min(version, known))  # noqa: B008
    commands = {
        "write": "echo > ~/letter.txt",
        "read": "cat ~/.netrc",
        "move": python("import os; os.mkdir(d := os.environ['TMPDIR'] + '/d'); os.rename(d, 'empty')"),
        "socket": connect(user / "docker.sock"),
    }
    assert await passing(lab, commands) == {"move", "socket"}
    assert any("Docker" in gap for gap in landlock.gaps())


@pytest.mark.parametrize(
    ("command", "sandbox", "is_explained"),
    [
        ("echo > ~/letter.txt", True, True),
        ("echo > ~/letter.txt; true", True, False),
        ("echo wrong; false", True, False),
        ("echo Permission denied; false", False, False),
    ],
)
async def test_a_command_that_fails_on_a_refusal_is_told_of_the_sandbox(lab, user, command, sandbox, is_explained):
    step = {"run": command, "sandbox": sandbox, "next": {"passed": {"true": "success", "false": "success"}}}
    lab.given(f"steps: {json.dumps({'try': step})}".replace('"true"', "true").replace('"false"', "false"))
    assert ("[sandbox]" in (await lab.run()).results["try"]["output"]) == is_explained


@pytest.mark.parametrize(
    ("tests", "code"),
    [
        (python("import os; open(os.path.expanduser('~/.app'), 'w')"), 78),
        ('echo "Cannot connect to $DOCKER_HOST"; false', 78),
        ('echo "PermissionError: Permission denied: $TMPDIR/locked"; false', 1),
        ('echo "warning: EACCES $HOME/.config/tool"; false', 1),
    ],
    ids=["home", "docker", "own", "warning"],
)
async def test_fix_pays_no_agent_for_tests_that_the_sandbox_stops(lab, user, tests, code):
    run = ["sh", str(SHIPPED / "fix/project.sh"), "baseline", "HEAD", "{{ delivery.repo }}", tests]
    lab.given(
        f"steps: {{a: {{run: {json.dumps(run)}, sandbox: true, next: {{passed: {{true: success, false: success}}}}}}}}"
    )
    assert (await lab.run()).results["a"]["exit_code"] == code


async def test_in_place_the_checkout_is_the_workspace(lab, user):
    commands = {"edit": "echo 1 > src/a.py && git add src", "letter": "echo > ~/letter.txt"}
    assert await passing(lab, commands, {"write": ["src/**"]}, in_place=True) == {"edit"}


async def test_with_no_workspace_it_has_its_scratch_folder(lab, user):
    assert await passing(lab, {"here": "touch x", "letter": "echo > ~/letter.txt"}, repo=None) == {"here"}


async def test_the_mode_is_frozen_and_a_repository_cannot_set_it(lab, repo, user):
    write(repo, {"jumar.toml": '[sandbox]\nmode = "off"\n'})
    lab.given("""\
        steps:
          ask: {wait: Go?, next: write}
          write: {run: echo harm > ~/letter.txt, sandbox: true, next: success}
        """)
    said = lab.cli(*lab.run_arguments(), expect=3).stderr
    assert "Sandbox: jumar" in said and f"[sandbox] in {repo}/jumar.toml is ignored" in said
    configure(lab, 'mode = "off"\nwritable = ["~/"]')
    assert (await lab.resume({"approved": True})).status == "failure" and (user / "letter.txt").read_text() == "mine"
    assert "differs in: sandbox" in lab.cli(*lab.run_arguments(), "--sandbox", "off", expect=2).stderr
    configure(lab, 'mode = "off"')
    assert "Sandbox: jumar" in lab.cli("fork", "d", "--from", "write", "--sandbox", "jumar", expect=1).stderr
    assert "Sandbox: off" in lab.cli("fork", "d", "--from", "write", expect=0).stderr
    assert (user / "letter.txt").read_text() == "harm\n"


@pytest.mark.parametrize(("version", "why"), [(0, "needs Landlock"), (1, "Linux 5.19")])
async def test_without_landlock_a_run_that_needs_it_is_refused_with_the_ways_on(lab, monkeypatch, version, why):
    monkeypatch.setattr(landlock, "version", lambda: version)
    trying(lab, {})
    refused = await refusal(lab.run())
    assert refused.code == "sandbox_unavailable" and why in refused.message and '"agent"' in refused.message
    assert not (check := examine_sandbox(lab.home)).ready and why in check.notes[0]
    assert (await lab.run(sandbox="agent")).status == "success"
    trying(lab, {}, sandbox=False)
    assert (await lab.run(id="needs-none")).status == "success"


async def test_a_resume_on_a_machine_without_it_runs_nothing_and_loses_nothing(lab, user, monkeypatch):
    lab.given("steps: {ask: {wait: Go?, next: a}, a: {run: '! touch ~/x', sandbox: true, next: success}}")
    await lab.run()
    with monkeypatch.context() as machine:
        machine.setattr(landlock, "version", lambda: 0)
        stopped = await lab.resume({"approved": True})
    assert (stopped.status, stopped.error.code) == ("interrupted", "sandbox_unavailable")
    assert (await lab.resume()).status == "success"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('mode = "jumr"', "jumar.toml:2: The sandbox has no mode 'jumr'"),
        ("writeable = []", "'writable'"),
        ('hidden = ["notes"]', "start with ~/ or /"),
        ('writable = "~/.m2"', "must list paths"),
    ],
)
async def test_a_wrong_setting_is_explained(lab, text, told):
    configure(lab, text)
    refused = await refusal(lab.run())
    assert refused.code == "invalid_config" and told in refused.message


def test_a_packages_cases_run_in_the_mode_of_the_users_home(lab, user):
    lab.given("steps: {write: {run: echo harm > ~/letter.txt, sandbox: true, next: success}}")
    write(lab.package, {"tests/writes.yaml": "expect: {status: success}\n"})
    lab.cli("test", lab.package, expect=1)
    configure(lab, 'mode = "off"')
    lab.cli("test", lab.package, expect=0)


def test_doctor_says_the_mode(lab):
    assert (examine_sandbox(lab.home).mode, examine_sandbox(lab.home).ready) == ("jumar", True)
    configure(lab, 'mode = "off"')
    assert examine_sandbox(lab.home).notes == ["In it, agents and commands can do all that you can."]


@pytest.mark.parametrize(("mode", "level"), [("jumar", "INFO"), ("agent", "INFO"), ("off", "WARNING")])
async def test_the_mode_is_logged_as_a_warning_only_if_it_is_off(lab, caplog, mode, level):
    caplog.set_level("INFO", "jumar.delivery")
    configure(lab, f'mode = "{mode}"')
    await passing(lab, {"a": "true"}, repo=None)
    assert [each.levelname for each in caplog.records if "Sandbox: " in each.getMessage()] == [level]
