"""No check passes on an agent's edit of an installed package, and no such edit reaches the user's environments."""

import json
import os
import shutil

import pytest

from jumar_actors.git import synced_trees
from jumar_schemas.channels.host_custody import NoteInstalled, PutBackInstalled, Violation
from tests.support.custody import delivery
from tests.support.lab import once
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
SITE = ".venv/lib/python3.12/site-packages"


def node(name, version="1", **files):
    files = {"package.json": f'{{"version": "{version}"}}', "index.js": version, "other.js": "", **files}
    return {f"node_modules/{name}/{path}": text for path, text in files.items()}


def python(name, version="1"):
    record = f"{name}-{version}.dist-info/RECORD"
    return {f"{SITE}/{name}.py": version, f"{SITE}/{record}": f"{name}.py,,\n{record},,\n"}


@pytest.fixture
def repo(repo):
    git(write(repo, {".gitignore": "node_modules/\n.env\nlocal.py\ndist/\n"}), "commit", "-qam", "Ignore")
    return repo


@once
@pytest.mark.parametrize("in_place", [False, True])
async def test_invariant_16_a_test_does_not_pass_on_an_edit_of_an_installed_package(lab, repo, in_place):
    write(repo, {"node_modules/x/index.js": "broken"})
    lab.given(
        """
        setup: ['mkdir -p node_modules/x; printf broken > node_modules/x/index.js']
        steps:
          work: {role: engineer, prompt: p, attempts: 1, next: test}
          test: {run: grep -q patched node_modules/x/index.js, next: success}
        """,
        "work: {write: {node_modules/x/index.js: patched, src/b.py: b}, result: {summary: s}}",
    )
    report = await lab.run(in_place=in_place)
    assert (report.status, report.error.code) == ("failure", "command_failed")
    assert "were put back: node_modules/x/index.js." in lab.prompts("work")[1]
    assert {file.read_text() for file in lab.home.glob("kept/*/*/node_modules/x/index.js")} == {"patched"}
    assert (repo / "node_modules/x/index.js").read_text() == "broken"


async def test_edits_are_put_back_and_what_tools_do_stays(home, repo):
    write(repo, {".env": "old", "local.py": "old"})
    async with delivery(home, repo, copy=(".env", "local.py")) as run:
        for name in ("edited", "upgraded", "again", "removed", "patched"):
            write(run.root, node(name) | python(name))
        write(run.root, {".venv/.gitignore": "*", "dist/a.js": "old", "node_modules/edited/a.bin": "\0old"})
        write(run.root, {"node_modules/.pnpm/lock.yaml": "old", "env/.gitignore": "*", f"env/{SITE[6:]}/a.py": ""})
        await run.save()
        await run.call(NoteInstalled, "one")
        shutil.rmtree(run.root / "env")
        edits = ["node_modules/edited/index.js", "node_modules/edited/new.js", f"{SITE}/edited.py", ".env", "local.py"]
        write(run.root, dict.fromkeys([*edits, f"{SITE}/sitecustomize.py"], "by hand"))
        (run.root / "node_modules/edited/other.js").unlink()
        for folder in ("node_modules/again", "node_modules/removed", f"{SITE}/removed-1.dist-info"):
            shutil.rmtree(run.root / folder)
        (run.root / SITE / "removed.py").unlink()
        shutil.rmtree(run.root / SITE / "upgraded-1.dist-info")
        by_tools = node("added") | node("again", **{"index.js": "new"}) | python("added") | python("upgraded", "2")
        by_tools |= {path: text for path, text in node("upgraded", "2").items() if text}
        by_tools |= dict.fromkeys(["dist/a.js", "node_modules/.cache/a.js", "node_modules/patched/index.js"], "new")
        by_tools |= {"node_modules/edited/a.bin": "\0new", "patches/p.patch": "+++ b/node_modules/patched/index.js\n"}
        write(run.root, by_tools := by_tools | {"node_modules/.pnpm/lock.yaml": "new"})
        undone = await run.call(PutBackInstalled, "one", run.savepoint, (("local.py", 0),))
        assert set(undone.paths) == {*edits, f"{SITE}/sitecustomize.py", "node_modules/edited/other.js"}
        expected = by_tools | node("edited") | python("edited") | {".env": "old", "local.py": "old"}
        assert {path: (run.root / path).read_text() for path in expected} == expected
        for path in ("env", "node_modules/removed", "node_modules/edited/new.js", f"{SITE}/removed.py"):
            assert not (run.root / path).exists()


