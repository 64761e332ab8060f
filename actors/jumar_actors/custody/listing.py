"""Answers the Host's questions about paths."""

import os
from typing import TYPE_CHECKING

from jumar_actors.custody.delivery import CustodyParts
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.kernel.threads import in_git_thread
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.host_custody import ChangedPaths, SavedPaths, UnignoredPaths

if TYPE_CHECKING:
    from jumar_actors.system.workspace_paths import WorkspacePaths


class Listing(Child):
    def __init__(self, shared: CustodyParts) -> None:
        self._shared = shared

    def handlers(self) -> Handlers:
        return {
            SavedPaths: lambda message: in_git_thread(self._saved, message),
            UnignoredPaths: lambda message: in_git_thread(self._unignored, message),
            ChangedPaths: lambda message: in_git_thread(self._changed, message),
        }

    def _saved(self, message: SavedPaths) -> tuple[str, ...]:
        git = self._paths(message.manifest).store.git
        return tuple(
            os.fsdecode(git.run("ls-tree", "-r", "-z", "--name-only", message.savepoint.files)).split("\0")[:-1]
        )

    def _unignored(self, message: UnignoredPaths) -> tuple[str, ...]:
        import pathspec

        paths = self._paths(message.manifest)
        scratch = pathspec.GitIgnoreSpec.from_lines([*paths.workspace.scratch, "__pycache__/"], backend="simple")
        # The dot keeps a name that starts with a colon from being read as a pathspec's magic.
        asked = b"".join(b"./" + os.fsencode(path) + b"\0" for path in message.paths)
        git = paths.looking_git()
        _, output, _ = git.finish(("check-ignore", "--no-index", "-z", "--stdin"), asked)
        ignored = set(os.fsdecode(output).split("\0"))
        return tuple(path for path in message.paths if f"./{path}" not in ignored and not scratch.match_file(path))

    def _changed(self, message: ChangedPaths) -> tuple[str, ...]:
        git = self._paths(message.manifest).repository.git
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        output = git.run("diff-tree", *options, message.old.tree, message.new.tree)
        return tuple(output.decode(errors="backslashreplace").split("\0")[:-1])

    def _paths(self, manifest: Manifest) -> "WorkspacePaths":
        paths = self._shared.paths(manifest)
        paths.require_repository()
        return paths
