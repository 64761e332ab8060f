"""Maps a path in the user's checkout to the same path in the workspace."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Places:
    checkout: Path
    workspace: Path
    home: Path
    """Jumar's, which may lie in the checkout."""
    private: Path
    """Holds the overlays and scripts. It is deleted when the Delivery ends."""
    others: tuple[Path, ...]
    """The repository's other worktrees. The project may be installed from any of them."""
    _checkouts: dict[str | Path, Path | None] = field(default_factory=dict)
    """Every command asks about every path in its variables, and each look-up follows links."""

    def checkout_of(self, path: str | Path) -> Path | None:
        """The innermost of the user's worktrees that has this path."""
        if path not in self._checkouts:
            real, roots = f"{os.path.realpath(path)}/", (self.checkout, *self.others)
            holders = (root for root in roots if real.startswith(f"{root}".rstrip("/") + "/"))
            self._checkouts[path] = max(holders, default=None)
        return self._checkouts[path]

    def has_met_checkout(self) -> bool:
        """Whether any path that it was asked about lies in one."""
        return any(self._checkouts.copy().values())

    def moved(self, path: str | Path) -> Path | None:
        """Where this lies in the workspace. None unless it leads to the files of a checkout."""
        if not os.path.isabs(path) or not (checkout := self.checkout_of(path)) or self.is_ours(path):
            return None
        relative = Path(os.path.realpath(path)).relative_to(checkout)
        if any(_is_environment(checkout / folder) for folder in (relative, *relative.parents) if folder.parts):
            return None
        return self.workspace / relative

    def is_ours(self, path: str | Path) -> bool:
        real = Path(os.path.realpath(path))
        return real.is_relative_to(self.home) and not (
            self.checkout.is_relative_to(self.home) and real.is_relative_to(self.checkout)
        )

    def private_for(self, path: str | Path) -> Path:
        return self.private / hashlib.sha256(os.fsencode(path)).hexdigest()[:8]


def worktrees(common_dir: Path) -> tuple[Path, ...]:
    """The main worktree and the linked ones, from the files that gitrepository-layout(5) describes."""
    links = ((entry.path, read(Path(entry.path, "gitdir")).rstrip("\n")) for entry in entries(common_dir / "worktrees"))
    found = [Path(folder, link).parent for folder, link in links if link]
    if main := re.search(r"^\s*worktree = (.+)", read(common_dir / "config"), re.MULTILINE):  # as a submodule has it
        found.append(common_dir / main[1])
    elif common_dir.name == ".git":
        found.append(common_dir.parent)
    return tuple(Path(os.path.realpath(root)) for root in found)


def _is_environment(folder: Path) -> bool:
    """A virtual or conda environment holds installed packages, wherever it lies."""
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """In order. A folder that is missing or unreadable has none."""
    try:
        with os.scandir(folder) as found:
            return sorted(found, key=lambda entry: entry.name)
    except OSError:
        return []


def read(path: str | Path, limit: int = -1) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read(limit))
    except OSError:
        return ""


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Replaces the file in one move, since a step may be running the one that is there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(os.fsencode(text))
    draft.chmod(mode)
    draft.replace(path)
