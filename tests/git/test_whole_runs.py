"""What a workflow's own commands do to git, from admission to the published branch."""

import pytest

from tests.support.lab import once

pytestmark = [pytest.mark.anyio, once]


async def test_a_commit_message_on_a_step_that_changes_nothing_commits_what_was_left(lab):
    lab.given("""
        steps:
          edit: {run: echo 1 > src/a.py, write: [src], commit: false, next: check}
          check: {run: "true", next: record}
          record: {run: "true", commit: Raise x, next: again}
          again: {run: test -z "$(git status --porcelain)", commit: Nothing is left, next: success}
    """)
    assert (await lab.run()).status == "success"
    assert (lab.subjects(), lab.changed()) == (["Raise x"], ["src/a.py"])
