"""Which ignored files belong to installed packages, and which changes of them are a package manager's. Blocking."""

import csv
import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

_AMONG_PACKAGES = re.compile(rb"(^|/)(node_modules|site-packages|vendor)/")
_BELOW = (b"node_modules/", b"python*/site-packages/", b"lib/python*/site-packages/", b"*/lib/python*/site-packages/")
_WRITTEN_BY_TOOLS = re.compile(
    rb"\.(?!pnpm$).*|__pycache__|Makefile|easy-install\.pth|.*\.(map|log|lock|pyc|so|node|[oad]|mk|gypi|tsbuildinfo)"
)
_INSTALLERS_OWN = re.compile(
    rb"(^|/)(vendor/(composer/|bin/)?[^/]*|node_modules/(\.pnpm/)?[^/]*|site-packages/_virtualenv\.\w+)$"
)
_PACKAGE = re.compile(rb".*\bnode_modules/(@[^/]+/)?[^/]+/|.*\bgems/[^/]+/|.*\bvendor/([^/]+/){0,2}")
_CODE = re.compile(rb".*\.(py|[cm]?[jt]sx?|rb|php|go)")
_VERSION = re.compile(rb'"version"\s*:\s*"([^"]*)"')


def places(top: bytes, ignored: Iterable[bytes]) -> set[bytes]:
    """Of these files and folders, and just below them, those that hold packages."""
    found = set()
    for name in ignored:
        if is_among_packages(name):
            found.add(name)
        elif name.endswith(b"/"):
            found |= {name + each for pattern in _BELOW for each in glob.glob(pattern, root_dir=top + name)}
    return {name for name in found if is_free_of_links(top + name)}


def is_among_packages(path: bytes) -> bool:
    return bool(_AMONG_PACKAGES.search(path))


def is_free_of_links(path: bytes) -> bool:
    return os.path.realpath(path) == path.rstrip(b"/")


def files(top: bytes, names: Iterable[bytes]) -> Iterator[bytes]:
    """Without the caches and build products that tools keep among packages."""
    for name in names:
        if not name.endswith(b"/"):
            yield from () if _INSTALLERS_OWN.search(name) else (name,)
            continue
        with suppress(OSError), os.scandir(top + name) as entries:
            wanted = (each for each in entries if not (_WRITTEN_BY_TOOLS.fullmatch(each.name) or each.is_symlink()))
            yield from files(top, [name + each.name + b"/" * each.is_dir() for each in wanted])


def is_code(path: bytes) -> bool:
    return bool(_CODE.fullmatch(path))


def installed_anew(
    before: Collection[bytes],
    touched: Collection[bytes],
    old: Callable[[bytes], bytes | None],
    new: Callable[[bytes], bytes | None],
) -> set[bytes]:
    """Those of the touched files whose whole package was added, removed or replaced."""
    found: set[bytes] = set()
    for path in touched:
        if path.endswith(b".dist-info/RECORD"):
            folder = os.path.dirname(os.path.dirname(path))
            lines = os.fsdecode((old(path) or b"") + b"\n" + (new(path) or b"")).splitlines()
            found |= {path, *(os.path.join(folder, os.fsencode(row[0])) for row in csv.reader(lines) if row)}
        elif path.endswith(b".egg-info/PKG-INFO"):  # it need not list its files
            found |= {each for each in touched if each.startswith(os.path.dirname(os.path.dirname(path)) + b"/")}
    sizes: dict[bytes, int] = {}
    for package in map(_package_of, before):
        sizes[package] = sizes.get(package, 0) + 1
    by_package: dict[bytes, list[bytes]] = {}
    for path in touched:
        by_package.setdefault(_package_of(path), []).append(path)
    for package, paths in by_package.items():
        manifest, had = package + b"package.json", [path for path in paths if path in before]
        is_whole = len(had) == sizes.get(package, 0) and (len(had) != 1 or new(had[0]) is None)
        # Yarn writes only the files that differ.
        has_new_version = manifest in paths and _version(old(manifest)) != _version(new(manifest))
        if package and (is_whole or has_new_version):
            found.update(paths)
    return found


def _package_of(path: bytes) -> bytes:
    """Its folder. Empty for a Python package, which has a list of its files."""
    found = _PACKAGE.match(path)
    return found[0] if found and b"site-packages/" not in path else b""


def _version(manifest: bytes | None) -> bytes | None:
    return found[1] if (found := _VERSION.search(manifest or b"")) else None
