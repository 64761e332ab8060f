"""The user's files that hold secrets, and the values in them. Blocking."""

import mmap
import os
import re
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jumar_actors.kernel.stamps import Remembered, Stamps
from jumar_actors.system.sandbox import places
from jumar_actors.system.secret_values import secrets_of

MAX_ENTRIES = 20_000
"""Of a checkout. Those nearer the top come first."""
MAX_BYTES = 1 << 16

_IN_CHECKOUT = re.compile(
    r"(?!.*(example|sample|template|dist|defaults)(\.env)?$)"
    r"(\.env([.-].*)?|.*\.env|\.envrc.*|\.dev\.vars|\.secrets|\.npmrc|\.pypirc|\.netrc|master\.key"
    r"|.*\.tfvars|.*\.tfstate(\.backup)?|(secrets|credentials)\.(json|toml|ya?ml))"
)
_INSTALLED = ("node_modules", "venv", "site-packages", "target", "vendor", "__pycache__")
_SETTING = re.compile(r"""([\w-]{1,100})["']?[ \t]*[=:>][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s<]*))""")
_RANDOM = re.compile(r"(?=.{12})(?!\$)(?=.*(\d|[a-z][A-Z]))")
"""A project's local password is often its name, and blanking that would mangle every prompt and result."""
_usual = Remembered[dict[str, str]](64)


def in_checkout(checkout: str, *, is_deep: bool) -> Iterator[str]:
    folders, left = deque([checkout]), MAX_ENTRIES
    while folders and left > 0:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                left -= 1
                if entry.is_dir(follow_symlinks=False):
                    if is_deep and not entry.name.startswith(".") and entry.name not in _INSTALLED:
                        folders.append(entry.path)
                elif _IN_CHECKOUT.fullmatch(entry.name) and os.path.isfile(entry):
                    yield entry.path


class Project(NamedTuple):
    checkout: str = ""
    workspace: str = ""
    is_deep: bool = False
    """`--copy` brings in files from below the top of the checkout."""


def usual_values(project: Project, variables: Mapping[str, str]) -> dict[str, str]:
    """As `values_in`, for the files in the user's home and in the project, if there is one."""
    checkout, workspace, is_deep = project
    in_home = places.existing(places.READABLE_SECRETS, variables)

    def read(stamps: Stamps) -> dict[str, str]:
        files = [*(in_checkout(checkout, is_deep=is_deep) if checkout else ()), *sorted(in_home)]
        for path in (checkout, *files):
            stamps.note(path)
        return values_in(files)

    # Not its `.env`, where an agent may put made-up values that its tests hold too.
    in_workspace = values_in(f"{workspace}/{name}" for name in (".npmrc", ".yarnrc.yml") if workspace)
    return in_workspace | _usual.get((checkout, is_deep, in_home), read)


def locating(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that `usual_values` reads."""
    return {name: variables[name] for name in places.variables_in(places.READABLE_SECRETS) if name in variables}


def values_in(files: Iterable[str]) -> dict[str, str]:
    """Each text to blank, with a file that holds it."""
    return {
        secret: file
        for file in files
        for line in _read(file).splitlines()
        for name, value in _settings(line)
        for secret in secrets_of(name, value, False)
        if _RANDOM.match(secret)
    }


def overwrite(path: Path, secrets: Sequence[str]) -> None:
    """Each by as many bytes, in place, so that offsets into the file stay true."""
    needles = [os.fsencode(secret) for secret in secrets]
    with suppress(FileNotFoundError, PermissionError):
        if not (stat.S_ISREG((status := path.lstat()).st_mode) and status.st_size):
            return
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if all(data.find(needle) < 0 for needle in needles):
                return
        path.chmod(status.st_mode | stat.S_IWUSR)
        with path.open("r+b") as writable, mmap.mmap(writable.fileno(), 0) as data:
            for needle in needles:
                place = 0
                while (place := data.find(needle, place)) >= 0:
                    data[place : place + len(needle)] = b"*" * len(needle)
                    place += len(needle)


def _settings(line: str) -> Iterator[tuple[str, str]]:
    yield "", line  # for the password in a URL
    place = 0
    while found := _SETTING.search(line, place):
        name, value, place = found[1], found[found.lastindex or 0], found.end(1)
        if name.startswith("BUNDLE_") and re.fullmatch(r"[^:]+:[^/].*", value):  # named after a host: USER:PASSWORD
            name, value = "password", value.partition(":")[2]
        yield name.replace("-", "_"), value


def _read(file: str) -> str:
    with suppress(OSError):
        # A password manager may serve `.env` as a pipe, whose opening would block.
        if stat.S_ISREG(os.stat(file).st_mode):
            with open(file, "rb") as opened:
                return opened.read(MAX_BYTES).decode(errors="replace")
    return ""
