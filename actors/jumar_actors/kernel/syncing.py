"""Forces one file or folder to disk. Blocking."""

import os
from pathlib import Path


def sync_path(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
