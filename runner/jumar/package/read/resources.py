"""The files that a package names: each is inside it, shipped with Jumar, or pinned by its digest."""

import codecs
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jumar.package import keys
from jumar.package.locate import SHIPPED
from jumar.package.yaml.nodes import Node
from jumar.package.yaml.problems import Place
from jumar_actors.kernel.signing import digest
from jumar_actors.language import globs, spelling
from jumar_actors.system.text import decode, read_bytes
from jumar_schemas.snapshot import File, Resource

MAX_PACKAGE_BYTES = 64 * 1024 * 1024
MAX_FILES = 10_000
MAX_SEARCHED = 100_000
MAX_TEXT_BYTES = 2 * 1024 * 1024

SHIPPED_PREFIX = "jumar:"
"""Starts a path among the shipped workflows. It stays in the Snapshot, whose digest is so the same on every machine."""

_SKIPPED = (".git", "__pycache__")
_NO_FOLDER = "this names files, and the workflow has no folder. Write the text here, or give parse_workflow a folder"
_HOW_TO_PIN = "{file: PATH, sha256: HEX}"


class PackageFiles:
    """Every file that was read for the outermost package."""

    def __init__(self, root: Path, is_allowed: bool = True) -> None:
        self.root = root
        self.is_allowed = is_allowed
        """False for a workflow that was given with no folder, and so may name no file."""
        self.resources: dict[str, Resource] = {}
        self.contents: dict[str, bytes] = {}
        self._real_root = os.path.realpath(root)
        self._size = 0

    def on_disk(self, path: str) -> Path:
        return SHIPPED / path.removeprefix(SHIPPED_PREFIX) if is_shipped(path) else self.root / path

    def contains(self, path: str) -> bool:
        if is_shipped(path):  # not by its real path, since an installer may link each file to its cache
            return Path(os.path.normpath(self.on_disk(path))).is_relative_to(SHIPPED)
        return Path(os.path.realpath(self.root / path)).is_relative_to(self._real_root)

    def count(self, size: int, place: Place) -> None:
        """A file counts each time it is named, because the Snapshot holds its text that many times."""
        self._size += size
        if self._size > MAX_PACKAGE_BYTES:
            place.refuse(f"the package is larger than the limit of {MAX_PACKAGE_BYTES >> 20} MiB")
        if len(self.resources) >= MAX_FILES:
            place.refuse(f"the package has more than the limit of {MAX_FILES:,} files")


class NamedFile(NamedTuple):
    """A path from the outermost package, and the node that names it."""

    path: str
    node: Node
    pin: str | None = None


def is_shipped(path: str) -> bool:
    return path.startswith(SHIPPED_PREFIX)


def is_file_reference(node: Node) -> bool:
    return isinstance(node.content, dict) and "file" in node.content and node.content.keys() <= keys.FILE.known.keys()


