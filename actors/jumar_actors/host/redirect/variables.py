"""The variables that lead programs to the workspace."""

import os
import re
import shlex
import subprocess
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from jumar_actors.host.redirect import overlay, pythons
from jumar_actors.host.redirect.overlay import Overlay
from jumar_actors.host.redirect.places import Places, entries, read, write
from jumar_actors.host.redirect.site_packages import read_packages
from jumar_schemas.errors import Refused

_SEARCH_PATHS = (
    *("PATH", "PYTHONPATH", "MYPYPATH", "NODE_PATH", "RUBYLIB", "BUNDLE_GEMFILE", "PERL5LIB", "CLASSPATH"),
    *("GOWORK", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
)
# A build in a shared folder replaces the user's, and may take theirs for its own.
_BUILD_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "UV_PROJECT_ENVIRONMENT")
_CHOICES = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "PYTHONUSERBASE")
# Each would send an install past the overlay. To pip an empty value is none.
_INSTALL_TARGETS = {"PIP_USER": "", "PIP_PREFIX": "", "PIP_TARGET": "", "PIP_PYTHON": "", "UV_SYSTEM_PYTHON": "0"}
# A home folder may be a repository, and the rest only say where the user's shell has been.
_NOT_MOVED = re.compile(r"HOME|XDG_.*|JUMAR_.*|PWD|OLDPWD|_")
_SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")


def worth_keeping(shell: Mapping[str, str], places: Places) -> dict[str, str]:
    """The variables to keep for a resume from another shell. None, if this shell needs no redirecting."""
    has_links = any(any(_links(folder, places)) for folder in _path(shell))
    if not (has_links or moved(shell, places) or pythons.candidates(shell, places)):
        return {}
    return {name: shell[name] for name in (*_SEARCH_PATHS, *_BUILD_FOLDERS, *_CHOICES) if name in shell}


def restored(shell: Mapping[str, str], kept: Mapping[str, str]) -> dict[str, str]:
    """The new shell's PATH follows the old, since a person may have added a missing program to it."""
    return {**kept, "PATH": os.pathsep.join(dict.fromkeys([*_path(kept), *_path(shell)]))} if kept else {}


def moved(shell: Mapping[str, str], places: Places) -> dict[str, str]:
    """The paths and build folders that have to change."""
    wanted = _other_paths(shell, places) | {
        name: os.pathsep.join(new for old in shell[name].split(os.pathsep) for new in _moved_entry(old, places))
        for name in _SEARCH_PATHS
        if name in shell
    }
    folders = {**_cargo_folders(shell, places), **{name: shell[name] for name in _BUILD_FOLDERS if name in shell}}
    for name, folder in folders.items():
        if os.path.isabs(folder):
            wanted[name] = str(places.private_for(name))
    return {name: value for name, value in wanted.items() if value != shell.get(name)}


def with_overlays(shell: Mapping[str, str], places: Places) -> dict[str, str]:
    """Makes the overlays, and gives the variables that put them in front."""
    # A PATH that `setup` exported may still hold the entries that an earlier call added.
    path = [folder for folder in _path(shell) if not Path(folder).is_relative_to(places.private)]
    shell = {**shell, "PATH": os.pathsep.join(path)}
    overlays = _overlays(shell, places)
    fronts = {folder: _in_front_of(folder, overlays, places) for folder in path if os.path.isabs(folder)}
    if not overlays and not any(fronts.values()):
        return {}
    wanted = {"PATH": os.pathsep.join(str(new) for folder in path for new in (*fronts.get(folder, ()), folder))}
    if overlays:
        # Python would write its caches into the user's packages, and miss an edit with the same size and time.
        wanted["PYTHONDONTWRITEBYTECODE"] = "1"
        wanted |= {name: value for name, value in _INSTALL_TARGETS.items() if name in shell}
    active = shell.get("VIRTUAL_ENV") or shell.get("CONDA_PREFIX")
    for each in overlays:
        if active and os.path.realpath(active) == os.path.realpath(each.python.prefix):
            wanted["VIRTUAL_ENV"] = str(each.prefix)
        if Path(shell.get("UV_PYTHON", "")).is_relative_to(each.python.prefix):
            wanted["UV_PYTHON"] = str(each.bin / "python")
    return wanted


