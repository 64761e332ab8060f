"""The files that are put under `$JUMAR_PACKAGE`: the matches of `files`, and Skills."""

import posixpath
from dataclasses import replace

from jumar.package.read.resources import Folder, NamedFile
from jumar.package.yaml.nodes import Node, items_of
from jumar_actors.kernel.signing import digest
from jumar_actors.language import globs
from jumar_schemas.snapshot import File, Skill

SKILL_FILE = "SKILL.md"


def read_glob(node: Node) -> str | None:
    if (glob := node.text()) is not None and (why := globs.problem(glob)):
        node.complain(why)
        return None
    return glob


class ShippedFiles:
    """The files that one workflow puts there."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._files: dict[str, File] = {}
        self._skills: dict[tuple[str, str | None], Skill | None] = {}

    @property
    def files(self) -> tuple[File, ...]:
        return tuple(file for _, file in sorted(self._files.items()))

    def add_files(self, node: Node | None) -> None:
        singles = [item for item in items_of(node) if isinstance(item.content, dict)]
        others = (item for item in items_of(node) if not isinstance(item.content, dict))
        patterns = [(glob, item) for item in others if (glob := read_glob(item))]
        if node and patterns and self._folder.check_allowed(NamedFile(self._folder.path, patterns[0][1])):
            found = dict(self._folder.search(tuple(glob for glob, _ in patterns), node))
            for path, named in found.items():
                self._add(named, path)
            for glob, item in patterns:
                if not glob.startswith("!") and not any(map(globs.matcher((glob,)), found)):
                    item.complain(f"{glob!r} matches no file of the package. Globs start at the workflow's folder")
        for item in singles:
            if single := self._folder.name(item):
                self._add(single, self._folder.relative(single.path) or posixpath.basename(single.path))

    def add_skill(self, node: Node) -> Skill | None:
        if (named := self._folder.name(node)) is None:
            return None
        if posixpath.basename(named.path) != SKILL_FILE:
            named = named._replace(path=posixpath.normpath(posixpath.join(named.path, SKILL_FILE)))
        if (key := (named.path, named.pin)) not in self._skills:
            self._skills[key] = self._skill(named)
        return self._skills[key]

    def _skill(self, named: NamedFile) -> Skill | None:
        if (read := self._folder.text(named)) is None:
            return None
        text, source = read[0], replace(self._folder, path=posixpath.dirname(named.path) or ".")
        target = self._folder.relative(source.path)
        if target is None:
            target = f".skills/{digest(source.path.encode())[:12]}/{posixpath.basename(source.path).strip('.')}"
        target = posixpath.normpath(target)
        main = posixpath.normpath(f"{target}/{SKILL_FILE}")
        self._files[main] = self._folder.keep(main, text.encode())
        # A pin covers one file, so a pinned Skill is its SKILL.md alone.
        if named.pin is None:
            for path, other in source.search(("**", f"!{SKILL_FILE}"), named.node):
                self._add(other, posixpath.normpath(f"{target}/{path}"))
        return Skill(target, text)

    def _add(self, named: NamedFile, target: str) -> None:
        if (file := self._folder.file(named, target)) and self._files.setdefault(target, file) != file:
            named.node.complain(f"two different files would lie at $JUMAR_PACKAGE/{target}. Rename one")
