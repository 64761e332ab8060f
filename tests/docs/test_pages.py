"""What the pages name exists, and what exists is on a page."""

import re

import pytest

from jumar.cli.grammar.parser import build_parser
from tests.release.surface.codes import error_codes
from tests.support.docs import ROOT

DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *DOCS]
SOURCES = [ROOT, *(ROOT / top for top in ("actors/jumar_actors", "runner/jumar", "schemas"))]


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readmes_table_has_every_page():
    assert [page.name for page in DOCS if f"](docs/{page.name}) |" not in (ROOT / "README.md").read_text()] == []


def test_every_command_is_in_the_reference():
    verbs = build_parser().commands
    assert [verb for verb in verbs if f"`jumar {verb}" not in (ROOT / "docs/cli.md").read_text()] == []


def test_the_page_of_errors_has_each_code_of_the_source_once_and_no_other():
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/errors.md").read_text(), re.M)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(error_codes())


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`([\w.]+/[\w./-]*)`", (ROOT / page).read_text())
    assert named
    assert [name for name in named if not any((top / name).exists() for top in SOURCES)] == []


def test_contributing_names_each_make_target_and_no_other():
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(re.findall(r"`make (\w+)", (ROOT / "CONTRIBUTING.md").read_text())) == set(targets)
