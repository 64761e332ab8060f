"""Keeps a command from passing on what was built from other files than those that it runs on. Blocking.

Output is removed or put back by whole entries, together with the records that build tools keep of it. Half of a build,
or one with changed dates, would make them skip work that is due.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

import pathspec
from msgspec.structs import replace

from jumar_actors.custody import orphans, output_files, scope
from jumar_actors.custody.build_output import BuildOutput
from jumar_actors.custody.facts import Built, OutputRecord
from jumar_actors.custody.output_files import OutputFiles
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git.program import records
from jumar_actors.git.raw import Scan
from jumar_actors.storage.files import remove_tree
from jumar_schemas import address
from jumar_schemas.channels.host_custody import Builder, ClearOutput, NoteOutput, Restore
from jumar_schemas.workspace import Savepoint

MAX_COPIED = 1 << 30
"""Bytes. A larger entry gets no copy, so a rollback can only remove it."""
_READ_BY_INSTALLERS = (b"pyproject.toml", b"setup.py", b"package.json")
_COPIED_IN = Builder("command", "--copy", "")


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

    def first(self, baseline: Savepoint) -> OutputRecord:
        # The `setup` of a fork may have built an earlier commit.
        is_fork = bool(self._paths.workspace.start) and not self._paths.workspace.isolation
        record = OutputRecord("" if is_fork else baseline.files, baseline.files, time.time_ns())
        return self._claimed(record, _COPIED_IN, self._ops.exempt)

    def note(self, record: OutputRecord, order: NoteOutput) -> OutputRecord:
        if not self._paths.has_worktree():
            return record
        if order.failed_for:
            self._ops.undo_build(record.files, order.savepoint)
            record = replace(record, broken=(record.files, order.failed_for))
        names = self._ops.scan(order.savepoint).ignored
        if order.builder:
            return self._claimed(record, order.builder, names)
        return replace(record, stamps=self._stamps(names), packages=output_files.node_packages(names))

    def saved(self, record: OutputRecord, builder: Builder, savepoint: Savepoint) -> OutputRecord:
        if builder.kind != "setup" and not is_needed(record, self._ops.exempt):
            return record
        is_stale = bool(record.stamps or record.built) and savepoint.files != record.files
        record = self._claimed(_aged(record) if is_stale else record, builder, self._ops.exempt)
        return replace(
            record, files=savepoint.files, saved=record.saved if is_stale else savepoint.files, is_stale=is_stale
        )

    def before_agent(self, record: OutputRecord, attempt: str) -> OutputRecord:
        """What no command can be asked to make again is copied, for a rollback."""
        lasting = {entry for each in record.built if each.builder.kind == "command" for entry in each.output}
        if not lasting or record.agent == attempt:
            return _aged(record)
        for entry in lasting - record.copied:
            remove_tree(self._copies / os.fsdecode(entry))
            if self._files.size(entry) <= MAX_COPIED:
                self._files.copy(entry, self._copies)
        stamps = record.stamps | self._stamps(lasting)
        return replace(_aged(record), agent=attempt, copied=frozenset(lasting), stamps=stamps)

    def rolled_back(self, record: OutputRecord, order: Restore, had_changes: bool) -> OutputRecord:
        scan = self._ops.scan(order.savepoint)
        built = tuple(each for each in record.built if not address.is_within(each.builder.attempt, order.key))
        stamps = self._stamps(scan.ignored)
        if not (had_changes or record.agent == order.key):
            return replace(record, built=built, stamps=stamps)
        # The agents of a sub-workflow may all have built, and the stamps tell only of the last.
        has_agents = record.agent != order.key and address.is_within(record.agent, order.key)
        lasting = {entry for each in built if each.builder.kind == "command" for entry in each.output} & record.copied
        now = self._stamps(lasting)
        for entry in sorted(each for each in lasting if has_agents or now.get(each) != record.stamps.get(each)):
            self._files.remove([entry], self._sparing(scan, ()))
            OutputFiles(self._copies).copy(entry, self._root)
        changed = {entry for entry, stamp in stamps.items() if record.stamps.get(entry) != stamp}
        built = tuple(each for each in built if each.builder.kind != "check" or not each.entries & changed)
        after = replace(record, built=built, stamps=self._stamps(scan.ignored | lasting))
        return _aged(after) if stamps != record.stamps else after

    def clear(self, record: OutputRecord, order: ClearOutput) -> tuple[OutputRecord, set[bytes]]:
        """Also gives what it removed."""
        gone: set[bytes] = set()
        if not self._paths.has_worktree():
            return record, gone
        passed = record.building if record.building and record.building.name == order.passed else None
        if passed:
            self._ops.undo_build(record.files, order.savepoint)
        scan = self._ops.scan(order.savepoint)
        if not is_needed(record, scan.ignored):
            return record, gone
        stamps = self._stamps(scan.ignored)
        if passed and (skipping := _has_skipped(record, passed, stamps)):
            self._files.remove([*skipping.packages, b".yarn/install-state.gz"], self._sparing(scan, ()))
            built = [replace(each, is_second_try=True) if each == skipping else each for each in record.built]
            record, passed = replace(record, built=tuple(built)), None
        elif passed:
            self._ops.sync_unsaved(scan)
            record = self._claimed(record, passed, scan.ignored)
        record = _aged(record) if scan.tree != record.files else record
        built = _without_last_run(record.built, order.repeats)
        lasting = _lasting(built, order)
        old = [each for each in built if each.state == "old"]
        is_half_built, runs_again = record.building != passed, built != list(record.built)
        if record.is_stale or is_half_built or runs_again or any(_is_outdated(each, lasting, order) for each in old):
            fresh = {entry for each in built if each.state == "fresh" for entry in each.entries}
            gone = self._remove(scan, stamps.keys() - lasting - fresh, lasting | fresh, built)
            tracked = records(self._paths.store.git.run("ls-tree", "-r", "-z", "--name-only", scan.tree))
            staying = {entry for each in old for entry in each.output} & lasting - fresh
            gone |= self._remove_orphans(scan, staying, record.saved, tracked)
            built = [after for each in built if (after := _once_removed(each, gone, lasting, order))]
            self._touch_sources(scan, tracked, record.since, any(each.state == "due" for each in built))
            stamps = self._stamps(scan.ignored) if gone else stamps
        waiting = {each.builder.name: each.builder for each in built if each.state == "due"}
        building = next((waiting[name] for name in order.setup if name in waiting), None)
        files, failed_for = record.broken or ("", "")
        if order.builder.kind == "command" and files == scan.tree and failed_for != order.builder.name:
            building = None  # an earlier step has failed for it, and this one may be there to report that
        record = replace(record, files=scan.tree, saved=order.savepoint.files, since=time.time_ns(), is_stale=False)
        return replace(record, built=tuple(built), stamps=stamps, building=building), gone

    def _remove(self, scan: Scan, entries: set[bytes], staying: set[bytes], built: list[Built]) -> set[bytes]:
        output = {entry for entry in entries if not scope.is_within(entry, staying) and self._files.is_output(entry)}
        setups = [each for each in built if each.builder.kind == "setup"]
        # A command that only left a stamp need not run again.
        others = entries.difference(output, *(each.entries for each in setups if not each.output))
        gone = output | {entry for entry in others if output and self._files.goes_with(entry, output)}
        self._files.remove(gone, self._sparing(scan, staying))
        return gone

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

    def _claimed(self, record: OutputRecord, builder: Builder, names: Collection[bytes]) -> OutputRecord:
        """With those of these entries that have changed since the last look as this builder's."""
        stamps, packages = self._stamps(names), output_files.node_packages(names)
        entries = frozenset(entry for entry, stamp in stamps.items() if record.stamps.get(entry) != stamp)
        copied = record.copied - entries if builder.kind == "command" else record.copied
        own = Built(builder, entries, frozenset(filter(self._files.is_output, entries)), packages - record.packages)
        built = [each for each in record.built if each.builder.name != builder.name]
        if before := next((each for each in record.built if each not in built), None):
            own = replace(own, packages=own.packages | before.packages)
            # A build that makes nothing of one change may make something of the next.
            if before.state == "fresh" or not own.output:
                own = replace(own, entries=entries | before.entries, output=own.output | before.output)
        built += [own] if own.entries or builder.is_unseen else []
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


