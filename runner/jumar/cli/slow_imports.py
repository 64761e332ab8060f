"""Puts off two packages that LangGraph imports one small module from. They are more than half of its import time.

Only the command line does this, since the process is its own. A name that is asked of either still loads all of it.
"""

import importlib.util
import sys
from contextlib import suppress

PACKAGES = ("langsmith.types", "langgraph_sdk")


def put_off(name: str) -> None:
    """Its modules can then be imported without its `__init__`."""
    spec = None
    with suppress(ImportError):
        spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def load(attribute: str) -> object:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)
