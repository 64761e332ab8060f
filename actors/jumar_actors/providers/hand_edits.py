"""The files that a tool call writes with text that the model typed, as opposed to those that a build makes.

It goes by the call's arguments, which agents name alike. When in doubt it leaves a file out.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jumar_actors.providers.shell_edits import ShellEdits

MAX_COMMAND = 1 << 16

_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path")
_TEXT_KEYS = frozenset(
    ("content", "file_text", "old_string", "oldString", "old_str", "new_str", "insert_text", "edits", "diff")
)
_SCRIPT_KEYS = ("command", "cmd", "patchText", "patch", "input")
_FILE = re.compile(r"[^\0\n$\ud800-\udfff]{1,1000}(\.[\w*]+|/\*\*)")


class HandEdits:
    def __init__(self, root: str) -> None:
        self._root = root
        self._folder = ""
        """Where the last `cd` led. Some agents' shells stay there for the next call."""

    def of_call(self, arguments: Any) -> list[str]:
        """As the model wrote them: relative or not, and perhaps with a `*`."""
        return list(dict.fromkeys(path for path in self._named(arguments) if _FILE.fullmatch(path)))

    def _named(self, arguments: Any) -> Iterator[str]:
        match arguments:
            case str() if arguments.startswith("{"):
                with suppress(ValueError, RecursionError):
                    yield from self._named(json.loads(arguments))
            case str():
                yield from self._in_script(arguments, "")
            case list():
                for each in arguments:
                    yield from self._named(each) if isinstance(each, dict) else ()
            case dict():
                texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
                if _TEXT_KEYS.intersection(arguments):
                    yield from (texts[key] for key in _PATH_KEYS if key in texts)
                for key in texts.keys() & _SCRIPT_KEYS:
                    yield from self._in_script(texts[key], texts.get("workdir", ""))

    def _in_script(self, text: str, folder: str) -> Iterator[str]:
        script = ShellEdits(text[:MAX_COMMAND], folder)
        for path in script.paths:
            is_from_root = os.path.exists(os.path.join(self._root, path))
            yield path if is_from_root else os.path.join(self._folder, path)
        if script.folder != folder:
            self._folder = "" if ".." in script.folder else script.folder