def _overlays(shell: Mapping[str, str], places: Places) -> list[Overlay]:
    made: dict[Path, Overlay] = {}
    try:
        for program, is_installer in pythons.candidates(shell, places).items():
            if (python := pythons.ask(program, shell, places)) and python.prefix not in made:
                packages = [read_packages(site, places) for site in python.sites]
                if is_installer or any(each.reaches_checkout for each in packages):
                    made[python.prefix] = overlay.make(python, packages, shell, places)
    except subprocess.TimeoutExpired as late:
        raise Refused("environment_failed", f"{late.cmd[0]} hangs. Fix it, or take it off the PATH.") from None
    return list(made.values())


def _in_front_of(folder: str, overlays: list[Overlay], places: Places) -> list[Path]:
    """The folders to put before this one on the PATH."""
    own = [each for each in overlays if each.python.found_in == folder]
    scripts = {name: f'#!/bin/sh\nexec {shlex.quote(str(target))} "$@"\n' for name, target in _links(folder, places)}
    if others := [each for each in overlays if not (each in own and each.python.scripts == Path(folder))]:
        for entry in filter(os.path.isfile, entries(folder)):
            if text := next(filter(None, (each.script_for(Path(entry.path)) for each in others)), None):
                scripts.setdefault(entry.name, text)
    front = places.private_for(f"{folder}/")
    for name, text in scripts.items():
        write(front / name, text, 0o755)
    return [*([front] if scripts else []), *(each.bin for each in own)]


def _links(folder: str, places: Places) -> Iterator[tuple[str, Path]]:
    """Programs that are links into the checkout, as `npm link` makes them."""
    if os.path.isabs(folder) and folder not in _SYSTEM_FOLDERS and not places.checkout_of(folder):
        for entry in entries(folder):
            if entry.is_symlink() and (target := places.moved(entry.path)) and not _is_tool(target, places):
                yield entry.name, target


def _other_paths(shell: Mapping[str, str], places: Places) -> dict[str, str]:
    """Any variable may name a file of the project. One that only the checkout has, such as a database, stays."""

    def move(entry: str) -> str:
        new = places.moved(entry)
        return str(new) if new and os.path.lexists(new) else entry

    names = (name for name in shell if not _NOT_MOVED.fullmatch(name))
    wanted = {name: os.pathsep.join(map(move, shell[name].split(os.pathsep))) for name in names}
    return {name: value for name, value in wanted.items() if value != shell[name]}


def _moved_entry(entry: str, places: Places) -> list[str]:
    if (new := places.moved(entry)) is None:
        return [entry]
    return [str(new), entry] if _is_tool(new, places) else [str(new)]


def _is_tool(path: Path, places: Places) -> bool:
    """What only the checkout has, in a hidden folder, was put there by a tool such as direnv or devbox."""
    return "/".join(path.relative_to(places.workspace).parts).startswith(".") and not os.path.lexists(path)


def _cargo_folders(shell: Mapping[str, str], places: Places) -> dict[str, str]:
    """Those that the user's own settings name for every project."""
    folders = {}
    if os.path.isfile(places.checkout / "Cargo.toml"):
        home = Path(shell.get("CARGO_HOME") or Path(shell.get("HOME", "/"), ".cargo"))
        with suppress(ValueError, TypeError, AttributeError):  # cargo itself says what is wrong with the file
            build = tomllib.loads(read(home / "config") or read(home / "config.toml")).get("build", {})
            for key, name in (("target-dir", "CARGO_TARGET_DIR"), ("build-dir", "CARGO_BUILD_BUILD_DIR")):
                if key in build:
                    folders[name] = str(home.parent / build[key])
    return folders


def _path(shell: Mapping[str, str]) -> list[str]:
    return shell["PATH"].split(os.pathsep) if "PATH" in shell else []