@pytest.mark.parametrize("end", ["restore", "save"])
async def test_an_edit_of_a_linked_file_reaches_no_other_environment_and_is_undone_if_the_agent_fails(home, repo, end):
    theirs = write(home.parent / "cache", {"x.py": "whole"}) / "x.py"
    async with delivery(home, repo) as run:
        write(run.root, {".venv/.gitignore": "*", **python("other")})
        os.link(theirs, ours := run.root / SITE / "x.py")
        await run.save()
        await run.call(NoteInstalled, "one")
        ours.write_text("damaged")
        assert theirs.read_text() == "whole"
        await getattr(run, end)()
        assert ours.read_text() == "whole"
        ours.write_text("by a command")
        await run.save()
        assert ours.read_text() == "by a command"


@once
@pytest.mark.parametrize(
    ("second_try", "status"),
    [
        ({"write": {"package.json": '{"dependencies": {"left-pad": "1"}}'}}, "success"),
        ({"delete": ["node_modules/left-pad"]}, "success"),
        ({}, "failure"),
    ],
    ids=["declares it", "uninstalls it", "insists"],
)
async def test_an_import_of_what_only_an_agent_installed_is_never_published(lab, repo, second_try, status):
    git(write(repo, {"package.json": "{}"}), "add", ".")
    git(repo, "commit", "-qm", "Node")
    code, done = {"src/a.js": "require('left-pad/lib')"}, {"result": {"summary": "s"}}
    work = [{"write": code} | done, second_try | {"write": code | second_try.get("write", {})} | done]
    lab.given(
        """
        roles: {engineer: {prompt: p, write: ["**"]}}
        steps:
          explore: {role: engineer, prompt: p, next: between}
          between: {run: 'true', next: work}
          work: {role: engineer, prompt: p, attempts: 1, next: success}
        """,
        json.dumps({"explore": {"write": node("left-pad")} | done, "work": work}),
    )
    report = await lab.run()
    assert (report.status, report.publication.state == "published") == (status, status == "success")
    assert ["file names: left-pad." in prompt for prompt in lab.prompts("work")] == [False, True]


@pytest.mark.parametrize("is_used", [True, False])
async def test_a_package_that_an_agent_installed_stays_declared_while_the_code_imports_it(home, repo, is_used):
    async with delivery(home, repo) as run:
        await run.call(NoteInstalled, "one")
        code = "import yaml" if is_used else "# import yaml"
        write(run.root, {".venv/.gitignore": "*", "requirements.txt": "pyyaml", "a.py": code} | wheel("PyYAML", "yaml"))
        assert not isinstance(await run.save(), Violation)
        await run.call(NoteInstalled, "two")
        write(run.root, {"requirements.txt": "other"})
        assert isinstance(await run.save(), Violation) == is_used


def wheel(name, module, needs=""):
    info = f"{SITE}/{name}-1.dist-info"
    metadata = f"Name: {name}\nRequires-Dist: {needs}\n\nIt is better than other.\n"
    return {f"{info}/RECORD": f"{module}/__init__.py,,\n", f"{info}/METADATA": metadata}


