"""Secrets in the environment that are no Provider's key."""

import pytest

from tests.support.lab import once, refusal
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow, once, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

TOKEN = "canary-7Hq2Lm94Xw0R"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)


def is_nowhere(lab, text=TOKEN):
    files = [path for path in lab.home.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
    objects = git(lab.repo, "log", "--all", "--patch")
    return not files and text not in objects + repr(lab.events)


def commit(repo, files):
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "More")


async def test_a_command_gets_a_secret_and_what_it_prints_is_blanked_even_in_pieces(lab, monkeypatch):
    monkeypatch.setenv("LICENCE", "named-by-the-step")
    lab.given(
        """
        steps:
          a:
            run: printf '%s ' "$LICENCE"; printf %s "$GITHUB_TOKEN" | fold -w1 | while read -r c || [ "$c" ]; do
              printf %s "$c"; sleep 0.01; done
            secrets: [LICENCE]
            next: many
          many: {run: 'yes "$GITHUB_TOKEN" | head -n 20000', next: b}
          b: {role: engineer, prompt: "It printed {{ steps.a.output }}", next: success}
        """,
        "b: [{result: {summary: s}}]",
    )
    report = await lab.run()
    assert report.results["a"]["output"] == "[credential] [credential]"
    assert "[credential]" in lab.prompts("b")[0]
    assert is_nowhere(lab, TOKEN[-8:]) and is_nowhere(lab, "named-by-the-step")


async def test_setup_can_pass_a_secret_on_and_it_is_not_stored(lab):
    lab.given(
        """
        setup: ['echo "URL=https://me:$GITHUB_TOKEN@host" >> "$JUMAR_ENV"']
        steps:
          ok: {wait: Go on, next: a}
          a: {run: 'test "$URL" = "https://me:$GITHUB_TOKEN@host"', next: success}
        """
    )
    await lab.run()
    assert is_nowhere(lab)
    assert (await lab.resume({"approved": True})).status == "success"


@pytest.mark.parametrize(
    ("run", "status"),
    [
        ("echo $GITHUB_TOKEN > src/b; git add src; git commit -m One", "failure"),
        (
            "echo $GITHUB_TOKEN > src/b; git add src; git commit -m One; echo fine > src/b; git commit -am Two",
            "success",
        ),
        ("echo fine > src/b; git add src; git commit -m $GITHUB_TOKEN", "success"),
        ("echo $GITHUB_TOKEN > src/b; git stash -u; false", "failure"),
    ],
    ids=["file", "history", "message", "stash"],
)
@pytest.mark.parametrize("in_place", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_a_steps_own_commit_that_holds_a_secret_does_not_reach_the_repository(lab, run, status, in_place):
    if in_place:  # where the list of stashes is the user's own
        run = run.replace("git stash -u", "git add src")
    who = "GIT_AUTHOR_NAME: a, GIT_AUTHOR_EMAIL: a, GIT_COMMITTER_EMAIL: a" + ", GIT_COMMITTER_NAME: a" * (not in_place)
    lab.given(f"steps: {{a: {{run: '{run}', env: {{{who}}}, write: [src], next: success}}}}")
    assert (await lab.run(in_place=in_place)).status == status
    assert TOKEN not in git(lab.repo, "log", "--all", "--patch", "-m")


async def test_a_file_that_holds_a_secret_is_rejected_and_kept_without_it(lab):
    lab.given(
        """
        steps:
          a: {run: 'echo "key=$GITHUB_TOKEN" > src/settings; echo fine > src/b', write: [src], next: success}
        """
    )
    report = await lab.run()
    assert (report.status, report.publication.state) == ("failure", "withheld")
    assert "a secret from the environment (GITHUB_TOKEN), so they cannot be saved: src/settings." in report.reason
    [kept] = lab.kept()
    assert (lab.file("src/settings", kept), lab.file("src/b", kept)) == ("key=[credential]", "fine")
    assert is_nowhere(lab)


async def test_what_an_open_attempt_wrote_is_shown_and_kept_without_the_secret(lab):
    latch = lab.latch()
    lab.given(f"steps: {{a: {{run: 'echo $GITHUB_TOKEN > src/b; {latch.hold}', write: [src], next: success}}}}")
    await lab.interrupt_at(latch)
    async with lab.open() as system:
        shown = repr(await system.diff("d", step="a", attempt=1))
    assert "+[credential]" in shown and TOKEN not in shown
    await lab.cancel()
    assert [lab.file("src/b", kept) for kept in lab.kept()] == ["[credential]"]


async def test_an_ignored_file_may_hold_one_and_so_may_any_if_the_base_commit_does(lab, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "only-for-ci-4711")
    commit(lab.repo, {".gitignore": ".env\n", "compose.yaml": "password: only-for-ci-4711"})
    lab.given(
        """
        inputs: {task: string}
        steps:
          a: {run: 'echo $GITHUB_TOKEN > .env; echo only-for-ci-4711 > src/b', write: [src], next: success}
        """
    )
    report = await lab.run(inputs={"task": "Use only-for-ci-4711"})
    assert (report.status, lab.file("src/b")) == ("success", "only-for-ci-4711")


STEP = "steps: {a: {run: [echo, %s], next: success}}"


@pytest.mark.parametrize(
    ("workflow", "files", "options", "code", "where"),
    [
        (STEP % TOKEN, {}, {}, "invalid_package", "The package holds"),
        ("files: [a.sh]\n" + STEP % "a", {"a.sh": TOKEN}, {}, "invalid_package", "The package's file a.sh holds"),
        ("inputs: {t: string}\n" + STEP % "a", {}, {"inputs": {"t": TOKEN}}, "invalid_input", "An input holds"),
        (STEP % "a", {}, {"labels": {"t": TOKEN}}, "invalid_argument", "A label holds"),
    ],
)
async def test_what_would_store_a_secret_is_refused(lab, workflow, files, options, code, where):
    refused = await refusal(lab.given(workflow, files=files).run(**options))
    assert refused.code == code
    assert f"{where} the secret in GITHUB_TOKEN" in refused.message and TOKEN not in refused.message
    assert is_nowhere(lab)


async def test_a_package_that_was_committed_with_its_secret_is_still_refused(lab):
    lab.package = lab.repo / "package"
    lab.given(STEP % TOKEN)
    commit(lab.repo, {})
    assert (await refusal(lab.run())).code == "invalid_package"


async def test_a_providers_key_is_not_let_through_and_admission_says_so(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-canary-0123456789")
    lab.given("steps: {a: {run: 'printf \"<$OPENAI_API_KEY>\"', secrets: [OPENAI_API_KEY], next: success}}")
    assert (await lab.run()).results["a"]["output"] == "<>"
    assert any("names OPENAI_API_KEY, but that is a Provider's key" in event.text for event in lab.events)
