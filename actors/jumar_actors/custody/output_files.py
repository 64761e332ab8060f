"""Which ignored files are build output, and how they are compared, removed and copied. Blocking.

An *entry* is an ignored file or folder as git lists it. A folder's name ends in a slash. These are guesses from names.
"""

import glob
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from jumar_actors.custody import packages, scope
from jumar_actors.git import disk
from jumar_actors.storage.files import remove_tree

_NEVER_OUTPUT = re.compile(
    rb"(te?mp|logs?|deps|third.?party|extern(al)?)/.*|(.*/)?(\.?_?version\.py|.*\.log)"
    rb"|(.*[/._])?(settings|secrets?|config|local)([._]\w+)*\.(py|[jt]s|php|rb)"
    rb"|(.*/)?(node_modules|bower_components|vendor|Pods|venv|site-packages|__py.*__|.*\.(egg|dist)-info)(/.*)?"
    rb"|.*-(wal|shm|journal)|.*\.duckdb\.wal"
    # A copy from before the change, for a test to compare with.
    rb"|(.*[/._-])?(before|baseline|golden|expected|old|orig)([._-][^/]*)?/?"
    rb"|(.*/)?(coverage|htmlcov|[^/]*(reports?|results))/"
    # Tools keep their settings and caches in folders that begin with a dot, and a few keep their output there.
    rb"|(.*/)?\.(?!(next|nuxt|svelte-kit|build|out|output|dist|gen|generated)/)[^/]*/.*|(.*/)?\.env[^/]*",
    re.DOTALL,
)
_SIGNS_OF_INSTALLING = (b"CACHEDIR.TAG", b"pyvenv.cfg", b"conda-meta", b".git", b"*/.git")
_CODE = re.compile(
    rb".*\.(py[cix]?|[cm]?[jt]sx?|css|html|[ch](pp|xx)?|cc|rs|go|rb|php|java|kt|cs|swift|dart|lua"
    rb"|[oa]|so(\.[\d.]+)?|dylib|dll|exe|node|wasm|class|jar|beam|mo|whl)",
    re.DOTALL,
)
_DATA = re.compile(rb"(.*/|.*gen).*\.(json|ya?ml|xml|graphql|proto|sql)", re.DOTALL)
_NOT_BUILT = re.compile(rb"\b(out|data|db|fixtures|notes|config|secrets?|credentials|junit|reports?|results?)\b")
_DATABASE = re.compile(rb"SQLite format 3\0|.{8}DUCK", re.DOTALL)
_JOURNALS = (b"-wal", b"-shm", b"-journal", b".wal")
"""They are part of the database that they are named after, and no entries of their own."""
_TABLE = re.compile(rb".*\.([ct]sv|jsonl?|parquet|pkl|pickle|np[yz]|h5|bin|dat)", re.DOTALL)
_ARCHIVE = re.compile(rb".*\.(tgz|tar(\.\w+)?|zip|deb|rpm|gem|crate|vsix)", re.DOTALL)
_LOGIN = re.compile(rb"secret|credential|token|\.(pem|key|crt)$")
_ABOUT_PROJECT = re.compile(
    rb"(.*/)?(readme|change(log|s)|history|news|licen[cs]e|authors|release.notes)(\.(md|rst|txt))?"
    rb"|(.*/)?(\.changeset|release(s|.notes)|change(s|log\.d))/.*\.(md|rst|txt)",
    re.IGNORECASE,
)
_MANUAL = re.compile(rb"\b(docs?|_?site|readme|changelog)\b", re.IGNORECASE)
_NOT_DATA = re.compile(rb"secret|credential|token|key|auth|finding|result|note|report|history|memory|progress|metric")
"""Such a file is a login, or a record of the run's work."""
_AMONG_PACKAGES = (b".prisma", b".gen", b".generated", b".pnpm/@prisma+client*/node_modules/.prisma", b".pnpm/*@file+*")
"""Where in `node_modules` code generators write, and where pnpm copies a folder of the project."""
_LOCAL_DEPENDENCY = re.compile(rb'"((?:@[\w.-]+/)?\w[\w.-]*)"\s*:\s*"file:')
_NAMED_AS_OUTPUT = re.compile(rb"[._]?(build.*|dist.*|target|obj|lib|bin|gen|generated|next|nuxt|output)")
_STAMP = re.compile(rb".*(stamp[^/]*/?|\.(d|map|built|done))", re.DOTALL)


