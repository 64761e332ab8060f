"""Finds code that imports a package which an agent installed, and which the project does not ask for. Blocking.

Its tests would pass here, and fail for everyone else.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from jumar_actors.custody import packages, scope
from jumar_actors.git import disk
from jumar_actors.git.program import BIG_FILE
from jumar_actors.git.raw import Scan
from jumar_actors.system.workspace_paths import WorkspacePaths


class _Language(NamedTuple):
    declared_in: tuple[str, ...]
    source: re.Pattern[bytes]
    importing: bytes
    """A pattern, with a place for the names of modules."""


_PYTHON = _Language(
    (
        *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.*", "requirements/*", "Pipfile", "tox.ini"),
        *("noxfile.py", "environment*.y*ml", "uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"),
    ),
    re.compile(rb".*\.py"),
    rb"(?m)^[ \t]*(?:from|import(?: [\w., ]*,)?)[ \t]+(?:%b)\b",
)
_NODE = _Language(
    ("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    re.compile(rb".*\.([cm]?[jt]sx?|vue|svelte)"),
    rb"""\b(?:from|import|require)[ (]*['"](?:%b)['"/]""",
)


class _Package(NamedTuple):
    language: _Language
    name: bytes
    folder: bytes

    def modules(self) -> set[bytes]:
        if self.language is _NODE:
            return {self.name}
        return set(re.findall(rb"(?m)^(\w+)(?:/.*)?\.(?:py|[\w.-]*so),", disk.read(self.folder + b"/RECORD") or b""))

    def needs(self) -> bytes:
        """A text that names the packages which are installed with it."""
        if self.language is _PYTHON:
            return b"\n".join(re.findall(rb"(?m)^Requires-Dist: .*", disk.read(self.folder + b"/METADATA") or b""))
        manifest = disk.read(self.folder + b"/package.json") or b""
        return b"\n".join(re.findall(rb'"(?:d|peerD|optionalD)ependencies"\s*:\s*\{[^}]*', manifest))


def note(paths: WorkspacePaths, ignored: Iterable[bytes]) -> None:
    """Before an agent starts. It holds until `forget`, since a rollback leaves packages installed."""
    if not (file := paths.private / "packages").exists():
        disk.write(file, msgspec.msgpack.encode([each.name for each in _installed(paths, ignored)]))


def forget(paths: WorkspacePaths) -> None:
    with suppress(FileNotFoundError):
        os.unlink(f"{paths.private}/packages")


def violation(paths: WorkspacePaths, scan: Scan) -> str | None:
    if not (scan.changes and (noted := disk.read(f"{paths.private}/packages"))):
        return None
    earlier = set(msgspec.msgpack.decode(noted))
    new = [each for each in _installed(paths, scan.ignored | scan.left) if each.name not in earlier]
    found = {
        package.name
        for language in {each.language for each in new}
        for package in _undeclared(paths, scan, language, [each for each in new if each.language is language])
        if _is_imported(paths, scan, package)
    }
    if not found:
        return None
    return (
        "The code imports packages that this step installed, and that no dependency file of the project names: "
        f"{scope.listing(sorted(found))}. Anyone who installs the project would lack them. Add each to its "
        "dependencies, if you may change those, or do without it."
    )


def _installed(paths: WorkspacePaths, ignored: Iterable[bytes]) -> Iterator[_Package]:
    top = bytes(paths.root.resolve()) + b"/"
    folders = [top + place for place in packages.places(top, ignored)]
    for folder in (*folders, *glob.glob(glob.escape(bytes(paths.environments)) + b"/*/lib/*/site-packages/")):
        if folder.endswith(b"node_modules/"):
            for name in (*glob.glob(b"[!@]*", root_dir=folder), *glob.glob(b"@*/*", root_dir=folder)):
                yield _Package(_NODE, name, folder + name)
        elif folder.endswith(b"site-packages/"):
            for name in glob.glob(b"*.dist-info", root_dir=folder):
                yield _Package(_PYTHON, name.partition(b"-")[0], folder + name)


def _undeclared(paths: WorkspacePaths, scan: Scan, language: _Language, new: list[_Package]) -> list[_Package]:
    """None of them, if the project has no file in which to declare one."""
    files = [f":(glob)**/{name}" for name in language.declared_in]
    text = paths.store.git.finish(("grep", "-h", "-e", "", scan.tree, "--", *files))[1]
    if not text:
        return []
    while text:  # what a declared one needs is declared too
        words = set(map(_plain, re.findall(rb"@[\w.-]+/[\w.-]+|[\w.-]+", text)))
        text = b"\n".join(each.needs() for each in new if _plain(each.name) in words)
        new = [each for each in new if _plain(each.name) not in words]
    return new


def _plain(name: bytes) -> bytes:
    return re.sub(rb"[-_.]+", b"-", name).lower()


def _is_imported(paths: WorkspacePaths, scan: Scan, package: _Package) -> bool:
    if not (modules := package.modules()):
        return False
    importing = re.compile(package.language.importing % b"|".join(map(re.escape, modules)))
    changed = (path for path, _, new in scan.changes if new and package.language.source.fullmatch(path))
    files = filter(os.path.isfile, (bytes(paths.root) + b"/" + path for path in changed))
    return any(os.path.getsize(file) < BIG_FILE and importing.search(disk.read(file) or b"") for file in files)
