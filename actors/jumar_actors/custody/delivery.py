"""Custody's child for one workspace. It handles one message at a time, so no two touch the files at once."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from jumar_actors.custody.facts import Facts
from jumar_actors.kernel.children import Child, Handlers
from jumar_actors.kernel.signing import Signer
from jumar_actors.kernel.threads import in_thread
from jumar_actors.storage import retirement
from jumar_actors.storage.files import remove_for_good
from jumar_actors.storage.store import Store
from jumar_actors.system.environment import Environment
from jumar_schemas.activation import Manifest, Workspace, environments_folder
from jumar_schemas.channels import coordinator_custody as coordinator
from jumar_schemas.channels import host_custody as host
from jumar_schemas.ending import Retired
from jumar_schemas.errors import Refused
from jumar_schemas.events import Emit
from jumar_schemas.workspace import Access, Authority, Capability, Confinement

if TYPE_CHECKING:
    from jumar_actors.custody.delivery_files import DeliveryFiles
    from jumar_actors.system.workspace_paths import WorkspacePaths


@dataclass(frozen=True)
class CustodyParts:
    """What Custody hands to each of its children."""

    home: Path
    store: Store
    signer: Signer
    emit: Emit
    environment: Environment
    """Names the credentials to keep from git, and so from a repository's filters."""

    def capability(self, grant: host.Grant) -> Capability:
        workspace = grant.manifest.workspace
        root = workspace.worktree if workspace else self.scratch(grant.manifest)
        savepoint, scope = (grant.savepoint, grant.scope) if workspace else (None, ())
        access: Access = "write" if scope else "read" if workspace else "none"
        authority = Authority(grant.delivery, grant.attempt, savepoint, root, access, scope, grant.also_writes)
        if workspace and workspace.isolation:
            authority = replace(authority, workspace=workspace.id)
        return Capability(authority, self.signer.sign(authority))

    def published(self, delivery: str) -> coordinator.Published | None:
        return Facts(self.store, delivery).get("published", coordinator.Published)

    def paths(self, manifest: Manifest) -> "WorkspacePaths":
        from jumar_actors.system.workspace_paths import WorkspacePaths

        return WorkspacePaths(self.home, manifest, self.environment)

    def scratch(self, manifest: Manifest) -> str:
        return f"{self.home}/worktrees/{manifest.delivery}-{manifest.nonce[:6]}"


def workspace_id(manifest: Manifest) -> str:
    return manifest.workspace.id if manifest.workspace else ""


