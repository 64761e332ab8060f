"""After an agent: undoes what it wrote where git does not look, and keeps a copy. Blocking.

The result lacks those files, so no later check may pass on them.
"""

import os
from collections.abc import Collection

from jumar_actors.custody import file_texts, ignored, packages, scope, typed_files
from jumar_actors.custody.backups import copy_files
from jumar_actors.custody.build_output import BuildOutput
from jumar_actors.custody.installed import Installed, short_name
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git import disk
from jumar_actors.git.raw import Scan
from jumar_schemas.channels.host_custody import PutBack, PutBackInstalled, Restore


class IgnoredEdits:
    def __init__(self, ops: WorktreeOps) -> None:
        self._ops, self._paths = ops, ops.paths
        self.installed, self.output = Installed(ops.paths), BuildOutput(ops)

    def note(self, attempt: str) -> None:
        self.installed.note(attempt, self._ops.exempt)
        self.output.note()

    def put_back_packages(self) -> None:
        """After agents that did not finish."""
        if marks := self.installed.open_marks():
            self._keep(marks[0].suffix[1:], edited := self.installed.edited())
            self.installed.put_back(edited, marks)

    def roll_back_output(self, order: Restore) -> None:
        """Once the other files are rolled back. Unless an attempt was rejected, a person may have changed it."""
        scan = self._ops.scan(order.savepoint)
        folder = self._paths.kept_folder / f"output-{short_name(order.key)}"
        self.output.roll_back(scan.ignored | scan.left, None if order.cause == "rejected" else folder)
        if folder.exists():
            self._ops.notices.append(f"Build output was rolled back too. It is kept in {folder}")

    def put_back(self, order: PutBackInstalled) -> PutBack:
        """An edit that one of the result's patches has may stay."""
        paths, marks = self._paths, self.installed.open_marks(order.attempt)
        edited, output, new = self.installed.edited() if marks else set(), set[bytes](), set[bytes]()
        if (is_noted := self.output.is_noted) and order.may_be_builds and not self.output.has_copies:
            self.output.leave_to_agents(typed_files.below(paths.root, paths, order.typed_into))
            is_noted = False  # which saves a scan
        if not (paths.has_worktree() and (edited or is_noted)):
            self.installed.put_back((), marks)
            return PutBack()
        scan = self._ops.scan(order.savepoint)
        if is_noted:
            output, new = self._typed(order, scan, edited)
        patches = self._changed_text(scan, b".patch") if edited or new else b""
        edited, new = ({path for path in each if not _is_patched(path, patches)} for each in (edited, new))
        # The packages of the workspace's own Python environment lie outside it.
        outside = set(filter(packages.is_code, typed_files.below(paths.environments, paths, order.typed_into)))
        self._keep(short_name(order.attempt), edited | output, new, outside)
        self.output.put_back(output)
        for path in (
            *(paths.root / os.fsdecode(each) for each in new),
            *(paths.environments / os.fsdecode(each) for each in outside),
        ):
            file_texts.remove(bytes(path))
        self.installed.put_back(edited, marks)
        # A script that it only tried something with is not worth a rejection.
        text = self._changed_text(scan, b"") if new else b""
        needed = {path for path in new if packages.is_among_packages(path) or _stem(path) in text}
        return PutBack(scope.printable(sorted(edited | output | needed | outside)), bool(output))

    def _typed(self, order: PutBackInstalled, scan: Scan, edited: set[bytes]) -> tuple[set[bytes], set[bytes]]:
        """The build output that it edited, and the code that it typed which has no earlier text to go back to."""
        ops, names = self._ops, scan.ignored | scan.left
        changed, new = self.output.changes(names)
        typed = typed_files.below(self._paths.root, self._paths, order.typed_into, changed | new)
        typed = {path for path in typed - edited if scope.is_within(path, names) and not ops.is_scratch(path)}
        typed -= self._paths.store.objects.find(scan.tree, typed).keys()
        self.output.make_stale(changed | new, names)
        others = typed - changed
        others -= self.output.unchanged(others) | self.installed.unchanged(others)
        code = set() if order.may_be_builds else set(filter(_may_be_tested, others))
        code -= ops.new_sources(scan) if code else set()  # the agent is asked about those
        self.output.leave_to_agents(others - code)
        return typed & changed, code

    def _keep(
        self, name: str, changed: Collection[bytes], new: Collection[bytes] = (), outside: Collection[bytes] = ()
    ) -> None:
        paths, folder = self._paths, self._paths.kept_folder / f"edited-{name}"
        copy_files(paths, [*changed, *new], folder)
        for path in map(os.fsdecode, outside):
            disk.copy(paths.environments / path, folder / path, paths.home)
        copies = f" The edits are kept in {folder}" if folder.exists() else ""
        for files, what, how in ((changed, "changed", "put back"), ([*new, *outside], "wrote", "removed")):
            if files:
                listed = scope.listing(sorted(files))
                self._ops.notices.append(f"An agent {what} these ignored files, and they were {how}: {listed}.{copies}")

    def _changed_text(self, scan: Scan, suffix: bytes) -> bytes:
        files = (self._paths.root / os.fsdecode(each.path) for each in scan.changes if each.path.endswith(suffix))
        small = (file for file in files if file.is_file() and file.stat().st_size <= ignored.MAX_SIZE)
        return b"\n".join(file.read_bytes() for file in small)


def _stem(path: bytes) -> bytes:
    return os.path.splitext(os.path.basename(path))[0]


def _may_be_tested(path: bytes) -> bool:
    return packages.is_code(path) and (packages.is_among_packages(path) or not ignored.is_for_trying(path))


def _is_patched(path: bytes, patches: bytes) -> bool:
    """As patch-package writes it."""
    return b"node_modules/" in path and b" b/node_modules/%b\n" % path.partition(b"node_modules/")[2] in patches
