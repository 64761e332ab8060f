"""The branches and items that have, or had, a workspace of their own. Pure."""

from collections.abc import Container, Iterator, Sequence

from jumar.history import changes
from jumar.history.tree import HistoryTree, IsolatedNode
from jumar_schemas import address
from jumar_schemas.history import IsolatedWork, Open, Timeline, Visit


def mergeable(tree: HistoryTree) -> tuple[str, ...]:
    made = (each.end.change for each in tree.isolated.values() if each.end and not each.end.error)
    return tuple(change.commit for change in made if change and change.commit != change.base)


def listed(tree: HistoryTree, timeline: Timeline, merged: Container[str]) -> Iterator[IsolatedWork]:
    attempts = (attempt.key for visit in timeline.visits for attempt in visit.attempts)
    positions = {key: position for position, key in enumerate(attempts)}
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
            merged=change is not None and change.commit in merged and not _lost_to_a_twin(tree, own, change.commit),
        )


def _lost_to_a_twin(tree: HistoryTree, own: IsolatedNode, commit: str) -> bool:
    """Whether a `merge` step chose another that has the same commit."""
    names = tree.merged.get(commit, set())
    twins = (
        each for each in tree.isolated.values() if each.end and each.end.change and each.end.change.commit == commit
    )
    chosen = [each for each in twins if names & {each.step, f"{each.step}/item{each.order}"}]
    return bool(chosen) and all(each is not own for each in chosen)


def of_visits(works: Sequence[IsolatedWork], visits: Sequence[Visit]) -> list[IsolatedWork]:
    """Those that are one of these visits, or a part of one."""
    keys = {visit.key for visit in visits}
    return [each for each in works if address.place_of(each.key, keys)]
