"""Loads a package, with all its sub-workflows, as one Snapshot."""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jumar.package.check.branches import unmeant_readers
from jumar.package.check.proofs import check_workflow
from jumar.package.keys import FORMAT
from jumar.package.locate import locate, workflow_file
from jumar.package.read.differences import check_differences
from jumar.package.read.outline import Included
from jumar.package.read.resources import MAX_TEXT_BYTES, Folder, NamedFile, PackageFiles
from jumar.package.read.workflow import LoadedWorkflow, read_workflow
from jumar.package.yaml.document import parse, read_document
from jumar.package.yaml.nodes import Node
from jumar.package.yaml.problems import Place, gathering
from jumar.package.yaml.values import from_value
from jumar_actors.kernel import signing
from jumar_schemas.errors import Refused
from jumar_schemas.snapshot import Definition, Snapshot, Workflow

MAX_WORKFLOWS = 100
MAX_NESTING = 16


def load_workflow(package: str | os.PathLike[str]) -> Snapshot:
    """Load a file, a folder or a shipped workflow. Raises `Refused`, which lists every problem that was found."""
    file = locate(package)
    files, reader = PackageFiles(file.parent), _WorkflowReader(file)
    with gathering("invalid_package") as problems:
        node = read_document(file, problems, MAX_TEXT_BYTES)
        loaded = reader.read(node, Folder(files), has_item=False) if node else None
    assert loaded is not None
    return _snapshot((loaded.workflow, *reader.workflows), files, reader.warnings)


def parse_workflow(source: str | Mapping[str, Any], *, folder: str | os.PathLike[str] | None = None) -> Snapshot:
    """As `load_workflow`, from the text of a workflow file or a mapping. It may name files only if given a `folder`."""
    if not isinstance(source, str | Mapping):
        raise Refused("invalid_argument", "parse_workflow takes YAML text or a mapping. For a file, use load_workflow.")
    files = PackageFiles(Path(folder or ""), is_allowed=folder is not None)
    reader = _WorkflowReader(Path(os.devnull))
    with gathering("invalid_package") as problems:
        place = Place(problems, "workflow")
        if isinstance(source, str) and len(source) > MAX_TEXT_BYTES:
            place.refuse(f"it is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        node = parse(source, place) if isinstance(source, str) else from_value(source, place)
        loaded = reader.read(node, Folder(files), has_item=False) if node else None
    assert loaded is not None
    return _snapshot((loaded.workflow, *reader.workflows), files, reader.warnings)


def _snapshot(workflows: tuple[Workflow, ...], files: PackageFiles, warnings: list[str]) -> Snapshot:
    # The outermost file is not a resource, so that its name and its comments do not change the digest.
    resources = tuple(resource for _, resource in sorted(files.resources.items()))
    definition = Definition(FORMAT, workflows, resources)
    digests = sorted({file.digest for workflow in workflows for file in workflow.files})
    contents = tuple((digest, files.contents[digest]) for digest in digests)
    return Snapshot(signing.digest(signing.canonical(definition)), definition, contents, tuple(dict.fromkeys(warnings)))


class _WorkflowReader:
    """Reads a workflow and its sub-workflows. Each of those is kept once, however many steps run it."""

    def __init__(self, outermost: Path) -> None:
        self.workflows: list[Workflow] = []
        self.warnings: list[str] = []
        self._loaded: dict[tuple[str, str | None, bool], Included | None] = {}
        self._nodes: list[Node] = []
        self._open = {os.path.realpath(outermost): outermost.name}

    def read(self, node: Node, folder: Folder, has_item: bool) -> LoadedWorkflow | None:
        if loaded := read_workflow(node, folder, self._include, has_item):
            check_workflow(loaded)
            prefix = f"{loaded.workflow.name}: " if len(self._open) > 1 else ""
            self.warnings += (prefix + warning for warning in unmeant_readers(loaded))
            self._nodes.append(node)
            # A sub-workflow that could not be read may have the Role.
            if len(self._open) == 1 and not node.place.problems.any:
                check_differences(self._nodes, (loaded.workflow, *self.workflows))
        return loaded

    def _include(self, node: Node, folder: Folder, has_item: bool) -> Included | None:
        if (named := folder.name(node)) is None or not folder.check_allowed(named):
            return None
        try:
            file = workflow_file(folder.package.on_disk(named.path))
        except ValueError as error:
            node.complain(f"{named.path}: {error}")
            return None
        if os.path.isdir(folder.package.on_disk(named.path)):
            name = file.name if file else "workflow.yaml"
            named = named._replace(path=posixpath.normpath(posixpath.join(named.path, name)))
        real = os.path.realpath(folder.package.on_disk(named.path))
        if real in self._open:
            chain = [*list(self._open.values())[list(self._open).index(real) :], self._open[real]]
            node.complain(f"a workflow cannot include itself: {' -> '.join(chain)}")
            return None
        known = self._loaded.get(key := (named.path, named.pin, has_item))
        if len(self._open) + (known.nesting if known else 0) > MAX_NESTING:
            node.place.refuse(f"sub-workflows are nested deeper than the limit of {MAX_NESTING}")
        if key not in self._loaded:
            if len({named.path, *(path for path, _, _ in self._loaded)}) > MAX_WORKFLOWS:
                node.place.refuse(f"the package has more than the limit of {MAX_WORKFLOWS} sub-workflows")
            self._open[real] = named.path
            self._loaded[key] = self._load(named, folder, has_item)
            del self._open[real]
        return self._loaded[key]

    def _load(self, named: NamedFile, parent: Folder, has_item: bool) -> Included | None:
        if (read := parent.text(named)) is None or (node := parse(*read)) is None:
            return None
        folder = Folder(parent.package, posixpath.dirname(named.path) or ".", pinned=named.pin is not None)
        if (loaded := self.read(node, folder, has_item)) is None:
            return None
        if loaded.workflow not in self.workflows:
            self.workflows.append(loaded.workflow)
        return loaded.included._replace(position=1 + self.workflows.index(loaded.workflow))
