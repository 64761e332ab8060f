"""The Custody actor. A Delivery with no workspace is served here alone, without git or a thread."""

import os
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jumar_actors.custody import facts
from jumar_actors.custody.facts import Facts
from jumar_actors.custody.history import History
from jumar_actors.custody.listing import Listing
from jumar_actors.kernel import retirement
from jumar_actors.kernel.actor import Actor, Handlers
from jumar_actors.kernel.environment import Environment
from jumar_actors.kernel.files import remove_for_good
from jumar_actors.kernel.guest import Guest
from jumar_actors.kernel.signing import Signer
from jumar_actors.kernel.store import Migrations, open_store, statements
from jumar_actors.kernel.tasks import Locks, in_thread
from jumar_schemas.activation import Manifest
from jumar_schemas.channels.coordinator_custody import (
    InspectCustody,
    Preserve,
    Preserved,
    Publish,
    Published,
    RetireCustody,
)
from jumar_schemas.channels.host_custody import (
    Baseline,
    Diff,
    FindSave,
    Grant,
    HostToCustody,
    Observed,
    Patch,
    Restore,
    Restored,
    Salvage,
    Save,
    Saved,
    Violation,
)
from jumar_schemas.ending import Retired
from jumar_schemas.errors import Refused
from jumar_schemas.events import Emit
from jumar_schemas.reports import Publication
from jumar_schemas.workspace import Access, Authority, Capability, Savepoint

if TYPE_CHECKING:
    from jumar_actors.custody.work import Work

MIGRATIONS: Migrations = {1: (facts.TABLE, retirement.TABLE)}


