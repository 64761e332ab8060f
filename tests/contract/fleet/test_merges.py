"""Isolated branches, a question that is asked back on, and a merge with a conflict, on a fleet."""

from tests.support.fleet import until
from tests.support.repos import git

WORKFLOW = """
steps:
  both: {parallel: [one, two], isolate: true, join: collect, next: take}
  one: {run: echo one > src/a.py, write: [src]}
  two: {run: echo two > src/a.py, write: [src]}
  take: {merge: both, next: {clean: {true: failure, false: resolve}}}
  resolve: {role: engineer, prompt: p, ask: {evidence: true}, next: success}
"""
REPLIES = """
resolve:
  write: {src/a.py: both}
  ask:
    question: Both?
    evidence: [They differ.]
    options: {Both: Longer., One: Shorter.}
    depends: src/a.py
    replies: [It is.]
  result: {summary: Keep both}
"""


def test_a_person_asks_back_before_a_conflict_is_resolved(fleet, lab):
    fleet.worker()
    lab.given(WORKFLOW, REPLIES)
    fleet.submit()
    [first] = fleet.json("resume", "d", expect=3)["pending"]
    fleet.cli("answer", "d", "--ask-back", "Is it safe?", "--request", first["request"])
    [second] = until(lambda: [each for each in fleet.json("status", "d")["pending"] if each["briefing"]["dialogue"]])
    assert second["briefing"]["dialogue"] == [{"asked": "Is it safe?", "reply": "It is."}]
    fleet.cli("answer", "d", "Both", "--request", second["request"])
    fleet.reaches("success")
    git(lab.repo, "fetch", fleet.remote.url, "jumar/d")
    assert lab.file("src/a.py", "FETCH_HEAD") == "both" and len(git(lab.repo, "rev-parse", "FETCH_HEAD^@").split()) == 3
