"""The sections of a Markdown text, so that an Artifact can derive from a part of another."""

import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping


def key_of(title: str) -> str:
    return " ".join(title.split()).casefold()


@functools.lru_cache(maxsize=32)
def digests(text: str) -> Mapping[str, str]:
    """By the key of each heading. A section takes in its subsections, and sections with one title count as one."""
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    tokens = MarkdownIt().disable("inline").parse("\n".join(lines))
    headings = [
        (token.tag, key_of(tokens[at + 1].content), token.map)
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    bodies = defaultdict(list)
    for at, (level, key, (_, start)) in enumerate(headings):
        later = map(headings.__getitem__, range(at + 1, len(headings)))
        end = next((span[0] for other, _, span in later if other <= level), len(lines))
        bodies[key].append("\n".join(map(str.rstrip, lines[start:end])).strip("\n"))
    return {key: hashlib.sha256("\0".join(parts).encode()).hexdigest() for key, parts in bodies.items()}