class Custody(Actor):
    def __init__(
        self, home: Path, guest: Guest, signer: Signer, emit: Emit, environment: Environment | None = None
    ) -> None:
        """`environment` names the credentials to keep from git, and so from a repository's filters."""
        super().__init__()
        self._home = home
        self._guest = guest
        self._signer = signer
        self._emit = emit
        self._environment = environment or Environment(())
        self._locks = Locks()
        self._works: dict[tuple[str, str], Work] = {}

    def handlers(self) -> Handlers:
        return {
            Baseline: self._baseline,
            Grant: self._grant,
            Diff: self._diff,
            Patch: self._patch,
            Save: self._save,
            FindSave: self._find_save,
            Restore: self._restore,
            Salvage: self._salvage,
            Preserve: self._preserve,
            Publish: self._publish,
            InspectCustody: self._inspect,
            RetireCustody: self._retire,
            **History(self._home, self._store, self._environment).handlers(),
            **Listing(self._home, self._environment).handlers(),
        }

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with open_store(self._home / "custody.db", self._guest, *statements(MIGRATIONS)) as self._store:
            yield

    async def _baseline(self, message: Baseline) -> Savepoint:
        async with self._turn(message) as work:
            return await work.baseline()

    def _grant(self, message: Grant) -> Capability | Awaitable[Capability]:
        manifest = message.manifest
        if manifest.workspace:
            return self._grant_worktree(message)
        _check(message.delivery, manifest)
        retirement.refuse_if_retired(self._store, message.delivery)
        return self._signed(Authority(message.delivery, message.attempt, None, self._scratch(manifest), "none", ()))

    async def _grant_worktree(self, message: Grant) -> Capability:
        async with self._turn(message) as work:
            await work.grant(message.attempt, message.savepoint)
        assert message.manifest.workspace
        root, scope = message.manifest.workspace.worktree, message.scope
        access: Access = "write" if scope else "read"
        return self._signed(Authority(message.delivery, message.attempt, message.savepoint, root, access, scope))

    def _signed(self, authority: Authority) -> Capability:
        return Capability(authority, self._signer.sign(authority))

    async def _diff(self, message: Diff) -> Observed:
        async with self._turn(message) as work:
            return await work.diff(message)

    async def _patch(self, message: Patch) -> str:
        async with self._turn(message) as work:
            return await work.patch(message)

    async def _save(self, message: Save) -> Saved | Violation:
        authority = message.capability.authority
        if authority.delivery != message.delivery or not self._signer.verifies(authority, message.capability.signature):
            raise Refused("invalid_capability", f"Custody did not grant this capability to {message.delivery}.")
        async with self._turn(message) as work:
            return await work.save(message)

    async def _find_save(self, message: FindSave) -> Saved | None:
        async with self._locks.hold(message.delivery):  # a save may be under way
            retirement.refuse_if_retired(self._store, message.delivery)
            return Facts(self._store, message.delivery).get("saved", Saved, message.attempt)

    async def _restore(self, message: Restore) -> Restored:
        async with self._turn(message) as work:
            return await work.restore(message)

    async def _salvage(self, message: Salvage) -> str | None:
        async with self._turn(message) as work:
            return await work.salvage(message)

    def _preserve(self, message: Preserve) -> Preserved | Awaitable[Preserved]:
        _check(message.delivery, message.manifest)
        return self._preserve_worktree(message) if message.manifest.workspace else Preserved(None, None)

    async def _preserve_worktree(self, message: Preserve) -> Preserved:
        async with self._locks.hold(message.delivery):
            if preserved := Facts(self._store, message.delivery).get("preserved", Preserved):
                return preserved
            if self._published(message.delivery):  # it was given up while its repository was gone
                return Preserved(None, None)
            retirement.refuse_if_retired(self._store, message.delivery)
            return await self._work(message.manifest).preserve(message.savepoint)

    async def _publish(self, message: Publish) -> Published:
        _check(message.delivery, message.manifest)
        async with self._locks.hold(message.delivery):
            if published := self._published(message.delivery):
                return published
            retirement.refuse_if_retired(self._store, message.delivery)
            if message.manifest.workspace:
                published = await self._work(message.manifest).publish(message.success)
            else:
                published = Published(Publication("unchanged" if message.success else "withheld", None, None))
            await self._store.write(Facts(self._store, message.delivery).put("published", published))
            return published

    async def _inspect(self, message: InspectCustody) -> Published | None:
        return self._published(message.delivery)

    async def _retire(self, message: RetireCustody) -> Retired:
        manifest, delivery = message.manifest, message.delivery
        _check(delivery, manifest)

        async def remove_files() -> None:
            if manifest.workspace:
                await self._work(manifest).retire()
            else:
                await in_thread(remove_for_good, Path(self._scratch(manifest)))

        async with self._locks.hold(delivery):
            has_files = manifest.workspace or os.access(self._scratch(manifest), os.F_OK)
            deletions = [Facts(self._store, delivery).drop_all_but_the_outcome()]
            retired = await retirement.retire(
                self._store, "custody", delivery, message.authorization, deletions, remove_files if has_files else None
            )
            self._works.pop((delivery, manifest.nonce), None)
            return retired

    @asynccontextmanager
    async def _turn(self, message: HostToCustody[Any]) -> AsyncIterator["Work"]:
        _check(message.delivery, message.manifest)
        if message.manifest.workspace is None:
            raise Refused("no_workspace", f"{message.delivery} has no workspace, so it has no files in custody.")
        async with self._locks.hold(message.delivery):
            retirement.refuse_if_retired(self._store, message.delivery)
            yield self._work(message.manifest)

    def _work(self, manifest: Manifest) -> "Work":
        from jumar_actors.custody.site import Site
        from jumar_actors.custody.work import Work

        key = (manifest.delivery, manifest.nonce)
        if key not in self._works:
            self._works[key] = Work(Site(self._home, manifest, self._environment), self._store, self._emit)
        return self._works[key]

    def _published(self, delivery: str) -> Published | None:
        return Facts(self._store, delivery).get("published", Published)

    def _scratch(self, manifest: Manifest) -> str:
        return f"{self._home}/worktrees/{manifest.delivery}-{manifest.nonce[:6]}"


def _check(delivery: str, manifest: Manifest) -> None:
    if manifest.delivery != delivery:
        raise Refused(
            "correlation_mismatch", f"A message for {delivery} came with the Manifest of {manifest.delivery}."
        )
