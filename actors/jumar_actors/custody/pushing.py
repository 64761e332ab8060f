"""Publication to a remote. The Delivery's seal there decides what is reported. Blocking."""

from contextlib import suppress

from jumar_actors.git.remote import Declined, Update
from jumar_actors.git.seal import Seal, SealVerdict, as_published
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.coordinator_custody import Preserved, Published
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Publication


def check_access(paths: WorkspacePaths) -> None:
    """A remote that is down or refuses us fails here, where it is certain that nothing was sent."""
    with suppress(Declined):
        _seal(paths).check_access()


def publish(paths: WorkspacePaths, result: Preserved) -> Published:
    assert result.commit
    workspace, seal = paths.workspace, _seal(paths)
    # First, since the seal gives the remote the result even in a conflict.
    seal.remote.push_large_files(workspace.base, result.commit, workspace.publish)
    return _report(paths, seal.publish(Update(workspace.publish, workspace.publish_from, result.commit)), result)


def withhold(paths: WorkspacePaths, result: Preserved) -> Published:
    """After a push with an unknown outcome. It may still arrive, so the seal is written to block it."""
    return _report(paths, _seal(paths).write(SealVerdict("withheld")), result)


def note_end(paths: WorkspacePaths, publication: Publication) -> None:
    """Marks the id as used. A failure is ignored, since a Delivery with nothing to publish needs no right to push."""
    with suppress(Refused):
        _seal(paths).write(SealVerdict("unchanged" if publication.state == "unchanged" else "withheld"))


def _seal(paths: WorkspacePaths) -> Seal:
    assert paths.workspace.remote
    return Seal(paths.repository, paths.workspace.remote)


def _report(paths: WorkspacePaths, verdict: SealVerdict, result: Preserved) -> Published:
    remote = paths.workspace.remote
    assert remote
    if published := as_published(verdict, remote, paths.workspace.publish):
        return published
    kept = f"so nothing was published. The result is at {result.ref} in {paths.workspace.repo}"
    if verdict.state == "foreign":
        why = f"Another Delivery with this id has written {remote.seal} in {remote.url}, {kept}"
        return Published(Publication("conflict", result.ref, result.commit), why)
    revoked = f"It was ordered to go on elsewhere, {kept}" if verdict.state == "revoked" else None
    return Published(Publication("withheld", result.ref, result.commit), revoked)
