"""One workspace of a Delivery: facts are read, git does its work in a thread, and then facts are written."""

import os
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from jumar_actors.custody import (
    confinement,
    isolation,
    new_packages,
    outcome,
    pushing,
    salvage,
    sandboxed_filters,
    stale_output,
)
from jumar_actors.custody.facts import BaselineRecord, Facts, HiddenSources, OutputRecord, ToPreserve
from jumar_actors.custody.heads import HeadsBefore
from jumar_actors.custody.ignored_edits import IgnoredEdits
from jumar_actors.custody.merge_ops import MergeOps
from jumar_actors.custody.merging import Merging
from jumar_actors.custody.savepoints import Savepoints
from jumar_actors.git.remote import Declined
from jumar_actors.kernel.threads import Threads, in_checkout_thread, in_git_thread, in_seal_thread, in_thread
from jumar_actors.storage.files import remove_for_good
from jumar_actors.storage.store import Statement, Store
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.activation import Workspace
from jumar_schemas.channels import host_custody as host
from jumar_schemas.channels.coordinator_custody import Preserved, Published
from jumar_schemas.errors import Refused, Uncertain, io_refusal
from jumar_schemas.events import Emit, Event
from jumar_schemas.reports import Publication
from jumar_schemas.wording import how_to
from jumar_schemas.workspace import Authority, Change, Confinement, Savepoint

T = TypeVar("T")