def _aged(record: OutputRecord) -> OutputRecord:
    """After the files have changed, or an agent may have built from a draft of them."""
    built = tuple(replace(each, state="old") if each.state == "fresh" else each for each in record.built)
    return replace(record, built=built, is_stale=True)


def _lasting(built: list[Built], order: ClearOutput) -> set[bytes]:
    """The entries that later steps may need, and that Jumar cannot have made again."""
    again = {entry for each in built if each.builder.name in order.setup for entry in each.entries}
    lasting: set[bytes] = set()
    for each in built:
        if each.builder.kind != "check" and each.builder.name not in order.setup:
            lasting |= each.entries
        elif each.builder.kind == "check" and order.builder.kind == "command":  # which may ship what a test built
            lasting |= each.entries - again
    return lasting


def _is_outdated(old: Built, lasting: set[bytes], order: ClearOutput) -> bool:
    return bool(old.output - lasting) or (old.builder.is_unseen and old.builder.name in order.setup)


def _once_removed(built: Built, gone: set[bytes], lasting: set[bytes], order: ClearOutput) -> Built | None:
    if built.state != "old":
        return built
    if built.builder.kind == "check":
        entries = built.entries & lasting
        return replace(built, entries=entries, output=built.output & lasting) if entries else None
    is_due = _is_outdated(built, lasting, order) or (built.entries - lasting) & gone
    return replace(built, state="due") if is_due else built


def _has_skipped(record: OutputRecord, builder: Builder, stamps: Collection[bytes]) -> Built | None:
    """Yarn runs no build of a package that it finds installed."""
    own = next(each for each in record.built if each.builder.name == builder.name)
    missing = own.output.difference(stamps)
    is_much = (missing and missing == own.output) or any(entry.endswith(b"/") for entry in missing)
    return own if is_much and own.packages and not own.is_second_try else None


def _without_last_run(built: Sequence[Built], repeats: Collection[str]) -> list[Built]:
    """A command that runs again on other files makes its output anew, whatever later commands added to that."""
    left, freed = [], frozenset[bytes]()
    for each in built:
        if each.builder.name in repeats and each.state == "old":
            freed |= each.entries
        elif each.builder.kind == "setup":
            left.append(each)
        elif each.entries - freed:
            left.append(replace(each, entries=each.entries - freed, output=each.output - freed))
    return left
