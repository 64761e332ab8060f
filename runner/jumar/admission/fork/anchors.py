"""A fork's ref is made before its Manifest is stored. A note in the home finds one that a kill left in between."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from jumar.admission.records import Records
from jumar.admission.workspace import discard_workspace
from jumar_actors.kernel.threads import in_git_thread
from jumar_actors.storage.files import file_lock
from jumar_schemas.activation import Activation, Manifest

_NOTES = "anchors"


async def add_anchored(home: Path, records: Records, activation: Activation, resources: Mapping[str, bytes]) -> bool:
    """`Records.add`, once the fork's files are under a ref, so that it never depends on its source's refs."""
    from jumar.admission.fork.files import anchor

    manifest = activation.manifest
    async with file_lock(home / "locks" / _NOTES, ""):
        try:
            (home / _NOTES).mkdir(exist_ok=True)
            (home / _NOTES / f"{manifest.nonce}.json").write_bytes(msgspec.json.encode(manifest))
            await in_git_thread(anchor, home, manifest)
            return await records.add(activation, resources)
        finally:
            await _settle_notes(home, records)


async def drop_strays(home: Path, records: Records) -> None:
    if (home / _NOTES).is_dir():
        async with file_lock(home / "locks" / _NOTES, ""):
            await _settle_notes(home, records)


async def _settle_notes(home: Path, records: Records) -> None:
    """Under the lock, so no fork is between its ref and its Manifest."""
    for note in list((home / _NOTES).glob("*.json")):
        try:
            manifest = msgspec.json.decode(note.read_bytes(), type=Manifest)
        except msgspec.DecodeError:
            # It was never finished, so its ref was never begun.
            manifest = None
        if manifest and not records.has(manifest):
            await in_git_thread(discard_workspace, home, manifest)
        note.unlink()
