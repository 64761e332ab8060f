"""What the pages name exists, and what exists is on a page."""

import re

import pytest

import jumar
from jumar.cli.grammar.parser import build_parser
from tests.release.surface.codes import error_codes
from tests.support.docs import ROOT

DOCS = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *DOCS]
READMES = sorted(
    page for top in ("examples", "runner/jumar/workflows", "tests") for page in (ROOT / top).rglob("README.md")
)
SOURCES = [ROOT, *(ROOT / top for top in ("actors/jumar_actors", "runner/jumar", "schemas"))]


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


@pytest.mark.parametrize("page", PAGES + READMES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_index_has_every_page():
    linked = re.findall(r"\]\((.*?)\)", (ROOT / "docs/README.md").read_text())
    assert sorted(ROOT / "docs" / name for name in [*linked, "README.md"]) == DOCS


def test_the_manual_stays_short():
    def words(pages):
        return sum(len(page.read_text().split()) for page in pages)

    assert words(ROOT.glob("docs/guide/*.md")) < 6_000
    assert words([ROOT / "README.md", *DOCS]) < 32_000


def test_every_command_is_in_the_reference():
    verbs = build_parser().commands
    assert [verb for verb in verbs if f"`jumar {verb}" not in (ROOT / "docs/reference/cli.md").read_text()] == []


def test_every_method_of_the_system_is_in_the_reference():
    page = (ROOT / "docs/reference/python.md").read_text()
    methods = {name for name in vars(jumar.System) if not name.startswith("_")}
    assert {name for name in methods if not re.search(rf"`{name}\b", page)} == set()


def test_the_page_of_errors_has_each_code_of_the_source_once_and_no_other():
    cells = re.findall(r"^- (`[^:]*):", (ROOT / "docs/reference/errors.md").read_text(), re.M)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(error_codes())


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/internals/architecture.md"])
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`([\w.]+/[\w./-]*)`", (ROOT / page).read_text())
    assert named
    assert [name for name in named if not any((top / name).exists() for top in SOURCES)] == []


def test_contributing_names_each_make_target_and_no_other():
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(re.findall(r"`make (\w+)", (ROOT / "CONTRIBUTING.md").read_text())) == set(targets)