@dataclass(frozen=True)
class Folder:
    """The folder of one workflow, from which its paths start."""

    package: PackageFiles
    path: str = "."
    pinned: bool = False

    def name(self, node: Node) -> NamedFile | None:
        """Reads `PATH`, `{file: PATH}` or `{file: PATH, sha256: HEX}`."""
        fields = node.fields(*keys.FILE) if isinstance(node.content, dict) else {"file": node}
        if "file" not in fields or (written := fields["file"].text()) is None:
            return None
        pin = (fields["sha256"].text() or "").lower() if "sha256" in fields else None
        path = written if is_shipped(written) else posixpath.join(self.path, written)
        return NamedFile(posixpath.normpath(path), fields["file"], pin)

    def text(self, named: NamedFile) -> tuple[str, Place] | None:
        """A file's text, and the place for complaints about it."""
        if (data := self._read(named, MAX_TEXT_BYTES)) is None:
            return None
        try:
            text = decode(data)
        except ValueError as error:
            named.node.complain(f"{named.path}: {error}")
            return None
        self.package.resources.setdefault(named.path, self._resource(named, text.encode()))
        return text, Place(named.node.place.problems, str(self.package.on_disk(named.path)))

    def file(self, named: NamedFile, target: str) -> File | None:
        if (data := self._read(named, MAX_PACKAGE_BYTES)) is None:
            return None
        if _is_broken_script(named.path, data):
            named.node.complain(f"{named.path} cannot run as it was saved. Save it as UTF-8 with LF line ends, no BOM")
        self.package.resources[named.path] = self._resource(named, data)
        executable = bool(self.package.on_disk(named.path).stat().st_mode & 0o100)
        return self.keep(target, data, executable)

    def keep(self, target: str, data: bytes, executable: bool = False) -> File:
        file = File(target, digest(data), executable)
        self.package.contents[file.digest] = data
        return file

    def relative(self, path: str) -> str | None:
        """The path from this folder, if it lies below."""
        whole = PurePosixPath(path)
        if not whole.is_relative_to(self.path) or is_shipped(path) != is_shipped(self.path):
            return None
        rest = whole.relative_to(self.path)
        return None if rest.is_absolute() or ".." in rest.parts else str(rest)

    def search(self, patterns: tuple[str, ...], node: Node) -> Iterator[tuple[str, NamedFile]]:
        """The files that match, each with its path from this folder."""
        if not self.package.is_allowed and not is_shipped(self.path):
            node.complain(_NO_FOLDER)
            return
        matches = globs.matcher(patterns)
        not_excluded = globs.matcher(("**", *(glob for glob in patterns if glob.startswith("!"))))
        searched = 0
        pending: list[tuple[str, tuple[str, ...]]] = [("", ())]
        while pending:
            folder, above = pending.pop()
            real = os.path.realpath(self.package.on_disk(self.path) / folder)
            if real in above:
                continue
            try:
                names = sorted(os.listdir(real))
            except OSError as error:
                node.complain(f"{posixpath.join(self.path, folder)}: it cannot be read ({error.strerror})")
                continue
            if (searched := searched + len(names)) > MAX_SEARCHED:
                node.place.refuse(f"this searches more than the limit of {MAX_SEARCHED:,} files. Name fewer folders")
            for name in names:
                path = posixpath.join(folder, name)
                named = NamedFile(posixpath.normpath(posixpath.join(self.path, path)), node)
                if name in _SKIPPED:
                    continue
                if not os.path.isdir(os.path.join(real, name)):
                    if matches(path):
                        yield path, named
                elif not any(globs.overlap(glob, path) for glob in globs.including(patterns)):
                    continue
                elif self.package.contains(named.path):
                    pending.append((path, (*above, real)))
                elif not_excluded(f"{path}/"):
                    self.check_allowed(named)

    def check_allowed(self, named: NamedFile) -> bool:
        if is_shipped(named.path) and self.package.contains(named.path):
            return True
        if not self.package.is_allowed:
            named.node.complain(_NO_FOLDER)
            return False
        if named.pin is not None:
            return True
        if self.pinned:
            named.node.complain(f"this workflow is pinned, so all that it names must be too: {_HOW_TO_PIN}")
        elif posixpath.isabs(named.path) or named.path.split("/")[0] == ".." or not self.package.contains(named.path):
            named.node.complain(f"{named.path} leads outside the package. Move it inside, or pin it: {_HOW_TO_PIN}")
        else:
            return True
        return False

    def _read(self, named: NamedFile, limit: int) -> bytes | None:
        if not self.check_allowed(named):
            return None
        path = self.package.on_disk(named.path)
        try:
            if re.search("[\ud800-\udfff]", named.path):
                named.node.complain(f"the name {named.path!a} is not UTF-8. Rename the file")
                return None
            if not os.path.exists(path):
                raise ValueError(f"there is no such file. {_hint(path, named.path)}".strip())
            if not path.is_file() and not path.is_dir():
                raise ValueError("it is not a regular file")
            data = read_bytes(path, limit)
        except ValueError as error:
            named.node.complain(f"{named.path}: {error}")
            return None
        self.package.count(len(data), named.node.place)
        if named.pin is not None and named.pin != digest(data):
            advice = "Check what changed, then pin that"
            if named.pin == digest(data.replace(b"\r\n", b"\n")):
                advice = "Its line ends were changed to CRLF. Save it with LF"
            named.node.complain(f"{named.path} does not match its pin: its sha256 is {digest(data)}. {advice}")
            return None
        return data

    def _resource(self, named: NamedFile, data: bytes) -> Resource:
        if self.package.contains(named.path):
            return Resource(named.path, digest(data))
        return Resource(named.path, named.pin or "", shared=True)


def _is_broken_script(path: str, data: bytes) -> bool:
    """Files keep their bytes, and a shell takes a BOM or a CR for part of a command."""
    if not path.endswith((".sh", ".bash")):
        return False
    return data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\r\n" in data[:1024]


def _hint(path: Path, written: str) -> str:
    if "\\" in written:
        return "Separate folders with /"
    try:
        match = spelling.nearest(path.name, os.listdir(path.parent))
    except OSError:
        return ""
    if match and unicodedata.normalize("NFC", match) == unicodedata.normalize("NFC", path.name):
        return f"The file's name has its accents in another Unicode form, {match!a}. Rename it to {path.name!a}"
    return f"Did you mean {match!r}?" if match else ""