@pytest.mark.parametrize(
    ("files", "lacking"),
    [
        ({"a.py": "def f():\n    import yaml\n"}, "PyYAML"),
        ({"a.py": "import os, other\nfrom yaml.x import y\n"}, "PyYAML, other"),
        ({"a.py": "import other\n", "pyproject.toml": 'dependencies = ["pyyaml>=1"]'}, "other"),
        ({"a.py": "import yaml, inner\n", "requirements/dev.txt": "PyYAML==1\n"}, None),
        ({"a.py": "import earlier, yaml2\n# import yaml\n", "notes.md": "import yaml\n"}, None),
        ({"a.ts": 'import {a} from "@org/ui/button"', "package.json": '{"dependencies": {"ui": "1"}}'}, "@org/ui"),
        ({"a.ts": 'import "deep"', "app/package.json": '{"dependencies": {"@org/ui": "1"}}'}, None),
        ({"a.py": "import other", "requirements.txt": "# other is not needed\n"}, "other"),
        ({"a.js": "require('deep')", "package.json": '{"keywords": ["deep"]}'}, "deep"),
        ({"a.py": "import other", "requirements.txt": "earlier[extra]"}, None),
        ({"a.py": "import other", "requirements.txt": "-r deps/base.txt", "deps/base.txt": "other"}, None),
        ({"a.py": "import runner\nfrom google.protobuf import message"}, None),
        ({"a.py": '"""\nimport yaml\n"""\ntry:\n    import other\nexcept ImportError:\n    pass\n'}, None),
        ({"a.py": "# /// script\n# dependencies = ['other']\n# ///\nimport other"}, None),
        ({"a.js": "// as from 'deep'\nrequire('events')", "package.json": "{}"}, None),
        ({"a.ts": 'import "deep"'}, "deep"),  # it has no package.json
        ({"test_a.py": "import pytest"}, None),
        ({"a.py": "import other", "requirements.txt": "earlier\nunrelated[extra]"}, "other"),
        ({"a.py": "import other", "pyproject.toml": 'earlier = {version = "1", extras = ["extra"]}'}, None),
        ({"a.py": "from google import api"}, "protos"),
        (
            {"a.js": "require('peer')", "package.json": '{"dependencies": {"@org/ui": "1"}}', "yarn.lock": "peer"},
            "peer",
        ),
        ({"a.py": "import other", "src/other/__init__.py": "", "src/other/b.py": "b = 1"}, None),
        ({"a.py": "import other", "Dockerfile": "RUN pip install other"}, None),
    ],
)
async def test_only_a_new_package_that_is_imported_and_not_asked_for_rejects_a_save(home, repo, files, lacking):
    async with delivery(home, repo) as run:
        write(run.root, {".venv/.gitignore": "*", "pyproject.toml": "[project]\n", "old.py": "from runner import (\n)"})
        write(run.root, wheel("earlier", "earlier", "other; extra == 'extra'"))
        await run.save()
        await run.call(NoteInstalled, "one")
        write(run.root, wheel("PyYAML", "yaml", "Inner.Part (>=1)") | wheel("inner_part", "inner"))
        write(run.root, wheel("other", "other") | wheel("runner", "runner") | wheel("protos", "google/api"))
        write(run.root, node("deep") | node("events") | wheel("pytest", "pytest") | files)
        optional = {"peerDependencies": {"peer": "1"}, "peerDependenciesMeta": {"peer": {"optional": True}}}
        needs = json.dumps({"dependencies": {"deep": "1"}} | optional)
        write(run.root, node("@org/ui", **{"package.json": needs}) | node("peer"))
        reply = await run.save()
    assert (reply.why.partition("names: ")[2].partition(". ")[0] if isinstance(reply, Violation) else None) == lacking


async def test_what_a_step_installed_is_on_disk_before_it_is_saved(home, repo, monkeypatch):
    synced, sync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (synced.add(os.fstat(file).st_ino), sync(file)))
    monkeypatch.setattr(synced_trees, "sync_file_system", synced.add)
    async with delivery(home, repo) as run:
        files = [run.root, *write(run.root, node("a")).glob("node_modules/**/*")]
        os.mkfifo(run.root / "node_modules/pipe")
        await run.save()
        assert {path.stat().st_ino for path in files} <= synced
        write(run.root, {f"node_modules/b/{number}.js": "" for number in range(synced_trees.MAX_ONE_BY_ONE)})
        await run.save()
        assert run.root in synced


async def test_a_package_counts_as_the_agents_though_another_python_has_one_of_that_name(home, repo):
    async with delivery(home, repo) as run:
        elsewhere = {path.replace(".venv", "tools"): text for path, text in wheel("other", "other").items()}
        write(run.root, {".venv/.gitignore": "*", "tools/.gitignore": "*"} | elsewhere)
        await run.save()
        await run.call(NoteInstalled, "one")
        write(run.root, wheel("other", "other") | {"a.py": "import other"})
        assert "file names: other." in (await run.save()).why
