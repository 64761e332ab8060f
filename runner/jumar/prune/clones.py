"""Deletes a worker's copies of the remotes that it no longer works on."""

import time
from contextlib import suppress
from pathlib import Path

from jumar.admission.deletion import Deletion
from jumar_actors.kernel.threads import in_thread
from jumar_actors.storage.files import remove_tree
from jumar_actors.system.workspace_paths import CLONES

GRACE = 24 * 3600.0
"""Seconds after a fetch in which the Delivery that it was for may not have been admitted yet."""


async def drop_unused(home: Path, deletion: Deletion) -> None:
    for folder in list((home / CLONES).glob("*")):
        with suppress(OSError):
            if not deletion.is_named(folder.name) and folder.stat().st_mtime < time.time() - GRACE:
                # Renamed first, so that a clone which exists is complete.
                await in_thread(remove_tree, folder.rename(folder.with_name(f".{folder.name}.pruned")))
