"""What a client can ask without opening a home. A shell's Tab uses this, so slow imports stand in the functions."""

from pathlib import Path

from jumar.admission.peek import deliveries_like as deliveries_like
from jumar.admission.peek import steps_of as steps_of


def repository_root(folder: Path) -> Path | None:
    from jumar.admission.workspace import find_root
    from jumar_schemas.errors import Refused

    try:
        return find_root(folder)
    except Refused as refusal:
        if refusal.code != "not_a_repository":
            raise
        return None
