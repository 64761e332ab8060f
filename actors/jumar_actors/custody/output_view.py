"""Looks at a workspace's build output: what there is, who made it, and what must be spared. Blocking."""

import os
from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from jumar_actors.custody import leaks, output_files, schema_files, scope, script_inputs
from jumar_actors.custody.build_output import BuildOutput
from jumar_actors.custody.facts import Built, OutputRecord
from jumar_actors.custody.output_files import OutputFiles
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git.raw import Scan
from jumar_schemas.channels.host_custody import Builder


class OutputView:
    def __init__(self, ops: WorktreeOps, output: BuildOutput) -> None:
        self._ops, self._paths, self._output = ops, ops.paths, output
        self._files = OutputFiles(ops.paths.root)
        self._is_kept = scope.matcher(ops.paths.workspace.keep)

    def claimed(
        self, record: OutputRecord, builder: Builder, names: Collection[bytes], files: str, *, is_rebuilt: bool = False
    ) -> OutputRecord:
        """With those of these entries that have changed since the last look as this builder's."""
        stamps, packages = self.stamps(names), output_files.node_packages(names)
        entries = frozenset(entry for entry, stamp in stamps.items() if record.stamps.get(entry) != stamp)
        copied = record.copied - entries if builder.kind == "command" else record.copied
        output = frozenset(entry for entry in entries if self._is_output_of(builder, entry))
        is_data = self.is_data if builder.kind == "setup" else self._files.has_database
        data = frozenset(filter(is_data, entries - output))
        own = Built(builder, entries, output, packages - record.packages, is_rebuilt=is_rebuilt, data=data, files=files)
        built = [each for each in record.built if each.builder.name != builder.name]
        if before := next((each for each in record.built if each.builder.name == builder.name), None):
            own = replace(own, packages=own.packages | before.packages)
            # A build that makes nothing of one change may make something of the next.
            if before.state == "fresh" or not own.output:
                output, data = output | (before.output - before.data), data | before.data
                own = replace(own, entries=entries | before.entries, output=output, data=data)
        has_code = any(self._files.is_output(entry) or self._files.has_archive(entry) for entry in own.output)
        follows = any(
            each.output & own.output and each.builder.place and not each.builder.only_follows for each in built
        )
        if before and before.builder.place and before.builder.recipe and not before.builder.only_follows:
            own = replace(own, builder=before.builder)  # the steps between the two may need it where it first ran
        elif follows:
            own = replace(own, builder=replace(builder, only_follows=False))
        own = replace(
            own,
            has_code=has_code or bool(before and before.has_code),
            stamps=frozenset(stamps.get(entry, "") for entry in own.entries),
        )
        had_secret = bool(before and before.had_secret) if is_rebuilt else self._holds_secret(own)
        own = replace(own, had_secret=had_secret)
        if own.data or builder.migrates:
            own = replace(own, schema=self.schema(files))
        built += [own] if own.entries or builder.is_unseen or builder.migrates else []
        return replace(record, built=tuple(built), stamps=stamps, packages=packages, copied=copied)

    def _holds_secret(self, built: Built) -> bool:
        assert self._ops.record
        files = (path for entry in built.output for path in self._files.names(entry))
        return bool(built.builder.place) and leaks.are_in_ignored(self._paths, self._ops.record.baseline, files)

    def _is_output_of(self, builder: Builder, entry: bytes) -> bool:
        is_step = builder.line and builder.kind == "command"
        if self._files.is_output(entry) or (is_step and self._files.has_archive(entry)):
            return True
        return builder.is_build and self._files.has_content(entry) and not self._ops.is_scratch(entry)

    def still_fitting(self, record: OutputRecord, files: str) -> list[Built]:
        """Of the old ones, those whose sources have not changed after all, and over which nobody has built."""
        as_left = {stamp for each in record.built if not each.is_rebuilt for stamp in each.stamps}
        old = [each for each in record.built if each.state == "old"]
        intact = (each for each in old if each.entries and all(record.stamps.get(e) in as_left for e in each.entries))
        fitting = [each for each in intact if self._has_same_sources(each, files)]
        # A folder that several have written to fits only as a whole.
        while True:
            outdated = {
                entry
                for each in record.built
                if each.state != "fresh" and each not in fitting
                for entry in each.entries
            }
            if (left := [each for each in fitting if not each.entries & outdated]) == fitting:
                return fitting
            fitting = left

    def _has_same_sources(self, built: Built, files: str) -> bool:
        builder, objects = built.builder, self._paths.store.objects
        is_setup = builder.kind == "setup" and not builder.recipe
        if built.is_rebuilt or builder.is_unseen or not built.files or (is_setup and built.has_code):
            return False
        changed = [change.path for change in objects.changes(built.files, files)]
        if self._files.is_untouched_by(built.entries, changed):
            return True
        if not builder.line or builder.migrates or (builder.is_build and built.has_code):
            return False
        counts_tools = built.has_code or any(map(self._files.has_database, built.entries))
        return not script_inputs.may_read(objects, built.files, builder.line, changed, counts_tools=counts_tools)

    def is_download(self, built: Built, files: str) -> bool:
        """For one that needs the network: it made only data, and no file that its command names has changed."""
        if built.has_code or built.is_rebuilt or not built.files or any(map(self._files.has_database, built.output)):
            return False
        changes = self._paths.store.objects.changes(built.files, files)
        return not any(os.fsdecode(change.path) in built.builder.line for change in changes)

    def stamps(self, names: Iterable[bytes]) -> dict[bytes, str]:
        submodules = self._ops.record.submodules if self._ops.record else ()
        names = {name for name in names if not scope.is_within(name, submodules)}
        # Workflows also name in `scratch` the folders where agents leave things for later steps.
        folders = filter(output_files.may_be_notes, filter(output_files.may_be_output, names))
        notes = {name for name in folders if self._ops.is_scratch(name)}
        return self._files.stamps(names - notes, self._is_kept)

    def sparing(self, scan: Scan, staying: Collection[bytes]) -> Callable[[bytes], bool]:
        folders = set(filter(output_files.may_be_notes, scan.ignored))
        typed = (path for path in self._output.left_to_agents() if scope.is_within(path, folders))
        notes = {path for path in typed if not output_files.is_code(path)}
        spared = notes.union(staying, (change.path for change in scan.changes if change.new))
        return lambda path: (
            path in spared or self._is_kept(path) or not (path.endswith(b"/") or scope.is_within(path, scan.ignored))
        )

    def is_data(self, entry: bytes) -> bool:
        # Workflows name in `scratch` the lists that agents fill.
        return self._files.has_database(entry) or (self._files.has_table(entry) and not self._ops.is_scratch(entry))

    def schema(self, tree: str) -> dict[bytes, str]:
        assert self._ops.record
        return schema_files.changed(self._paths.store.objects, self._ops.record.baseline.files, tree)
