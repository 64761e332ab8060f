"""After a rejection the next attempt is in the same session, and one command brings back what was in scope."""

import os
import re
import subprocess
from pathlib import Path

import anyio
import pytest

from tests.support.lab import once
from tests.support.repos import git, write

pytestmark = pytest.mark.anyio

SLOPPY = r"""
rm src/gone.py; rm -r src/folder; echo file > src/folder; printf 'a\r\nb\r\n' > src/crlf.txt; printf '\0\1' > src/blob
echo x > "src/-it's \$(odd)"; echo 'exit 0' > src/run.sh; chmod +x src/run.sh; ln -s run.sh src/link
echo no > README.md
"""


def files(root):
    found = (path for path in Path(root).rglob("*") if not {".git", ".jumar"} & {*path.relative_to(root).parts})
    return {
        str(path.relative_to(root)): os.readlink(path) if path.is_symlink() else (path.read_bytes(), os.access(path, 1))
        for path in found
        if not path.is_dir()
    }


def command_in(prompt):
    return re.search(r"`(sh .*)`", prompt)[1]


@once
async def test_the_command_brings_back_every_kind_of_change_in_scope_and_no_other(lab):
    write(lab.repo, {"src/gone.py": "1", "src/folder/inner": "2", ".gitattributes": "*.txt text\n"})
    git(lab.repo, "add", "-A")
    git(lab.repo, "commit", "-qm", "More")
    asks = "{ask: Ready, result: {summary: s}}"
    lab.given("steps: {work: {role: engineer, prompt: p, ask: true, next: success}}", f"work: [{asks}]")
    trees = []

    async def act_as_the_agent(_):
        (root,) = (lab.home / "worktrees").iterdir()
        command = command_in(lab.prompts("work")[1]) if trees else SLOPPY
        # From another folder, since an agent's shell may have moved.
        await anyio.to_thread.run_sync(
            lambda: subprocess.run(command, shell=True, cwd="/" if trees else root, check=True)
        )
        trees.append(files(root))
        return "yes"

    async def keep(_):
        return {"recover": "continue"}

    report = await lab.run(on_question=act_as_the_agent, on_intervention=keep)
    assert report.status == "success", report
    sloppy, brought_back = trees
    assert brought_back == sloppy | {"README.md": files(lab.repo)["README.md"]}
    assert not [name for name in lab.changed() if not name.lstrip('"').startswith("src/")]


@pytest.mark.parametrize(
    ("first", "gate", "is_kept"),
    [
        ("write: {src/b: b, other: o}, result: {summary: s}", "'true'", True),
        ("write: {src/b: b}, result: {summary: s}", "test -e src/c && test ! -e .jumar/rejected", True),
        ("write: {src/b: b}, error: retryable", "'true'", False),
    ],
    ids=["scope", "gate", "error"],
)
async def test_a_rejection_that_the_agent_can_fix_keeps_its_session(lab, first, gate, is_kept):
    lab.given(
        f"steps: {{work: {{role: engineer, prompt: p, gates: [{gate}], next: success}}}}",
        f"work: [{{{first}}}, {{write: {{src/c: c}}, result: {{summary: s}}}}]",
    )
    assert (await lab.run()).status == "success"
    one, two = lab.briefs("work")
    assert (one["session"] == two["session"], lab.changed(), len(lab.kept())) == (is_kept, ["src/c"], 1)
    assert "restore.sh" in command_in(two["prompt"])


@once
async def test_there_is_no_command_when_nothing_was_in_scope(lab):
    replies = "work: [{write: {other: o}, result: {summary: s}}, {result: {summary: s}}]"
    await lab.given("steps: {work: {role: engineer, prompt: p, next: success}}", replies).run()
    assert "were undone" in lab.prompts("work")[1] and "restore.sh" not in lab.prompts("work")[1]


async def test_branches_that_go_round_again_keep_their_sessions(lab):
    lab.given(
        """
        steps:
          both: {parallel: [a, b], join: collect, next: success}
          a: {role: reviewer, prompt: p}
          b: {role: reviewer, prompt: p}
        """,
        "{a: [{write: {x: x}, result: {summary: s}}, {result: {summary: s}}], b: [{result: {summary: s}}]}",
    )
    assert (await lab.run()).status == "success"
    sessions = [[brief["session"] for brief in lab.briefs(step)] for step in "ab"]
    assert [len(each) for each in sessions] == [2, 2] and len({*sessions[0], *sessions[1]}) == 2
