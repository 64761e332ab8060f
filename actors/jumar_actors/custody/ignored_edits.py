"""After an agent: undoes what it wrote where git does not look, and keeps a copy. Blocking.

The result lacks those files, so no later check may pass on them.
"""

import os
import re
from collections.abc import Callable, Collection

from jumar_actors.custody import file_texts, ignored, packages, scope, typed_files
from jumar_actors.custody.backups import copy_files
from jumar_actors.custody.build_output import BuildOutput
from jumar_actors.custody.installed import Installed, short_name
from jumar_actors.custody.worktree_ops import WorktreeOps
from jumar_actors.git import disk
from jumar_actors.git.raw import Scan
from jumar_schemas.channels.host_custody import PutBack, PutBackInstalled
from jumar_schemas.workspace import TypedInto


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

    def put_back(self, order: PutBackInstalled) -> PutBack:
        """An edit that one of the result's patches has may stay."""
        paths, marks = self._paths, self.installed.open_marks(order.attempt)
        edited, typed = self.installed.edited() if marks else set(), order.typed_into if paths.own else ()
        if order.may_be_builds and not self.output.is_noted:  # which saves a scan
            self.output.leave_to_agents(typed_files.below(paths.root, paths, typed))
            typed = ()
        if not (paths.has_worktree() and (edited or typed)):
            self.installed.put_back((), marks)
            return PutBack()
        scan = self._ops.scan(order.savepoint)
        output, new = self._sort(self._left_out(typed, scan) - edited, scan, order.may_be_builds)
        patches = self._changed_text(scan, lambda path: path.endswith(b".patch")) if edited or new else b""
        edited, new = ({path for path in each if not _is_patched(path, patches)} for each in (edited, new))
        # The packages of the workspace's own Python environment lie outside it.
        outside = set(filter(packages.is_code, typed_files.below(paths.environments, paths, typed)))
        self._keep(short_name(order.attempt), edited | output, new, outside)
        self.output.put_back(output)
        for folder, files in ((paths.root, new), (paths.environments, outside)):
            for path in files:
                file_texts.remove(os.path.join(bytes(folder), path))
        self.installed.put_back(edited, marks)
        # A script that it only tried something with is not worth a rejection.
        words = set(re.findall(rb"[\w-]+", self._changed_text(scan, packages.is_code) if new else b""))
        needed = {path for path in new if packages.is_among_packages(path) or _stem(path) in words}
        if output or new:
            self.output.have_built_again(scan)
        return PutBack(scope.printable(sorted(edited | output | needed | outside)), bool(output))

    def _left_out(self, typed: TypedInto, scan: Scan) -> set[bytes]:
        """The files that it typed into, and that the result would lack."""
        names = scan.ignored | scan.left
        files = typed_files.below(self._paths.root, self._paths, typed, names)
        files = {path for path in files if scope.is_within(path, names) and not self._ops.is_scratch(path)}
        return files - self._paths.store.objects.find(scan.tree, files).keys()

    def _sort(self, files: set[bytes], scan: Scan, may_be_builds: bool) -> tuple[set[bytes], set[bytes]]:
        """Into build output that has changed, and code that has no earlier text to go back to."""
        output, unknown = self.output.compare(files)
        unknown -= self.installed.unchanged(unknown)
        code = set() if may_be_builds else set(filter(_may_be_tested, unknown))
        code -= self._ops.new_sources(scan) if code else set()  # the agent is asked about those
        self.output.leave_to_agents(unknown - code)
        return output, code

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

    def _changed_text(self, scan: Scan, is_wanted: Callable[[bytes], bool]) -> bytes:
        files = (self._paths.root / os.fsdecode(each.path) for each in scan.changes if is_wanted(each.path))
        small = (file for file in files if file.is_file() and file.stat().st_size <= ignored.MAX_SIZE)
        return b"\n".join(file.read_bytes() for file in small)


def _stem(path: bytes) -> bytes:
    return os.path.splitext(os.path.basename(path))[0]


def _may_be_tested(path: bytes) -> bool:
    return packages.is_code(path) and (packages.is_among_packages(path) or not ignored.is_for_trying(path))


def _is_patched(path: bytes, patches: bytes) -> bool:
    """As patch-package writes it."""
    return b"node_modules/" in path and b" b/node_modules/%b\n" % path.partition(b"node_modules/")[2] in patches
