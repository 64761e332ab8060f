"""An agent's own text does not stay in a file that git ignores and a tool made."""

import json
import string
import subprocess
import time
from pathlib import Path

import pytest

from jumar_actors.custody import ignored
from jumar_schemas.activation import environments_folder
from jumar_schemas.channels.host_custody import FindHidden, NoteInstalled, PutBackInstalled
from tests.support.custody import delivery
from tests.support.lab import once
from tests.support.repos import git, write

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def repo(repo):
    git(
        write(repo, {".gitignore": "node_modules/\ndist/\nbin/\ntmp/\nout/\n*_pb2.py\n*.tsbuildinfo\n"}),
        "commit",
        "-qam",
        "Ignore",
    )
    return repo


async def typed(run, files, names=None):
    await run.call(NoteInstalled, "one")
    write(run.root, files)
    undone = await run.call(PutBackInstalled, "one", run.savepoint, tuple((name, 0) for name in names or files))
    return set(undone.paths)


async def test_what_a_tool_made_is_put_back_and_new_code_among_it_is_taken_out(home, repo):
    async with delivery(home, repo, scratch=("out/mine/",)) as run:
        made = dict.fromkeys(["dist/a.js", "dist/[id].js", "dist/data.json", "src/api_pb2.py"], "made")
        free = dict.fromkeys(["tmp/try.py", "out/mine/a.js", "dist/same.js"], "made")
        write(run.root, made | free | {"dist/built.js": "made"})
        await run.save()
        new = ["bin/tool.js", "node_modules/stub/index.js", "out/repro.py"]
        stay = dict.fromkeys([*free, "src/b.js", "src/new_pb2.py", "out/report.json"], "typed") | {
            "dist/same.js": "made"
        }
        stay |= {"src/b.js": "require('../bin/tool')"}
        files = dict.fromkeys([*made, *new], "typed") | stay
        names = [*files.keys() - {"dist/a.js", "dist/data.json"}, f"{run.root}/dist/a.js", "./dist/d*.json", "../x.js"]
        assert await typed(run, files | {"dist/built.js": "built"}, names) == {*made, *new} - {"out/repro.py"}
        expected = made | stay | {"dist/built.js": "built"}
        assert {path: (run.root / path).read_text() for path in expected} == expected
        assert not any((run.root / path).exists() for path in new)
        assert len([file for file in home.glob("kept/*/edited-*/**/*") if file.is_file()]) == len([*made, *new])


async def test_a_file_that_an_agent_made_itself_stays_its_own(home, repo):
    async with delivery(home, repo) as run:
        for text in ("first", "second"):
            assert not await typed(run, {"out/report.json": text})
            await run.save()
        assert (run.root / "out/report.json").read_text() == "second"


async def test_output_that_is_too_much_to_copy_is_taken_out(home, repo, monkeypatch):
    monkeypatch.setattr(ignored, "MAX_BUILT", 25)
    async with delivery(home, repo) as run:
        write(run.root, {f"dist/{name}.js": "made" for name in string.ascii_lowercase})
        await run.save()
        await typed(run, {"dist/a.js": "typed"})
        assert not (run.root / "dist/a.js").exists()


@pytest.mark.parametrize("edited", ["dist/a.js", "dist/config.h"])
async def test_a_build_that_goes_by_times_makes_it_again(home, repo, edited):
    rules = "dist/a.js: src/a.js dist/config.h\n\tcat $^ > $@\n"
    async with delivery(home, repo) as run:
        write(run.root, {"Makefile": rules, "src/a.js": "old ", "dist/config.h": "made"})
        subprocess.run(["make", "-s"], cwd=run.root, check=True)
        write(run.root, {"src/a.js": "new "})  # by a step that does not build
        await run.save()
        await run.call(NoteInstalled, "one")
        write(run.root, {edited: "typed"})
        subprocess.run(["make", "-s"], cwd=run.root, check=True)
        await run.call(PutBackInstalled, "one", run.savepoint, ((edited, 0),))
        subprocess.run(["make", "-s"], cwd=run.root, check=True)
        assert (run.root / "dist/a.js").read_text() == "new made"


