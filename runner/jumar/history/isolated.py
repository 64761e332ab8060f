"""The branches and items that have, or had, a workspace of their own. Pure."""

from collections.abc import Container, Iterator, Sequence

from jumar.history import changes
from jumar.history.tree import HistoryTree
from jumar_schemas import address
from jumar_schemas.history import IsolatedWork, Open, Timeline, Visit


def mergeable(tree: HistoryTree) -> tuple[str, ...]:
    made = (each.end.change for each in tree.isolated.values() if each.end and not each.end.error)
    return tuple(change.commit for change in made if change and change.commit != change.base)


def listed(tree: HistoryTree, timeline: Timeline, merged: Container[str]) -> Iterator[IsolatedWork]:
    attempts = (attempt.key for visit in timeline.visits for attempt in visit.attempts)
    positions = {key: position for position, key in enumerate(attempts)}
    chosen = _chosen(tree)
    asking = [visit.key for visit in timeline.visits if visit.outcome == "waiting"]
    for own in sorted(tree.isolated.values(), key=lambda each: (positions[each.parent.key], each.order)):
        end, status = own.end, timeline.status
        change = end.change if end else None
        is_asking = any(address.is_within(key, own.key) for key in asking)
        state: Open = status if not is_asking and (status == "running" or status == "interrupted") else "waiting"
        yield IsolatedWork(
            key=own.key,
            name=own.name,
            step=own.step,
            parent=own.parent.key,
            outcome=state
            if not end
            else "finished"
            if not end.error
            else "abandoned"
            if end.then == "cancelled"
            else "failed",
            error=end.error if end else None,
            worktree=None if end else own.workspace.worktree,
            base=own.workspace.first_commit,
            commit=change.commit if change else None,
            ref=change.ref if change else None,
            changed=changes.of_isolated(own) is not None,
            merged=change is not None and change.commit in merged and own.key in chosen.get(change.commit, {own.key}),
        )


def _chosen(tree: HistoryTree) -> dict[str, set[str]]:
    """By commit, the keys of those that `merge` steps named. Another may have made the same commit."""
    chosen: dict[str, set[str]] = {}
    for own in tree.isolated.values():
        change, names = own.end.change if own.end else None, {own.step, f"{own.step}/item{own.order}"}
        if change and not names.isdisjoint(tree.merged.get(change.commit, ())):
            chosen.setdefault(change.commit, set()).add(own.key)
    return chosen


def of_visits(works: Sequence[IsolatedWork], visits: Sequence[Visit]) -> list[IsolatedWork]:
    """Those that are one of these visits, or a part of one."""
    keys = {visit.key for visit in visits}
    return [each for each in works if address.place_of(each.key, keys)]
