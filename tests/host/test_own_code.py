"""Invariant 16: steps run the workspace's code, however the user's shell leads to their checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pythons import PROJECT, activate, contents, make_venv
from tests.support.repos import git, make_repo, write

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize(("anyio_backend", "engine"), [("trio", "native")])]

TOOLS = Path(sys.executable).parent
FINDER = """\
import importlib.util, sys
MAPPING = {'app': %r}
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + '.py') if name in MAPPING else None
def install():
    sys.meta_path.append(Finder)
"""


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "my repo", PROJECT)


def edit_then(check, between="check"):
    return f"""
        steps:
          edit: {{run: [sh, -c, "sed s/41/42/ src/app.py > new; mv new src/app.py"], write: [src], next: {between}}}
          {"ask: {wait: Go on?, next: check}" if between == "ask" else ""}
          check: {{run: {json.dumps(check)}, next: success}}
    """


async def printed(lab, check):
    report = await lab.given(edit_then(check)).run()
    assert report.status == "success", report.reason
    return report.results["check"]["output"]


def by_path_file(site, repo):
    write(site, {"app.pth": f"{repo}/src\n"})


def by_finder(site, repo):
    """As setuptools installs a project that has no `src`."""
    hook = "__editable___app_1_finder"
    write(
        site, {"__editable__.app-1.pth": f"import {hook}; {hook}.install()", f"{hook}.py": FINDER % f"{repo}/src/app"}
    )


def by_code(site, repo):
    write(site, {"app.pth": f"import sys; sys.path.insert(0, '{repo}/src')\n"})


def by_link(site, repo):
    (site / "app.py").symlink_to(repo / "src/app.py")


def by_tree_of_links(site, repo):
    """As setuptools' strict mode does."""
    (tree := repo / "build/__editable__.app-1-py3-none-any").mkdir(parents=True)
    by_link(tree, repo)
    write(site, {"__editable__.app-1.pth": f"{tree}\n"})


def by_copy(site, repo):
    """As `pip install .` does."""
    origin = json.dumps({"url": repo.as_uri(), "dir_info": {}})
    write(site, {"app.py": PROJECT["src/app.py"], "app-1.dist-info/direct_url.json": origin})


@pytest.mark.parametrize("install", [by_path_file, by_finder, by_code, by_link, by_tree_of_links, by_copy])
@pytest.mark.slow
async def test_invariant_16_an_installed_project_is_the_workspaces(lab, repo, monkeypatch, install):
    site = make_venv(folder := repo / ".venv", {"dependency.py": ""})
    install(site, repo)
    script = f"#!/bin/sh\n'''exec' \"{folder}/bin/python\" \"$0\" \"$@\"\n' '''\nimport app; app.main()\n"
    write(folder, {"bin/app": script}).joinpath("bin/app").chmod(0o755)
    activate(monkeypatch, folder)
    before = contents(folder)
    assert await printed(lab, "python -c 'import app, dependency; app.main()'; app") == "42\n42\n"
    assert contents(folder) == before


async def test_invariant_16_broken_code_is_not_published_on_a_test_of_the_checkout(lab, repo, monkeypatch):
    by_path_file(make_venv(lab.folder / "venv"), repo)
    activate(monkeypatch, lab.folder / "venv")
    steps = """
        steps:
          edit: {run: "echo 'def (' > src/app.py", write: [src], next: check}
          check: {run: [python, -c, import app], next: success}
    """
    report = await lab.given(steps).run()
    assert report.status == "failure" and "SyntaxError" in report.reason


@pytest.mark.parametrize(("installed", "used"), [(".", "../two"), ("../two", "."), (".trees/two", ".")])
async def test_invariant_16_an_install_from_another_worktree_is_the_workspaces(lab, repo, monkeypatch, installed, used):
    git(repo, "worktree", "add", "-qb", "two", used if installed == "." else installed)
    by_path_file(make_venv(lab.folder / "venv"), (repo / installed).resolve())
    activate(monkeypatch, lab.folder / "venv")
    report = await lab.given(edit_then("python -c 'import app; app.main()'")).run(repo=(repo / used).resolve())
    assert report.results["check"]["output"] == "42\n"


async def test_a_resume_from_a_shell_without_the_environment_still_has_it(lab, repo, monkeypatch):
    by_path_file(make_venv(lab.folder / "venv"), repo)
    with monkeypatch.context() as shell:
        activate(shell, lab.folder / "venv")
        await lab.given(edit_then("python -c 'import app; app.main()'", "ask")).run()
    assert (await lab.resume({"approved": True})).results["check"]["output"] == "42\n"


