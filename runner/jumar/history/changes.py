"""Which two states of the files a diff is taken between. Pure."""

from typing import NamedTuple

from jumar.history.tree import HistoryTree, VisitNode, with_inner
from jumar_schemas.workspace import Savepoint


class Between(NamedTuple):
    old: str
    new: str | None
    """None for the files that are in the worktree now."""
    raw: str | None = None


def span(visit: VisitNode) -> tuple[Savepoint, Savepoint] | None:
    """Before and after a visit that committed."""
    commit, last, before = visit.commit, visit.last, visit.before
    if visit.step and visit.step.kind.saves_inner_steps and last:
        before = last.since  # its own steps have moved the savepoint since
    return (before, commit.savepoint) if before and commit and commit.savepoint and not commit.event else None


def of_delivery(tree: HistoryTree) -> Between | None:
    return Between(tree.baseline.tree, tree.savepoint.tree) if tree.baseline and tree.savepoint else None


def of_key(tree: HistoryTree, key: str, still_open: bool) -> Between | None:
    """None if it changed nothing."""
    for visit in with_inner([*tree.setups.values(), *tree.outermost.values()]):
        attempt = next((attempt for attempt in visit.attempts.values() if attempt.key == key), None)
        if attempt and (rollback := attempt.rollback):
            before = rollback.savepoint
            return Between(before.tree, rollback.kept, before.files) if before and rollback.kept else None
        if key == visit.key or (attempt and not attempt.rejected):
            if still_open:
                saves_inner = visit.step and visit.step.kind.saves_inner_steps
                since = visit.last.since if visit.last and saves_inner else tree.savepoint
                return Between(since.tree, None) if since else None
            return Between(found[0].tree, found[1].tree) if (found := span(visit)) else None
    return None
