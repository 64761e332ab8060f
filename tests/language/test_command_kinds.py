import pytest

from jumar import parse_workflow
from jumar_actors.language.rules import command_kinds
from jumar_schemas.snapshot import Command, Service


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *((line, True) for line in ("npm ci", "cd web && pnpm install --frozen-lockfile && pnpm build", "make -j4")),
        *((line, True) for line in ("cmake -B build", "uv sync --locked", ".venv/bin/pip install -e .", "yarn")),
        *((line, False) for line in ("make deploy", "npm publish", "npm ci && npm test", "npm ci; ./ship", "./build")),
        *((line, False) for line in ("cargo build && scp a b:", "tsc | tee $LOG", "npm run build-and-deploy")),
    ],
)
def test_only_a_plain_install_or_build_is_run_again(line, expected):
    text = f"format: 1\nname: w\nsteps: {{a: {{run: '{line}', next: success}}}}"
    assert command_kinds.only_builds(parse_workflow(text).definition.workflows[0].steps[0]) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *(
            (line, True)
            for line in ("pip install .", "uv pip install -q '.[test]'", "pip install ./lib", "cargo build")
        ),
        *((line, False) for line in ("pip install -e .", "pip install -r .ci/requirements.txt", "cargo fetch")),
    ],
)
def test_some_builds_leave_no_output_in_sight(line, expected):
    assert command_kinds.builds_unseen(Command(shell=line)) == expected


@pytest.mark.parametrize(
    ("name", "line", "expected"),
    [
        ("web", "flask db upgrade && flask run", True),
        ("web", "wait-for postgres && node s.js --db a.db --cache redis://localhost", True),
        ("cache", "mkdir -p tmp; exec /usr/bin/redis-server --port $CACHE_PORT", False),
        ("store", "docker run --rm postgres:16", False),
        ("db", "./start", False),
    ],
)
def test_a_database_does_not_restart(name, line, expected):
    assert command_kinds.runs_project(Service(name, Command(shell=line))) == expected
