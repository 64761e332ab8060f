"""Finds build output whose source is gone, by their names: `dist/api/a.js` is taken to come from `src/api/a.ts`."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from jumar_actors.custody.output_files import is_code

_GENERATED = re.compile(rb"(?<![a-z])(gen|generated|prisma)(?![a-z])")
_NO_SOURCE = re.compile(rb"(.*/)?_*(tests?|spec|docs?)_*/.*|.*\.(md|rst)", re.DOTALL)
_LANGUAGES = [
    set(each.split())
    for each in (
        b"js mjs cjs jsx ts mts cts tsx vue svelte",
        b"css scss less",
        b"o c cc cpp",
        b"class java kt",
        b"py proto",
    )
]


def among(output: Iterable[bytes], deleted: Collection[bytes], tracked: Iterable[bytes]) -> Iterator[bytes]:
    """Those that a deleted file fits better than any file that is still there."""
    gone, there = _by_stem(deleted), _by_stem(tracked)
    gone_schemas = _by_stem(path for path in deleted if not is_code(path))  # generators do not read code
    for path in output:
        name = os.path.basename(path)
        stems = [name, *(name[: each.start()] for each in re.finditer(rb"\.|_pb", name))]
        if _best_fit(path, stems, gone_schemas if _GENERATED.search(path) else gone) > _best_fit(path, stems, there):
            yield path


def _by_stem(paths: Iterable[bytes]) -> dict[bytes, list[bytes]]:
    found = defaultdict(list)
    for path in paths:
        if not _NO_SOURCE.fullmatch(path):
            found[os.path.splitext(os.path.basename(path))[0]].append(path)
    return found


def _best_fit(path: bytes, stems: list[bytes], sources: dict[bytes, list[bytes]]) -> tuple[int, ...]:
    fits = ((len(stem), *_fit(path, source)) for stem in stems for source in sources.get(stem, ()))
    return max(fits, default=())


def _fit(path: bytes, source: bytes) -> tuple[bool, int, int]:
    """Whether they are of one language, how many of the folders above them are the same, and how few are not."""
    endings = {each.rpartition(b".")[2] for each in (path.removesuffix(b".map"), source)}
    pairs = list(zip(path.split(b"/")[-2::-1], source.split(b"/")[-2::-1], strict=False))
    shared = next((number for number, (first, second) in enumerate(pairs) if first != second), len(pairs))
    return len(endings) == 1 or any(endings <= each for each in _LANGUAGES), shared, -source.count(b"/")
