"""The Host's calls to Custody, and its questions to the user about files that changed between runs."""

import itertools
import os
import secrets
from collections.abc import Iterable
from typing import Any

from jumar_actors.host.human_requests import HumanRequests
from jumar_actors.host.log import Log
from jumar_actors.host.parts import HostParts
from jumar_actors.kernel.tasks import committing
from jumar_actors.language import templates
from jumar_actors.language.rules import interventions
from jumar_actors.language.rules.context import reads
from jumar_actors.system.environment import Environment
from jumar_schemas import address
from jumar_schemas.activation import Manifest, Workspace
from jumar_schemas.base import R
from jumar_schemas.channels import host_custody as custody
from jumar_schemas.events import Event
from jumar_schemas.facts import Commit, FilesObserved, Intent, Rejected, Requested, SavepointSet
from jumar_schemas.reports import Error
from jumar_schemas.workspace import ANY_ATTEMPT, Capability, Change, Savepoint, Scope, TypedInto


class Worktree:
    def __init__(
        self, parts: HostParts, manifest: Manifest, log: Log, requests: HumanRequests, environment: Environment
    ) -> None:
        self._parts = parts
        self._manifest = manifest
        self._address = (manifest.delivery, manifest)
        self._log = log
        self._requests = requests
        self._environment = environment
        self.exists = manifest.workspace is not None
        self.is_in_place = bool(manifest.workspace and manifest.workspace.in_place)
        self._confirmed = not self.exists
        self._maybe_by_hand: tuple[str, ...] = ()
        """In place: what differed from the savepoint when this run took over an open attempt."""
        self._patch: tuple[Savepoint, str] | None = None
        self._without_files: dict[bool, Capability] = {}

    @property
    def savepoint(self) -> Savepoint:
        assert self._log.savepoint
        return self._log.savepoint

    @property
    def is_there(self) -> bool:
        return self._manifest.workspace is not None and os.path.isdir(self._manifest.workspace.worktree)

    @property
    def conflicts(self) -> tuple[bytes, ...]:
        """Those of an open merge."""
        savepoint = self._log.savepoint
        return savepoint.merge.conflicts if savepoint and savepoint.merge else ()

    async def grant(self, attempt: str, scope: Scope, also_writes: bool = False) -> Capability:
        if self.exists:
            return await self._call(custody.Grant(*self._address, attempt, self._log.savepoint, scope, also_writes))
        if not (granted := self._without_files.get(also_writes)):
            grant = custody.Grant(*self._address, ANY_ATTEMPT, None, (), also_writes)
            granted = self._without_files[also_writes] = await self._parts.workspaces.call(grant)
        return granted

    async def confine(self, capability: Capability, secrets: tuple[str, ...], *, locks: bool) -> Capability:
        if self._manifest.sandbox.mode == "agent":
            return capability
        return await self._call(custody.Confine(*self._address, capability, secrets, locks))

    async def drop_leavings(self, attempt: str) -> None:
        await self._call(custody.DropLeavings(*self._address, attempt, self.savepoint))

    async def look(self, scope: Scope = (), *, follows_baseline: bool = False) -> custody.Observed:
        is_mid_attempt = self._confirmed or self._log.files is None
        return await self._call(
            custody.CompareFiles(*self._address, self.savepoint, scope, is_mid_attempt, follows_baseline)
        )

    async def save(self, capability: Capability, message: str | None, **how: Any) -> custody.Saved | custody.Violation:
        reply = await self._call(custody.Save(*self._address, capability, message, **how))
        if isinstance(reply, custody.Saved):
            self._maybe_by_hand = ()
        return reply

    async def has_saved(self, attempt: str) -> bool:
        return await self._call(custody.FindSave(*self._address, attempt)) is not None

    async def restore(
        self, key: str, step: str, why: str, to: Savepoint | None = None, cause: custody.Cause = "rejected"
    ) -> str | None:
        """Roll back, once for this key, and give the ref that keeps what was undone."""
        if not (done := self._log.find(SavepointSet, key)):
            to = to or self.savepoint
            restored = await self._call(custody.Restore(*self._address, key, to, why, cause))
            self._maybe_by_hand = ()
            done = await self._log.add(SavepointSet(key, restored.savepoint or to, restored.kept, restored.rebuilt))
            if restored.kept:
                text = f"rolled back; the files are kept at {restored.kept}"
                self._parts.emit(Event("restored", self._manifest.delivery, step, text, key))
        return done.kept

    async def find_hidden(self, attempt: str) -> tuple[str, ...]:
        return await self._call(custody.FindHidden(*self._address, attempt, self.savepoint))

    async def note_installed(self, attempt: str, *, may_write: bool) -> None:
        await self._call(custody.NoteInstalled(*self._address, attempt, may_write))

    async def note_output(self, builder: custody.Builder | None, *, failed_for: str | None = None) -> None:
        await self._call(custody.NoteOutput(*self._address, self.savepoint, builder, failed_for))

    async def note_migration(self, migrates: custody.Migrates, servers: custody.Servers | None) -> None:
        await self._call(custody.NoteMigration(*self._address, self.savepoint, migrates, servers))

    async def clear_output(self, builder: custody.Builder, purpose: custody.Purpose, **how: Any) -> custody.Cleared:
        return await self._call(custody.ClearOutput(*self._address, self.savepoint, builder, purpose, **how))

    async def put_back_installed(self, attempt: str, typed_into: TypedInto, *, may_be_builds: bool) -> custody.PutBack:
        return await self._call(
            custody.PutBackInstalled(*self._address, attempt, self.savepoint, typed_into, may_be_builds)
        )

    async def salvage(self, kept: str, scope: Scope) -> str | None:
        return await self._call(custody.Salvage(*self._address, self.savepoint, kept, scope))

    async def isolate(self, key: str) -> Workspace:
        return await self._call(custody.Isolate(*self._address, key, self.savepoint))

    async def finish(self, savepoint: Savepoint, *, succeeded: bool) -> Change:
        return await self._call(custody.FinishIsolated(*self._address, savepoint, succeeded))

    async def discard(self, savepoint: Savepoint | None) -> None:
        await self._call(custody.DiscardIsolated(*self._address, savepoint))

    async def release(self) -> None:
        await self._call(custody.ReleaseIsolated(*self._address))

    async def unload(self) -> None:
        await self._call(custody.UnloadIsolated(*self._address))

    async def show(self, change: Change, field: str) -> str | list[str]:
        if field == "files":
            return list(await self._call(custody.ChangeFiles(*self._address, change)))
        return self._environment.redact(await self._call(custody.ChangeDiff(*self._address, change)))

    async def view(self, texts: Iterable[str], at: Savepoint | None = None) -> dict[str, Any]:
        """What `delivery` holds for these texts."""
        workspace, at = self._manifest.workspace, at or self._log.savepoint
        base = workspace.start.baseline if workspace and workspace.start else self._log.baseline
        view = {"id": self._manifest.delivery, "repo": "", "base": "", "head": "", "diff": "", "files": []}
        texts = list(texts)
        told = self._parts.messages.read(self._manifest.delivery) if "told" in "".join(texts) else ()
        view["told"] = [each.text for each in told if each.taken_by]
        if workspace and base and at:
            view |= {"repo": workspace.repo, "base": base.head, "head": at.head}
            if await templates.without_blocking(reads, "files", texts):
                view["files"] = list(await self._call(custody.ChangedPaths(*self._address, base, at)))
            if await templates.without_blocking(reads, "diff", texts):
                if not self._patch or self._patch[0] != at:
                    patch = await self._call(custody.Patch(*self._address, base, at))
                    self._patch = (at, self._environment.redact(patch))
                view["diff"] = self._patch[1]
        return view

    async def confirm(self, visit: str, step: str) -> None:
        """Before going on from where another run stopped, see that the files are as it left them."""
        if is_new := not self._confirmed and self._log.savepoint is None:
            key = address.at_place(self._log.place, "baseline")
            await self._log.add(SavepointSet(key, await self._call(custody.Baseline(*self._address))))
        if not self._confirmed and self.conflicts:
            await self._take_resolutions(visit)
        while not self._confirmed:
            observed, is_new = await self.look(follows_baseline=is_new), False
            if observed.ahead:
                await self._ask_if_behind(visit, step, observed.ahead)
                continue
            if observed.moved and not self._log.touched:
                await self.grant(f"{visit}/head/{secrets.token_hex(4)}", ())  # no attempt began, so the user moved it
                continue
            is_where_left = observed.files is not None and not observed.moved
            if is_where_left and self._log.files is None:
                self._maybe_by_hand = observed.changed if self.is_in_place else ()
                return  # an open attempt may have changed them, so check again when it has ended
            self._confirmed = is_where_left and observed.files == self._log.files
            if not self._confirmed:
                await self._ask_about_edits(visit, step, observed)

    async def _take_resolutions(self, visit: str) -> None:
        """A person who was asked while conflicts were open may have resolved them. Any other edit is asked about."""
        log = self._log
        waits = (each.key for each in log.each(Requested) if each.pending.kind == "wait")
        if not log.writer and any(not log.find(Commit, key) for key in waits):
            observed = await self.look((("**",),))
            asked = {path.decode(errors="backslashreplace") for path in self.conflicts}
            if not (observed.moved or observed.ahead or observed.violation) and asked.issuperset(observed.changed):
                key = f"{visit}/edits/{secrets.token_hex(4)}"
                await self._keep_edits(key, key)

    def doubt(self) -> None:
        """Have the next `confirm` look at the files."""
        self._confirmed = False

    async def confirm_again(self, visit: str, step: str) -> None:
        self.doubt()
        await self.confirm(visit, step)

    async def ask_if_gone(self, visit: str, step: str) -> None:
        if self.exists and not self.is_there:
            await self.confirm_again(visit, step)

    async def ask_before_rollback(self, rejected: Rejected, step: str, *, may_keep: bool) -> None:
        """In place, the user may have edited files while the run was stopped, and only their order removes those."""
        attempt, key = rejected.key, f"{rejected.key}/rollback"
        if not self._maybe_by_hand or self._log.find(SavepointSet, attempt) or self._requests.ordered_restart(attempt):
            return
        options = {"restart": "set them aside under a ref, and go back to the last savepoint"}
        if rejected.then == "restart" and may_keep:
            options = {"continue": f"keep them, as a commit of their own, and run {step} again on top", **options}
        recover, _ = await self._requests.order(
            key,
            step,
            known=f"{step} is about to be rolled back: {rejected.error.message.rstrip('.')}. When the run was resumed, "
            f"these files differed from the last savepoint: {interventions.listed(self._maybe_by_hand)}.",
            unknown=f"whether you changed them while the run was stopped, or {step} did.",
            options=options,
        )
        if recover == "continue":
            await self._keep_edits(key, attempt)

    async def _keep_edits(self, key: str, savepoint_key: str) -> None:
        saved = await self.save(await self.grant(key, ()), "Edits made by hand", kind="edits")
        if isinstance(saved, custody.Saved):
            await self._log.add(SavepointSet(savepoint_key, saved.savepoint))

    async def _ask_if_behind(self, visit: str, step: str, ahead: str) -> None:
        key = self._unused_key(f"{visit}/behind")
        await self._requests.order(
            key,
            step,
            known=f"the repository shows that this Delivery has already run as far as {ahead}. This home knows it "
            f"only as far as {step}, as happens when a home is restored from a backup.",
            unknown=f"what the steps from {step} on have done already, such as a deploy.",
            options={"continue": f"go on from {step}, and run those steps again"},
        )
        await self._log.add(Intent(key))
        await self.grant(key, ())  # the repository then records an attempt that this home knows

    async def _ask_about_edits(self, visit: str, step: str, observed: custody.Observed) -> None:
        log, key = self._log, self._unused_key(f"{visit}/edits/{observed.files}{observed.moved or ''}")
        recover, _ = await self._requests.order(key, step, **self._describe(step, observed))
        # Mark the order as used before carrying it out, so that it never applies to later edits.
        await log.add(Intent(key))
        if recover == "restart":
            error = Error("restarted", "it was restarted on a person's order")
            if log.writer:
                await log.once(Rejected(log.writer, error, "restart", rolls_back=True))
            await self.restore(log.writer or key, step, error.message, cause="ordered")
        elif log.writer:
            await self.grant(key, ())  # takes HEAD as it now stands
            await log.add(FilesObserved(key, None))
        else:
            await self._keep_edits(key, key)

    def _unused_key(self, start: str) -> str:
        keys = (f"{start}/{number}" for number in itertools.count(1))
        return next(key for key in keys if not self._log.find(Intent, key))

    def _describe(self, step: str, observed: custody.Observed) -> dict[str, Any]:
        assert self._manifest.workspace
        folder = self._manifest.workspace.worktree
        again = f", and run {step} again" if self._log.writer else ""
        if observed.files is None:
            return {
                "known": f"the worktree {folder} is gone. Every step that committed is safe in the repository.",
                "unknown": "what else was in it. If you moved it, move it back and resume.",
                "options": {"restart": f"make it anew from the last savepoint{again}"},
            }
        paths = interventions.listed(observed.changed)
        differing = f" These differ from the last savepoint: {paths}." if paths else ""
        if observed.moved:
            return {
                "known": f"HEAD or its branch moved after {step} began. HEAD is at {observed.moved}.{differing}",
                "unknown": f"whether you moved it, or {step} did.",
                "options": {
                    "continue": "leave HEAD and every branch where they are, and keep the files",
                    "restart": f"move HEAD and its branch back, keep those commits and files under a ref{again}",
                },
            }
        kept = f"keep them as part of {step}" if self._log.writer else "keep them, as a commit of their own"
        return {
            "known": f"files in {folder} changed while the Delivery was not running.{differing}",
            "unknown": "who changed them, and whether the changes belong to this work.",
            "options": {
                "continue": kept,
                "restart": f"set them aside under a ref, go back to the last savepoint{again}",
            },
        }

    async def _call(self, message: custody.HostToCustody[R]) -> R:
        # Never cancelled, so that git has finished by the time a stop is acknowledged.
        with committing():
            return await self._parts.workspaces.call(message)
        raise AssertionError
