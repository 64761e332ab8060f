"""Secrets in the user's files: a sandboxed step cannot read those of the checkout, and none of them is stored."""

import pytest

from tests.host.test_sandbox import passing
from tests.support.lab import once
from tests.support.repos import write
from tests.support.sandbox import only_on_linux, tmp_path, user

__all__ = ["tmp_path", "user"]
pytestmark = [once, pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def anyio_backend():
    return "trio"


def stored(lab):
    return b"".join(path.read_bytes() for path in lab.home.rglob("*") if path.is_file()) + repr(lab.events).encode()


@only_on_linux
async def test_the_secret_files_of_the_checkout_are_closed_unless_the_run_is_given_them(lab, repo, user):
    closed = {"top": ".env", "local": ".env.local", "deep": "src/web/.env.production", "npm": ".npmrc"}
    write(repo, {name: f"API_TOKEN=canary-{key}-7Hq2Lm94\n" for key, name in closed.items()})
    write(repo, {".git/info/exclude": ".env*\n.npmrc\nvenv.env\n", ".env.example": "", "venv.env/bin/tool": ""})
    opened = {"example": ".env.example", "venv": "venv.env/bin/tool", "source": "README.md"}
    commands = {key: f"cat {repo}/{name}" for key, name in (closed | opened).items()} | {"copy": "cat .env"}
    assert await passing(lab, commands, id="plain") == {*opened}
    assert await passing(lab, commands, id="copied", copy=[".env"]) == {*opened, "copy", "top"}
    assert await passing(lab, commands, {"secrets": [f"{repo}/.npmrc"]}, id="named") == {*opened, "npm"}
    assert await passing(lab, commands, in_place=True) == commands.keys()
    assert b"canary-" not in stored(lab)


@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=only_on_linux)])
async def test_a_registrys_token_can_be_read_for_an_install_and_is_blanked(lab, repo, sandbox):
    files = {
        ".npmrc": "registry=http://localhost:1/\n//localhost:1/:_authToken=canary-npm-7Hq2Lm94\n",
        ".yarnrc.yml": 'npmAuthToken: "canary-yarn-7Hq2Lm94"\n',
        ".config/pip/pip.conf": "[global]\nindex-url = http://me:canary-pip-7Hq2Lm94@localhost:1/simple\n",
        ".m2/settings.xml": "<server><password>canary-maven-7Hq2Lm94</password></server>",
        ".bundle/config": 'BUNDLE_GEMS__LOCALHOST: "me:canary-gems-7Hq2Lm94"\n',
    }
    write(lab.folder / "user", files)
    write(repo, {".env": "export DB_PASSWORD='webshop_test' # a word\nSECRET_KEY=canary-env-7Hq2Lm94 # mine\n"})
    write(repo, {".git/info/exclude": ".env\n"})
    step = f"{{run: 'cat .env; cd {lab.folder}/user; cat {' '.join(files)}', sandbox: {sandbox}, next: success}}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(lab.folder / "user"))
        patch.delenv("XDG_CONFIG_HOME", raising=False)
        report = await lab.given(f"steps: {{show: {step}}}").run(copy=[".env"])
    output = report.results["show"]["output"]
    assert output.count("[credential]") == 6 and "webshop_test" in output and "registry=http://localhost:1/" in output
    assert b"canary-" not in stored(lab)


async def test_a_setup_can_export_a_copied_file_and_its_secrets_are_not_stored(lab, repo):
    write(repo, {".env": "API_TOKEN=canary-env-7Hq2Lm94\n", ".git/info/exclude": ".env\n"})
    check = "grep -qx API_TOKEN=$API_TOKEN .env"
    lab.given(f"""
        setup: ['cat .env >> $JUMAR_ENV']
        steps:
          ok: {{wait: Go on, next: use}}
          use: {{run: '{check}', sandbox: true, next: success}}
        """)
    await lab.run(copy=[".env"])
    assert (await lab.resume({"approved": True})).status == "success"
    assert b"canary-" not in stored(lab)


async def test_a_token_that_a_login_adds_during_the_run_is_blanked_and_never_committed(lab, repo, monkeypatch):
    monkeypatch.setenv("HOME", str(write(lab.folder / "user", {".npmrc": "fund=false\n"})))
    lab.given(
        """
        steps:
          login: {run: 'echo _authToken=canary-$((6 * 7))-7Hq2Lm94 >> ~/.npmrc', next: show}
          show: {run: cat ~/.npmrc, next: again}
          again:
            run: echo _authToken=canary-$((7 * 7))-7Hq2Lm94 | tee -a ~/.npmrc > a
            write: [a]
            next: success
        """
    )
    report = await lab.run()
    assert "[credential]" in report.results["show"]["output"]
    assert (report.status, "hold a secret" in report.reason) == ("failure", True)


LOGIN = "echo _authToken=canary-$((6 * 7))-7Hq2Lm94"


@pytest.mark.parametrize(
    "workflow",
    [
        f"steps: {{a: {{run: '{LOGIN} >> ~/.npmrc; cat ~/.npmrc; seq 20000', next: success}}}}",
        f"steps: {{a: {{run: '{LOGIN}; seq 9000; {LOGIN}; seq 2000; {LOGIN} >> ~/.npmrc', next: success}}}}",
        f"setup: ['{LOGIN} >> ~/.npmrc; cat ~/.npmrc']\nsteps: {{a: {{run: 'true', next: success}}}}",
        f"steps: {{a: {{run: '{LOGIN} > .npmrc; cat .npmrc; seq 20000', next: success}}}}\nscratch: [.npmrc]",
    ],
    ids=["long", "printed first", "setup", "in the workspace"],
)
async def test_a_token_is_blanked_in_the_output_of_the_login_that_adds_it(lab, monkeypatch, workflow):
    monkeypatch.setenv("HOME", str(write(lab.folder / "user", {".profile": ""})))
    assert (await lab.given(workflow).run()).status == "success"
    assert b"canary-42" not in stored(lab) and b"_authToken=" in stored(lab)


async def test_a_token_that_was_printed_before_it_was_stored_is_blanked_while_the_command_runs(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(write(lab.folder / "user", {".profile": ""})))
    printed = f"until grep -qrs _authToken={{}} {lab.home}/packages/d/printed; do sleep 0.05; done"
    run = f"{LOGIN}; {printed.format('canary')}; {LOGIN} > ~/.npmrc; {printed.format('[*]')}"
    lab.given(f"steps: {{a: {{run: '{run}', timeout: 1m, next: success}}}}")
    assert (await lab.run()).status == "success"
    assert b"canary-42" not in stored(lab)


async def test_a_copied_file_below_the_top_is_blanked_without_a_sandbox_too(lab, repo):
    write(repo, {"src/.env": "API_TOKEN=canary-env-7Hq2Lm94\n", ".git/info/exclude": ".env\n"})
    report = await lab.given("steps: {a: {run: cat src/.env, next: success}}").run(copy=["src/.env"])
    assert report.results["a"]["output"] == "API_TOKEN=[credential]\n"
