"""Run workflows of coding agents, commands and approvals on a git repository, one whole step at a time.

Only the names here are public. They are imported on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jumar.config.values import Config as Config
    from jumar.factory.wiring import open as open
    from jumar.package.loader import load_workflow as load_workflow
    from jumar.runner import Runner as Runner
    from jumar.system.public import System as System
    from jumar_schemas.activation import Activation as Activation
    from jumar_schemas.errors import Refused as Refused
    from jumar_schemas.events import Event as Event
    from jumar_schemas.reports import Report as Report
    from jumar_schemas.reports import Request as Request
    from jumar_schemas.reports import Summary as Summary
    from jumar_schemas.snapshot import Snapshot as Snapshot

_MODULES = {
    "Activation": "jumar_schemas.activation",
    "Config": "jumar.config.values",
    "Event": "jumar_schemas.events",
    "Refused": "jumar_schemas.errors",
    "Report": "jumar_schemas.reports",
    "Request": "jumar_schemas.reports",
    "Runner": "jumar.runner",
    "Snapshot": "jumar_schemas.snapshot",
    "Summary": "jumar_schemas.reports",
    "System": "jumar.system.public",
    "load_workflow": "jumar.package.loader",
    "open": "jumar.factory.wiring",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'jumar' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return list(_MODULES)
