"""Gives an agent's shell the user's real home, while its program keeps an empty one.

So the user's tools find their settings and caches, and the program finds no instructions, skills or hooks.
"""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

_PLACES = ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")
_START_FILES = (".zshenv", ".bashrc", ".bash_profile")
_DROPPED_BY_DSH = re.compile(r"(?=\w*(KEY|PASSWORD|SECRET|TOKEN))[A-Z_]\w*", re.IGNORECASE | re.ASCII)


def users_places(shell: Mapping[str, str]) -> dict[str, str]:
    return {name: shell[name] for name in _PLACES if name in shell}


def set_at_start(home: Path, variables: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    """Has bash and zsh set these, however they are started, and gives the variables that the program needs for that.

    `wanted` are in the program's environment already. Those that it may keep from its shell for their names go there
    under other names too, so that no file holds their values.
    """
    aliases = {f"JUMAR_PASSED_{n}": name for n, name in enumerate(filter(_DROPPED_BY_DSH.fullmatch, wanted))}
    if not (variables or aliases):
        return {}
    exports = "unset BASH_ENV\n" + "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    for alias, name in aliases.items():
        exports += f'[ -z "${{{alias}+x}}" ] || export {name}="${alias}"; unset {alias}\n'
    # Not for a script, which may be what starts the program.
    files = dict.fromkeys(_START_FILES, exports) | {".bash_env": f"case $- in *[cs]*)\n{exports}esac\n"}
    for name, text in files.items():
        (home / name).unlink(missing_ok=True)
        (home / name).write_bytes(os.fsencode(text))
    return {"BASH_ENV": str(home / ".bash_env")} | {alias: wanted[name] for alias, name in aliases.items()}
