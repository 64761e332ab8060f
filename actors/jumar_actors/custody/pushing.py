"""Publication to a remote. What is reported is what the Delivery's seal there says. Blocking."""

import shlex
from contextlib import suppress

from jumar_actors.custody.site import WorkspacePaths
from jumar_actors.git.remote import Declined, Update
from jumar_actors.git.seal import Seal, SealVerdict
from jumar_schemas.channels.coordinator_custody import Preserved, Published
from jumar_schemas.errors import Refused
from jumar_schemas.reports import Publication
from jumar_schemas.workspace import Remote


def check_access(site: WorkspacePaths) -> None:
    """A remote that is down or shut to us fails here, where it is certain that nothing was sent."""
    with suppress(Declined):
        _seal(site).check_access()


def publish(site: WorkspacePaths, result: Preserved) -> Published:
    assert result.commit
    workspace, seal = site.workspace, _seal(site)
    # First, since the seal gives the remote the result even in a conflict.
    seal.remote.push_large_files(workspace.base, result.commit, workspace.publish)
    return _told(site, seal.publish(Update(workspace.publish, workspace.publish_from, result.commit)), result)


def withhold(site: WorkspacePaths, result: Preserved) -> Published:
    """After a push whose end is unknown. It may be on its way still, so looking would not be enough."""
    return _told(site, _seal(site).write(SealVerdict("withheld")), result)


def note_end(site: WorkspacePaths, publication: Publication) -> None:
    """So that the id is known there to be used. A Delivery with nothing to publish needs no right to push."""
    with suppress(Refused):
        _seal(site).write(SealVerdict("unchanged" if publication.state == "unchanged" else "withheld"))


def as_published(verdict: SealVerdict, remote: Remote, branch: str) -> Published | None:
    """For a verdict with which the remote got the result."""
    if verdict.state == "published":
        return Published(Publication("published", branch, verdict.commit))
    if verdict.state != "conflict":
        return None
    command = f"{shlex.join(['git', 'fetch', remote.url, remote.seal])} && git merge {verdict.commit}"
    why = f"{verdict.cause}, so nothing was published. Bring the result in with: {command}"
    return Published(Publication("conflict", remote.seal, verdict.commit), why)


def _seal(site: WorkspacePaths) -> Seal:
    assert site.workspace.remote
    return Seal(site.repository, site.workspace.remote)


def _told(site: WorkspacePaths, verdict: SealVerdict, result: Preserved) -> Published:
    remote = site.workspace.remote
    assert remote
    if published := as_published(verdict, remote, site.workspace.publish):
        return published
    kept = f"so nothing was published. The result is at {result.ref} in {site.workspace.repo}"
    if verdict.state == "foreign":
        why = f"Another Delivery with this id has written {remote.seal} in {remote.url}, {kept}"
        return Published(Publication("conflict", result.ref, result.commit), why)
    revoked = f"It was ordered to go on elsewhere, {kept}" if verdict.state == "revoked" else None
    return Published(Publication("withheld", result.ref, result.commit), revoked)
