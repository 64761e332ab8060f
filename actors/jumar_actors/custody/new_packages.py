"""Finds code that imports a package which an agent installed, and which the project does not ask for. Blocking.

Its tests would pass here, and fail for everyone else. If the project gets the package in a way that is not known here,
the agent can uninstall it, and then the tests decide.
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
from jumar_actors.git.raw import Scan, folders_of
from jumar_actors.system.workspace_paths import WorkspacePaths

MAX_SOURCE = 1 << 20
_RUNNER = b"pytest"
"""Whoever runs tests that import it has it."""
_REQUIREMENT = re.compile(rb"""(?m)^Requires-Dist: ([\w.-]+ ?(?:\[[^]]*\])?)(?:.*\bextra ?== ?['"]([\w.-]+))?""")
_NO_DECLARATION = re.compile(rb'(?m)(?:^|\s)#.*|"?(?:keywords|description)"?\s*[:=]\s*(?:\[[^]]*|".*?")')


class _Language(NamedTuple):
    declared_in: tuple[str, ...]
    suffixes: tuple[str, ...]
    imports: Callable[[bytes], set[bytes]]


_PYTHON = _Language(
    (
        *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.*", "requirements/*", "Pipfile", "tox.ini"),
        *("noxfile.py", "environment*.y*ml", "pixi.toml", "hatch.toml", "meta.yaml", "Dockerfile*"),
    ),
    (".py",),
    imports.of_python,
)
_NODE = _Language(
    ("package.json",),
    (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue", ".svelte"),
    imports.of_node,
)


class _Package(NamedTuple):
    language: _Language
    name: bytes
    folder: bytes

    @property
    def place(self) -> bytes:
        """The same for every version. Another environment may have a package with its name."""
        return os.path.join(os.path.dirname(self.folder), self.name)

    def modules(self) -> set[bytes]:
        """In a namespace, which it shares with others, only its own part, such as `google.api`."""
        if self.language is _NODE:
            return {self.name}
        record = disk.read(self.folder + b"/RECORD") or b""
        found = set(re.findall(rb"(?m)^([\w/]+?)(?:/__init__)?\.(?:py|[\w.-]*so),", record))
        return {name.replace(b"/", b".") for name in found if found.isdisjoint(folders_of(name))}

    def needs(self, declared: bytes) -> bytes:
        """A text that names the packages which come with it, given the text that asks for it."""
        if self.language is _NODE:
            try:
                needs = msgspec.json.decode(disk.read(self.folder + b"/package.json") or b"{}", type=_NodeNeeds)
            except msgspec.DecodeError:
                return b""
            peers = (name for name in needs.peer_dependencies if name not in needs.peer_dependencies_meta)
            return "\n".join([*needs.dependencies, *needs.optional_dependencies, *peers]).encode()
        name = rb"[-_.]".join(map(re.escape, _plain(self.name).split(b"-")))
        asked = re.findall(rb'(?i)\b%b(?: ?|"? ?= ?\{[^}]*?extras ?= ?)\[([^]]*)' % name, declared)
        extras = {b"", *map(_plain, re.findall(rb"[\w.-]+", b" ".join(asked)))}
        lines = _REQUIREMENT.findall(disk.read(self.folder + b"/METADATA") or b"")
        return b"\n".join(requirement for requirement, extra in lines if _plain(extra) in extras)


class _NodeNeeds(msgspec.Struct, rename="camel"):
    dependencies: dict[str, object] = msgspec.field(default_factory=dict)
    optional_dependencies: dict[str, object] = msgspec.field(default_factory=dict)
    peer_dependencies: dict[str, object] = msgspec.field(default_factory=dict)
    peer_dependencies_meta: dict[str, object] = msgspec.field(default_factory=dict)
    """It lists the optional ones."""


def note(paths: WorkspacePaths, ignored: Iterable[bytes]) -> None:
    """Before an agent starts. It holds until `forget`, since a rollback leaves packages installed."""
    if not (file := paths.private / "packages").exists():
        disk.write(file, b"\0".join(each.place for each in _installed(paths, ignored)))


def forget(paths: WorkspacePaths) -> None:
    with suppress(FileNotFoundError):
        os.unlink(f"{paths.private}/packages")


def violation(paths: WorkspacePaths, start: str, scan: Scan) -> str | None:
    """`start` is the tree that the scan started at."""
    if (before := disk.read(f"{paths.private}/packages")) is None:
        return None
    installed = list(_installed(paths, scan.ignored | scan.left))
    places = {each.place for each in installed if each.name != _RUNNER}
    of_agents = _add_to_agents(paths, places.difference(before.split(b"\0")))
    found = set[bytes]()
    for language in {each.language for each in installed if scan.changes and each.place in of_agents}:
        own = [each for each in installed if each.language is language]
        undeclared = [each for each in _undeclared(paths, scan.tree, language, own) if each.place in of_agents]
        found.update(_now_lacking(paths, start, scan, undeclared, own) if undeclared else ())
    if not found:
        return None
    return (
        "The code imports packages that an agent installed, and that no dependency file names: "
        f"{scope.listing(sorted(found))}. Anyone who installs the project would lack them. Add each to its "
        "dependencies, or do without it. If the project gets one in another way, uninstall it."
    )


def _add_to_agents(paths: WorkspacePaths, new: set[bytes]) -> set[bytes]:
    """Gives all that agents have installed, since one step may install what a later one imports."""
    known = set((disk.read(f"{paths.private}/packages-of-agents") or b"").split(b"\0"))
    if new - known:
        disk.write(paths.private / "packages-of-agents", b"\0".join(known | new))
    return known | new


def _now_lacking(
    paths: WorkspacePaths, start: str, scan: Scan, undeclared: list[_Package], installed: list[_Package]
) -> Iterator[bytes]:
    """Those that this step began to import, or stopped declaring. It cannot answer for the others."""
    language = undeclared[0].language
    were_undeclared = set(_undeclared(paths, start, language, installed))
    imported = _imported(paths, language, (path for path, _, new in scan.changes if new))
    for package in undeclared:
        if package in were_undeclared:
            used = {name for name in package.modules() & imported if not _was_imported(paths, start, language, name)}
        else:
            used = package.modules() & _imported(paths, language, _mentioning(paths, scan.tree, package.modules()))
        if any(not _is_in_project(paths, scan.tree, language, name) for name in used):
            yield package.name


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


def _undeclared(paths: WorkspacePaths, tree: str, language: _Language, installed: list[_Package]) -> list[_Package]:
    text = _lines(paths, tree, language.declared_in)
    if included := re.findall(rb"[\w.-]+\.(?:txt|in)\b", text):  # as by `-r base.txt`
        text += _lines(paths, tree, map(os.fsdecode, set(included)))
    declared, size = _NO_DECLARATION.sub(b"", text), -1
    text, needed = declared, set[bytes]()
    while size < len(needed):  # what a declared one needs is declared too
        words, size = set(map(_plain, re.findall(rb"@[\w.-]+/[\w.-]+|[\w.-]+", text))), len(needed)
        for each in installed:
            needed.update(each.needs(text).splitlines() if _plain(each.name) in words else ())
        text = b"\n".join([declared, *needed])
    return [each for each in installed if _plain(each.name) not in words]


def _plain(name: bytes) -> bytes:
    return re.sub(rb"[-_.]+", b"-", name).lower()


def _imported(paths: WorkspacePaths, language: _Language, names: Iterable[bytes]) -> set[bytes]:
    files = [paths.root / name for name in map(os.fsdecode, names) if name.endswith(language.suffixes)]
    sources = (file.read_bytes() for file in files if file.is_file() and file.stat().st_size <= MAX_SOURCE)
    return set[bytes]().union(*map(language.imports, sources))


def _was_imported(paths: WorkspacePaths, tree: str, language: _Language, module: bytes) -> bool:
    """Many a project uses its test runner without declaring it."""
    top = os.fsdecode(module).partition(".")[0]
    lines = _lines(paths, tree, (f"*{suffix}" for suffix in language.suffixes), top).splitlines()
    # Each is read alone, so a list of names that goes on in the next line is cut off.
    return any(module in language.imports(re.sub(rb"import \(.*", b"import _", line.strip())) for line in lines)


def _is_in_project(paths: WorkspacePaths, tree: str, language: _Language, module: bytes) -> bool:
    name = os.fsdecode(module).replace(".", "/")
    return language is _PYTHON and bool(_lines(paths, tree, (f"{name}.py", f"{name}/*.py")))


def _mentioning(paths: WorkspacePaths, tree: str, words: set[bytes]) -> list[bytes]:
    search = ("grep", "-l", "-z", "-I", "-F", "-f", "-", tree)
    found = paths.store.git.finish(search, b"\n".join(each.partition(b".")[0] for each in words))[1] if words else b""
    return [name.partition(b":")[2] for name in found.split(b"\0")]


def _lines(paths: WorkspacePaths, tree: str, names: Iterable[str], having: str = "") -> bytes:
    """Of the files with these names, in any folder."""
    files = (f":(glob)**/{name}" for name in names)
    return paths.store.git.finish(("grep", "-h", "-I", "-F", "-e", having, tree, "--", *files))[1]