class DeliveryFiles:
    """One call at a time. No fact is cached, since another process may have run the Delivery meanwhile."""

    def __init__(self, paths: WorkspacePaths, store: Store, emit: Emit) -> None:
        self._paths = paths
        self._store = store
        self._emit = emit
        self._facts = Facts(store, paths.delivery, paths.workspace.id)
        self._ops = MergeOps(paths)
        self._savepoints = Savepoints(paths)
        self._edits = IgnoredEdits(self._ops)
        self._output = stale_output.StaleOutput(self._ops, self._edits.output)
        self._unwritten: list[Statement] = []
        self._new_baseline: Savepoint | None = None
        """If the latest `baseline` made it."""
        self._is_up_to_date = False
        """The repository is known to record no attempt that this home lacks."""

    async def baseline(self) -> Savepoint:
        record, self._new_baseline = self._facts.get("terms", BaselineRecord), None
        if record is None:
            threads = in_git_thread if self._paths.has_worktree() else in_checkout_thread
            record, output = await self._git(self._take_baseline, threads)
            await self._write(self._facts.put("terms", record), self._made(record.baseline), *self._noted(None, output))
            self._new_baseline = record.baseline
        return record.baseline

    def _take_baseline(self) -> tuple[BaselineRecord, OutputRecord | None]:
        """In place the build output is the user's, so no record is kept of it, and none is ever removed."""
        self._ops.record = record = self._ops.baseline()
        return record, self._output.first(record.baseline) if self._paths.own else None

    async def grant(self, attempt: str, savepoint: Savepoint | None) -> None:
        self._known(savepoint)
        is_new, record = not self._facts.get("granted", bool, attempt), self._facts.get("terms", BaselineRecord)
        has_heads_to_note = not self._paths.own or bool(record and record.submodules)
        if is_new and has_heads_to_note:
            await self._git(lambda: self._ops.begin(attempt))
            await self._write(self._facts.put("granted", True, attempt))
        elif is_new:
            await self._store.write(self._facts.put("granted", True, attempt))

        def begin() -> None:
            if not has_heads_to_note:
                self._ops.begin(attempt)  # it leaves nothing to store, and can be done twice
            self._savepoints.note_attempt(attempt)

        await self._git(begin)

    async def confine(self, policy: Confinement, authority: Authority, *, locks: bool) -> Confinement:
        def complete() -> Confinement:
            sandboxed_filters.note(self._paths)
            return confinement.completed(policy, self._paths, authority, locks=locks)

        return await self._git(complete)

    async def drop_leavings(self, order: host.DropLeavings) -> None:
        savepoint = self._known(order.savepoint)
        await self._git(lambda: self._ops.drop_leavings(order.attempt, savepoint))

    async def diff(self, order: host.CompareFiles) -> host.Observed:
        savepoint = self._known(order.savepoint)
        if order.follows_baseline and savepoint == self._new_baseline:
            observed = host.Observed(savepoint.files)
        else:
            observed = await self._git(lambda: self._ops.diff(savepoint, order.scope, order.is_mid_attempt))
            await self._write()
        if self._is_up_to_date:
            return observed
        last = await self._git(self._savepoints.last_attempt)
        self._is_up_to_date = not last or bool(self._facts.get("granted", bool, last))
        return observed if self._is_up_to_date else replace(observed, ahead=last)

    async def find_hidden(self, order: host.FindHidden) -> tuple[str, ...]:
        savepoint = self._known(order.savepoint)
        untold = await self._git(lambda: self._ops.find_hidden(order.attempt, savepoint))
        await self._write()
        return untold

    async def note_installed(self, order: host.NoteInstalled) -> None:
        output = self._facts.get("output", OutputRecord) if order.may_write else None

        def note() -> OutputRecord | None:
            new_packages.note(self._paths, self._ops.exempt)
            self._edits.note(order.attempt)
            return output and self._output.held.before_agent(output, order.attempt)

        threads = in_checkout_thread if self._facts.get("exempt", frozenset[bytes]) else in_git_thread
        await self._write(*self._noted(output, await self._git(note, threads)))

    async def note_output(self, order: host.NoteOutput) -> None:
        self._known(order.savepoint)
        if (output := self._facts.get("output", OutputRecord)) and (order.builder or self._has_output(output)):
            after = await self._git(lambda: self._output.note(output, order), in_checkout_thread)
            await self._write(*self._noted(output, after))

    async def note_migration(self, order: host.NoteMigration) -> None:
        self._known(order.savepoint)
        if output := self._facts.get("output", OutputRecord):
            await self._write(*self._noted(output, await self._git(lambda: self._output.migrated(output, order))))

    async def clear_output(self, order: host.ClearOutput) -> host.Cleared:
        if not (
            (output := self._facts.get("output", OutputRecord)) and (order.follows_agent or self._has_output(output))
        ):
            return host.Cleared()
        self._known(order.savepoint)
        after, cleared = await self._git(lambda: self._output.clear(output, order), in_checkout_thread)
        await self._write(*self._noted(output, after))
        return cleared

    def _has_output(self, output: OutputRecord) -> bool:
        return stale_output.is_needed(output, self._facts.get("exempt", frozenset[bytes]) or ())

    def _noted(self, before: OutputRecord | None, after: OutputRecord | None) -> list[Statement]:
        return [self._facts.put("output", after)] if after != before else []

    async def put_back_installed(self, order: host.PutBackInstalled) -> host.PutBack:
        self._known(order.savepoint)
        has_ignored = bool(self._facts.get("exempt", frozenset[bytes]))
        if not (has_ignored or order.typed_into):
            return host.PutBack()
        return await self._git(
            lambda: self._edits.put_back(order), in_checkout_thread if has_ignored else in_git_thread
        )

    async def _put_back_all_installed(self) -> None:
        if self._edits.installed.open_marks():
            await self._git(self._edits.put_back_packages, in_checkout_thread)

    async def patch(self, order: host.Patch) -> str:
        start = self._paths.workspace.start
        old = start.baseline if start and order.old == start.baseline else self._known(order.old)
        new = self._known(order.new)
        if (since := new.measured_from or old.tree) == new.tree:
            return ""
        return await self._git(lambda: outcome.patch(self._paths, since, new.tree))

    async def resolve_ref(self, order: host.ResolveRef) -> host.MergeSource | host.Violation:
        head = self._known(order.savepoint).head
        if not (source := self._facts.get("ref", host.MergeSource, order.key)):
            commit, why = await self._git(lambda: Merging(self._paths).resolve(order.ref, head))
            if not commit:
                return host.Violation(why, "invalid_selection")
            source = host.MergeSource(commit[:12] if order.ref == commit else order.ref, commit)
            await self._write(self._facts.put("ref", source, order.key))
        return source

    async def save(self, order: host.Save | host.MergeIn) -> host.Saved | host.Violation:
        authority = order.capability.authority
        savepoint = self._known(authority.savepoint)
        if saved := self._facts.get("saved", host.Saved, authority.attempt):
            return saved
        await self._put_back_all_installed()
        output = after = None
        if isinstance(order, host.MergeIn):
            reply = await self._git(lambda: self._ops.merge_in(order, savepoint), in_checkout_thread)
        else:
            output = self._facts.get("output", OutputRecord) if order.builder else None
            reply, after = await self._git(lambda: self._save(order, savepoint, output))
        if isinstance(reply, host.Saved):
            self._edits.output.forget()
            made = [self._made(reply.savepoint)] if reply.savepoint != savepoint else []
            await self._write(*made, self._facts.put("saved", reply, authority.attempt), *self._noted(output, after))
            sandboxed_filters.forget(self._paths)
            new_packages.forget(self._paths)
        return reply

    def _save(
        self, order: host.Save, savepoint: Savepoint, output: OutputRecord | None
    ) -> tuple[host.Saved | host.Violation, OutputRecord | None]:
        output = output and self._output.held.put_back(output, savepoint, is_rollback=False)
        reply = self._ops.save(order, savepoint)
        if output and order.builder and isinstance(reply, host.Saved):
            output = self._output.saved(output, order.builder, reply.savepoint)
        return reply, output

    async def restore(self, order: host.Restore) -> host.Restored:
        self._known(order.savepoint)
        if restored := self._facts.get("restored", host.Restored, order.key):
            return restored
        try:
            await self._put_back_all_installed()
            threads = in_git_thread if self._paths.has_worktree() else in_checkout_thread
            output = self._facts.get("output", OutputRecord)
            restored, after = await self._git(lambda: self._restore(order, output), threads)
            self._edits.output.forget()
            made = [self._made(restored.savepoint)] if restored.savepoint else []
            await self._write(*made, self._facts.put("restored", restored, order.key), *self._noted(output, after))
            sandboxed_filters.forget(self._paths)
        except Refused as error:
            why = f"The files in {self._paths.root} may be only partly rolled back. {error}"
            raise Uncertain("restore_uncertain", why) from error
        return restored

    def _restore(self, order: host.Restore, output: OutputRecord | None) -> tuple[host.Restored, OutputRecord | None]:
        output = output and self._output.held.put_back(output, order.savepoint, is_rollback=True)
        restored = self._ops.restore(order)
        return restored, output and self._output.held.rolled_back(output, order, had_changes=bool(restored.kept))

    async def salvage(self, order: host.Salvage) -> str | None:
        self._known(order.savepoint)
        record = self._facts.get("terms", BaselineRecord)
        return await self._git(lambda: salvage.lay_out(self._paths, order, record.submodules if record else ()))

    async def isolate(self, order: host.Isolate) -> Workspace:
        savepoint = self._known(order.savepoint)
        if not (base := self._facts.get("base", str, savepoint.id)):
            base = await self._git(lambda: isolation.base_commit(self._paths, savepoint))
            await self._write(self._facts.put("base", base, savepoint.id))
        workspace = isolation.planned(self._paths, order.key, base, await self.baseline(), savepoint.measured_from)
        await self._store.write(Facts(self._store, order.delivery).put("isolated", workspace, workspace.id))
        return workspace

    async def finish(self, order: host.FinishIsolated) -> Change:
        savepoint = self._known(order.savepoint)
        return await self._git(lambda: isolation.finish(self._paths, savepoint, succeeded=order.succeeded))

    async def discard(self, savepoint: Savepoint | None) -> None:
        if self._paths.has_worktree():
            await self._git(lambda: isolation.keep_leftovers(self._ops, savepoint))
        await in_checkout_thread(isolation.remove_all_but_commits, self._paths)

    async def release(self) -> None:
        await in_git_thread(isolation.release, self._paths)

    async def preserve(self, savepoint: Savepoint | None, success: bool) -> Preserved:
        if savepoint:
            self._known(savepoint)
        ending = self._facts.put("ending", ToPreserve(savepoint))
        if not await self.has_repository():
            await self._store.write(ending)  # so that it can still be preserved if the repository comes back
            return Preserved(None, None)
        preserved = await self._git(lambda: outcome.preserve(self._ops, savepoint, success))
        await self._write(ending, self._facts.put("preserved", preserved))
        return preserved

    async def publish(self, success: bool) -> Published:
        ending = self._facts.get("ending", ToPreserve)
        if ending is None:
            raise Refused(
                "not_preserved", f"The result of {self._paths.delivery} must be preserved before it is published."
            )
        result = self._facts.get("preserved", Preserved) or await self.preserve(ending.savepoint, success)
        first = self._paths.workspace.start or self._facts.get("terms", BaselineRecord)
        if success and result.commit in (self._paths.workspace.base, first.baseline.head if first else ""):
            return await self._unpublished(Publication("unchanged", result.ref, result.commit))
        try:
            return await (self._swap(result) if success else self._withhold(result))
        except Refused as error:
            why = f"It is not known whether {self._paths.workspace.publish} holds the result. {error}"
            raise Uncertain("publication_uncertain", why) from error

    async def retire(self) -> None:
        ending = self._facts.get("ending", ToPreserve) or ToPreserve(None)
        has_repository = await self.has_repository()
        await self._git(lambda: outcome.retire(self._ops, ending.savepoint, has_repository), needs_repository=False)
        await in_thread(self._paths.remove_private_folder)
        if has_repository and self._paths.isolated_folder.exists():  # each workspace in it has been released
            await in_thread(remove_for_good, self._paths.isolated_folder)

    async def _swap(self, result: Preserved) -> Published:
        await self._git(lambda: None)  # refuses if the repository is gone
        again = bool(self._facts.get("swap", bool))
        if self._paths.workspace.remote:
            return await self._push(result, again)
        await self._store.write(self._facts.put("swap", True))
        return await self._git(lambda: outcome.publish(self._paths, result, again=again))

    async def _push(self, result: Preserved, again: bool) -> Published:
        """The fact "swap" is stored only while a push may have landed, since a cancel must then ask the remote."""
        if not again:
            await self._git(lambda: pushing.check_access(self._paths), in_checkout_thread)
            await self._store.write(self._facts.put("swap", True))
        try:
            return await self._git(lambda: pushing.publish(self._paths, result), in_checkout_thread)
        except Declined:
            if not again:
                await self._store.write(self._facts.drop("swap"))
            raise

    async def _withhold(self, result: Preserved) -> Published:
        """If the branch had already moved when the Delivery was cancelled, it is reported as published."""
        if self._paths.workspace.remote and self._facts.get("swap", bool):
            return await self._git(lambda: pushing.withhold(self._paths, result), in_seal_thread)
        commit, may_have_landed = result.commit, self._facts.get("swap", bool) and await self.has_repository()
        if commit and may_have_landed and await self._git(lambda: outcome.has_landed(self._paths, commit)):
            return Published(Publication("published", self._paths.workspace.publish, commit))
        return await self._unpublished(Publication("withheld", result.ref, result.commit))

    async def _unpublished(self, publication: Publication) -> Published:
        if self._paths.workspace.remote and await self.has_repository():
            await self._git(lambda: pushing.note_end(self._paths, publication), in_seal_thread)
        return Published(publication)

    async def has_repository(self) -> bool:
        try:
            await self._git(lambda: None)
        except Refused as error:
            if error.code != "repository_missing":
                raise
            return False
        return True

    def _put_back(self, savepoints: list[Savepoint]) -> None:
        """For a repository that was cloned again, or from which Jumar's refs were deleted."""
        paths = self._paths
        try:
            self._savepoints.put_back(savepoints)
        except Refused as error:
            why = f"What {paths.delivery} had saved is gone: {error}. Put the repository back as it was and resume, "
            why += f"or give up with: {how_to('cancel', paths.delivery)}"
            raise Refused("repository_missing", why) from None
        self._is_up_to_date = False

    async def _git(
        self, operation: Callable[[], T], in_its_thread: Threads = in_git_thread, *, needs_repository: bool = True
    ) -> T:
        """What it changes in `WorktreeOps` is stored by the `_write` that follows, or else forgotten."""
        ops, facts = self._ops, self._facts
        get = facts.unkeyed("terms", "exempt", "hidden", "found", "published")
        ops.record = get("terms", BaselineRecord)
        ops.exempt = exempt = get("exempt", frozenset[bytes]) or frozenset()
        ops.hidden = hidden = get("hidden", HiddenSources) or HiddenSources()
        ops.before = before = get("found", HeadsBefore)
        # The ref goes at retirement, by when the result has one of its own.
        is_pinned = os.access(f"{self._paths.repository.common_dir}/{self._paths.savepoints_ref}", os.F_OK)
        is_open = ops.record and not get("published", Published)
        savepoints = facts.savepoints() if is_open and needs_repository and not is_pinned else []

        def run() -> T:
            if needs_repository:
                self._paths.require_repository()
            with ops.working():
                if savepoints and not self._paths.repository.refs.read(self._paths.savepoints_ref):
                    self._put_back(savepoints)
                sandboxed_filters.drop(self._paths, ops.notices)
                return operation()

        try:
            result = await in_its_thread(run)
        except OSError as error:
            raise io_refusal(error) from error
        finally:
            while ops.notices:
                self._emit(Event("notice", self._paths.delivery, text=ops.notices.pop(0)))
        self._unwritten = noted = []
        if ops.exempt != exempt:
            noted.append(facts.put("exempt", ops.exempt))
        if ops.hidden != hidden:
            noted.append(facts.put("hidden", ops.hidden))
        if ops.before != before:
            noted.append(facts.put("found", ops.before) if ops.before else facts.drop("found"))
        return result

    async def _write(self, *statements: Statement) -> None:
        if statements := (*self._unwritten, *statements):
            await self._store.write(*statements)

    def _made(self, savepoint: Savepoint) -> Statement:
        return self._facts.put("savepoint", savepoint, savepoint.id)

    def _known(self, savepoint: Savepoint | None) -> Savepoint:
        if savepoint is None or self._facts.get("savepoint", Savepoint, savepoint.id) != savepoint:
            raise Refused("unknown_savepoint", f"Custody did not make this savepoint for {self._paths.delivery}.")
        return savepoint
