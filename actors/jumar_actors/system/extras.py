"""How to get what an extra would have installed."""

import shlex
import sys
from importlib.util import find_spec


def install_command(*requirements: str) -> str:
    """For this very environment, which under pipx or `uv tool` is not that of the `pip` on the PATH.

    It names the extra's packages and never Jumar itself, which is on no index.
    """
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *requirements])
