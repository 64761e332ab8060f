"""Makes a Python's overlay, and the scripts that run in it. Making it again keeps what steps have installed there."""

import os
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jumar_actors.host.redirect import pythons
from jumar_actors.host.redirect.places import Places, entries, read, write
from jumar_actors.host.redirect.pythons import Python
from jumar_actors.host.redirect.site_packages import Packages
from jumar_actors.storage.files import remove_tree
from jumar_schemas.errors import Refused

_CREATE = """
import sys
sys.path[:] = filter(None, sys.path)
import venv
venv.create(sys.argv[1], symlinks=True)
"""
_SHELL_START = "#!/bin/sh\n'''exec' "
"""How pip and uv begin a script whose Python has a long path, or one with a space."""


@dataclass(frozen=True)
class Overlay:
    python: Python
    prefix: Path

    @property
    def bin(self) -> Path:
        return self.prefix / "bin"

    def script_for(self, script: Path) -> str | None:
        """A script that runs this one in the overlay, if it names the overlay's Python. It is valid Python too."""
        if not (words := _interpreter(script)) or not self._is_own(words[0]):
            return None
        command = shlex.join([str(self.bin / "python"), *words[1:], str(script)])
        as_python = f"import runpy; runpy.run_path({str(script)!a}, run_name='__main__')"
        return f"#!/bin/sh\n''':'\nexec {command} \"$@\"\n'''\n{as_python}\n"

    def _is_own(self, program: str) -> bool:
        """The folder counts too, since the Pythons of all virtual environments are links to one file."""
        own = self.python.executable
        with suppress(OSError):
            return own.samefile(program) and own.parent.samefile(os.path.dirname(program))
        return False


def make(python: Python, packages: list[Packages], shell: Mapping[str, str], places: Places) -> Overlay:
    overlay = Overlay(python, places.private_for(python.executable.resolve() / python.prefix.relative_to("/")))
    created = pythons.run(python.executable, _CREATE, shell, places, str(overlay.prefix))
    if created.returncode:
        raise Refused(
            "environment_failed",
            f"Steps need a virtual environment of their own, and {python.executable} could not make one in "
            f"{overlay.prefix}: {os.fsdecode(created.stderr).strip()[-500:]}",
        )
    _add_packages(overlay, packages)
    _add_scripts(overlay, shell)
    return overlay


def _add_packages(overlay: Overlay, every: list[Packages]) -> None:
    """Named in a .pth file, the user's packages can be imported, but pip and uv will not remove or replace them."""
    site = next(overlay.prefix.glob("lib/*/site-packages"))
    texts = {}
    for number, packages in enumerate(every):
        front = overlay.prefix / f"jumar/{number}"
        front.mkdir(parents=True, exist_ok=True)
        for name, source in packages.hooks.items():
            original = str(packages.folder / name)
            write(front / name, f"__file__ = {original!a}\nexec(compile({source!a}, __name__, 'exec'))\n")
        for name, target in packages.links.items():
            remove_tree(front / name)
            (front / name).symlink_to(target)
        texts[f"jumar-{number}.pth"] = "".join(f"{path}\n" for path in (front, *packages.sources, packages.folder))
        texts |= {f"jumar-{number}_{name}": text for name, text in packages.path_files.items()}
    for name, text in texts.items():
        write(site / name, text)
    for stale in site.glob("jumar-[0-9]*.pth"):
        if stale.name not in texts:
            stale.unlink()


def _add_scripts(overlay: Overlay, shell: Mapping[str, str]) -> None:
    """No file here is a symbolic link, since an installer could write through one into the user's files."""
    python, scripts = overlay.python, {}
    for entry in entries(python.scripts):
        if entry.is_file() and os.access(entry, os.X_OK) and not entry.name.startswith(("python", "pypy", "activate")):
            # Some packages look for their program beside the Python.
            other = f'#!/bin/sh\nexec {shlex.quote(entry.path)} "$@"\n' if python.is_virtual else None
            scripts[entry.name] = overlay.script_for(Path(entry.path)) or other
    for name in ("pip", "pip3"):
        # An environment that uv made has no pip, and the next on the PATH would install into its own Python.
        if not scripts.get(name) and (pip := shutil.which(name, path=shell.get("PATH"))):
            scripts[name] = f'#!/bin/sh\nexec {shlex.join([pip, "--python", str(overlay.bin / "python")])} "$@"\n'
    for name, text in scripts.items():
        if text and not read(overlay.bin / name, 1):
            write(overlay.bin / name, text, 0o755)


def _interpreter(script: Path) -> list[str]:
    """The program that a script names, and its options."""
    start = read(script, 2048)
    if not start.startswith(_SHELL_START):
        return start[2:].partition("\n")[0].split() if start.startswith("#!") else []
    line = start.removeprefix(_SHELL_START).partition(' "$0" "$@"')[0]
    if line.startswith('"$('):  # in a relocatable environment
        return [str(script.resolve().with_name("python"))]
    with suppress(ValueError):
        return shlex.split(line)
    return []
