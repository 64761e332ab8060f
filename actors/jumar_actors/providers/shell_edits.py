"""Reads a shell command for the files that it edits, in the ways that models usually do. It runs nothing."""

import itertools
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress

MAX_WORDS = 200
"""Of one variable's values, or one pair of braces."""

_WRAPPED = re.compile(r"\S*sh -l?c ")
_HERE_DOCUMENT = re.compile(r"""(?ms)<<-? ?['"]?(\w+)['"]?([^\n]*)\n(.*?)^\t*\1$""")
_COMMENT = re.compile(r"(?m)^[ \t]*#.*")
_SEPARATOR = re.compile(r"[();|&\n]+")
_KEYWORDS = ("do", "then", "else", "{", "export")
_IN_PLACE = re.compile(r"--in-place|-[0Eenprsuwz]*i")
_INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|node)")
_IN_PATCH = re.compile(r"(?m)^\*\*\* (?:Update|Add) File: (.+)$")
_IN_DIFF = re.compile(r"(?m)^\+\+\+ (?:b/)?(\S+)")
_STRING = re.compile(r"""['"]([^'"\n]+)['"]""")
_ASSIGNED = re.compile(r"(?m)(?:^|;)[ \t]*(?:const |let |var )?(\w+) ?= ?([^;\n]+)")
_WRITTEN = re.compile(
    r"""\bopen\(([^,\n]{1,300}), ?['"][wa]|\b(?:write|append)File(?:Sync)?\(([^,\n]{1,300}),"""
    r"|(\b\w+|\bPath\([^\n)]{1,300}\))\.write_(?:text|bytes)\("
)


class ShellEdits:
    def __init__(self, text: str, folder: str) -> None:
        self.paths: list[str] = []
        self.folder = folder
        self._variables = {"PWD": ["."]}
        self._documents: list[str] = []
        self._typed: set[str] = set()
        with suppress(ValueError, IndexError):  # its quotes do not match, or a here-document has no end
            text = shlex.split(text)[2] if _WRAPPED.match(text) else text
            if text.startswith("*** Begin Patch"):
                self._add(_IN_PATCH.findall(text))
                return
            for before, words in itertools.pairwise([[""], *self._commands(text)]):
                self._read(words, before)

    def _read(self, words: list[str], before: list[str]) -> None:
        program, *rest = words
        plain = [word for word in rest if not word.startswith("-")]
        document = self._documents[int(words[words.index("<<") + 1])] if "<<" in words[:-1] else ""
        if assigned := re.fullmatch(r"(\w+)=(.*)", program):
            self._variables[assigned[1]] = list(self._expanded([assigned[2]]))
        elif program == "for" and rest:
            self._variables[rest[0]] = list(self._expanded(rest[2:]))
        elif program == "cd" and rest:
            self.folder = os.path.join(self.folder, next(self._expanded(rest), ""))
        elif program in ("sed", "perl") and _edits_in_place(words):
            self._add(plain)
        elif program in ("find", "xargs") and _edits_in_place(words):
            self._add(f"{word}/**" for word in _searched(words if program == "find" else before))
        elif _prints_own_text(words):
            self._add(to for sign, to in itertools.pairwise(words) if sign in (">", ">>"))
        elif program == "tee" and (document or _prints_own_text(before)):
            self._add(plain)
        elif program in ("mv", "cp") and len(plain) == 2:
            is_draft = program == "mv" or "tmp" in plain[0].lower()  # to copy a source file is to build
            self._add(plain[1:] if (is_draft and plain[0] in self._typed) or _filters(before, *plain) else ())
        elif program in ("apply_patch", "patch") or words[:2] == ["git", "apply"]:
            self._add(_IN_PATCH.findall(document) + _IN_DIFF.findall(document))
        elif _INTERPRETER.fullmatch(program):
            self._add(_written_by(document or " ".join(plain)))

    def _add(self, words: Iterable[str]) -> None:
        self._typed.update(words := list(words))
        self.paths += (os.path.join(self.folder, path).removeprefix("./") for path in self._expanded(words))

    def _expanded(self, words: Iterable[str]) -> Iterator[str]:
        """One variable and one pair of braces in each."""
        for word in words:
            values = [word]
            if (used := re.search(r"\$\{?(\w+)\}?", word)) and used[1] in self._variables:
                values = [word.replace(used[0], value) for value in self._variables[used[1]][:MAX_WORDS]]
            for value in values:
                braces = re.search(r"\{([^{}]*,[^{}]*)\}", value)
                parts = braces[1].split(",")[:MAX_WORDS] if braces else ()
                yield from (value.replace(braces[0], part) for part in parts) if braces else (value,)

    def _commands(self, text: str) -> Iterator[list[str]]:
        def set_aside(found: re.Match[str]) -> str:
            self._documents.append(found[3])
            return f" << {len(self._documents) - 1} {found[2]}"

        text = _COMMENT.sub("", _HERE_DOCUMENT.sub(set_aside, text)).replace("\\\n", "")
        lexer = shlex.shlex(text, posix=True, punctuation_chars="();<>|&\n")
        lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
        for is_separator, words in itertools.groupby(lexer, lambda word: bool(_SEPARATOR.fullmatch(word))):
            if not is_separator and (command := list(itertools.dropwhile(_KEYWORDS.__contains__, words))):
                yield command


def _edits_in_place(words: list[str]) -> bool:
    return any(map(_IN_PLACE.match, itertools.dropwhile(lambda word: word not in ("sed", "perl"), words)))


def _prints_own_text(words: list[str]) -> bool:
    return words[0] in ("echo", "printf") or (words[0] == "cat" and "<<" in words)


def _filters(words: list[str], to: str, source: str) -> bool:
    return words[0] in ("sed", "awk", "jq", "grep") and words[-3:] == [source, ">", to]


def _searched(words: list[str]) -> list[str]:
    """The folders of a `find` or a `grep -r`."""
    if words[0] == "find":
        return [word.rstrip("/") for word in itertools.takewhile(lambda word: not word.startswith("-"), words[1:])]
    return [word.rstrip("/") for word in words[1:] if not word.startswith("-")][1:]


def _written_by(code: str) -> Iterator[str]:
    """In Python or JavaScript. A path may be in a variable, and be joined from several strings."""
    assigned = dict(_ASSIGNED.findall(code))
    for target in map("".join, _WRITTEN.findall(code)):
        yield "/".join(_STRING.findall(assigned.get(target, target)))
