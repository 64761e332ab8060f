"""Refs that keep what is about to be undone. They outlive retirement. Blocking."""

from collections.abc import Sequence

from jumar_actors.custody.site import Site
from jumar_actors.git.raw import Scan


class Kept:
    """A commit on top of `head`. A later round, or a second try after a crash, adds to what the same key kept."""

    def __init__(self, site: Site, key: str, why: str, head: str) -> None:
        self._repository = site.repository
        self._why = why
        self._head = head
        self.name = site.kept_ref(key)

    @property
    def ref(self) -> str | None:
        """None while nothing is kept."""
        return self.name if self._repository.refs.read(self.name) else None

    def add_files(self, scan: Scan) -> None:
        objects, refs = self._repository.objects, self._repository.refs
        tree = scan.tree
        if earlier := refs.read(self.name):
            tree = objects.overlay(objects.tree_of(earlier), {change.path: change.new for change in scan.changes})
        if not earlier or tree != objects.tree_of(earlier):
            objects.will_need(objects.tree_of(self._head), tree)
            refs.pin(self.name, objects.commit(tree, [earlier or self._head], self._why))

    def add_commits(self, commits: Sequence[str]) -> None:
        """They become further parents."""
        objects, refs = self._repository.objects, self._repository.refs
        earlier = refs.read(self.name)
        if new := [commit for commit in commits if not (earlier and self._repository.contains(earlier, commit))]:
            objects.will_need_history(new, self._head)
            tree = objects.tree_of(earlier or new[0])
            refs.pin(self.name, objects.commit(tree, [earlier or self._head, *new], self._why))
