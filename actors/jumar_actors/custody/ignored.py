"""Sorts git-ignored files: what a tool can make again, what looks like source, and what is small enough to copy.

These are guesses from names. A wrong one costs a question to the agent, or a copy in the home.
"""

import itertools
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

MAX_FILES = 500
"""An ignored folder with more was made by a tool."""
MAX_AMONG_OUTPUT = 20
"""The same, for a folder whose name says that it holds build output."""
MAX_BUILT = 5000
"""Of an ignored folder with more, no copies are kept from which to undo an agent's edit."""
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
_FOR_TRYING = re.compile(rb"(te?mp|logs?|\.[^/]*)/")
_TEST_DATA = re.compile(rb"(^|/)(_*fixtures_*|testdata)/")
_GENERATED = re.compile(rb"@generated|generated (by|from|file|code)|auto-?generated|do not edit", re.IGNORECASE)


def sources(root: Path, names: Iterable[bytes]) -> set[bytes]:
    """Of these files and folders, the files that somebody seems to have written as part of the project."""
    top = bytes(root) + b"/"
    visible = (name for name in names if b"/." not in b"/" + name)
    return {
        path
        for path in _files(top, visible, MAX_FILES, _is_output)
        if _SOURCE.fullmatch(os.path.basename(path)) and _is_written(top + path)
    }


def possible_sources(root: Path, names: Iterable[bytes]) -> set[bytes]:
    """A wider guess than `sources`: also dotfiles, test data, and a few files in a folder such as `bin/`."""
    top = bytes(root) + b"/"
    return {
        path
        for path in _files(top, names, MAX_AMONG_OUTPUT, _is_cache)
        if (_SOURCE.fullmatch(os.path.basename(path).lstrip(b".")) or _TEST_DATA.search(path))
        and _is_written(top + path)
        and os.path.getsize(top + path) <= MAX_SIZE
    }


def built(root: Path, names: Iterable[bytes]) -> set[bytes]:
    """Of these files and folders, the code and data that a test might read."""
    files = _files(bytes(root) + b"/", itertools.filterfalse(is_for_trying, names), MAX_BUILT, _is_cache)
    return {path for path in files if _SOURCE.fullmatch(os.path.basename(path))}


def is_for_trying(path: bytes) -> bool:
    """In a folder where agents and tools put what no test needs."""
    return bool(_FOR_TRYING.match(path))


def small_files(root: Path, names: Iterable[bytes]) -> dict[bytes, os.stat_result]:
    top, found = bytes(root) + b"/", {}
    for path in _files(top, names, MAX_FILES, _is_output):
        with suppress(OSError):
            if stat.S_ISREG((status := os.lstat(top + path)).st_mode) and status.st_size <= MAX_SIZE:
                found[path] = status
    return found


def _files(top: bytes, names: Iterable[bytes], most: int, skips: Callable[[bytes, bytes], bool]) -> Iterator[bytes]:
    def walk(name: bytes) -> Iterator[bytes]:
        if not name.endswith(b"/"):
            yield name
            return
        with suppress(OSError):
            for entry in () if skips(top, name[:-1]) else list(os.scandir(top + name)):
                yield from walk(name + entry.name + b"/" * entry.is_dir(follow_symlinks=False))

    for name in names:
        if not any(map(_CACHE.fullmatch, name.split(b"/"))):
            found = list(itertools.islice(walk(name), most + 1))
            for path in found if len(found) <= most else ():
                if _TEST_DATA.search(path) or not _MADE_BY_TOOLS.fullmatch(os.path.basename(path)):
                    yield path


def _is_cache(top: bytes, folder: bytes) -> bool:
    marks = (b"/CACHEDIR.TAG", b"/pyvenv.cfg", b"/CMakeCache.txt")
    return bool(_CACHE.fullmatch(os.path.basename(folder))) or any(
        os.path.exists(top + folder + each) for each in marks
    )


def _is_output(top: bytes, folder: bytes) -> bool:
    parent, name = os.path.split(folder)
    if _is_cache(top, folder):
        return True
    if name in (b"lib", b"esm", b"cjs"):
        return os.path.exists(os.path.join(top, parent, b"tsconfig.json"))
    return bool(_OUTPUT.fullmatch(name)) and (not parent or any(map(_PROJECT.fullmatch, os.listdir(top + parent))))


def _is_written(file: bytes) -> bool:
    stem = re.sub(rb"\.(js|d\.ts)$", b"", file)
    signs_of_compiling = (file + b".map", stem + b".ts", stem + b".tsx")
    if any(map(os.path.exists, signs_of_compiling)) or not os.path.isfile(file):
        return False
    try:
        with open(file, "rb") as opened:
            return not _GENERATED.search(opened.read(500))
    except OSError:
        return False
