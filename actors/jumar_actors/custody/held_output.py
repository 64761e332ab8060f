"""Holds the output of earlier steps for later ones: through a rollback, and while a test runs. Blocking."""

import os
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from jumar_actors.custody import output_files
from jumar_actors.custody import output_rules as rules
from jumar_actors.custody.facts import Built, OutputRecord
from jumar_actors.custody.output_files import OutputFiles
from jumar_actors.custody.output_view import OutputView
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.storage.files import remove_tree
from jumar_schemas import address
from jumar_schemas.channels.host_custody import Restore
from jumar_schemas.workspace import Savepoint

MAX_COPIED = 1 << 30
"""Bytes. A larger entry gets no copy, so a rollback can only remove it."""


class HeldOutput:
    """Each method can be cut short and run again."""

    def __init__(self, ops: WorktreeOps, view: OutputView) -> None:
        self._ops, self._paths, self._view = ops, ops.paths, view
        self._root = ops.paths.root
        self._files = OutputFiles(self._root)
        self._copies = ops.paths.private / "output"
        self._aside = ops.aside

    def before_agent(self, record: OutputRecord, attempt: str) -> OutputRecord:
        """What no command can be asked to make again is copied, for a rollback."""
        lasting = _of_commands(record.built)
        if not lasting or record.agent == attempt:
            return rules.aged(record)
        for entry in lasting - record.copied:
            remove_tree(self._copies / os.fsdecode(entry))
            if self._files.size(entry) <= MAX_COPIED:
                self._files.copy(entry, self._copies)
        stamps = record.stamps | self._view.stamps(lasting)
        return replace(rules.aged(record), agent=attempt, copied=frozenset(lasting), stamps=stamps)

    def rolled_back(self, record: OutputRecord, order: Restore, had_changes: bool) -> OutputRecord:
        scan = self._ops.scan(order.savepoint)
        built = tuple(each for each in record.built if not address.is_within(each.builder.attempt, order.key))
        stamps = self._view.stamps(scan.ignored)
        if not (had_changes or record.agent == order.key):
            return replace(record, built=built, stamps=stamps)
        # The agents of a sub-workflow may all have built, and the stamps tell only of the last.
        has_agents = record.agent != order.key and address.is_within(record.agent, order.key)
        lasting = _of_commands(built) & record.copied
        now = self._view.stamps(lasting)
        for entry in sorted(each for each in lasting if has_agents or now.get(each) != record.stamps.get(each)):
            self._files.remove([entry], self._view.sparing(scan, ()))
            OutputFiles(self._copies).copy(entry, self._root)
        changed = {entry for entry, stamp in stamps.items() if record.stamps.get(entry) != stamp}
        built = tuple(each for each in built if each.builder.kind != "check" or not each.entries & changed)
        built = tuple(replace(each, files="") if each.data & changed else each for each in built)
        after = replace(record, built=built, stamps=self._view.stamps(scan.ignored | lasting))
        return rules.aged(after) if stamps != record.stamps else after

    def set_aside(self, entries: Iterable[bytes], is_spared: Callable[[bytes], bool]) -> None:
        self._files.move(entries, is_spared, self._aside)

    def fetch(self, entries: Iterable[bytes]) -> None:
        OutputFiles(self._aside).move(entries, lambda _: False, self._root)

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
            self._files.remove(entries & unfinished, self._view.sparing(self._ops.scan(savepoint), ()))
        rebuilt = rules.rebuilt([each for each in record.built if each.state == "fresh"])
        anew = {entry for entry in entries - unfinished if entry in rebuilt or self._is_built_anew(entry)}
        self.fetch(entries - anew)
        remove_tree(self._aside)
        # After a crash they may have returned before, and they must not count as the attempt's own.
        returned = {entry for each in owners for entry in each.output if entry not in record.stamps} | entries
        stamps = record.stamps if is_rollback else record.stamps | self._view.stamps(returned - anew)
        built = (rules.once_back(each, entries, anew - rebuilt) if each in owners else each for each in record.built)
        return rules.aged(replace(record, built=tuple(built), stamps=stamps), entries - anew)

    def _is_built_anew(self, entry: bytes) -> bool:
        """A folder such as `out/` may hold the work of several steps, so old and new are put together."""
        is_made = self._files.is_output(entry) if entry.endswith(b"/") else self._files.has(entry)
        return is_made and not output_files.may_be_notes(entry)


def _of_commands(built: Iterable[Built]) -> set[bytes]:
    return {entry for each in built if each.builder.kind == "command" for entry in each.output}
