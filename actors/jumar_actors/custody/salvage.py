"""Leaves an agent one command that brings back what a rejected attempt had changed within its scope. Blocking.

The command needs only `sh` and `tar`. Git would apply filters, and an agent's sandbox may not let it write its index.
"""

import io
import os
import shlex
import stat
import tarfile

from jumar_actors.custody import scope
from jumar_actors.git.objects import GITLINK, TreeChange
from jumar_actors.storage.files import remove_tree
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.channels.host_custody import Salvage
from jumar_schemas.workspace import ARTIFACT_FOLDER, SALVAGE_FOLDER


def lay_out(paths: WorkspacePaths, order: Salvage, submodules: tuple[bytes, ...]) -> str | None:
    """The command; None if nothing was in scope."""
    objects = paths.store.objects
    kept = paths.store.refs.read(order.kept)
    changes = objects.changes(order.savepoint.files, objects.tree_of(kept)) if kept else []
    changes = [
        change
        for change in changes
        if not scope.violation([change.path], order.scope, submodules)
        and not (change.new and change.new.mode == GITLINK)
    ]
    if not changes or not paths.has_worktree():
        return None
    own, folder = paths.root / ARTIFACT_FOLDER, paths.root / SALVAGE_FOLDER
    if own.is_symlink() or own.is_file():
        own.unlink()
    remove_tree(folder)
    folder.mkdir(parents=True)
    (folder / ".gitignore").write_text("*\n")
    with tarfile.open(folder / "files.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        for change in changes:
            _add(archive, paths, change)
    lines = [
        "set -e",
        f"cd {shlex.quote(str(paths.root))}",
        *(f"rm -rf -- {shlex.quote(os.fsdecode(change.path))}" for change in changes),
        f"tar -xmf {SALVAGE_FOLDER}/files.tar",
        f"echo {shlex.quote(f'Brought back: {scope.listing([change.path for change in changes])}')}",
    ]
    (folder / "restore.sh").write_bytes(os.fsencode("\n".join(lines) + "\n"))
    return shlex.join(["sh", str(folder / "restore.sh")])


def _add(archive: tarfile.TarFile, paths: WorkspacePaths, change: TreeChange) -> None:
    if change.new is None:
        return
    content, member = paths.store.objects.content(change.new.id), tarfile.TarInfo(os.fsdecode(change.path))
    member.uid, member.gid, member.mode = os.getuid(), os.getgid(), stat.S_IMODE(change.new.mode)
    if stat.S_ISLNK(change.new.mode):
        member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(content)
    else:
        member.size = len(content)
    archive.addfile(member, io.BytesIO(content))
