"""Tells when git surely stores a file, or checks it out, byte for byte as it is."""

import os
import stat
from collections.abc import Iterable
from functools import cache

from jumar_actors.git import config, disk, patterns
from jumar_actors.git.program import Git, records
from jumar_actors.git.trees import FileEntry

_FILTERS = rb"filter|ident|working-tree-encoding"
_LINE_ENDS = rb"text|eol|crlf"


def adds_unchanged(git: Git, files: Iterable[tuple[bytes, FileEntry]]) -> bool:
    """`git` is at the worktree that has these files."""
    settings, root = config.of(git), bytes(git.folder) + b"/"
    if not _is_plain(git, settings):
        return False
    outer = [(b"", text) for text in _outside_the_tree(git, settings)]
    in_folder = cache(lambda folder: _text(root + folder + b".gitattributes"))
    for path, entry in files:
        folders = [path[: place + 1] for place, byte in enumerate(path) if byte == ord("/")]
        rules = outer + [(folder, text) for folder in (b"", *folders) if (text := in_folder(folder))]
        if _may_be_refused(path) or _may_have(_FILTERS, path, rules):
            return False
        is_text = stat.S_ISREG(entry.mode) and (settings.is_on("core.autocrlf") or _may_have(_LINE_ENDS, path, rules))
        if is_text and any(b"\r" in piece for piece in disk.pieces(root + path)):
            return False
    return True


def checks_out_unchanged(git: Git) -> bool:
    """`git` is at a worktree that it has just filled."""
    settings = config.of(git)
    if not _is_plain(git, settings) or (settings.get("core.eol") or "").lower() == "crlf":
        return False
    if settings.is_on("core.autocrlf") and settings.get("core.autocrlf") != "input":
        return False
    inner = records(git.run("ls-files", "-z", "--", ":(glob)**/.gitattributes"))
    texts = [*_outside_the_tree(git, settings), *(_text(bytes(git.folder) + b"/" + each) for each in inner)]
    words = [*_FILTERS.split(b"|"), b"crlf"]
    return not any(word in text for text in texts for word in words)


def _is_plain(git: Git, settings: config.GitConfig) -> bool:
    has_other_source = settings.get("attr.tree") or any(name.endswith("_PATHSPECS") for name in git.env)
    is_exact = settings.is_on("core.filemode", True) and settings.is_on("core.symlinks", True)
    return is_exact and not has_other_source and "GIT_ATTR_SOURCE" not in git.env


def _outside_the_tree(git: Git, settings: config.GitConfig) -> list[bytes]:
    git_dir = git.env["GIT_DIR"]
    common_dir = os.path.join(git_dir, os.fsdecode(_text(f"{git_dir}/commondir").rstrip(b"\r\n")))
    users = os.path.join(git.folder, settings.attributes_file)
    files = [users, f"{common_dir}/info/attributes", *(f"{each}/gitattributes" for each in settings.system_folders)]
    return list(filter(None, map(_text, files)))


def _text(file: str | bytes) -> bytes:
    return disk.read(file) or b"" if os.access(file, os.R_OK) and os.path.isfile(file) else b""


def _may_have(attributes: bytes, path: bytes, rules: list[tuple[bytes, bytes]]) -> bool:
    return any(patterns.giving(attributes, text).may_match(path.removeprefix(folder)) for folder, text in rules)


def _may_be_refused(path: bytes) -> bool:
    """Git refuses a name that Windows or macOS would take for `.git`."""
    names = path.lower().split(b"/")
    return any(
        b"\\" in name or b"~" in name or name.startswith((b".git.", b".git ", b".git:", b".gitmod")) for name in names
    ) or any(mark in path for mark in (b"\xe2\x80", b"\xe2\x81", b"\xef\xbb\xbf"))
