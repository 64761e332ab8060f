"""The commits that hold a fork's files, and the ref that keeps them whatever becomes of its source. Blocking."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from jumar_actors.system.environment import Environment
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.activation import Manifest, Start
from jumar_schemas.errors import Refused
from jumar_schemas.wording import either
from jumar_schemas.workspace import Savepoint


def plan_start(
    home: Path,
    source: Manifest,
    savepoints: Sequence[Savepoint],
    changes: Sequence[str] = (),
    shown: Sequence[str] = (),
) -> Start:
    """`savepoints` runs from the baseline to where the fork begins. Makes only commits that no ref names.

    `changes` are the commits of isolated branches and items, which the fork may still read or merge.
    `shown` are trees that only its history needs, so one that is gone stops nothing.
    """
    repository = WorkspacePaths(home, source, Environment(())).repository
    baseline, last = savepoints[0], savepoints[-1]
    saved = list(dict.fromkeys((each.head, each.tree) for each in savepoints))
    with closing(repository):
        wanted = "".join(f"{name}\n" for names in (*saved, changes) for name in names).encode()
        if b" missing" in repository.git.run("cat-file", "--batch-check", stdin=wanted):
            raise Refused(
                "files_missing",
                f"Files that {source.delivery} had saved are gone from {repository.common_dir}, as happens when its "
                "refs are deleted. Fork from an earlier step, or start anew with: "
                + either("jumar run", "system.admit"),
            )
        objects = repository.objects
        message = f"Remaining changes of {source.delivery}"
        commits = {
            (head, tree): head if tree == objects.tree_of(head) else objects.commit(tree, [head], message)
            for head, tree in saved
        }
        # Each head descends from those before it, so only what was never committed needs a parent of its own.
        parents = [last.head, *(commit for (head, _), commit in commits.items() if commit != head)]
        parents += [parent for each in savepoints if each.merge for parent in each.merge.parents]
        parents += filter(None, [last.measured_from])
        trees = "".join(f"{tree}\n" for tree in dict.fromkeys(shown) if tree not in {each for _, each in saved})
        chain: list[str] = []
        for line in repository.git.run("cat-file", "--batch-check", stdin=trees.encode()).splitlines() if trees else ():
            if not line.endswith(b" missing"):
                chain = [objects.commit(line.split()[0].decode(), chain, f"An inner step of {source.delivery}")]
        parents += chain
        anchor = objects.commit(last.tree, [*parents, *changes], f"Inherited from {source.delivery}")
        objects.sync()
    return Start(commits[last.head, last.tree], last.head, baseline, anchor, last.merge, last.upstream)


def anchor(home: Path, manifest: Manifest) -> None:
    paths = WorkspacePaths(home, manifest, Environment(()))
    assert paths.workspace.start
    with closing(paths.repository):
        paths.repository.refs.pin(paths.saved_ref, paths.workspace.start.anchor)
