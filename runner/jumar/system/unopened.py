"""What a client can ask without opening a home. A shell's Tab uses this, so slow imports stand in the functions."""

from pathlib import Path

from jumar.admission import peek
from jumar.config.location import home_path


def deliveries_like(prefix: str) -> dict[str, str]:
    return peek.deliveries(home_path(), prefix)


def steps_of(prefix: str | None) -> dict[str, str]:
    return peek.steps(home_path(), prefix)


def repository_root(folder: Path) -> Path | None:
    from jumar.admission.workspace import find_root
    from jumar_schemas.errors import Refused

    try:
        return find_root(folder)
    except Refused as refusal:
        if refusal.code != "not_a_repository":
            raise
        return None