def may_be_output(entry: bytes) -> bool:
    """By its name alone."""
    return not _NEVER_OUTPUT.fullmatch(entry)


def may_be_notes(entry: bytes) -> bool:
    return entry.endswith(b"/") and not _NAMED_AS_OUTPUT.fullmatch(os.path.basename(entry[:-1]))


def node_packages(entries: Iterable[bytes]) -> frozenset[bytes]:
    return frozenset(entry for entry in entries if entry.endswith((b"node_modules/", b".pnp.cjs")))


def is_code(file: bytes) -> bool:
    return bool(_CODE.fullmatch(file))


def _is_built(file: bytes) -> bool:
    return is_code(file) or bool(_DATA.fullmatch(file) and not _NOT_BUILT.search(file))


class OutputFiles:
    def __init__(self, root: Path) -> None:
        self._top = bytes(root.resolve()) + b"/"

    def stamps(self, names: Collection[bytes], is_kept: Callable[[bytes], bool]) -> dict[bytes, str]:
        """For each of these entries that may hold output, a text that changes with its files."""
        tops = [name for name in names if not scope.is_within(os.path.dirname(name.rstrip(b"/")), names)]
        entries = [name for name in tops if may_be_output(name) and not self._is_installed(name)]
        for name in (name for name in tops if name.endswith(b"node_modules/")):
            manifest = self._top + name.removesuffix(b"node_modules/") + b"package.json"
            # Yarn copies such a dependency, where npm makes a link.
            local = _LOCAL_DEPENDENCY.findall(disk.read(manifest) or b"") if os.path.isfile(manifest) else ()
            found = (
                path
                for each in (*_AMONG_PACKAGES, *local)
                for path in glob.glob(each + b"/", root_dir=self._top + name)
            )
            entries += [name + path for path in found if packages.is_free_of_links(self._top + name + path)]
        return {
            entry: self._stamp(entry) for entry in entries if not is_kept(entry) and os.path.lexists(self._top + entry)
        }

    def _stamp(self, entry: bytes) -> str:
        # Reading a database makes the other journals, and an empty log.
        logs = [log for log in self._journals(entry) if log.endswith(b"wal")]
        found = [*self._files(entry), *(each for log in logs for each in self._files(log) if each[1].st_size)]
        files = sorted((path, each.st_ino, each.st_size, each.st_ctime_ns) for path, each in found)
        return hashlib.sha256(repr(files).encode()).hexdigest()[:16]

    def names(self, entry: bytes) -> list[bytes]:
        return [path for path, _ in self._files(entry)]

    def is_output(self, entry: bytes) -> bool:
        return any(
            stat.S_ISREG(status.st_mode) and (_is_built(path) or status.st_mode & stat.S_IXUSR)
            for path, status in self._files(entry)
        )

    def has_archive(self, entry: bytes) -> bool:
        return any(_ARCHIVE.fullmatch(path) for path, _ in self._files(entry))

    def has_content(self, entry: bytes) -> bool:
        """It is more than a stamp, and holds no login."""
        files = list(self._files(entry))
        is_filled = any(stat.S_ISREG(status.st_mode) and status.st_size for _, status in files)
        return is_filled and not (_STAMP.fullmatch(entry) or any(_LOGIN.search(path) for path, _ in files))

    def is_untouched_by(self, entries: Iterable[bytes], changed: Collection[bytes]) -> bool:
        """Only files such as the changelog have changed, and no manual was built that might show them."""
        if not all(map(_ABOUT_PROJECT.fullmatch, changed)):
            return False
        pages = (path for entry in entries for path, _ in self._files(entry) if path.endswith(b".html"))
        return not (changed and any(map(_MANUAL.search, pages)))

    def has_database(self, entry: bytes) -> bool:
        return any(
            stat.S_ISREG(status.st_mode) and status.st_size % 512 == 0 and self._is_database(path)
            for path, status in self._files(entry)
        )

    def _is_database(self, path: bytes) -> bool:
        with suppress(OSError), open(self._top + path, "rb") as file:
            return bool(_DATABASE.match(file.read(16))) and not _NOT_DATA.search(path)
        return False

    def has_table(self, entry: bytes) -> bool:
        return any(_TABLE.fullmatch(path) and not _NOT_DATA.search(path) for path, _ in self._files(entry))

    def has(self, entry: bytes) -> bool:
        return self._is_direct(entry) and os.path.lexists(self._top + entry)

    def goes_with(self, entry: bytes, output: Collection[bytes]) -> bool:
        """Whether a build that finds it would take the output to be there: it is a stamp, or a link to the output."""
        if os.path.islink(self._top + entry):
            return scope.is_within(os.path.realpath(self._top + entry).removeprefix(self._top), output)
        return bool(_STAMP.fullmatch(entry)) or not any(status.st_size for _, status in self._files(entry))

    def remove(self, entries: Iterable[bytes], is_spared: Callable[[bytes], bool]) -> None:
        pieces = [self._path(piece) for piece in self._all_pieces(entries, is_spared)]
        for piece in pieces:
            remove_tree(piece)
        disk.sync({piece.parent for piece in pieces})

    def move(self, entries: Iterable[bytes], is_spared: Callable[[bytes], bool], folder: Path) -> None:
        """Only what the folder lacks."""
        changed, folder = list[Path](), folder.resolve()
        left = self._all_pieces(entries, is_spared)
        while left:
            source, target = self._path(piece := left.pop()), folder / os.fsdecode(piece)
            if os.path.lexists(target):
                left += self._children(piece) if target.is_dir() and not target.is_symlink() else ()
            elif os.path.lexists(source) and packages.is_free_of_links(bytes(target.parent)):
                with suppress(NotADirectoryError, FileExistsError):  # a file has taken the place of its folder
                    target.parent.mkdir(parents=True, exist_ok=True)
                    changed += source.parent, Path(shutil.move(source, target)).parent
        disk.sync({*changed, folder, folder.parent} if changed else ())

    def size(self, entry: bytes) -> int:
        return sum(status.st_size for _, status in self._files(entry))

    def copy(self, entry: bytes, folder: Path) -> None:
        """Only the files that the folder lacks."""
        made, folder = [], folder.resolve()
        for path, status in self._files(entry, with_folders=True) if self._is_direct(entry) else ():
            target = folder / os.fsdecode(path)
            if not os.path.lexists(target) and packages.is_free_of_links(bytes(target.parent)):
                target.parent.mkdir(parents=True, exist_ok=True)
                if stat.S_ISDIR(status.st_mode):
                    target.mkdir()
                elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    shutil.copy2(self._path(path), target, follow_symlinks=False)
                made.append(target)
        disk.sync(disk.with_folders(made, folder.parent))

    def _all_pieces(self, entries: Iterable[bytes], is_spared: Callable[[bytes], bool]) -> list[bytes]:
        found = [piece for entry in filter(self._is_direct, entries) for piece in self._pieces(entry, is_spared)]
        return [*(journal for piece in found for journal in self._journals(piece)), *found]

    def _journals(self, entry: bytes) -> list[bytes]:
        names = () if entry.endswith(b"/") else (entry + ending for ending in _JOURNALS)
        return [name for name in names if os.path.lexists(self._top + name)]

    def _pieces(self, entry: bytes, is_spared: Callable[[bytes], bool]) -> list[bytes]:
        """The largest parts of it in which nothing is spared."""
        if is_spared(entry):
            return []
        children = self._children(entry)
        pieces = [piece for child in children for piece in self._pieces(child, is_spared)]
        return [entry] if pieces == children else pieces

    def _files(self, entry: bytes, *, with_folders: bool = False) -> Iterator[tuple[bytes, os.stat_result]]:
        if with_folders or not entry.endswith(b"/"):
            with suppress(OSError):
                yield entry, os.lstat(self._top + entry.rstrip(b"/"))
        for child in self._children(entry):
            if not child.endswith(b"/__pycache__/"):
                yield from self._files(child, with_folders=with_folders)

    def _children(self, entry: bytes) -> list[bytes]:
        if entry.endswith(b"/") and not os.path.islink(self._top + entry[:-1]):
            with suppress(OSError), os.scandir(self._top + entry) as found:
                return [entry + each.name + b"/" * each.is_dir(follow_symlinks=False) for each in found]
        return []

    def _is_installed(self, entry: bytes) -> bool:
        """It is a cache, an environment or a clone. A build may hold such a folder further down."""
        return entry.endswith(b"/") and (
            any(glob.glob(sign, root_dir=self._top + entry) for sign in _SIGNS_OF_INSTALLING)
            or (may_be_notes(entry) and bool(packages.places(self._top, [entry])))
        )

    def _is_direct(self, entry: bytes) -> bool:
        """A folder above it may have become a link since it was listed."""
        return packages.is_free_of_links(os.path.dirname(self._top + entry.rstrip(b"/")))

    def _path(self, name: bytes) -> Path:
        return Path(os.fsdecode(self._top + name))
