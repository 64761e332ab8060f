"""The files that a tool call writes with text that the model typed, as opposed to those that a build makes.

It goes by the call's arguments, which agents name alike. When in doubt it leaves a file out.
"""

import itertools
import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

MAX_COMMAND = 1 << 16

_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")
_TEXT_KEYS = frozenset(
    ("content", "file_text", "old_string", "oldString", "old_str", "new_str", "insert_text", "edits", "diff")
)
_SCRIPT_KEYS = ("command", "cmd", "patchText", "patch", "input")
_FILE = re.compile(r"[^\0\n\ud800-\udfff]{1,1000}\.[\w*]+")
_IN_PATCH = re.compile(r"(?m)^(?:\*\*\* (?:Update|Add) File: |\+\+\+ b/)(.+)$")
_WRITES = re.compile(r"\.write(?:_text|_bytes|lines)?\(|writeFile")
_OPENED = re.compile(r"""(?:\b(?:open|Path|writeFile|writeFileSync)\(|\b\w+ ?= ?)['"]([^'"\n]+)['"]""")
_WRAPPED = re.compile(r"\S*sh -l?c ")
_HERE_DOCUMENT = re.compile(r"""(?ms)<<-? ?['"]?(\w+)['"]?([^\n]*)\n.*?^\t*\1$""")
_COMMENT = re.compile(r"(?m)^[ \t]*#.*")
_SEPARATOR = re.compile(r"[();|&\n]+")
_IN_PLACE = re.compile(r"--in-place|-[0Eenprsuwz]*i")


def paths_in(arguments: Any) -> list[str]:
    """As the model wrote them: relative or not, and perhaps with a `*`."""
    return list(dict.fromkeys(path for path in _named(arguments) if _FILE.fullmatch(path)))


def _named(arguments: Any) -> Iterator[str]:
    match arguments:
        case str() if arguments.startswith("{"):
            with suppress(ValueError, RecursionError):
                yield from _named(json.loads(arguments))
        case str():
            yield from _in_script(arguments[:MAX_COMMAND])
        case list():
            for each in arguments:
                yield from _named(each) if isinstance(each, dict) else ()
        case dict():
            texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
            if _TEXT_KEYS.intersection(arguments):
                yield from (texts[key] for key in _PATH_KEYS if key in texts)
            for key in texts.keys() & _SCRIPT_KEYS:
                yield from _in_script(texts[key][:MAX_COMMAND])


def _in_script(text: str) -> Iterator[str]:
    with suppress(ValueError):  # its quotes do not match
        if _WRAPPED.match(text):
            text = shlex.split(text)[2]
        yield from _IN_PATCH.findall(text)
        yield from _OPENED.findall(text) if _WRITES.search(text) else ()
        folder, is_typed = "", False
        for program, *words in _commands(text):
            follows_typed, is_typed = is_typed, program in ("echo", "printf") or (program == "cat" and "<<" in words)
            if program == "cd" and words:
                folder = os.path.join(folder, words[0])
            elif is_typed:
                yield from (os.path.join(folder, to) for sign, to in itertools.pairwise(words) if sign in (">", ">>"))
            elif program == "tee" and (follows_typed or "<<" in words):
                yield from (os.path.join(folder, word) for word in words)
            elif program in ("sed", "perl") and any(map(_IN_PLACE.match, words)):
                yield from (os.path.join(folder, word) for word in words if not word.startswith("-"))


def _commands(text: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(
        _COMMENT.sub("", _HERE_DOCUMENT.sub(r" << _ \2", text)), posix=True, punctuation_chars="();<>|&\n"
    )
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    for is_separator, words in itertools.groupby(lexer, lambda word: bool(_SEPARATOR.fullmatch(word))):
        yield from () if is_separator else (list(words),)
