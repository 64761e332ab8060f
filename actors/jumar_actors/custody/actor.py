"""The Custody actor. It serves a Delivery with no workspace without git or a thread."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from jumar_actors.custody import facts
from jumar_actors.custody.delivery import CustodyChild, CustodyParts, workspace_id
from jumar_actors.kernel.actor import Actor
from jumar_actors.kernel.children import Handlers, ToChild
from jumar_actors.kernel.signing import Signer
from jumar_actors.storage import retirement
from jumar_actors.storage.store import Migrations, open_store, statements
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Manifest
from jumar_schemas.base import Message
from jumar_schemas.channels.coordinator_custody import InspectCustody, Preserve, Publish, RetireCustody
from jumar_schemas.channels.host_custody import (
    ChangeDiff,
    ChangedPaths,
    ChangeFiles,
    Grant,
    HostToCustody,
    SavedPaths,
    UnignoredPaths,
)
from jumar_schemas.channels.records import HistoryToCustody
from jumar_schemas.errors import Refused
from jumar_schemas.events import Emit
from jumar_schemas.workspace import Capability

MIGRATIONS: Migrations = {1: (facts.TABLE, retirement.TABLE)}


class Custody(Actor):
    def __init__(self, home: Path, signer: Signer, emit: Emit, environment: Environment | None = None) -> None:
        self._home = home
        self._signer = signer
        self._emit = emit
        self._environment = environment or Environment(())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._home / "custody.db", *statements(MIGRATIONS)) as self._store:
            self._shared = CustodyParts(self._home, self._store, self._signer, self._emit, self._environment)
            yield

    def handlers(self) -> Handlers:
        return {
            Grant: self._grant,
            InspectCustody: lambda message: self._shared.published(message.delivery),
        }

    def child_for(self, message: Message[Any]) -> ToChild:
        if isinstance(
            message, HistoryToCustody | SavedPaths | UnignoredPaths | ChangedPaths | ChangeDiff | ChangeFiles
        ):
            from jumar_actors.custody.history import CustodyHistory

            return ToChild(lambda: CustodyHistory(self._shared), message.delivery, None)
        name = ""
        if isinstance(message, HostToCustody | Preserve | Publish | RetireCustody):
            _check_manifest(message.delivery, message.manifest)
            name = workspace_id(message.manifest)
        return ToChild(lambda: CustodyChild(self._shared), message.delivery, name)

    def _grant(self, message: Grant) -> Capability | ToChild:
        if (manifest := message.manifest).workspace:
            return self.child_for(message)
        _check_manifest(message.delivery, manifest)
        retirement.refuse_if_retired(self._store, message.delivery)
        return self._shared.capability(message)


def _check_manifest(delivery: str, manifest: Manifest) -> None:
    if manifest.delivery != delivery:
        raise Refused(
            "correlation_mismatch", f"A message for {delivery} came with the Manifest of {manifest.delivery}."
        )
