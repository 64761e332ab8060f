"""A test does not pass on a database that was made from an earlier schema."""

import socket
import sys

import pytest

from tests.support.builds import BREAK, HARMLESS, given, with_build
from tests.support.lab import once
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SQL = f"{sys.executable} -IS tool.py"
TOOL = """
import glob, os, sqlite3, sys
file, what = sys.argv[1:]
os.makedirs(os.path.dirname(file) or ".", exist_ok=True)
db = sqlite3.connect(file, isolation_level=None)
db.execute("pragma journal_mode=wal")
if what == "load":
    db.executescript(open("src/schema.sql").read())
elif what == "up":
    for number, path in enumerate(sorted(glob.glob("src/migrations/*")), 1):
        if number > db.execute("pragma user_version").fetchone()[0]:
            db.executescript(open(path).read() + f"pragma user_version={number}")
else:
    print(db.execute(what).fetchall(), flush=True)
os._exit(0)  # as a test runner that is killed does, it leaves its log
"""
NEW_SCHEMA = {"write": {"src/schema.sql": "create table if not exists t(b);"}}


@pytest.fixture
def repo(repo):
    files = {"tool.py": TOOL, "src/schema.sql": "create table if not exists t(a);"}
    files |= {"src/migrations/1.sql": "create table t(a);", "Makefile": f"migrate:\n\t@{SQL} $(DB) up\n"}
    git(write(with_build(repo), files), "add", ".")
    git(repo, "commit", "-qm", "A database")
    return repo


WAYS_TO_FILL = {
    "setup": "setup: [SQL a.db load]\nsteps:",
    "setup, in a folder": "setup: [SQL instance/a.db load]\nsteps:",
    "setup, on an empty file": "setup: [touch a.db, test -e a.db && SQL a.db load]\nsteps:",
    "setup, with rows from a step": """setup: [SQL a.db load]
steps:
  seed: {run: SQL a.db 'insert into t values (1)', next: work}""",
    "a step": "steps:\n  prepare: {run: SQL a.db load, next: work}",
}


@once
@pytest.mark.parametrize("way", WAYS_TO_FILL)
@pytest.mark.parametrize(("change", "column"), [(NEW_SCHEMA, "b"), (HARMLESS, "a")], ids=["schema", "harmless"])
async def test_invariant_16_a_test_gets_the_database_of_the_new_schema(lab, way, change, column):
    file = "instance/a.db" if "folder" in way else "a.db"
    steps = f"\n  work: {{AGENT, next: test}}\n  test: {{run: SQL {file} 'select {column} from t', next: success}}"
    report = await given(lab, (WAYS_TO_FILL[way] + steps).replace("SQL", SQL), change).run()
    assert report.results["test"]["output"].strip() == ("[(1,)]" if "rows" in way else "[]")


@once
async def test_a_test_does_not_find_the_tables_of_its_last_run(lab):
    workflow = f"""
        steps:
          first:
            run: &test "{SQL} a.db load; {SQL} a.db 'select a from t'"
            next: {{passed: {{true: work, false: failure}}}}
          work: {{AGENT, next: test}}
          test: {{run: *test, CHECKED}}
        """
    assert "no such column: a" in (await given(lab, workflow, NEW_SCHEMA).run()).results["test"]["output"]


@once
@pytest.mark.parametrize("change", [HARMLESS, NEW_SCHEMA], ids=["harmless", "schema"])
async def test_the_rows_that_a_step_recorded_are_not_lost(lab, change):
    workflow = f"""
        steps:
          measure: {{run: "{SQL} a.db 'create table m(a)'; {SQL} a.db 'insert into m values (7)'", next: work}}
          work: {{AGENT, gates: ['true'], next: report}}
          report: {{run: {SQL} a.db 'select a from m', next: success}}
        """
    assert (await given(lab, workflow, change).run()).results["report"]["output"].strip() == "[(7,)]"


@once
async def test_a_record_that_setup_began_keeps_the_rows_that_tests_add(lab):
    workflow = f"""
        setup: ["{SQL} findings.db 'create table m(a)'"]
        steps:
          check: {{run: "{SQL} findings.db 'insert into m values (7)'", next: work}}
          work: {{AGENT, next: test}}
          test: {{run: {SQL} findings.db 'select a from m', next: success}}
        """
    assert (await given(lab, workflow, NEW_SCHEMA).run()).results["test"]["output"].strip() == "[(7,)]"


@once
async def test_a_services_database_starts_anew_with_the_new_schema(lab):
    workflow = f"""
        services:
          api: {{run: {SQL} a.db load && touch tmp$API_PORT.db && exec sleep 600, ready: rm tmp$API_PORT.db}}
        steps:
          work: {{AGENT, next: test}}
          test: {{run: {SQL} a.db 'select b from t', next: success}}
        """
    assert (await given(lab, workflow, NEW_SCHEMA).run()).status == "success"


