"""Custody's answers to `diff` and `prune`. Modules that need git are imported on first use."""

from msgspec.structs import replace

from jumar_actors.custody.delivery import CustodyParts
from jumar_actors.custody.facts import BaselineRecord, Facts
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.kernel.threads import in_git_thread
from jumar_actors.storage import maintenance
from jumar_schemas.channels.coordinator_custody import Preserved
from jumar_schemas.channels.records import ReadDiff, ReadRemains, RemoveRemains
from jumar_schemas.history import Diff, Remains


class CustodyHistory(Child):
    def __init__(self, shared: CustodyParts) -> None:
        self._shared = shared

    def handlers(self) -> Handlers:
        return {
            **maintenance.handlers(self._shared.store),
            ReadDiff: self._read_diff,
            ReadRemains: self._read_remains,
            RemoveRemains: self._remove_remains,
        }

    async def _read_diff(self, message: ReadDiff) -> Diff:
        from jumar_actors.custody import diffs

        record = Facts(self._shared.store, message.delivery).get("terms", BaselineRecord)
        return await in_git_thread(
            diffs.read, self._shared.paths(message.manifest), message, record.excludes if record else b""
        )

    async def _read_remains(self, message: ReadRemains) -> Remains:
        from jumar_actors.custody import pruning

        paths = self._shared.paths(message.manifest)
        found = await in_git_thread(pruning.survey, paths, self._preserved(message.delivery))
        published = self._shared.published(message.delivery)
        remote, publication = paths.workspace.remote, published.publication if published else None
        if remote and publication and (publication.state == "published" or publication.ref == remote.seal):
            return replace(found, unmerged=None)  # the remote has it, on its branch or below its seal
        return found

    async def _remove_remains(self, message: RemoveRemains) -> None:
        from jumar_actors.custody import pruning

        if self._shared.store.row("SELECT 1 FROM retirements WHERE delivery = ? AND done", message.delivery):
            await in_git_thread(pruning.remove, self._shared.paths(message.manifest), self._preserved(message.delivery))

    def _preserved(self, delivery: str) -> Preserved | None:
        return Facts(self._shared.store, delivery).get("preserved", Preserved)
