"""Tells when a pattern of a .gitignore or .gitattributes file surely does not match. Git decides all other cases."""

import fnmatch
import re
from collections.abc import Iterable
from functools import lru_cache

BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Patterns:
    """Matches all that git's patterns do, and more: case is ignored, and a wildcard takes slashes too."""

    def __init__(self, patterns: Iterable[bytes]) -> None:
        names, paths = [], []
        for pattern in patterns:
            bare = pattern.removesuffix(b"/")
            if b"/" in bare:
                paths.append(_widened(bare.removeprefix(b"/")))
            else:
                names.append(_widened(bare))
        self._names, self._paths = (re.compile("|".join(each) or "(?!)", re.IGNORECASE) for each in (names, paths))

    def may_match(self, path: bytes) -> bool:
        """The path is relative to the folder of the patterns' file."""
        text = path.decode("latin-1")
        return bool(self._names.match(text.rpartition("/")[2]) or self._paths.match(text))


@lru_cache(256)
def ignoring(text: bytes) -> Patterns:
    """Those that ignore. One with a `!` can only spare a path that another matches."""
    lines = (line.removesuffix(b"\r").partition(b"\0")[0].rstrip(b" ") for line in _lines(text))
    return Patterns(line for line in lines if line and not line.startswith((b"#", b"!")))


@lru_cache(256)
def giving(attributes: bytes, text: bytes) -> Patterns:
    """Those whose line mentions any of the attributes, which are given as a regular expression."""
    lines = (line.replace(b"\0", b" ").strip(b" \t\r") for line in _lines(text) if re.search(attributes, line))
    found = (re.split(rb"[ \t\r]", line)[0] for line in lines if not line.startswith(b"#"))
    return Patterns(b"*" if each.startswith((b'"', b"[attr]")) else each for each in found)


def _lines(text: bytes) -> list[bytes]:
    return text.removeprefix(BYTE_ORDER_MARK).split(b"\n")


def _widened(pattern: bytes) -> str:
    pattern = re.sub(rb"\[\w[\w-]*\]|([\[\\].*)", lambda found: b"*" if found[1] else b"?", pattern, flags=re.DOTALL)
    return fnmatch.translate(re.sub(rb"\*\*+/", b"*", pattern).decode("latin-1"))
