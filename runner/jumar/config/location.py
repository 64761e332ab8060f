"""Where the home is. A shell's Tab needs this, so it imports nothing slow."""

import os
from pathlib import Path


def home_path(given: str | os.PathLike[str] | None = None) -> Path:
    if not (given := given or os.environ.get("JUMAR_HOME")):
        import platformdirs

        given = platformdirs.user_state_dir("jumar")
    return Path(os.path.realpath(os.path.expanduser(given)))
