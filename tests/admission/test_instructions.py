import re

import pytest

from jumar.admission import instructions
from jumar.admission.instructions import repo_instructions
from tests.support.custody import plan
from tests.support.repos import git, write


@pytest.fixture
def gathered(home, repo):
    def gather(files, links=()):
        write(repo, files)
        for name, target in dict(links).items():
            (repo / name).parent.mkdir(exist_ok=True)
            (repo / name).symlink_to(target)
        git(repo, "add", "-Af")
        git(repo, "commit", "-qm", "Instructions")
        write(repo, dict.fromkeys(files, "UNCOMMITTED"))
        return repo_instructions(plan(home, repo)[0])

    return gather


def sources(text):
    return re.findall(r"(?m)^\[From (.*?\.\w+)\.[] ]", text)


def test_imports_are_followed_from_the_file_that_has_them(gathered):
    text = gathered(
        {
            "CLAUDE.md": "See @docs/style.md, and @my\\ notes.md#top.",
            "docs/style.md": "STYLE @./more/names.md @../CLAUDE.md",
            "docs/more/names.md": "NAMES",
            "my notes.md": "NOTES",
        }
    )
    assert sources(text) == ["CLAUDE.md", "docs/style.md", "docs/more/names.md", "my notes.md"]
    assert "NAMES" in text and "UNCOMMITTED" not in text


def test_what_is_no_import_and_what_lies_outside_is_left(gathered, tmp_path):
    write(tmp_path, {"outside.md": "OUTSIDE", "user/own.md": "OUTSIDE"})
    top = f"`@a.md` me@a.md\n```\n@a.md\n```\n@../outside.md @~/own.md @{tmp_path}/outside.md @link.md @loop @src @bin"
    links = {"link.md": tmp_path / "outside.md", "loop": "loop"}
    assert gathered({"AGENTS.md": top, "a.md": "A", "bin": "\0"}, links) == top


def test_imports_stop_after_five_hops(gathered):
    text = gathered({"CLAUDE.md": "@1.md", **{f"{n}.md": f"@{n + 1}.md" for n in range(1, 8)}})
    assert sources(text) == ["CLAUDE.md", "1.md", "2.md", "3.md", "4.md", "5.md"]


def test_nested_files_and_rules_come_from_the_top_down_and_say_where_they_apply(gathered):
    rule = "---\npaths: ['**/*.py']\n---\nTYPES"
    text = gathered(
        {
            "web/app/AGENTS.md": "APP",
            "web/AGENTS.md": "OVERRIDDEN",
            "web/AGENTS.override.md": "WEB",
            ".claude/rules/python/types.md": rule,
            ".claude/CLAUDE.md": "HIDDEN FOLDER",
            "AGENTS.md": "TOP",
            "CLAUDE.md": "@AGENTS.md",
            "docs/NOT_AGENTS.md": "OTHER",
        }
    )
    assert sources(text) == [
        *("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/python/types.md"),
        *("web/AGENTS.override.md", "web/app/AGENTS.md"),
    ]
    assert rule in text and "It applies under web/app/.]\n\nAPP" in text and text.count("TOP") == 1


def test_a_link_is_given_once_and_a_linked_folder_of_rules_is_read(gathered):
    links = {"CLAUDE.md": "AGENTS.md", ".claude/rules": "../shared"}
    assert sources(gathered({"AGENTS.md": "TOP", "shared/a.md": "A"}, links)) == ["AGENTS.md", ".claude/rules/a.md"]


def test_files_past_the_limit_are_named_and_the_top_one_is_whole(gathered):
    top, half = "t" * 2 * instructions.MAX_BYTES, instructions.MAX_BYTES // 2 + 1
    text = gathered({"AGENTS.md": top, "a/AGENTS.md": "a" * half, "b/AGENTS.md": "b" * half})
    assert top in text and sources(text) == ["AGENTS.md", "a/AGENTS.md"]
    assert text.endswith("bear on your work: b/AGENTS.md]")
