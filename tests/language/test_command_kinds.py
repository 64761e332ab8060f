import pytest

from jumar import parse_workflow
from jumar_actors.language.rules import command_kinds, databases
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
    assert databases.runs_project(Service(name, Command(shell=line))) == expected


def step(name, line, more="next: success"):
    text = f"format: 1\nname: w\nsteps: {{{name}: {{run: '{line}', {more}}}}}"
    return parse_workflow(text).definition.workflows[0].steps[0]


@pytest.mark.parametrize(
    ("name", "line", "purpose", "is_test", "builds"),
    [
        ("one", ".venv/bin/pytest -q", "test", True, True),
        ("one", "make test", "test", True, True),
        ("smoke", "target/release/app", "test", True, False),
        ("one", "./build.sh && ./test.sh", "test", False, True),
        ("one", "./scripts/gen_protos.sh", "other", False, True),
        ("latest", "./configure", "other", False, True),
        ("lint", "ruff check .", "lint", True, False),
        ("deploy", "rsync -a build/ host:", "ship", False, False),
        ("draw", "python charts.py", "other", False, False),
        ("one", "./build.sh && rsync -a dist/ host:", "other", False, False),
        ("release", "./build.sh", "other", False, False),
    ],
)
def test_what_a_step_does_with_build_output(name, line, purpose, is_test, builds):
    found = step(name, line)
    assert (command_kinds.purpose(found), command_kinds.only_tests(found)) == (purpose, is_test)
    assert is_test or (command_kinds.may_run_again(found) and command_kinds.prepares(found)) == builds


@pytest.mark.parametrize(
    ("line", "how", "only"),
    [
        ("cd api && uv run alembic -c a.ini upgrade head", "what is new", True),
        ("npx prisma migrate deploy", "what is new", True),
        ("bin/rails db:migrate && curl localhost/hook", "what is new", False),
        ("RAILS_ENV=production bin/rails db:migrate", None, False),
        ("psql -f db/schema.sql", "everything", True),
        ("npx prisma migrate reset", "everything", False),
        ("./migrate.sh to-pydantic-2", None, False),
    ],
)
def test_only_a_plain_migration_is_run_again(line, how, only):
    assert (databases.migrates(line), command_kinds.only_migrates(step("a", line))) == (how, only)
