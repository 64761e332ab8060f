"""Forks in a `Lab`. The source is called "d" and the fork "f" unless a test says otherwise."""

import jumar
from tests.support.repos import git

LOOP = """
state: {rounds: {type: integer, initial: 0}}
outputs: {rounds: "{{ state.rounds }}", base: "{{ delivery.base }}", diff: "{{ delivery.diff }}"}
steps:
  plan: {role: engineer, prompt: p, result: {goal: string}, commit: Plan, next: build}
  build:
    role: engineer
    prompt: "{{ steps.plan.goal }} {{ previous.step }} {{ steps.review.notes }}"
    set: {rounds: "{{ state.rounds + 1 }}"}
    commit: "Round {{ state.rounds + 1 }}"
    max_visits: 2
    next: review
  review:
    role: reviewer
    prompt: p
    result: {verdict: [approve, revise], notes: string}
    next: {verdict: {approve: success, revise: build}}
"""
LOOP_REPLIES = """
plan: [{write: {src/plan.md: plan}, usage: {tokens: 100}, result: {goal: GOAL}}]
build:
  - {error: retryable}
  - {write: {src/a.py: one}, result: {summary: one}}
  - {write: {src/a.py: two}, result: {summary: two}}
  - {write: {src/a.py: three}, usage: {tokens: 7}, result: {summary: three}}
review:
  - {result: {verdict: revise, notes: FIRST}}
  - {result: {verdict: revise, notes: SECOND}}
  - {result: {verdict: approve, notes: THIRD}}
"""


async def fork(lab, step, source="d", id="f", mended=False, **options):
    """From a new Runner. `mended` takes the package as it now lies in the lab."""
    workflow = jumar.load_workflow(lab.package) if mended else None
    async with lab.open() as system:
        return await system.runner.execute(await system.fork(source, step, id=id, workflow=workflow, **options))


def footprint(lab):
    """All that a refusal must leave as it was."""
    return (
        git(lab.repo, "for-each-ref"),
        git(lab.repo, "worktree", "list"),
        lab.rows("admission", "SELECT delivery FROM manifests"),
        sorted(lab.home.glob("worktrees/*")),
    )


def collect_garbage(repo):
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")
