"""Finds a graph by a name that means the same in every process: `FILE.py:NAME` or `MODULE:NAME`."""

import importlib
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

from jumar.work.providers.requests import real_path
from jumar_actors.kernel.signing import digest
from jumar_actors.language.spelling import hint
from jumar_schemas.errors import Refused

_loading = threading.Lock()


def absolute(source: str) -> str:
    where, _, name = source.rpartition(":")
    if not where or "\0" in where or not name.isidentifier():
        raise bad_graph(source, "name it as FILE.py:NAME or MODULE:NAME.")
    return f"{real_path(where)}:{name}" if where.endswith(".py") else source


def load(source: str) -> Any:
    """Blocking. It runs the module's code, once for each version of a file."""
    where, _, name = source.rpartition(":")
    try:
        module = _load_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    except (Exception, SystemExit) as error:
        raise bad_graph(source, f"{type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        raise bad_graph(source, f"it has no {name!r}. {hint(name, (each for each in vars(module) if each[0] != '_'))}")
    return getattr(module, name)


def bad_graph(source: str, why: str) -> Refused:
    return Refused("invalid_graph", f"Cannot load the graph {source}: {why}")


def _load_file(path: Path) -> ModuleType:
    # A checkpoint names the classes in its state by module, so this name must not vary.
    name = f"jumar_graph_{digest(bytes(path))[:16]}"
    with _loading:
        code = path.read_bytes()
        if (module := sys.modules.get(name)) and getattr(module, "__jumar_code__", None) == code:
            return module
        if str(path.parent) not in sys.path:
            # For the modules beside it. Last, so that they hide none of the host's.
            sys.path.append(str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(code, path, "exec"), vars(module))
        vars(module)["__jumar_code__"] = code
        return module
