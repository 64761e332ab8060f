"""Which two states of the files a diff is taken between. Pure."""

from typing import NamedTuple

from jumar.history.tree import HistoryTree, IsolatedNode, VisitNode, with_inner
from jumar_schemas.workspace import Savepoint


class Between(NamedTuple):
    old: str
    new: str | None
    """None for the files that are in the worktree now."""
    raw: str | None = None


def span(visit: VisitNode) -> tuple[Savepoint, Savepoint] | None:
    """Before and after a visit that committed."""
    if visit.commit and visit.commit.shown:
        return visit.commit.shown.span
    if own := visit.isolated:
        after = own.end.commit.savepoint if own.end and own.end.commit else None
        after = after or (own.savepoint if own.end and not own.end.error else None)
        since = visit.attempts[1].since if 1 in visit.attempts else None
        return (since, after) if since and after else None
    commit, last, before = visit.commit, visit.last, visit.before
    if visit.step and visit.step.kind.saves_inner_steps and last:
        before = last.since  # its own steps have moved the savepoint since
    return (before, commit.savepoint) if before and commit and commit.savepoint and not commit.event else None


def of_delivery(tree: HistoryTree) -> Between | None:
    """What a merged ref brought is left out, as in a pull request."""
    first, last = tree.baseline, tree.savepoint
    return Between(last.measured_from or first.tree, last.tree) if first and last else None


def of_isolated(own: IsolatedNode) -> Between | None:
    """All that it changed. For one that failed, that is what it had when it was last rolled back."""
    base = own.workspace.first_commit
    if own.end is None:
        return Between(base, None) if own.savepoint else None
    new = own.draft if own.end.error and own.draft else own.end.change and own.end.change.commit
    return Between(base, new) if new and new != base else None


def of_key(tree: HistoryTree, key: str, still_open: bool) -> Between | None:
    """None if it changed nothing."""
    if key in tree.isolated:
        return of_isolated(tree.isolated[key])
    for visit in with_inner([*tree.setups.values(), *tree.outermost.values()]):
        attempt = next((attempt for attempt in visit.attempts.values() if attempt.key == key), None)
        if attempt and (rollback := attempt.rollback):
            before = rollback.savepoint
            return Between(before.tree, rollback.kept, before.files) if before and rollback.kept else None
        if key == visit.key or (attempt and not attempt.rejected):
            if still_open:
                saves_inner = visit.step and visit.step.kind.saves_inner_steps
                since = visit.last.since if visit.last and saves_inner else tree.savepoint_at(key)
                return Between(since.tree, None) if since else None
            return Between(found[0].tree, found[1].tree) if (found := span(visit)) else None
    return None
