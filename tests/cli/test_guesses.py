"""What a person types who knows git or docker, and has not read the help."""

import pytest

from tests.support.lab import once

pytestmark = once


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("ls", "Did you mean 'list'?"),
        ("rm d", "Did you mean 'prune'?"),
        ("approve d", "Did you mean 'answer'?"),
        ("help run", "jumar COMMAND --help"),
        ("version", "jumar --version"),
        ("list --all", "unrecognized arguments: --all. See: jumar list --help"),
        ("prune --dryrun", "Did you mean '--dry-run'? See: jumar prune --help"),
        ("work list --stat=open", "Did you mean '--state'? See: jumar work list --help"),
        ("logs d build", "unrecognized arguments: build. See: jumar logs --help"),
        ("logs d --fleet", "logs takes no --fleet. Only the worker that ran a Delivery has its history"),
        ("diff --address 127.0.0.1:1 d", "that worker's JUMAR_HOME"),
        ("graph d --namespace=team", "that worker's JUMAR_HOME"),
        ("fork d --from a --profile team", "that worker's JUMAR_HOME"),
        ("prune --all --fleet", "that worker's JUMAR_HOME"),
        ("run fix --fleet", "jumar submit --help"),
        ("submit fix --fleet", "leave that out"),
    ],
)
def test_a_wrong_guess_is_led_to_the_right_spelling(jumar, typed, advice):
    assert advice in jumar(*typed.split(), expect=2)


def test_an_option_before_the_command_is_sent_behind_it(jumar):
    assert "Options go after the command" in jumar("--json", "list", expect=2)["error"]["message"]


def test_the_report_never_shows_one_file_by_the_name_of_another(lab, jumar):
    lab.given(
        "steps: {work: {role: engineer, prompt: p, next: success}}",
        r"""work: [{write: {"src/a\e[0m.py": x, "src/b\n c": x}, result: {summary: s}}]""",
    )
    shown = jumar(*lab.run_arguments())
    assert (r"src/a\x1b[0m.py (new)" in shown, r"src/b\n c (new)" in shown) == (True, True)
