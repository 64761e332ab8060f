"""The checkout, the workspace, and which path of the one stands for which of the other."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Places:
    checkout: Path
    workspace: Path
    home: Path
    """Jumar's, which may lie in the checkout."""
    private: Path
    """For what is made here. It goes when the Delivery ends."""

    def moved(self, path: str | Path) -> Path | None:
        """Where this lies in the workspace. None unless it leads to the checkout's own files."""
        if not os.path.isabs(path):
            return None
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.checkout) or self.is_ours(real):
            return None
        relative = real.relative_to(self.checkout)
        if any(_is_environment(self.checkout / folder) for folder in (relative, *relative.parents) if folder.parts):
            return None
        return self.workspace / relative

    def is_ours(self, path: str | Path) -> bool:
        real = Path(os.path.realpath(path))
        return real.is_relative_to(self.home) and not (
            self.checkout.is_relative_to(self.home) and real.is_relative_to(self.checkout)
        )

    def private_for(self, path: str | Path) -> Path:
        return self.private / hashlib.sha256(os.fsencode(path)).hexdigest()[:8]


def _is_environment(folder: Path) -> bool:
    """A virtual or conda environment holds installed packages, wherever it lies."""
    return os.path.isfile(folder / "pyvenv.cfg") or os.path.isdir(folder / "conda-meta")


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """In order. A folder that is missing or closed to us has none."""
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
    """Whole, since a step may be running the one that is there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(os.fsencode(text))
    draft.chmod(mode)
    draft.replace(path)
