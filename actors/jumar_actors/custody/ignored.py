"""Sorts git-ignored files: what a tool can make again, what looks like source, and what is small enough to copy.

These are guesses from names. A wrong one costs a question to the agent, or a copy in the home.
"""

import itertools
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

MAX_FILES = 500
"""An ignored folder with more was made by a tool."""
MAX_SIZE = 1 << 20

_CACHE = re.compile(
    rb"\.git|\.?venv.*|node_modules|bower_components|site-packages|__py.*__|.*\.(egg|dist)-info|\.eggs|htmlcov|Pods"
    rb"|\..*cache|\.(tox|nox|next|nuxt|turbo|gradle|yarn|pnpm-store|svelte-kit|hypothesis|terraform|dart_tool)"
)
_OUTPUT = re.compile(rb"_?build.*|cmake-build.*|dist.*|out|target|bin|obj|coverage|vendor|deps|_?site|te?mp|logs?")
"""Only at the top of a project: `src/build/` is most likely source."""
_PROJECT = re.compile(
    rb"package\.json|pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml|build\.gradle.*|CMakeLists\.txt|Makefile"
    rb"|Gemfile|composer\.json|mix\.exs|conf\.py|.*\.csproj"
)
_MADE_BY_TOOLS = re.compile(
    rb".*\.(log|py[cod]|o|a|so|dylib|class|map|tsbuildinfo|sw[op]|pid|tmp|lock|min\.\w+|sqlite3?-\w+|db-\w+)"
    rb"|.*-lock\.\w+|\.?coverage.*|junit.*\.xml|\.DS_Store|\..*cache"
)
_SOURCE = re.compile(
    rb"[^.].*\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|rs|go|rb|php|java|kts?|scala|swift|dart|[ch]|cc|[ch]pp|cs|m|exs?|erl|hs"
    rb"|ml|lua|pl|r|R|jl|zig|sh|sql|proto|graphql|s?css|html|j2|json|ya?ml|toml|xml|ini|cfg|csv|txt)"
)
_GENERATED = re.compile(rb"@generated|generated (by|from|file|code)|auto-?generated|do not edit", re.IGNORECASE)


def sources(root: Path, names: Iterable[bytes]) -> set[bytes]:
    """Of these files and folders, the files that somebody seems to have written as part of the project."""
    top = bytes(root) + b"/"
    visible = (name for name in names if b"/." not in b"/" + name)
    return {
        path for path in _files(top, visible) if _SOURCE.fullmatch(os.path.basename(path)) and _is_written(top + path)
    }


def small_files(root: Path, names: Iterable[bytes]) -> dict[bytes, os.stat_result]:
    top, found = bytes(root) + b"/", {}
    for path in _files(top, names):
        with suppress(OSError):
            if stat.S_ISREG((status := os.lstat(top + path)).st_mode) and status.st_size <= MAX_SIZE:
                found[path] = status
    return found


def _files(top: bytes, names: Iterable[bytes]) -> Iterator[bytes]:
    for name in names:
        if not any(map(_CACHE.fullmatch, name.split(b"/"))):
            found = list(itertools.islice(_walk(top, name), MAX_FILES + 1))
            if len(found) <= MAX_FILES:
                yield from (path for path in found if not _MADE_BY_TOOLS.fullmatch(os.path.basename(path)))


def _walk(top: bytes, name: bytes) -> Iterator[bytes]:
    if not name.endswith(b"/"):
        yield name
        return
    with suppress(OSError):
        if not _is_output(top, name[:-1]):
            for entry in list(os.scandir(top + name)):
                yield from _walk(top, name + entry.name + b"/" * entry.is_dir(follow_symlinks=False))


def _is_output(top: bytes, folder: bytes) -> bool:
    parent, name = os.path.split(folder)
    if _CACHE.fullmatch(name):
        return True
    if any(os.path.exists(top + folder + mark) for mark in (b"/CACHEDIR.TAG", b"/pyvenv.cfg", b"/CMakeCache.txt")):
        return True
    if name in (b"lib", b"esm", b"cjs"):
        return os.path.exists(os.path.join(top, parent, b"tsconfig.json"))
    return bool(_OUTPUT.fullmatch(name)) and (not parent or any(map(_PROJECT.fullmatch, os.listdir(top + parent))))


def _is_written(file: bytes) -> bool:
    if os.path.exists(file + b".map") or not os.path.isfile(file):
        return False
    try:
        with open(file, "rb") as opened:
            return not _GENERATED.search(opened.read(500))
    except OSError:
        return False
