"""Every example is a file whose first line names it, or commands. All files are loaded, and all commands run."""

import re
import shlex
from pathlib import Path

import pytest

from jumar.cli.main import run
from jumar.package import keys as language_keys
from jumar.package import loader
from jumar.package.loader import load_workflow
from jumar.package.read import outline, resources, workflow
from jumar.package.yaml import document, nodes
from jumar_actors.language import globs, sandbox, templates, types
from jumar_actors.language.rules import selection
from jumar_actors.system import text
from tests.support.docs import ROOT
from tests.support.repos import write

REFERENCE = (ROOT / "docs/reference/language.md").read_text()


def read(page):
    """Its files, and its commands."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)
    files = {re.match(r"# (\S+)\n", body)[1]: body for kind, body in blocks if kind != "sh"}
    if page.is_relative_to(ROOT / "examples"):
        files |= {str(file.relative_to(page.parent)): file.read_text() for file in page.parent.rglob("*.yaml")}
    return files, [line for kind, body in blocks if kind == "sh" for line in body.splitlines()]


@pytest.mark.parametrize(
    "page", ["docs/reference/language.md", "docs/reference/merging.md", "examples/handoff/README.md"]
)
@pytest.mark.slow
def test_the_examples(page, repo, monkeypatch, capfd):
    monkeypatch.chdir(repo)
    files, commands = read(ROOT / page)
    assert files and commands
    write(repo, files)
    packages = [Path(name).parent for name in files if name.endswith("/workflow.yaml")]
    for name in files:
        assert "/" in name or any(f"script:{name}" in command for command in commands), f"nothing uses {name}"
    commands += (f"jumar validate {package}" for package in packages)
    commands += (f"jumar test {package}" for package in packages if (package / "tests").exists())
    for command in dict.fromkeys(commands):
        program, *arguments = shlex.split(command, comments=True)
        code, said = found.groups("") if (found := re.search(r"# exits (\d+)(?:: (.*))?", command)) else ("0", "")
        assert program == "jumar"
        assert run(arguments) == int(code), (command, capfd.readouterr())
        printed = capfd.readouterr().out
        assert said in printed
        assert "warnings" not in printed


def test_the_reference_has_every_key():
    keys = {*language_keys.WORKFLOW.known, *language_keys.STEP_KEYS}
    assert {key for key in keys if f"`{key}`" not in REFERENCE} == set()


@pytest.mark.parametrize(
    "row",
    [
        f"{resources.MAX_PACKAGE_BYTES >> 20} MiB and {resources.MAX_FILES:,} files",
        f"schema file | {resources.MAX_TEXT_BYTES >> 20} MiB",
        f"input | {text.MAX_FILE_BYTES >> 20} MiB",
        f"{document.MAX_VALUES:,} values, nested {document.MAX_DEPTH} deep",
        f"steps in one workflow | {outline.MAX_STEPS:,}",
        f"{workflow.MAX_DECLARED} of each",
        f"{loader.MAX_WORKFLOWS}, nested {loader.MAX_NESTING} deep",
        f"`each` | {selection.MAX_ITEMS:,}",
        f"an id | {nodes.MAX_ID_LENGTH} characters",
        f"glob | {globs.MAX_WILDCARDS}",
        f"{templates.MAX_TAGS:,} tags, with {templates.MAX_TOKENS:,} names",
        f"{sandbox.MAX_TURNS:,} loop turns and calls, and {sandbox.MAX_TEXT >> 20} MiB",
        f"{types.MAX_VALUE_BYTES >> 20} MiB, nested {types.MAX_VALUE_DEPTH} deep",
    ],
)
def test_the_stated_limits_are_the_real_ones(row):
    assert row in REFERENCE


@pytest.mark.parametrize("name", ["fix", "review", "feature", "race", "issue", "pull-request"])
def test_the_guide_leads_to_each_shipped_workflow(name):
    [link] = re.findall(rf"\[`{name}`\]\((.*?)\)", (ROOT / "docs/guide/start.md").read_text())
    assert load_workflow((ROOT / "docs/guide" / link).parent).digest == load_workflow(name).digest
