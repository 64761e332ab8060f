"""Gives an agent's shell the user's real home, while its program keeps an empty one.

So the user's tools find their settings and caches, and the program finds no instructions, skills or hooks.
"""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

_OWN = ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")
_START_FILES = (".zshenv", ".bashrc", ".bash_profile", ".profile")


def users_places(shell: Mapping[str, str]) -> dict[str, str]:
    return {"HOME": os.path.expanduser("~")} | {name: shell[name] for name in _OWN if name in shell}


def exports(variables: Mapping[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def set_at_start(home: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Has bash and zsh set these, however they are started, and gives the variable that the program needs for that."""
    for name in _START_FILES:
        (home / name).unlink(missing_ok=True)
        (home / name).write_bytes(os.fsencode(f"unset BASH_ENV\n{exports(variables)}"))
    return {"BASH_ENV": str(home / ".profile")}