class CustodyChild(Child):
    def __init__(self, shared: CustodyParts) -> None:
        self._shared = shared
        self._store = shared.store
        self._opened_for: object = None

    def handlers(self) -> Handlers:
        return {
            host.Baseline: lambda message: self._open(message).baseline(),
            host.Grant: self._grant,
            host.Confine: self._confine,
            host.DropLeavings: lambda message: self._open(message).drop_leavings(message),
            host.CompareFiles: lambda message: self._open(message).diff(message),
            host.Patch: lambda message: self._open(message).patch(message),
            host.Save: self._save,
            host.ResolveRef: lambda message: self._open(message).resolve_ref(message),
            host.MergeIn: self._save,
            host.FindHidden: lambda message: self._open(message).find_hidden(message),
            host.NoteInstalled: lambda message: self._open(message).note_installed(message),
            host.NoteOutput: lambda message: self._open(message).note_output(message),
            host.NoteMigration: lambda message: self._open(message).note_migration(message),
            host.ClearOutput: lambda message: self._open(message).clear_output(message),
            host.PutBackInstalled: lambda message: self._open(message).put_back_installed(message),
            host.FindSave: self._find_save,
            host.Restore: lambda message: self._open(message).restore(message),
            host.Salvage: lambda message: self._open(message).salvage(message),
            host.Isolate: lambda message: self._open(message).isolate(message),
            host.FinishIsolated: lambda message: self._open(message).finish(message),
            host.DiscardIsolated: self._discard,
            host.ReleaseIsolated: self._release,
            host.UnloadIsolated: self._let_go,
            coordinator.Preserve: self._preserve,
            coordinator.Publish: self._publish,
            coordinator.LetGo: self._let_go,
            coordinator.RetireCustody: self._retire,
        }

    def _let_go(self, _: object) -> None:
        self.is_kept, self._opened_for = False, None

    async def _discard(self, message: host.DiscardIsolated) -> None:
        await self._open(message).discard(message.savepoint)
        self._let_go(message)

    async def _release(self, message: host.ReleaseIsolated) -> None:
        await self._open(message).release()
        self._let_go(message)

    async def _grant(self, message: host.Grant) -> Capability:
        await self._open(message).grant(message.attempt, message.savepoint)
        return self._shared.capability(message)

    async def _confine(self, message: host.Confine) -> Capability:
        given, home = message.manifest.sandbox, str(self._shared.home)
        policy = Confinement(
            mode=given.mode,
            home=home,
            writable=given.writable,
            hidden=given.hidden,
            secrets=message.secrets,
            workspace=(environments_folder(home, message.manifest),),
        )
        authority = self._verified(message)
        if message.manifest.workspace and given.mode == "jumar":
            policy = await self._open(message).confine(policy, authority, locks=message.locks)
        authority = replace(authority, sandbox=policy)
        return Capability(authority, self._shared.signer.sign(authority))

    async def _save(self, message: host.Save | host.MergeIn) -> host.Saved | host.Violation:
        self._verified(message)
        return await self._open(message).save(message)

    def _verified(self, message: host.Save | host.MergeIn | host.Confine) -> Authority:
        authority, signature = message.capability.authority, message.capability.signature
        is_for_it = (authority.delivery, authority.workspace) == (message.delivery, workspace_id(message.manifest))
        if not is_for_it or not self._shared.signer.verifies(authority, signature):
            raise Refused("invalid_capability", f"Custody did not grant this capability to {message.delivery}.")
        return authority

    async def _find_save(self, message: host.FindSave) -> host.Saved | None:
        retirement.refuse_if_retired(self._store, message.delivery)
        return Facts(self._store, message.delivery, workspace_id(message.manifest)).get(
            "saved", host.Saved, message.attempt
        )

    async def _preserve(self, message: coordinator.Preserve) -> coordinator.Preserved:
        if preserved := Facts(self._store, message.delivery).get("preserved", coordinator.Preserved):
            return preserved
        if self._shared.published(message.delivery):  # it was cancelled while its repository was gone
            return coordinator.Preserved(None, None)
        retirement.refuse_if_retired(self._store, message.delivery)
        return await (await self._ending(message.manifest)).preserve(message.savepoint, message.success)

    async def _publish(self, message: coordinator.Publish) -> coordinator.Published:
        if published := self._shared.published(message.delivery):
            return published
        retirement.refuse_if_retired(self._store, message.delivery)
        published = await (await self._ending(message.manifest)).publish(message.success)
        await self._store.write(Facts(self._store, message.delivery).put("published", published))
        return published

    async def _retire(self, message: coordinator.RetireCustody) -> Retired:
        manifest, delivery = message.manifest, message.delivery

        async def remove_files() -> None:
            if manifest.workspace:
                await self._close_isolated(manifest)
                await (await self._ending(manifest)).retire()
            else:
                await in_thread(remove_for_good, Path(self._shared.scratch(manifest)))

        has_files = manifest.workspace or os.access(self._shared.scratch(manifest), os.F_OK)
        deletions = [Facts(self._store, delivery).drop_all_but_the_outcome()]
        retired = await retirement.retire(
            self._store, "custody", delivery, message.authorization, deletions, remove_files if has_files else None
        )
        self.is_kept = False
        return retired

    async def _close_isolated(self, manifest: Manifest) -> None:
        """Those that the Host could not close."""
        known = Facts(self._store, manifest.delivery).each("isolated", Workspace)
        for workspace in sorted(known, key=lambda each: -len(each.isolation)):
            if os.path.exists(workspace.isolated_folder):
                files = await self._ending(replace(manifest, workspace=workspace))
                if await files.has_repository():
                    await files.discard(None)
                    await files.release()

    def _open(self, message: host.HostToCustody[Any]) -> "DeliveryFiles":
        if message.manifest.workspace is None:
            raise Refused("no_workspace", f"{message.delivery} has no workspace, so it has no files in custody.")
        retirement.refuse_if_retired(self._store, message.delivery)
        return self._files(message.manifest)

    async def _ending(self, manifest: Manifest) -> "DeliveryFiles":
        """After a crash, no run has asked for the Delivery's variables."""
        own = self._shared.environment.of(manifest)
        await own.fetch_if_possible()
        return self._files(manifest)

    def _files(self, manifest: Manifest) -> "DeliveryFiles":
        from jumar_actors.custody.delivery_files import DeliveryFiles

        # A pruned Delivery's id may be used again, and a host may give git's filters new variables.
        wanted = (manifest.nonce, workspace_id(manifest), self._shared.environment.of_running(manifest.delivery).given)
        if wanted != self._opened_for:
            paths = self._shared.paths(manifest)
            self._opened, self._opened_for = DeliveryFiles(paths, self._store, self._shared.emit), wanted
            self.is_kept = True
        return self._opened
