"""What a retired Delivery has left in its repository and in the home, and its removal. Blocking.

Only refs below refs/jumar/ are ever named here, so a branch is never touched.
"""

import os
from contextlib import closing
from pathlib import Path

from jumar_actors.custody.site import Site
from jumar_actors.kernel.files import remove_for_good
from jumar_actors.kernel.upkeep import size_of
from jumar_schemas.channels.coordinator_custody import Preserved
from jumar_schemas.history import Remains


def survey(site: Site, preserved: Preserved | None) -> Remains:
    folders = _folders(site)
    is_there = site.repository.exists()
    refs = _refs(site, preserved) if is_there else []
    result = preserved.commit if preserved and preserved.ref in refs else None
    return Remains(
        refs=tuple(refs),
        folders=tuple(map(str, folders)),
        size=sum(map(size_of, folders)),
        unmerged=result if result and _is_unmerged(site, result) else None,
        worktree=str(site.root) if site.root in folders else None,
        missing_repo=None if is_there else site.workspace.repo,
    )


def remove(site: Site, preserved: Preserved | None) -> None:
    """It can be cut short anywhere and run again."""
    with closing(site.repository) as repository:
        if repository.exists():
            if refs := _refs(site, preserved):
                orders = "".join(f"delete {ref}\n" for ref in refs).encode()
                repository.git.run("update-ref", "--no-deref", "--stdin", stdin=orders)
                repository.refs.sync(refs[0])
            if not site.workspace.in_place and os.path.lexists(site.git_dir):
                site.remove_worktree()
    for folder in _folders(site):
        remove_for_good(folder)


def _folders(site: Site) -> list[Path]:
    """A person's own worktree is never among them."""
    folders = [site.shelf, site.private, *([] if site.workspace.in_place else [site.root])]
    return [folder for folder in folders if os.path.lexists(folder)]


def _refs(site: Site, preserved: Preserved | None) -> list[str]:
    """Another home may have a Delivery with the same id, whose refs lie beside these."""
    found = site.repository.git.line("for-each-ref", "--format=%(refname)", f"{site.refs}/").split()
    named = (site.savepoints_ref, site.saved_ref, preserved and preserved.ref)
    return [ref for ref in found if ref in named or ref.startswith(site.kept_refs)]


def _is_unmerged(site: Site, commit: str) -> bool:
    if commit == site.workspace.base:
        return False
    elsewhere = ("--not", "--branches", "--tags", "--remotes")
    return bool(site.repository.git.line("rev-list", "--max-count=1", commit, *elsewhere))