@once
@pytest.mark.parametrize(("scratch", "found"), [("[]", "bad"), ("[a.csv]", "good")])
async def test_a_table_from_setup_follows_the_files_unless_it_is_scratch(lab, scratch, found):
    workflow = f"""
        scratch: {scratch}
        setup: [cp src/a.js a.csv]
        steps:
          work: {{AGENT, next: test}}
          test: {{run: cat a.csv, next: success}}
        """
    assert (await given(lab, workflow, BREAK).run()).results["test"]["output"] == found


ADDED = {"write": {"src/migrations/2.sql": "alter table t rename a to b;"}}
EDITED = {"write": {"src/migrations/1.sql": "create table t(b);"}}


@once
@pytest.mark.parametrize(
    ("first", "change", "found"),
    [
        ("setup: [make migrate]\nsteps:", ADDED, "no such column"),
        ("setup: [make migrate]\nsteps:", EDITED, "migrated before src/migrations/1.sql changed"),
        ("steps:\n  up: {run: make migrate, next: work}", ADDED, "no such column"),
        (
            "steps:\n  up: {run: 'make migrate; true', next: work}",
            ADDED,
            "no such column",
        ),
        ("steps:\n  up: {run: 'make migrate; true', next: work}", HARMLESS, "[]"),
    ],
)
async def test_a_database_out_of_reach_is_migrated_again_or_the_test_fails(lab, first, change, found):
    # Jumar leaves `tmp/` alone, so this is to it what a server's data is.
    steps = f"\n  work: {{AGENT, next: test}}\n  test: {{run: {SQL} $DB 'select a from t', CHECKED}}"
    report = await given(lab, "env: {DB: tmp/a.db}\n" + first + steps, change).run()
    assert found in report.results["test"]["output"] and report.results["test"]["passed"] == (change is HARMLESS)


AGAIN = {"write": {"src/migrations/2.sql": "alter table t rename a to c;"}}


@once
@pytest.mark.parametrize("is_gate", [False, True], ids=["loop", "gate"])
@pytest.mark.parametrize("where", ["workspace", "server", "server that starts empty"])
async def test_invariant_16_no_test_passes_on_a_migration_that_was_edited_after_it_ran(lab, where, is_gate):
    test = f"{SQL} $DB 'select c from t'"
    steps = f"""
          work: {{AGENT, max_visits: 2, next: up}}
          up: {{run: make migrate, next: test}}
          test: {{run: "{test}", next: {{passed: {{true: success, false: work}}}}}}"""
    if is_gate:
        steps = f"""
          work: {{AGENT, attempts: 2, gates: ["make migrate && {test}"], next: success}}"""
    workflow = f"""
        env: {{DB: {"a.db" if where == "workspace" else "tmp/a.db"}}}
        services:
          {"db" if "server" in where else "other"}:
            run: 'rm -rf tmp; mkdir tmp; touch tmp/$$; exec sleep 600'
            ready: 'rm tmp/[0-9]*'
            restart: {"true" if "empty" in where else "false"}
        steps:{steps}
        """
    report = await given(lab, workflow, ADDED, AGAIN).run()
    assert (report.status == "success") == (where != "server")
    assert ("before src/migrations/2.sql changed" in f"{report.reason} {report.results}") == (where == "server")


@once
async def test_a_migration_that_failed_may_be_mended_and_a_linter_needs_no_database(lab):
    workflow = f"""
        env: {{DB: tmp/a.db}}
        setup: [make migrate]
        steps:
          work: {{AGENT, max_visits: 2, next: test}}
          test: {{run: {SQL} $DB 'select b from t', next: {{passed: {{true: more, false: work}}}}}}
          more: {{AGENT, gates: ['true lint'], attempts: 1, next: success}}
        """
    broken = {"write": {"src/migrations/2.sql": "alter tabel"}}
    assert (await given(lab, workflow, broken, ADDED, more=[EDITED]).run()).status == "success"


@once
async def test_a_server_that_has_lost_its_tables_is_migrated_again(lab):
    workflow = f"""
        env: {{DB: tmp/a.db}}
        services:
          db: {{run: 'rm -rf tmp; mkdir tmp; touch tmp/$$; exec sleep 600', ready: 'rm tmp/[0-9]*'}}
        steps:
          up: {{run: make migrate, next: ask}}
          ask: {{wait: Go on, next: test}}
          test: {{run: {SQL} $DB 'select a from t', next: success}}
        """
    assert (await given(lab, workflow).run()).status == "waiting"
    assert (await lab.resume({"approved": True})).status == "success"


@once
async def test_an_agents_migration_reaches_no_server_but_the_workflows_own(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"{sys.executable} -c 'import socket; socket.create_connection({server.getsockname()})'"
        git(
            write(lab.repo, {"Makefile": "migrate:\n\t" + connect.replace("'127.0.0.1'", '"127.0.0.1"')}),
            "commit",
            "-qam",
            "Far",
        )
        workflow = """
            steps:
              up: {run: make migrate, next: work}
              work: {AGENT, next: test}
              test: {run: ls, next: success}
            """
        assert "migrated before src/migrations/2.sql" in (await given(lab, workflow, ADDED).run()).reason
        server.accept()[0].close()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