async def test_an_environment_that_setup_exports_is_led_to_the_workspace_too(lab, repo):
    by_path_file(make_venv(repo / ".venv"), repo)
    setup = f"""        setup: ['echo "PATH={repo}/.venv/bin:$PATH" >> "$JUMAR_ENV"']"""
    report = await lab.given(setup + edit_then("python -c 'import app; app.main()'")).run()
    assert report.results["check"]["output"] == "42\n"


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("pip install -q --no-index -e .", marks=pytest.mark.slow),
        pytest.param("python -m pip install -q --no-index -e .", marks=pytest.mark.slow),
        "uv pip install -q --offline -e .",
    ],
)
async def test_an_install_leaves_the_users_environment_as_it_was(lab, repo, monkeypatch, command):
    monkeypatch.setenv("PATH", f"{TOOLS}:{os.environ['PATH']}")
    make_venv(folder := lab.folder / "venv", with_pip=command.startswith("python"))
    activate(monkeypatch, folder)
    subprocess.run(["uv", "pip", "install", "-q", "--offline", "-e", "."], cwd=repo, check=True)
    before = contents(folder)
    assert await printed(lab, f"{command} >/dev/null 2>&1 && app") == "42\n"
    assert contents(folder) == before
    assert subprocess.check_output(["app"], text=True) == "41\n"


async def test_search_paths_and_linked_programs_lead_to_the_workspace(lab, repo, monkeypatch):
    write(repo, {"bin/answer": '#!/bin/sh\nhead -1 "$(dirname "$(realpath "$0")")/../src/app.py"\n'})
    (repo / "bin/answer").chmod(0o755)
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Add a program")
    (lab.folder / "bin").mkdir()
    (lab.folder / "bin/linked").symlink_to(repo / "bin/answer")
    (lab.folder / "alias").symlink_to(repo)
    monkeypatch.setenv("PATH", f"{repo}/bin:{lab.folder}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"/elsewhere:{lab.folder}/alias/src")
    output = await printed(lab, f"answer; linked; {sys.executable} -c 'import app; app.main()'")
    assert output == "ANSWER = 42\nANSWER = 42\n42\n"


async def test_a_program_that_pipx_installed_from_the_checkout_is_the_workspaces(lab, repo, monkeypatch):
    by_path_file(make_venv(folder := lab.folder / "pipx/app"), repo)
    write(folder, {"bin/app": f"#!{folder}/bin/python\nimport app; app.main()\n"}).joinpath("bin/app").chmod(0o755)
    (links := Path.home() / ".local/bin").mkdir(parents=True)
    (links / "app").symlink_to(folder / "bin/app")
    monkeypatch.setenv("PATH", f"{links}:{os.environ['PATH']}")
    assert await printed(lab, "app") == "42\n"


async def test_an_active_environment_takes_no_package_even_if_it_lacks_the_project(lab, repo, monkeypatch):
    git(repo, "rm", "pyproject.toml")
    git(repo, "commit", "-m", "Be no Python project")
    make_venv(folder := lab.folder / "venv")
    activate(monkeypatch, folder)
    assert (await printed(lab, "python -c 'import sys; print(sys.prefix)'")).startswith(str(lab.home))


async def test_a_tool_that_only_the_checkout_has_is_still_found(lab, repo, monkeypatch):
    write(repo, {".direnv/bin/tool": "#!/bin/sh\necho found\n"}).joinpath(".direnv/bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo}/.direnv/bin:{os.environ['PATH']}")
    assert await printed(lab, "tool") == "found\n"


async def test_any_variable_that_names_the_projects_files_leads_to_the_workspace(lab, repo, monkeypatch):
    write(repo, {"local.db": "only here\n"})
    monkeypatch.setenv("PROJECT_ROOT", str(repo))
    monkeypatch.setenv("APP_FILES", f"/elsewhere:{repo}/src/app.py")
    monkeypatch.setenv("APP_DATA", f"{repo}/local.db")
    output = await printed(lab, 'head -1 "$PROJECT_ROOT/src/app.py"; head -1 "${APP_FILES#*:}"; cat "$APP_DATA"')
    assert output == "ANSWER = 42\nANSWER = 42\nonly here\n"


@pytest.mark.parametrize("is_in_settings", [False, True])
async def test_a_shared_build_folder_is_replaced_by_one_of_the_deliverys_own(lab, repo, monkeypatch, is_in_settings):
    monkeypatch.delenv("CARGO_HOME", raising=False)
    if is_in_settings:
        write(repo, {"Cargo.toml": ""})
        write(Path.home(), {".cargo/config.toml": f'[build]\ntarget-dir = "{lab.folder}/shared"\n'})
    else:
        monkeypatch.setenv("CARGO_TARGET_DIR", f"{lab.folder}/shared")
    folder = Path(await printed(lab, 'mkdir -p "$CARGO_TARGET_DIR"; printf %s "$CARGO_TARGET_DIR"'))
    assert folder.is_relative_to(lab.home) and not folder.exists()


async def test_in_place_the_shell_is_left_as_it_is(lab, repo, monkeypatch):
    by_path_file(make_venv(repo / ".venv"), repo)
    activate(monkeypatch, repo / ".venv")
    report = await lab.given(edit_then("command -v python")).run(in_place=True)
    assert report.results["check"]["output"] == f"{repo}/.venv/bin/python\n"
