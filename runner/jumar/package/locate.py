"""Finds the workflow file of the package that a user names."""

import os
from pathlib import Path

from jumar_actors.language import spelling
from jumar_schemas.errors import Refused

SHIPPED = Path(__file__).parent.parent / "workflows"
FILE_NAMES = ("workflow.yaml", "workflow.yml")


def locate(package: str | os.PathLike[str]) -> Path:
    """A file, a folder that holds one, or the name of a shipped workflow. Raises `Refused`."""
    given = os.fspath(package)
    try:
        found = workflow_file(Path(given)) if given else None
    except ValueError as error:
        raise Refused("invalid_package", f"{given}: {error}") from None
    shipped = shipped_files()
    # A plain file called `fix` is a script in the repository, not a workflow.
    if given in shipped and (not found or os.path.isfile(given)):
        return shipped[given]
    if found:
        return found
    if os.path.isdir(given):
        raise Refused("unknown_package", f"{given}: this folder holds no workflow.yaml. Add one, or name the file.")
    raise Refused(
        "unknown_package",
        f"{given!r} is neither a file, a folder nor a shipped workflow. {spelling.hint(given, shipped)}",
    )


def shipped_files() -> dict[str, Path]:
    """By name."""
    return {folder.name: file for folder in sorted(SHIPPED.glob("*")) if (file := workflow_file(folder))}


def workflow_file(path: Path) -> Path | None:
    """The path itself if it is a file, or the workflow file in it. Raises `ValueError` if there are two."""
    if os.path.isfile(path):
        return path
    found = [path / name for name in FILE_NAMES if os.path.isfile(path / name)]
    if len(found) > 1:
        raise ValueError("it holds both workflow.yaml and workflow.yml. Remove one")
    return found[0] if found else None
