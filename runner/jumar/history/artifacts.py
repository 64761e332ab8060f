"""Every version of every Artifact. Each run of a sub-workflow has Artifacts of its own. Pure."""

import difflib
from collections import defaultdict

from jumar.history.timeline import moment
from jumar.history.tree import HistoryTree, with_inner
from jumar_schemas.facts import Version
from jumar_schemas.history import ArtifactVersion, Timeline


def versions(timeline: Timeline, tree: HistoryTree) -> list[ArtifactVersion]:
    """Oldest first."""
    from jumar_actors.language.rules.artifacts import is_stale  # it loads Jinja, which `status` does not need

    undone = {visit.key for visit in timeline.visits if visit.undone}
    made = [
        (visit, visit.commit.frame, visit.ended, visit.commit.artifacts)
        for visit in with_inner(tree.outermost.values())
        if visit.commit and visit.commit.artifacts and visit.ended
    ]
    latest: dict[str, dict[str, Version]] = defaultdict(dict)
    for _, frame, _, own in made:
        latest[frame] |= own
    found = (
        ArtifactVersion(
            name,
            version,
            visit.key,
            visit.name,
            moment(at),
            frame,
            stale=is_stale(name, latest[frame] | {name: version}),
            undone=visit.key in undone,
        )
        for visit, frame, at, own in made
        for name, version in own.items()
    )
    return sorted(found, key=lambda each: each.at)


def compare(old: str, new: str) -> str:
    """The hunks of a unified diff."""
    before, after = (text.removesuffix("\n").split("\n") for text in (old, new))
    return "".join(f"{line}\n" for line in list(difflib.unified_diff(before, after, lineterm=""))[2:])
