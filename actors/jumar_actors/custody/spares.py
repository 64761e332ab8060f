"""In place: copies of the user's small ignored files, such as `.env`, which git could not give back. Blocking."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jumar_actors.custody import ignored
from jumar_actors.custody.site import WorkspacePaths
from jumar_actors.git import disk


class Spares:
    def __init__(self, site: WorkspacePaths) -> None:
        self._site = site
        self._folder = site.private / "spares"

    def take(self, names: Iterable[bytes]) -> None:
        """Before an attempt."""
        for path, status in ignored.small_files(self._site.root, names).items():
            copy = self._folder / os.fsdecode(path)
            if not copy.exists() or copy.stat().st_ctime_ns <= status.st_ctime_ns:
                with suppress(PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError):
                    disk.copy(self._site.root / os.fsdecode(path), copy, self._site.private)

    def settle(self, *, put_back: bool) -> tuple[list[bytes], Path]:
        """After it. Gives the files that were changed or deleted, and the folder that now has them as they were."""
        site, lost = self._site, []
        copies = [file for file in self._folder.rglob("*") if file.is_file()]
        shelf = site.shelf / f"ignored-{len(list(site.shelf.glob('ignored-*'))) + 1}"
        for copy in copies:
            name = copy.relative_to(self._folder)
            file = site.root / name
            with suppress(OSError):
                if copy.stat().st_size == file.stat().st_size and copy.read_bytes() == file.read_bytes():
                    continue
            if put_back and not os.path.lexists(file) and file.resolve() == file:
                with suppress(FileExistsError, NotADirectoryError):
                    disk.copy(copy, file, site.root)
                    continue
            disk.copy(copy, shelf / name, site.home)
            copy.unlink()
            lost.append(bytes(name))
        return sorted(lost), shelf
