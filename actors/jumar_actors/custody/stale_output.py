"""Keeps a command from passing on what was built from other files than those that it runs on. Blocking.

Output is removed or put back by whole entries, together with the records that build tools keep of it. Half of a build,
or one with changed dates, would make them skip work that is due.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from jumar_actors.custody import orphans, output_files, schema_files, scope
from jumar_actors.custody import output_rules as rules
from jumar_actors.custody.build_output import BuildOutput
from jumar_actors.custody.facts import Built, OutputRecord
from jumar_actors.custody.held_output import HeldOutput
from jumar_actors.custody.output_files import OutputFiles
from jumar_actors.custody.output_view import OutputView
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git.program import records
from jumar_actors.git.raw import Scan
from jumar_schemas.channels.host_custody import Builder, Cleared, ClearOutput, NoteMigration, NoteOutput
from jumar_schemas.workspace import Savepoint

_READ_BY_INSTALLERS = (b"pyproject.toml", b"setup.py", b"package.json")
_COPIED_IN = Builder("command", "--copy", "", is_kept=True)


def is_needed(record: OutputRecord, exempt: Iterable[bytes]) -> bool:
    """False if the workspace is known to have no output. It does not block."""
    has_more = record.lacks_builds or record.applied is not None
    return bool(record.stamps or record.built) or has_more or any(map(output_files.may_be_output, exempt))


class StaleOutput:
    """Each method gives the record that follows from it, and can be cut short and run again."""

    def __init__(self, ops: WorktreeOps, output: BuildOutput) -> None:
        self._ops, self._paths, self._output = ops, ops.paths, output
        self._root = ops.paths.root
        self._files = OutputFiles(self._root)
        self._view = OutputView(ops, output)
        self.held = HeldOutput(ops, self._view)

    def first(self, baseline: Savepoint) -> OutputRecord:
        # The `setup` of a fork may have built an earlier commit.
        is_fork = bool(self._paths.workspace.start) and not self._paths.workspace.isolation
        record = OutputRecord("" if is_fork else baseline.files, baseline.files, time.time_ns(), lacks_builds=is_fork)
        return self._view.claimed(record, _COPIED_IN, self._ops.exempt, baseline.files)

    def note(self, record: OutputRecord, order: NoteOutput) -> OutputRecord:
        if not self._paths.has_worktree():
            return record
        if order.failed_for:
            self._ops.undo_build(record.files, order.savepoint)
            record = replace(record, broken=(record.files, order.failed_for))
        names = self._ops.scan(order.savepoint).ignored
        if order.builder:
            return self._view.claimed(record, order.builder, names, order.savepoint.files)
        return replace(record, stamps=self._view.stamps(names), packages=output_files.node_packages(names))

    def migrated(self, record: OutputRecord, order: NoteMigration) -> OutputRecord:
        if not self._paths.has_worktree():
            return record
        applied = self._view.schema(self._ops.scan(order.savepoint).tree)
        if record.applied is not None and order.migrates == "what is new":
            applied = schema_files.once_migrated(self._paths.store.objects, self._baseline, record.applied, applied)
        return replace(record, applied=applied, servers=order.servers.start if order.servers else "")

    def saved(self, record: OutputRecord, builder: Builder, savepoint: Savepoint) -> OutputRecord:
        is_known_to_build = builder.kind == "setup" or builder.is_unseen or builder.migrates
        if not (is_known_to_build or is_needed(record, self._ops.exempt)):
            return record
        is_stale = bool(record.stamps or record.built) and savepoint.files != record.files
        record = self._view.claimed(
            rules.aged(record) if is_stale else record, builder, self._ops.exempt, savepoint.files
        )
        return replace(
            record, files=savepoint.files, saved=record.saved if is_stale else savepoint.files, is_stale=is_stale
        )

    def clear(self, record: OutputRecord, order: ClearOutput) -> tuple[OutputRecord, Cleared]:
        if not self._paths.has_worktree():
            return record, Cleared()
        if has_built := record.building and record.building.name in (order.passed, order.blocked):
            self._ops.undo_build(record.files, order.savepoint)
        scan = self._ops.scan(order.savepoint)
        if not is_needed(record, scan.ignored):
            return record, Cleared()
        if has_built:
            record = self._after_build(record, scan, order)
            scan = self._ops.scan(order.savepoint) if order.blocked else scan
        else:
            is_stale = record.is_stale or bool(record.building)  # which may have left half a build
            record = replace(record, stamps=self._view.stamps(scan.ignored), is_stale=is_stale)
        record = rules.aged(record) if scan.tree != record.files else record
        if record.lacks_builds:
            inherited = (Built(each, frozenset(), frozenset(), state="due") for each in order.inherited)
            record = replace(record, built=(*record.built, *inherited), lacks_builds=False)
        record, gone = self._without_old(record, scan, order)
        record = rules.on_new_servers(record, order)
        building = rules.next_build(record, order)
        files, failed_for = record.broken or ("", "")
        if order.may_report and files == scan.tree and failed_for != order.builder.name:
            building = None  # an earlier step has failed for it
        record = replace(record, files=scan.tree, saved=order.savepoint.files, since=time.time_ns(), is_stale=False)
        unapplied = set() if building else self._unapplied(record, scan.tree, order)
        cleared = Cleared(_named(gone), _named(rules.lacking(record, order)), building, _named(unapplied))
        return replace(record, building=building), cleared

    def _after_build(self, record: OutputRecord, scan: Scan, order: ClearOutput) -> OutputRecord:
        builder = record.building
        assert builder
        own = next(each for each in record.built if each.builder.name == builder.name)
        if order.blocked:
            self._files.remove(own.output, self._view.sparing(scan, ()))
            self.held.fetch(own.entries)
            is_kept = self._view.is_download(own, scan.tree)
            after = replace(own, builder=replace(builder, place="", is_kept=is_kept), state="old")
            record = rules.aged(record, own.entries)
        elif rules.has_skipped(own, set(filter(self._files.has, own.output))):
            self._files.remove([*own.packages, b".yarn/install-state.gz"], self._view.sparing(scan, ()))
            after, record = replace(own, is_second_try=True), replace(record, is_stale=True)
        else:
            self._ops.sync_unsaved(scan)
            return self._view.claimed(record, builder, scan.ignored, scan.tree, is_rebuilt=True)
        built = tuple(after if each.builder.name == builder.name else each for each in record.built)
        return replace(record, built=built, stamps=self._view.stamps(scan.ignored | own.output))

    def _without_old(self, record: OutputRecord, scan: Scan, order: ClearOutput) -> tuple[OutputRecord, set[bytes]]:
        """Also gives what it removed."""
        if not record.is_stale and all(each.state == "fresh" for each in record.built):
            return record, set()
        fitting = self._view.still_fitting(record, scan.tree)
        built = [replace(each, state="fresh") if each in fitting else each for each in record.built]
        record = self._with_old_data(replace(record, built=tuple(built)), scan.tree)
        known = {entry for each in record.built for entry in each.output}
        built = rules.without_last_run(record.built, order)
        fresh = {entry for each in built if each.state == "fresh" for entry in each.entries}
        staying = rules.lasting(built, order) | fresh
        old = [each for each in built if each.state == "old"]
        due = [each for each in old if rules.is_due(each, staying, order, record.schema)]
        if not (record.is_stale or due or built != list(record.built) or (known - staying) & record.stamps.keys()):
            return record, set()
        gone = self._old_entries(record.stamps.keys() - staying, staying, known, built)
        if not order.servers and any(map(self._files.has_database, gone)):
            record = replace(record, applied=None)
        is_spared = self._view.sparing(scan, staying)
        for_later = {entry for each in old if rules.is_for_later(each, order) for entry in each.entries}
        self.held.set_aside(gone & for_later, is_spared)
        self._files.remove(gone, is_spared)
        tracked = records(self._paths.store.git.run("ls-tree", "-r", "-z", "--name-only", scan.tree))
        handed_on = {entry for each in old for entry in each.output} & staying - fresh
        built = [replace(each, state="due") if each in due else each for each in built]
        built = [after for each in built if (after := rules.once_removed(each, gone, staying, order))]
        gone |= self._remove_orphans(scan, handed_on, record.saved, tracked)
        self._touch_sources(scan, tracked, record.since, any(each.state == "due" for each in built))
        stamps = self._view.stamps(scan.ignored | handed_on) if gone else record.stamps
        return replace(record, built=tuple(built), stamps=stamps), gone

    def _with_old_data(self, record: OutputRecord, files: str) -> OutputRecord:
        """A database that an agent or a service made is treated as a step's, so it is never lost."""
        unknown = set(record.stamps).difference(*(each.entries for each in record.built))
        built = list(record.built)
        for entry in sorted(filter(self._files.has_database, unknown)):
            if not self._files.is_output(entry):
                builder, data = Builder("command", repr(entry), ""), frozenset([entry])
                built.append(Built(builder, data, frozenset(), state="old", data=data, schema=record.schema))
        if not any(each.data or each.builder.migrates for each in built):
            return record
        schema = self._view.schema(files)
        return replace(record, built=tuple(rules.with_old_data(each, files, schema) for each in built), schema=schema)

    def _old_entries(
        self, entries: set[bytes], staying: set[bytes], known: set[bytes], built: list[Built]
    ) -> set[bytes]:
        free = (entry for entry in entries if not scope.is_within(entry, staying))
        output = {entry for entry in free if entry in known or self._files.is_output(entry)}
        setups = [each for each in built if each.builder.kind == "setup"]
        # A command that only left a stamp need not run again.
        others = entries.difference(output, *(each.entries for each in setups if not each.output))
        return output | {entry for entry in others if output and self._files.goes_with(entry, output)}

    def _unapplied(self, record: OutputRecord, files: str, order: ClearOutput) -> set[bytes]:
        """What a database lacks that was not made anew, such as a server's."""
        if record.applied is None or order.purpose != "test" or order.builder.migrates == "everything":
            return set()
        is_for_tests = any(each.builder.migrates and each.builder.kind != "check" for each in record.built)
        with_new, now = is_for_tests and not order.builder.migrates, self._view.schema(files)
        return schema_files.unapplied(self._paths.store.objects, self._baseline, record.applied, now, with_new=with_new)

    @property
    def _baseline(self) -> str:
        assert self._ops.record
        return self._ops.record.baseline.files

    def _remove_orphans(self, scan: Scan, entries: set[bytes], saved: str, tracked: list[bytes]) -> set[bytes]:
        """From output that stays, what was built from a source that is gone. No build tool would write it again."""
        earlier = {self._baseline, saved} if entries else ()
        changes = (each for tree in earlier for each in self._paths.store.objects.changes(tree, scan.tree))
        if not (deleted := {each.path for each in changes if not each.new}):
            return set()
        is_spared = self._view.sparing(scan, ())
        files = (path for entry in entries for path in self._files.names(entry))
        found = {path for path in orphans.among(files, deleted, tracked) if not is_spared(path)}
        self._files.remove(found, is_spared)
        return found

    def _touch_sources(self, scan: Scan, tracked: list[bytes], since: int, will_install: bool) -> None:
        """So that a tool with a cache builds again, as Cargo does for its sources and uv for `pyproject.toml`.

        A file that was moved into place may be older than the last build.
        """
        self._output.have_built_again(scan)
        top, now = bytes(self._root) + b"/", time.time_ns()
        for path in tracked:
            with suppress(OSError):
                was_moved = (status := os.lstat(top + path)).st_ctime_ns > max(since, status.st_mtime_ns)
                if was_moved or (will_install and os.path.basename(path) in _READ_BY_INSTALLERS):
                    os.utime(top + path, ns=(now, now), follow_symlinks=False)


def _named(paths: set[bytes]) -> tuple[str, ...]:
    return scope.printable(sorted(paths))
