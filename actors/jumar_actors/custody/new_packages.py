"""Finds code that imports a package which an agent installed, and which the project does not ask for. Blocking.

Its tests would pass here, and fail for everyone else. It is a guess, so an agent that insists is believed.
"""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from jumar_actors.custody import imports, packages, scope
from jumar_actors.git import disk
from jumar_actors.git.raw import Scan
from jumar_actors.system.workspace_paths import WorkspacePaths
from jumar_schemas.base import Frozen

MAX_SOURCE = 1 << 20
_NO_DECLARATION = re.compile(rb'(?m)(?:^|\s)#.*|"?(?:keywords|description)"?\s*[:=]\s*(?:\[[^]]*|".*?")')


class _Language(NamedTuple):
    declared_in: tuple[str, ...]
    suffixes: tuple[str, ...]
    imports: Callable[[bytes], set[bytes]]


_PYTHON = _Language(
    (
        *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.*", "requirements/*", "Pipfile", "tox.ini"),
        *("noxfile.py", "environment*.y*ml"),
    ),
    (".py",),
    imports.of_python,
)
_NODE = _Language(
    ("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue", ".svelte"),
    imports.of_node,
)


class _Package(NamedTuple):
    language: _Language
    name: bytes
    folder: bytes

    def modules(self) -> set[bytes]:
        """Not a namespace such as `google`, which it shares with others."""
        if self.language is _NODE:
            return {self.name}
        record = disk.read(self.folder + b"/RECORD") or b""
        return set(re.findall(rb"(?m)^(\w+)(?:/__init__)?\.(?:py|[\w.-]*so),", record))

    def needs(self) -> bytes:
        """A text that names the packages which may be installed with it."""
        if self.language is _PYTHON:
            metadata = disk.read(self.folder + b"/METADATA") or b""
            return b"\n".join(re.findall(rb"(?m)^Requires-Dist: ([\w.-]+)", metadata))
        manifest = disk.read(self.folder + b"/package.json") or b""
        return b"\n".join(re.findall(rb'"(?:d|peerD|optionalD)ependencies"\s*:\s*\{[^}]*', manifest))


class _Earlier(Frozen, frozen=True):
    installed: frozenset[bytes]
    told: dict[bytes, str] = msgspec.field(default_factory=dict)
    """By package, the attempt that was rejected for it."""


def note(paths: WorkspacePaths, ignored: Iterable[bytes]) -> None:
    """Before an agent starts. It holds until `forget`, since a rollback leaves packages installed."""
    if not (paths.private / "packages").exists():
        _write(paths, _Earlier(frozenset(each.name for each in _installed(paths, ignored))))


def forget(paths: WorkspacePaths) -> None:
    with suppress(FileNotFoundError):
        os.unlink(f"{paths.private}/packages")


def violation(paths: WorkspacePaths, attempt: str, start: str, scan: Scan, notices: list[str]) -> str | None:
    """`start` is the tree that the scan started at."""
    if not (scan.changes and (data := disk.read(f"{paths.private}/packages"))):
        return None
    noted, found = msgspec.msgpack.decode(data, type=_Earlier), list[bytes]()
    installed = list(_installed(paths, scan.ignored | scan.left))
    for language in {each.language for each in installed if each.name not in noted.installed}:
        imported = _imported(paths, scan, language)
        for each in _undeclared(paths, scan.tree, language, [each for each in installed if each.language is language]):
            used = each.modules() & imported if each.name not in noted.installed else ()
            found += [each.name] if any(not _was_imported(paths, start, language, name) for name in used) else []
    names = scope.listing(sorted({*found}))
    if untold := [name for name in found if noted.told.get(name, attempt) == attempt]:
        _write(paths, _Earlier(noted.installed, noted.told | dict.fromkeys(untold, attempt)))
        return (
            f"The code imports packages that this step installed, and that no dependency file names: {names}. Anyone "
            "who installs the project would lack them. Add each to its dependencies, or do without it."
        )
    if found:
        notices.append(f"The result imports packages that an agent installed, and no dependency file names: {names}")
    return None


def _write(paths: WorkspacePaths, noted: _Earlier) -> None:
    disk.write(paths.private / "packages", msgspec.msgpack.encode(noted))


def _installed(paths: WorkspacePaths, ignored: Iterable[bytes]) -> Iterator[_Package]:
    top = bytes(paths.root.resolve()) + b"/"
    folders = [top + place for place in packages.places(top, ignored)]
    for overlay in glob.glob(glob.escape(bytes(paths.environments)) + b"/*/lib/*/site-packages/"):
        # The last line of each names the user's own packages.
        texts = (disk.read(overlay + name) or b"" for name in glob.glob(b"jumar-[0-9].pth", root_dir=overlay))
        folders += (overlay, *(text.rstrip().rpartition(b"\n")[2] + b"/" for text in texts))
    for folder in folders:
        if folder.endswith(b"node_modules/"):
            for name in (*glob.glob(b"[!@]*", root_dir=folder), *glob.glob(b"@*/*", root_dir=folder)):
                yield _Package(_NODE, name, folder + name)
        elif folder.endswith(b"-packages/"):
            for name in glob.glob(b"*.dist-info", root_dir=folder):
                yield _Package(_PYTHON, name.partition(b"-")[0], folder + name)


def _undeclared(paths: WorkspacePaths, tree: str, language: _Language, left: list[_Package]) -> list[_Package]:
    """None of them, if the project has no file in which to declare one."""
    if not (text := _lines(paths, tree, language.declared_in)):
        return []
    if included := re.findall(rb"[\w.-]+\.(?:txt|in)\b", text):  # as by `-r base.txt`
        text += _lines(paths, tree, map(os.fsdecode, set(included)))
    text = _NO_DECLARATION.sub(b"", text)
    while text:  # what a declared one needs is declared too
        words = set(map(_plain, re.findall(rb"@[\w.-]+/[\w.-]+|[\w.-]+", text)))
        text = b"\n".join(each.needs() for each in left if _plain(each.name) in words)
        left = [each for each in left if _plain(each.name) not in words]
    return left


def _plain(name: bytes) -> bytes:
    return re.sub(rb"[-_.]+", b"-", name).lower()


def _imported(paths: WorkspacePaths, scan: Scan, language: _Language) -> set[bytes]:
    changed = (os.fsdecode(path) for path, _, new in scan.changes if new)
    files = [paths.root / path for path in changed if path.endswith(language.suffixes)]
    sources = (file.read_bytes() for file in files if file.is_file() and file.stat().st_size <= MAX_SOURCE)
    return set[bytes]().union(*map(language.imports, sources))


def _was_imported(paths: WorkspacePaths, tree: str, language: _Language, module: bytes) -> bool:
    """Many a project uses its test runner without declaring it."""
    lines = _lines(paths, tree, (f"*{suffix}" for suffix in language.suffixes), os.fsdecode(module)).splitlines()
    # Each is read alone, so a list of names that goes on in the next line is cut off.
    return any(module in language.imports(re.sub(rb"import \(.*", b"import _", line.strip())) for line in lines)


def _lines(paths: WorkspacePaths, tree: str, names: Iterable[str], having: str = "") -> bytes:
    """Of the files with these names, in any folder."""
    files = (f":(glob)**/{name}" for name in names)
    return paths.store.git.finish(("grep", "-h", "-I", "-F", "-e", having, tree, "--", *files))[1]
