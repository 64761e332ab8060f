"""Whether a command may read certain files, as far as its text and its scripts tell. Blocking."""

import os
import re
import stat
from collections.abc import Collection, Iterator

from jumar_actors.git.objects import Objects

MAX_SCRIPTS = 100
_TOOLS = re.compile(
    rb"\b(c?make|p?np[mx]|yarn|bun|tsc|cc|gcc|clang|cargo|go \w+|javac|mvnw?|gradlew?|dotnet|protoc|meson|webpack|vite"
    rb"|esbuild|pip3?|uv|setup\.py|sphinx-build|mkdocs|hugo|jekyll|flask|django|manage\.py|rails|rake|alembic|build)\b"
)
"""They find their sources by themselves."""
_READ_UNNAMED = {
    b"make": b"Makefile",
    b"just": b"justfile",
    **dict.fromkeys((b"npm", b"pnpm", b"yarn"), b"package.json"),
}
_SCRIPT = re.compile(rb"(.*/)?([^./]+|package\.json)|.*\.(sh|py|[cm]?[jt]s|rb|mk)", re.DOTALL)


def may_read(objects: Objects, tree: str, line: str, changed: Collection[bytes], *, counts_tools: bool) -> bool:
    """A script names what it reads: a file, a module, a folder or an ending."""
    for text in _texts(objects, tree, line.encode(errors="replace")):
        words = set(re.findall(rb"[\w-]+", text))
        if (counts_tools and _TOOLS.search(text)) or any(_is_named(path, text, words) for path in changed):
            return True
    return False


def _is_named(path: bytes, text: bytes, words: set[bytes]) -> bool:
    *folders, name = path.split(b"/")
    stem, ending = os.path.splitext(name)
    is_read_unnamed = any(_READ_UNNAMED.get(word) == name for word in words)
    return (
        is_read_unnamed
        or name in text
        or (bool(ending) and b"*" + ending in text)
        or not words.isdisjoint([stem, *folders])
    )


def _texts(objects: Objects, tree: str, line: bytes) -> Iterator[bytes]:
    left, seen = [(b"", line)], set[bytes]()
    while left and len(seen) < MAX_SCRIPTS:
        folder, text = left.pop()
        yield text
        for path, entry in objects.find(tree, set(_possible_scripts(folder, text)) - seen).items():
            if stat.S_ISREG(entry.mode) and _SCRIPT.fullmatch(path):
                seen.add(path)
                left.append((os.path.dirname(path), objects.content(entry.id)))


def _possible_scripts(folder: bytes, text: bytes) -> Iterator[bytes]:
    for word in set(re.findall(rb"\w[\w./-]*", text[:100_000])):
        module = word.replace(b".", b"/")
        for name in (_READ_UNNAMED.get(word, word), module + b".py", word + b".js", word + b".ts"):
            yield from (os.path.normpath(os.path.join(top, name)) for top in {b"", b"src", folder})
