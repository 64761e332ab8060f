import pytest

from jumar_actors.language.rules.messages import from_summary
from tests.support.lab import once
from tests.support.repos import git

LONG = "The parser dropped the sign of every negative year before it compared the two dates"


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        ("fix(app): raise X", "fix(app): raise X"),
        ("Raise X\n\nIt was too low.\n\n- a\n- b\n", "Raise X\n\nIt was too low.\n\n- a\n- b"),
        ("\n Raise X \r\nIt was too low.", "Raise X\n\nIt was too low."),
        ("## Raise X\n\n    indented code", "Raise X\n\n    indented code"),
        ("**Raise X**", "Raise X"),
        ("## Summary\n\n- fixed #12\n- added a test", "fixed #12\n\n- added a test"),
        ("**Changes made:**\nRaise X", "Raise X"),
        ("#12: raise\0 X", "#12: raise X"),
        (f"Keep the sign, e.g. BC years. {LONG}.\n\nTested.", f"Keep the sign, e.g. BC years\n\n{LONG}.\n\nTested."),
        (LONG, f"The parser dropped the sign of every negative year before it...\n\n{LONG}"),
        ("x" * 80, "x" * 69 + "...\n\n" + "x" * 80),
        (" \n", ""),
    ],
)
def test_a_summary_is_said_once_under_a_short_subject(summary, message):
    assert from_summary(summary) == message


@pytest.mark.anyio
@once
async def test_the_summary_is_the_commit_message_and_the_agent_is_told_so(lab):
    steps = """
        steps:
          implement: {role: engineer, prompt: Work., next: named}
          named: {role: engineer, prompt: Work., commit: Mine, next: success}
    """
    replies = """
        implement: {write: {src/a.py: "1"}, result: {summary: "fix(app): raise X\\n\\nIt was low."}}
        named: {write: {src/a.py: "2"}, result: {summary: Unused}}
    """
    await lab.given(steps, replies).run()
    assert git(lab.repo, "log", "-1", "--format=%B", "jumar/d~") == "fix(app): raise X\n\nIt was low."
    assert ["commit message" in lab.prompts(step)[0] for step in ("implement", "named")] == [True, False]