async def test_an_edit_of_a_package_that_the_agent_has_just_installed_is_taken_out(home, repo):
    async with delivery(home, repo) as run:
        write(run.root, {"node_modules/x/package.json": '{"version": "1"}', "node_modules/x/a.js": "1"})
        await run.save()
        overlay = Path(environments_folder(str(home), run.manifest), "0/lib/python3/site-packages/y.py")
        edits = {"node_modules/x/a.js": "typed", str(overlay): "typed"}
        assert len(await typed(run, edits | {"node_modules/x/package.json": '{"version": "2"}'}, [*edits])) == 2
        assert not overlay.exists() and not (run.root / "node_modules/x/a.js").exists()


async def test_a_name_fits_the_output_of_any_project_but_not_a_file_that_was_built_again(home, repo):
    async with delivery(home, repo) as run:
        files = ["a/dist/x.js", "a/dist/y.js", "a/dist/lib/z.js", "a/m_pb2.py", "out/deep/**.js"]
        write(run.root, dict.fromkeys([*files, "a/lib/z.js"], "made"))
        await run.save()
        await run.call(NoteInstalled, "one")
        write(run.root, dict.fromkeys(files, "changed"))
        names = (("dist/x.js", time.time_ns()), ("a/dist/y.js", 1), ("lib/z.js", 0), ("a/**", 0), ("out/**", 0))
        assert (await run.call(PutBackInstalled, "one", run.savepoint, names)).paths == (files[0], files[-1])


async def test_typescript_builds_everything_again_after_an_edit_is_undone(home, repo):
    async with delivery(home, repo) as run:
        records = ["dist/x.tsbuildinfo", "tsconfig.tsbuildinfo", "node_modules/.cache/tsbuildinfo.json"]
        write(run.root, dict.fromkeys(["dist/a.js", *records], "made"))
        await run.save()
        assert await typed(run, {"dist/a.js": "typed"})
        assert not any((run.root / path).exists() for path in records)


async def test_what_is_compiled_beside_its_source_is_not_taken_for_source(home, repo):
    async with delivery(home, repo) as run:
        write(
            run.root,
            {"src/.gitignore": "*.js\n*.d.ts\n", "src/b.ts": "", "src/b.js": "", "src/b.d.ts": "", "src/c.js": ""},
        )
        assert await run.call(FindHidden, "/1.work/1", run.savepoint) == ("src/c.js",)


async def test_a_new_file_that_is_added_by_force_is_committed(home, repo):
    async with delivery(home, repo) as run:
        await run.grant()
        git(write(run.root, {"bin/tool.js": "typed"}), "add", "--force", "bin/tool.js")
        assert not await typed(run, {}, ["bin/tool.js"])
        assert (await run.save()).changed == ("bin/tool.js",)


async def test_in_place_an_ignored_file_may_be_what_the_user_wants_changed(home, repo):
    write(repo, {"dist/a.js": "made"})
    async with delivery(home, repo, in_place=True) as run:
        assert not await typed(run, {"dist/a.js": "typed", "dist/b.js": "typed"})


@once
@pytest.mark.parametrize("insists", [True, False])
async def test_invariant_16_a_test_does_not_pass_on_edited_build_output(lab, insists):
    edit, other = {"dist/a.js": "fixed"}, {"dist/new.js": "as if built"}
    replies = [{"write": each, "result": {"summary": "s"}} for each in (edit, other | (edit if insists else {}))]
    lab.given(
        """
        keep: [dist/]
        steps:
          build: {run: 'mkdir dist; echo broken > dist/a.js', next: work}
          work: {role: engineer, prompt: p, attempts: 1, next: test}
          test: {run: cat dist/new.js && grep -q broken dist/a.js, next: success}
        """,
        json.dumps({"work": replies}),
    )
    report = await lab.run()
    assert (report.status, report.error and report.error.code) == (
        ("failure", "ignored_files") if insists else ("success", None)
    )
    assert "were put back: dist/a.js." in lab.prompts("work")[1]
