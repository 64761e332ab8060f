"""Gathers a repository's instructions for agents from its base commit. Blocking.

These are the files that Codex and Claude Code would load by themselves. Both wait until the agent works in a folder
before they load that folder's file; here each comes at once, and says where it applies.
"""

import os
import posixpath
import re
from collections.abc import Iterator

from jumar.admission.workspace import git_in
from jumar_actors.git.program import records
from jumar_schemas.activation import Workspace

MAX_LINKS = 8
MAX_IMPORT_DEPTH = 5
MAX_BYTES = 64 * 1024
"""Of all but the top files. Those that do not fit are only named."""
MAX_NAMED = 100

_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_RULES = ".claude/rules"
_INSTRUCTIONS = re.compile(
    rf"(?:(.*?)/)??(?:{'|'.join(map(re.escape, _NAMES))}|(?P<rule>{re.escape(_RULES)}/.+\.md))", re.DOTALL
)
_CODE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|(`+)[^`\n]+\2|<!--.*?-->")
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")


def repo_instructions(workspace: Workspace) -> str | None:
    tree, gathered = _Tree(workspace), _Gathered()
    for path, folder, is_rule in tree.instruction_files():
        where = f"It applies under {folder}/." if folder else ""
        if is_rule:
            where += " If it begins with `paths`, it applies only to the files that match."
        gathered.add(tree, path, where.strip(), is_top=not (folder or is_rule))
    return gathered.text()


class _Tree:
    def __init__(self, workspace: Workspace) -> None:
        self._git = git_in(workspace.repo)
        self._blobs: dict[str, str] = {}
        self._links: set[str] = set()
        for record in records(self._git.run("ls-tree", "-r", "-z", workspace.base)):
            about, _, path = os.fsdecode(record).partition("\t")
            mode, kind, blob = about.split()
            if kind == "blob" and path.isprintable():
                self._blobs[path] = blob
                if mode == "120000":
                    self._links.add(path)

    def instruction_files(self) -> list[tuple[str, str, bool]]:
        """Each with the folder that it is for, and whether it is a rule. From the top down, as the programs read."""
        paths, rules = {path for path in self._blobs if path.endswith(".md")}, f"{self.resolve(_RULES)}/"
        paths |= {f"{_RULES}/{path.removeprefix(rules)}" for path in paths if path.startswith(rules)}
        found = [
            (path, match[1] or "", bool(match["rule"]))
            for path in paths
            if (match := _INSTRUCTIONS.fullmatch(path))
            and not (path.endswith("AGENTS.md") and f"{path[:-3]}.override.md" in paths)
        ]
        return sorted(found, key=lambda each: (each[1].count("/"), *each[1:], ".claude/" in each[0], each[0]))

    def resolve(self, path: str) -> str:
        """With the links in it followed. A path that leaves the repository names no file of the tree."""
        for _ in range(MAX_LINKS):
            parts = (path := posixpath.normpath(path)).split("/")
            starts = ("/".join(parts[:size]) for size in range(1, len(parts) + 1))
            if not (link := next((start for start in starts if start in self._links), None)):
                return path
            path = posixpath.join(posixpath.dirname(link), os.fsdecode(self.read(link))) + path[len(link) :]
        return ""

    def has(self, path: str) -> bool:
        return path in self._blobs

    def read(self, path: str) -> bytes:
        return self._git.run("cat-file", "blob", self._blobs[path])


class _Gathered:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._parts: list[tuple[str, str]] = []
        self._left_out: list[str] = []
        self._room = MAX_BYTES
        self._is_only_top = True

    def add(self, tree: _Tree, name: str, where: str, *, is_top: bool = False, depth: int = 0) -> None:
        """One file is often a link to another, a copy of it, or imported by it, and it is given once."""
        if not tree.has(path := tree.resolve(name)) or f"{where} {path}" in self._seen:
            return
        self._seen.add(f"{where} {path}")
        data = tree.read(path) if is_top or self._room > 0 else None
        if data is None or (not is_top and len(data) > self._room):
            self._left_out.append(name)
            return
        text = data.decode("utf-8-sig", errors="replace")
        if "\0" in text or not text.strip() or f"{where} {text}" in self._seen:
            return
        self._seen.add(f"{where} {text}")
        self._room -= 0 if is_top else len(data)
        self._is_only_top &= is_top
        self._parts.append((f"From {name}. {where}".strip(), text))
        for target in _imports(text) if depth < MAX_IMPORT_DEPTH else ():
            self.add(tree, posixpath.normpath(posixpath.join(posixpath.dirname(path), target)), where, depth=depth + 1)

    def text(self) -> str | None:
        if len(self._parts) == 1 and self._is_only_top and not self._left_out:
            return self._parts[0][1]
        parts = [f"[{heading}]\n\n{text.strip()}" for heading, text in self._parts]
        if self._left_out:
            more = f", and {over} more" if (over := len(self._left_out) - MAX_NAMED) > 0 else ""
            named = ", ".join(self._left_out[:MAX_NAMED])
            parts.append(f"[These did not fit. Read those that bear on your work: {named}{more}]")
        return "\n\n".join(parts) or None


def _imports(text: str) -> Iterator[str]:
    for target in _IMPORT.findall(_CODE.sub(" ", text)):
        yield target.replace("\\ ", " ").rstrip(".,;:!?)")
