"""Reads a Python's site-packages for each way in which it leads to the checkout."""

import ast
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from jumar_actors.host.redirect.places import Places, entries, read

_PATH_LITERAL = re.compile(r"""(['"])/(?:\\['"\\xuU]|(?!\1)[^\\\n])*\1""")
_IMPORTED = re.compile(r"\b(?:import|from)\s+(\w+)")
_OWN_FOLDER = "sys._getframe(1).f_locals['sitedir']"
"""How the .pth file of an old namespace package asks where it lies."""


@dataclass
class Packages:
    """One site-packages, as the workspace should see it."""

    folder: Path
    path_files: dict[str, str] = field(default_factory=dict)
    """The text of each .pth file."""
    hooks: dict[str, str] = field(default_factory=dict)
    """The source of each module that a .pth file imports, and that names the checkout."""
    links: dict[str, Path] = field(default_factory=dict)
    sources: list[Path] = field(default_factory=list)
    """The workspace's code for what was installed from the checkout as a copy."""
    reaches_checkout: bool = False


def read_packages(folder: Path, places: Places) -> Packages:
    found = Packages(folder)
    for entry in entries(folder):
        if entry.name.endswith(".pth") and not entry.name.startswith("."):
            lines = read(entry.path).removeprefix("\ufeff").splitlines()
            found.path_files[entry.name] = "".join(f"{new}\n" for line in lines for new in _line(line, found, places))
        elif entry.name.endswith(".dist-info"):
            if (origin := _copied_from(entry.path)) and (project := places.moved(origin)):
                found.sources.append(project / "src" if os.path.isdir(project / "src") else project)
        elif entry.is_symlink() and (target := places.moved(entry.path)):
            found.links[entry.name] = target
    found.reaches_checkout |= bool(found.hooks or found.links or found.sources)
    return found


def _line(line: str, found: Packages, places: Places) -> list[str]:
    """As the `site` module reads it: a comment, code, or a folder."""
    if line.startswith("#") or not line.strip():
        return []
    if line.startswith(("import ", "import\t")):
        for module in _IMPORTED.findall(line):
            source = read(found.folder / f"{module}.py")
            if (moved := _move_literals(source, places)) != source:
                found.hooks[f"{module}.py"] = moved
        code = _move_literals(line, places)
        found.reaches_checkout |= code != line
        return [code.replace(_OWN_FOLDER, ascii(str(found.folder)))]
    folder = found.folder / line.rstrip()
    roots = _linked_roots(folder) if folder.name.startswith("__editable__.") else []
    found.reaches_checkout |= any(map(places.moved, roots or [folder]))
    return [str(places.moved(root) or root) for root in roots or [folder]]


def _move_literals(source: str, places: Places) -> str:
    def move(literal: re.Match[str]) -> str:
        with suppress(SyntaxError, ValueError):
            if moved := places.moved(ast.literal_eval(literal[0])):
                return ascii(str(moved))
        return literal[0]

    return _PATH_LITERAL.sub(move, source)


def _linked_roots(tree: Path) -> list[Path]:
    """Setuptools' strict mode builds a tree of links to the source files. These are the folders that it mirrors."""
    links = (link for link in tree.rglob("*") if link.is_symlink())
    return sorted({Path(str(link.resolve()).removesuffix(str(link.relative_to(tree)))) for link in links})


def _copied_from(info: str) -> str:
    """The folder that a package was installed from, unless it is editable. The format is PEP 610's."""
    if os.access(file := f"{info}/direct_url.json", os.F_OK):  # of hundreds of packages, few have one
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            origin = json.loads(read(file))
            if not origin["dir_info"].get("editable"):
                return str(unquote(urlsplit(origin["url"]).path))
    return ""
