"""Objects that each have a file of their own, in the layout that gitformat-loose(5) gives."""

import hashlib
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from jumar_actors.git import disk
from jumar_actors.kernel.syncing import sync_path


def header(kind: bytes, size: int) -> bytes:
    return b"%b %d\0" % (kind, size)


def name_of(parts: Iterable[bytes], object_format: str) -> str:
    digest = hashlib.new(object_format, usedforsecurity=False)
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def blob_parts(file: bytes) -> Iterator[bytes]:
    """The header and the content, piece by piece. Raises OSError if the file's size changes meanwhile."""
    left = os.lstat(file).st_size
    yield header(b"blob", left)
    for piece in disk.pieces(file):
        left -= len(piece)
        yield piece
    if left:
        raise OSError(f"{file!r} changed while it was read")


def checked(parts: Iterable[bytes], name: str, object_format: str) -> Iterator[bytes]:
    """The same parts, and then OSError unless they make the object with this name."""
    digest = hashlib.new(object_format, usedforsecurity=False)
    for part in parts:
        digest.update(part)
        yield part
    if digest.hexdigest() != name:
        raise OSError(f"the content of {name} changed while it was read")


def compressed(parts: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED)  # as git does
    yield from map(compressor.compress, parts)
    yield compressor.flush()


def read(path: str) -> bytes | None:
    """The content. None if there is no such file, or it is torn."""
    with suppress(OSError, zlib.error):
        return zlib.decompress(b"".join(disk.pieces(path))).partition(b"\0")[2]
    return None


def draft(path: str, pieces: Iterable[bytes]) -> str:
    """A file beside the path, under git's own name for one, which fsck skips and gc clears away."""
    name = f"{_made_folder(path)}/tmp_obj_{secrets.token_hex(6)}"
    with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb", buffering=disk.PIECE) as file:
        try:
            file.writelines(pieces)
            file.flush()
        except OSError:
            os.unlink(name)
            raise
    return name


def finish(drafts: Mapping[str, str]) -> None:
    """Give each path its draft, which is synced before it gets that name."""
    disk.sync_each(sync_path, drafts.values())
    for path, name in drafts.items():
        os.replace(name, path)


def link(source: str, target: str) -> bool:
    """False if there is no such file, or the folder is another user's."""
    if not os.access(source, os.F_OK):
        return False
    try:
        _made_folder(target)
        try:
            os.link(source, target)
        except OSError:  # another file system, or one without hard links
            finish({target: draft(target, disk.pieces(os.path.realpath(source)))})
    except (FileNotFoundError, PermissionError):
        return False
    return True


def _made_folder(path: str) -> str:
    folder = path.rpartition("/")[0]
    with suppress(FileExistsError):
        os.mkdir(folder)
    return folder
