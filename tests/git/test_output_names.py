"""What the name of an ignored file says about it."""

import pytest

from jumar_actors.custody import orphans, output_files


@pytest.mark.parametrize(
    ("entry", "may_be"),
    [
        *((name, True) for name in ("dist/", "a/lib/", ".next/", "app/.output/", "a_pb2.py", "a\nb.o", ".built")),
        *((name, False) for name in ("a/node_modules/", ".husky/_/", ".agents/", ".env.js", "src/a/_version.py")),
        *((name, False) for name in ("tmp/", "playwright-report/", "a.egg-info/", "a/__pycache__/", "vendor/")),
        *((name, False) for name in ("a.db-wal", "dist-before/", "out/golden/", "app.old.js", "expected.html")),
        *((name, True) for name in ("a.db", "gold/", "bold.js", "origin_pb2.py")),
    ],
)
def test_names(entry, may_be):
    assert output_files.may_be_output(entry.encode()) == may_be


@pytest.mark.parametrize(
    ("deleted", "tracked", "found"),
    [
        ("src/a.ts", "test/a.js docs/a.md src/a.test.ts src/api/a.ts", "dist/a.js dist/a.d.ts"),
        ("src/api/a.ts", "src/a.ts", "dist/api/a.js"),
        ("src/a.js src/m.py", "src/a.ts", ""),
        ("proto/m.proto src/n.c docs/a.html", "", "gen/m_pb2.py build/n.c.o"),
    ],
)
def test_output_is_matched_to_its_source_by_name(deleted, tracked, found):
    output = b"dist/a.js dist/a.d.ts dist/a.test.js dist/api/a.js dist/all.js gen/m_pb2.py build/n.c.o".split()
    tracked = [b"src/a.test.ts", *tracked.encode().split()]
    assert list(orphans.among(output, deleted.encode().split(), tracked)) == found.encode().split()
