"""Keeps a command from passing on what was built from other files than those that it runs on. Blocking.

Output is removed or put back by whole entries, together with the records that build tools keep of it. Half of a build,
or one with changed dates, would make them skip work that is due.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

import pathspec
from msgspec.structs import replace

from jumar_actors.custody import orphans, output_files, schema_files, scope
from jumar_actors.custody import output_rules as rules
from jumar_actors.custody.build_output import BuildOutput
from jumar_actors.custody.facts import Built, OutputRecord
from jumar_actors.custody.output_files import OutputFiles
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git.program import records
from jumar_actors.git.raw import Scan
from jumar_actors.storage.files import remove_tree
from jumar_schemas import address
from jumar_schemas.channels.host_custody import Builder, Cleared, ClearOutput, NoteOutput, Restore
from jumar_schemas.workspace import Savepoint

MAX_COPIED = 1 << 30
"""Bytes. A larger entry gets no copy, so a rollback can only remove it."""
_READ_BY_INSTALLERS = (b"pyproject.toml", b"setup.py", b"package.json")
_COPIED_IN = Builder("command", "--copy", "", is_kept=True)


def is_needed(record: OutputRecord, exempt: Iterable[bytes]) -> bool:
    """False if the workspace is known to have no output. It does not block."""
    return bool(record.stamps or record.built) or any(map(output_files.may_be_output, exempt))


class StaleOutput:
    """Each method gives the record that follows from it, and can be cut short and run again."""

    def __init__(self, ops: WorktreeOps, output: BuildOutput) -> None:
        self._ops, self._paths, self._output = ops, ops.paths, output
        self._root = ops.paths.root
        self._files = OutputFiles(self._root)
        self._keep = pathspec.GitIgnoreSpec.from_lines(ops.paths.workspace.keep, backend="simple")
        self._copies = ops.paths.private / "output"
        self._aside = ops.paths.private / "aside"

    def first(self, baseline: Savepoint) -> OutputRecord:
        # The `setup` of a fork may have built an earlier commit.
        is_fork = bool(self._paths.workspace.start) and not self._paths.workspace.isolation
        record = OutputRecord("" if is_fork else baseline.files, baseline.files, time.time_ns())
        return self._claimed(record, _COPIED_IN, self._ops.exempt, baseline.files)

    def note(self, record: OutputRecord, order: NoteOutput) -> OutputRecord:
        if not self._paths.has_worktree():
            return record
        if order.failed_for:
            self._ops.undo_build(record.files, order.savepoint)
            record = replace(record, broken=(record.files, order.failed_for))
        names = self._ops.scan(order.savepoint).ignored
        if order.builder:
            return self._claimed(record, order.builder, names, order.savepoint.files)
        return replace(record, stamps=self._stamps(names), packages=output_files.node_packages(names))

    def saved(self, record: OutputRecord, builder: Builder, savepoint: Savepoint) -> OutputRecord:
        if (
            builder.kind != "setup"
            and not builder.is_unseen
            and not builder.migrates
            and not is_needed(record, self._ops.exempt)
        ):
            return record
        is_stale = bool(record.stamps or record.built) and savepoint.files != record.files
        record = self._claimed(rules.aged(record) if is_stale else record, builder, self._ops.exempt, savepoint.files)
        return replace(
            record, files=savepoint.files, saved=record.saved if is_stale else savepoint.files, is_stale=is_stale
        )

    def put_back(self, record: OutputRecord, savepoint: Savepoint, *, is_rollback: bool) -> OutputRecord:
        """At the end of an attempt, what was set aside for it returns, unless it was built anew."""
        if not (self._aside.exists() and self._paths.has_worktree()):
            return record
        held = OutputFiles(self._aside)
        owners = [
            each for each in record.built if each.builder.kind != "check" and (is_rollback or each.state != "fresh")
        ]
        entries = {entry for each in owners for entry in each.entries if held.has(entry)}
        unfinished = {entry for each in owners if is_rollback or each.state == "due" for entry in each.entries}
        if entries & unfinished:
            self._files.remove(entries & unfinished, self._sparing(self._ops.scan(savepoint), ()))
        anew = {entry for entry in entries - unfinished if self._is_built_anew(entry)}
        held.move(entries - anew, lambda _: False, self._root)
        remove_tree(self._aside)
        # After a crash they may have returned before, and they must not count as the attempt's own.
        returned = {entry for each in owners for entry in each.output if entry not in record.stamps} | entries
        stamps = record.stamps if is_rollback else record.stamps | self._stamps(returned - anew)
        built = (rules.once_back(each, entries, anew) if each in owners else each for each in record.built)
        return rules.aged(replace(record, built=tuple(built), stamps=stamps), entries - anew)

    def _is_built_anew(self, entry: bytes) -> bool:
        """A folder such as `out/` may hold the work of several steps, so old and new are put together."""
        return not output_files.may_be_notes(entry) and (
            self._files.is_output(entry) or self._files.has_database(entry)
        )

    def before_agent(self, record: OutputRecord, attempt: str) -> OutputRecord:
        """What no command can be asked to make again is copied, for a rollback."""
        lasting = _of_commands(record.built)
        if not lasting or record.agent == attempt:
            return rules.aged(record)
        for entry in lasting - record.copied:
            remove_tree(self._copies / os.fsdecode(entry))
            if self._files.size(entry) <= MAX_COPIED:
                self._files.copy(entry, self._copies)
        stamps = record.stamps | self._stamps(lasting)
        return replace(rules.aged(record), agent=attempt, copied=frozenset(lasting), stamps=stamps)

    def rolled_back(self, record: OutputRecord, order: Restore, had_changes: bool) -> OutputRecord:
        scan = self._ops.scan(order.savepoint)
        built = tuple(each for each in record.built if not address.is_within(each.builder.attempt, order.key))
        stamps = self._stamps(scan.ignored)
        if not (had_changes or record.agent == order.key):
            return replace(record, built=built, stamps=stamps)
        # The agents of a sub-workflow may all have built, and the stamps tell only of the last.
        has_agents = record.agent != order.key and address.is_within(record.agent, order.key)
        lasting = _of_commands(built) & record.copied
        now = self._stamps(lasting)
        for entry in sorted(each for each in lasting if has_agents or now.get(each) != record.stamps.get(each)):
            self._files.remove([entry], self._sparing(scan, ()))
            OutputFiles(self._copies).copy(entry, self._root)
        changed = {entry for entry, stamp in stamps.items() if record.stamps.get(entry) != stamp}
        built = tuple(each for each in built if each.builder.kind != "check" or not each.entries & changed)
        built = tuple(replace(each, files="") if each.data & changed else each for each in built)
        after = replace(record, built=built, stamps=self._stamps(scan.ignored | lasting))
        return rules.aged(after) if stamps != record.stamps else after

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
        else:
            record = replace(
                record, stamps=self._stamps(scan.ignored), is_stale=record.is_stale or bool(record.building)
            )
        record = rules.aged(record) if scan.tree != record.files else record
        record, gone = self._without_old(record, scan, order)
        building = rules.next_build(record.built, order)
        files, failed_for = record.broken or ("", "")
        if order.may_report and files == scan.tree and failed_for != order.builder.name:
            building = None  # an earlier step has failed for it
        record = replace(record, files=scan.tree, saved=order.savepoint.files, since=time.time_ns(), is_stale=False)
        withheld = rules.withheld(record.built, order) - record.stamps.keys()
        lists = (scope.printable(sorted(each)) for each in (gone, withheld, self._unapplied(record, order)))
        removed, set_aside, unapplied = lists
        return replace(record, building=building), Cleared(removed, set_aside, building, unapplied)

    def _after_build(self, record: OutputRecord, scan: Scan, order: ClearOutput) -> OutputRecord:
        builder = record.building
        assert builder
        own = next(each for each in record.built if each.builder.name == builder.name)
        if order.blocked:
            after = replace(own, builder=replace(builder, place="", recipe=None), state="old")
            self._files.remove(own.output, self._sparing(scan, ()))
            OutputFiles(self._aside).move(own.entries, lambda _: False, self._root)
            record = rules.aged(record, own.entries)
        elif rules.has_skipped(own, set(filter(self._files.has, own.output))):
            self._files.remove([*own.packages, b".yarn/install-state.gz"], self._sparing(scan, ()))
            after, record = replace(own, is_second_try=True), replace(record, is_stale=True)
        else:
            self._ops.sync_unsaved(scan)
            return self._claimed(record, builder, scan.ignored, scan.tree, is_rebuilt=True)
        built = tuple(after if each == own else each for each in record.built)
        return replace(record, built=built, stamps=self._stamps(scan.ignored | own.output))

    def _without_old(self, record: OutputRecord, scan: Scan, order: ClearOutput) -> tuple[OutputRecord, set[bytes]]:
        """Also gives what it removed."""
        old = [each for each in record.built if each.state != "fresh"]
        if not (record.is_stale or old):
            return record, set()
        databases = set(
            filter(self._files.has_database, record.stamps.keys() - {e for b in record.built for e in b.entries})
        )
        has_data = databases or any(each.data or each.builder.migrates for each in record.built)
        schema = self._schema(scan.tree) if has_data else record.schema
        built = [rules.with_old_data(each, scan.tree, schema) for each in record.built]
        known = {entry for each in built for entry in each.output} | (databases if schema != record.schema else set())
        left = rules.without_last_run(built, order.repeats)
        fresh = {entry for each in left if each.state == "fresh" for entry in each.entries}
        staying = rules.lasting(left, order) | fresh
        old = [each for each in left if each.state == "old"]
        due = [each for each in old if rules.is_due(each, staying, order, schema)]
        if not (record.is_stale or due or left != built or (known - staying) & record.stamps.keys()):
            return replace(record, built=tuple(left), schema=schema), set()
        gone = self._old_entries(record.stamps.keys() - staying, staying, known, left)
        is_spared = self._sparing(scan, staying)
        for_later = {entry for each in old if rules.is_for_later(each, order) for entry in each.entries}
        self._files.move(gone & for_later, is_spared, self._aside)
        self._files.remove(gone, is_spared)
        tracked = records(self._paths.store.git.run("ls-tree", "-r", "-z", "--name-only", scan.tree))
        handed_on = {entry for each in old for entry in each.output} & staying - fresh
        left = [replace(each, state="due") if each in due else each for each in left]
        left = [after for each in left if (after := rules.once_removed(each, gone, staying, order))]
        gone |= self._remove_orphans(scan, handed_on, record.saved, tracked)
        self._touch_sources(scan, tracked, record.since, any(each.state == "due" for each in left))
        stamps = record.stamps | self._stamps(handed_on if gone else ())
        stamps = {entry: stamp for entry, stamp in stamps.items() if entry not in gone} | self._stamps(
            gone & stamps.keys()
        )
        return replace(record, built=tuple(left), stamps=stamps, schema=schema), gone

    def _old_entries(
        self, entries: set[bytes], staying: set[bytes], known: set[bytes], built: list[Built]
    ) -> set[bytes]:
        free = (entry for entry in entries if not scope.is_within(entry, staying))
        output = {entry for entry in free if self._files.is_output(entry) or (entry in known and self._is_data(entry))}
        setups = [each for each in built if each.builder.kind == "setup"]
        # A command that only left a stamp need not run again.
        others = entries.difference(output, *(each.entries for each in setups if not each.output))
        return output | {entry for entry in others if output and self._files.goes_with(entry, output)}

    def _is_data(self, entry: bytes) -> bool:
        # Workflows name in `scratch` the lists that agents fill.
        return self._files.has_database(entry) or (self._files.has_table(entry) and not self._ops.is_scratch(entry))

    def _schema(self, tree: str) -> dict[bytes, str]:
        assert self._ops.record
        return schema_files.changed(self._paths.store.objects, self._ops.record.baseline.files, tree)

    def _unapplied(self, record: OutputRecord, order: ClearOutput) -> set[bytes]:
        """For a database that is not in the workspace, since one that is can be made anew."""
        last = next((each for each in reversed(record.built) if each.builder.migrates), None)
        if not last or last.data or last.state == "fresh" or order.purpose != "test" or order.builder.migrates:
            return set()
        assert self._ops.record
        objects, baseline = self._paths.store.objects, self._ops.record.baseline.files
        takes_new = rules.applies_new(last, order)
        return schema_files.unapplied(objects, baseline, last.schema, record.schema, takes_new=takes_new)

    def _remove_orphans(self, scan: Scan, entries: set[bytes], saved: str, tracked: list[bytes]) -> set[bytes]:
        """From output that stays, what was built from a source that is gone. No build tool would write it again."""
        assert self._ops.record
        earlier = {self._ops.record.baseline.files, saved} if entries else ()
        changes = (each for tree in earlier for each in self._paths.store.objects.changes(tree, scan.tree))
        if not (deleted := {each.path for each in changes if not each.new}):
            return set()
        is_spared = self._sparing(scan, ())
        files = (path for entry in entries for path in self._files.names(entry))
        found = {path for path in orphans.among(files, deleted, tracked) if not is_spared(path)}
        self._files.remove(found, is_spared)
        return found

    def _claimed(
        self, record: OutputRecord, builder: Builder, names: Collection[bytes], files: str, *, is_rebuilt: bool = False
    ) -> OutputRecord:
        """With those of these entries that have changed since the last look as this builder's."""
        stamps, packages = self._stamps(names), output_files.node_packages(names)
        entries = frozenset(entry for entry, stamp in stamps.items() if record.stamps.get(entry) != stamp)
        copied = record.copied - entries if builder.kind == "command" else record.copied
        output = frozenset(filter(self._files.is_output, entries))
        is_data = self._is_data if builder.kind == "setup" else self._files.has_database
        data = frozenset(filter(is_data, entries - output))
        own = Built(builder, entries, output, packages - record.packages, is_rebuilt=is_rebuilt, data=data, files=files)
        built = [each for each in record.built if each.builder.name != builder.name]
        if before := next((each for each in record.built if each.builder.name == builder.name), None):
            own = replace(own, packages=own.packages | before.packages)
            # A build that makes nothing of one change may make something of the next.
            if before.state == "fresh" or not own.output:
                output, data = output | (before.output - before.data), data | before.data
                own = replace(own, entries=entries | before.entries, output=output, data=data)
        if own.data or builder.migrates:
            own = replace(own, schema=self._schema(files))
        built += [own] if own.entries or builder.is_unseen or builder.migrates else []
        return replace(record, built=tuple(built), stamps=stamps, packages=packages, copied=copied)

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

    def _sparing(self, scan: Scan, staying: Collection[bytes]) -> Callable[[bytes], bool]:
        folders = set(filter(output_files.may_be_notes, scan.ignored))
        typed = (path for path in self._output.left_to_agents() if scope.is_within(path, folders))
        notes = {path for path in typed if not output_files.is_code(path)}
        spared = notes.union(staying, (change.path for change in scan.changes if change.new))
        return lambda path: (
            path in spared or self._is_kept(path) or not (path.endswith(b"/") or scope.is_within(path, scan.ignored))
        )

    def _stamps(self, names: Iterable[bytes]) -> dict[bytes, str]:
        submodules = self._ops.record.submodules if self._ops.record else ()
        names = {name for name in names if not scope.is_within(name, submodules)}
        # Workflows also name in `scratch` the folders where agents leave things for later steps.
        folders = filter(output_files.may_be_notes, filter(output_files.may_be_output, names))
        notes = {name for name in folders if self._ops.is_scratch(name)}
        return self._files.stamps(names - notes, self._is_kept)

    def _is_kept(self, path: bytes) -> bool:
        return self._keep.match_file(os.fsdecode(path).replace("\n", "\0"), separators=())


def _of_commands(built: Iterable[Built]) -> set[bytes]:
    return {entry for each in built if each.builder.kind == "command" for entry in each.output}
