"""Finds the Pythons that need an overlay. It starts none of them unless the files give a reason to."""

import functools
import json
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from jumar_actors.host.redirect.places import Places, entries
from jumar_actors.host.redirect.site_packages import read_packages
from jumar_actors.kernel.stamps import Remembered, Stamps

TIMEOUT = 120.0
_NAMES = ("python3", "python")
_PROJECT_FILE = re.compile(r"pyproject\.toml|setup\.(py|cfg)|requirements.*\.txt")
_SITES = ("lib*/python3*/site-packages", "lib/pypy3*/site-packages", "local/lib/python3*/dist-packages")
_ASK = """
import sys
sys.path[:] = filter(None, sys.path)
import json, site, sysconfig, venv
sites = site.getsitepackages() + [site.getusersitepackages()]
sites = [path for path in sys.path if path in sites]
print("\\n" + json.dumps([sys.executable, sys.prefix, sysconfig.get_path("scripts"), sites]))
"""
_sites = Remembered[list[Path]](64)


@dataclass(frozen=True)
class Python:
    executable: Path
    prefix: Path
    scripts: Path
    sites: tuple[Path, ...]
    found_in: str
    """The folder by which it was reached: that of a version manager's shims, for one."""

    @property
    def is_virtual(self) -> bool:
        return os.path.isfile(self.prefix / "pyvenv.cfg")


def candidates(shell: Mapping[str, str], places: Places) -> dict[Path, bool]:
    """Each program that may need an overlay, and whether it needs one even if it does not lead to the checkout."""
    path = [folder for folder in shell.get("PATH", "").split(os.pathsep) if os.path.isabs(folder)]
    on_path = list(filter(None, map(_python_in, path)))
    active = _python_in(os.path.join(shell["VIRTUAL_ENV"], "bin")) if shell.get("VIRTUAL_ENV") else None
    # These are what `pip install` would change.
    installers = [active, *(on_path[:1] if _is_python_project(places.checkout) else ())]
    reaches = functools.cache(lambda site: read_packages(site, places).reaches_checkout)
    every = dict.fromkeys(filter(None, (*on_path, active, *_tools(shell))))
    return {
        program: program in installers
        for program in every
        if not places.is_ours(program.parent)
        and (program in installers or any(map(reaches, _usual_sites(program, shell))))
    }


def ask(program: Path, shell: Mapping[str, str], places: Places) -> Python | None:
    """None for one that does not start, as a shim does with no version chosen. No step could use it either."""
    try:
        done = run(program, _ASK, shell, places)
        executable, prefix, scripts, sites = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError):
        return None
    return Python(Path(executable), Path(prefix), Path(scripts), tuple(map(Path, sites)), str(program.parent))


def run(
    program: Path, code: str, shell: Mapping[str, str], places: Places, *arguments: str
) -> "subprocess.CompletedProcess[bytes]":
    """In the checkout, where a version manager makes the choice that it makes for the user."""
    return subprocess.run(
        [program, "-B", "-c", code, *arguments],
        cwd=places.checkout,
        env={**shell, "PYTHONPATH": "", "PWD": str(places.checkout)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT,
        start_new_session=True,
        check=False,
    )


def _python_in(folder: str) -> Path | None:
    return next((Path(folder, name) for name in _NAMES if os.access(os.path.join(folder, name), os.X_OK)), None)


def _is_python_project(checkout: Path) -> bool:
    folders = (each.path for each in entries(checkout) if not each.name.startswith(".") and os.path.isdir(each))
    return any(_PROJECT_FILE.fullmatch(each.name) for folder in (str(checkout), *folders) for each in entries(folder))


def _tools(shell: Mapping[str, str]) -> Iterable[Path | None]:
    """Pipx and `uv tool` give each tool an environment of its own, and link its scripts here."""
    for link in entries(Path(shell.get("HOME", "/"), ".local/bin")):
        if link.is_symlink() and (real := Path(os.path.realpath(link))).parent.with_name("pyvenv.cfg").is_file():
            yield _python_in(str(real.parent))


def _usual_sites(program: Path, shell: Mapping[str, str]) -> list[Path]:
    """Where a Python's packages usually lie, found without starting it."""
    home, prefix = Path(shell.get("HOME", "/")), program.parent.parent
    prefixes = frozenset({prefix, program.resolve().parent.parent, shell.get("PYTHONUSERBASE") or home / ".local"})

    def find(stamps: Stamps) -> list[Path]:
        folders = [*map(str, prefixes)]
        if program.parent.name == "shims":  # of pyenv, asdf or mise
            folders += (*stamps.glob(str(prefix), "versions/*"), *stamps.glob(str(prefix), "installs/python/*"))
        sites = [site for folder in folders for pattern in _SITES for site in stamps.glob(folder, pattern)]
        return [*map(Path, sites + stamps.glob(str(home), "Library/Python/*/lib/python/site-packages"))]

    return _sites.get((program, home, prefixes), find)
