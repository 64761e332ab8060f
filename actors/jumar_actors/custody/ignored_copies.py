"""In place: copies of the user's small ignored files and inner repositories, which git cannot restore. Blocking."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from jumar_actors.custody import ignored
from jumar_actors.git import disk
from jumar_actors.storage.files import remove_tree
from jumar_actors.system.workspace_paths import WorkspacePaths


class IgnoredCopies:
    def __init__(self, paths: WorkspacePaths) -> None:
        self._paths = paths
        self._folder = paths.private / "spares"
        self._repositories = paths.private / "repositories"

    def take(self, names: Collection[bytes]) -> None:
        """Before an attempt."""
        for path, status in ignored.small_files(self._paths.root, names).items():
            copy = self._folder / os.fsdecode(path)
            if not copy.exists() or copy.stat().st_ctime_ns <= status.st_ctime_ns:
                with suppress(PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError):
                    disk.copy(self._paths.root / os.fsdecode(path), copy, self._paths.private)
        for name in (os.fsdecode(name + b".git" * name.endswith(b"/")) for name in names):
            if name.endswith("/.git") and (self._paths.root / name / "HEAD").exists():
                remove_tree(self._repositories / name)
                with suppress(shutil.Error):  # on another file system, this leaves only folders
                    shutil.copytree(self._paths.root / name, self._repositories / name, True, copy_function=os.link)

    def settle(self, *, put_back: bool) -> tuple[list[bytes], Path]:
        """After an attempt. Gives the files that were changed or deleted, and the folder with their old content."""
        paths, lost = self._paths, []
        copies = [
            file for file in self._folder.rglob("*") if file.is_file() and not file.name.startswith(disk.DRAFT_PREFIX)
        ]
        kept_folder = paths.kept_folder / f"ignored-{len(list(paths.kept_folder.glob('ignored-*'))) + 1}"
        for copy in copies:
            name = copy.relative_to(self._folder)
            file = paths.root / name
            with suppress(OSError):
                if copy.stat().st_size == file.stat().st_size and copy.read_bytes() == file.read_bytes():
                    continue
            if put_back and not os.path.lexists(file) and file.resolve() == file:
                with suppress(FileExistsError, NotADirectoryError):
                    self._put_back(copy, file)
                    continue
            disk.copy(copy, kept_folder / name, paths.home)
            copy.unlink()
            lost.append(bytes(name))
        for copy in list(self._repositories.rglob(".git")):
            if not os.path.lexists(place := paths.root / (name := copy.relative_to(self._repositories))):
                is_whole = (copy / "HEAD").exists()
                if not (put_back and is_whole and place.resolve() == place):
                    place = kept_folder / name
                    lost.append(bytes(name) + (b"" if is_whole else b" (no copy)"))
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(copy, place)
        return sorted(lost), kept_folder

    def _put_back(self, copy: Path, file: Path) -> None:
        """By way of the git directory: a draft that a kill left in the worktree would be committed as a new file."""
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._paths.git_dir / "jumar-draft"
        draft.unlink(missing_ok=True)
        disk.sync([Path(shutil.copy2(copy, draft))])
        shutil.move(draft, file)
        disk.sync([draft.parent, *disk.with_folders([file], self._paths.root)])
