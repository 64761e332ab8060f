"""Git's patch as one part for each file. Under a limit, the large parts are cut first. Pure."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MIN_SHARE = 4096
"""No part is cut shorter than this to make room for others."""
_START = b"\ndiff --git "


class Part(NamedTuple):
    text: bytes
    is_cut: bool = False

    def within(self, size: int) -> "Part":
        return self if len(self.text) <= size else Part(self.text[: self.text.rfind(b"\n", 0, size) + 1], True)


LEFT_OUT = Part(b"", True)


def whole(patch: bytes) -> list[Part]:
    return [Part(each) for each in re.split(rb"(?m)^(?=diff --git )", patch)[1:]]


def bounded(chunks: Iterable[bytes], limit: int) -> list[Part]:
    """At most `limit` bytes in all. If even the least share of each is too much, the last parts are missing."""
    parts: list[Part] = []
    share, total = limit, 0
    for part in _split(chunks, limit):
        parts.append(part.within(share))
        total += len(parts[-1].text)
        while total > limit and share > MIN_SHARE:
            share = max(share // 2, MIN_SHARE)
            parts = [each.within(share) for each in parts]
            total = sum(len(each.text) for each in parts)
        if total > limit:
            parts[-1] = parts[-1].within(len(parts[-1].text) - (total - limit))
            break
    return parts


def _split(chunks: Iterable[bytes], most: int) -> Iterator[Part]:
    """Holds little more than `most` bytes, however long a part is."""
    kept, unread = b"", b""
    for chunk in chunks:
        unread += chunk
        start = 0
        while end := unread.find(_START, start) + 1:
            yield Part(kept + unread[start:end]).within(most)
            kept, start = b"", end
        # The start of the next part may lie across two chunks.
        end = max(start, len(unread) - len(_START))
        kept, unread = (kept + unread[start:end])[: most + 1], unread[end:]
    if kept or unread:
        yield Part(kept + unread).within(most)
