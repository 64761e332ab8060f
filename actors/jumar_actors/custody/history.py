"""Custody's answers that wait for no other work: to `diff` and `prune`, and to the Host's questions about paths."""

import os
from contextlib import closing

import pathspec
from msgspec.structs import replace

from jumar_actors.custody import diffs
from jumar_actors.custody.delivery import CustodyParts, workspace_id
from jumar_actors.custody.facts import BaselineRecord, Facts
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.kernel.threads import in_git_thread
from jumar_actors.storage import maintenance
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.coordinator_custody import Preserved
from jumar_schemas.channels.host_custody import ChangeDiff, ChangedPaths, ChangeFiles, SavedPaths, UnignoredPaths
from jumar_schemas.channels.records import FindMerged, ReadDiff, ReadRemains, RemoveRemains
from jumar_schemas.history import Diff, Remains


class CustodyHistory(Child):
    def __init__(self, shared: CustodyParts) -> None:
        self._shared = shared

    def handlers(self) -> Handlers:
        return {
            **maintenance.handlers(self._shared.store),
            ReadDiff: self._read_diff,
            FindMerged: lambda message: in_git_thread(self._merged, message),
            ReadRemains: self._read_remains,
            RemoveRemains: self._remove_remains,
            SavedPaths: lambda message: in_git_thread(self._saved, message),
            UnignoredPaths: lambda message: in_git_thread(self._unignored, message),
            ChangedPaths: lambda message: in_git_thread(
                self._changed, message.manifest, message.new.measured_from or message.old.tree, message.new.tree
            ),
            ChangeFiles: lambda m: in_git_thread(self._changed, m.manifest, m.change.base, m.change.commit),
            ChangeDiff: lambda message: in_git_thread(self._patch, message),
        }

    def _patch(self, message: ChangeDiff) -> str:
        from jumar_actors.custody import outcome  # it is slow to import, as `pruning` is, and `status` needs neither

        return outcome.patch(self._paths(message.manifest), message.change.base, message.change.commit)

    async def _read_diff(self, message: ReadDiff) -> Diff:
        record = Facts(self._shared.store, message.delivery, workspace_id(message.manifest)).get(
            "terms", BaselineRecord
        )
        own = self._shared.environment.of(message.manifest)
        await own.fetch_if_possible()
        diff = await in_git_thread(
            diffs.read, self._where_commits_are(message.manifest), message, record.excludes if record else b""
        )
        # Saved files hold no secret, and their patch must apply. Those of an open attempt are not checked yet.
        return diff if message.new else await in_git_thread(diffs.blanked, diff, own)

    def _where_commits_are(self, manifest: Manifest) -> WorkspacePaths:
        """An isolated workspace that is gone has handed them to the one around it."""
        while (paths := self._shared.paths(manifest)).held and not paths.held[-1].common_dir.exists():
            manifest = replace(manifest, workspace=replace(paths.workspace, isolation=paths.workspace.isolation[:-1]))
        return paths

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

    def _merged(self, message: FindMerged) -> frozenset[str]:
        repository = self._shared.paths(message.manifest).repository
        if not repository.exists():
            return frozenset()
        with closing(repository):
            known = frozenset(filter(repository.objects.has, message.commits))  # the others are still held back
        asked = "".join(f"{line}\n" for line in (*known, *(f"^{head}" for head in message.heads))).encode()
        code, others, _ = repository.git.finish(("rev-list", "--stdin"), asked)
        return frozenset() if code else known.difference(others.decode().split())

    def _saved(self, message: SavedPaths) -> tuple[str, ...]:
        git = self._paths(message.manifest).store.git
        return tuple(
            os.fsdecode(git.run("ls-tree", "-r", "-z", "--name-only", message.savepoint.files)).split("\0")[:-1]
        )

    def _unignored(self, message: UnignoredPaths) -> tuple[str, ...]:
        paths = self._paths(message.manifest)
        scratch = pathspec.GitIgnoreSpec.from_lines([*paths.workspace.scratch, "__pycache__/"], backend="simple")
        # The dot keeps a name that starts with a colon from being read as a pathspec's magic.
        asked = b"".join(b"./" + os.fsencode(path) + b"\0" for path in message.paths)
        git = paths.looking_git()
        _, output, _ = git.finish(("check-ignore", "--no-index", "-z", "--stdin"), asked)
        ignored = set(os.fsdecode(output).split("\0"))
        return tuple(path for path in message.paths if f"./{path}" not in ignored and not scratch.match_file(path))

    def _changed(self, manifest: Manifest, old: str, new: str) -> tuple[str, ...]:
        git = self._paths(manifest).repository.git
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        output = git.run("diff-tree", *options, old, new)
        return tuple(output.decode(errors="backslashreplace").split("\0")[:-1])

    def _paths(self, manifest: Manifest) -> WorkspacePaths:
        paths = self._shared.paths(manifest)
        paths.require_repository()
        return paths

    def _preserved(self, delivery: str) -> Preserved | None:
        return Facts(self._shared.store, delivery).get("preserved", Preserved)
