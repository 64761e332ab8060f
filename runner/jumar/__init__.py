"""Run workflows of coding agents, commands and approvals on a git repository, one whole step at a time.

Only the names here are public. They are imported on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jumar.config.values import Config as Config
    from jumar.factory.wiring import open as open
    from jumar.package.loader import load_workflow as load_workflow
    from jumar.package.loader import parse_workflow as parse_workflow
    from jumar.runner import Runner as Runner
    from jumar.system.public import System as System
    from jumar_schemas.activation import Activation as Activation
    from jumar_schemas.agents import HostAgent as HostAgent
    from jumar_schemas.agents import HostTool as HostTool
    from jumar_schemas.agents import HostTurn as HostTurn
    from jumar_schemas.calls import Call as Call
    from jumar_schemas.calls import Model as Model
    from jumar_schemas.errors import Refused as Refused
    from jumar_schemas.events import Event as Event
    from jumar_schemas.events import StoredEvent as StoredEvent
    from jumar_schemas.facts import Version as Version
    from jumar_schemas.history import AgentUse as AgentUse
    from jumar_schemas.history import ArtifactVersion as ArtifactVersion
    from jumar_schemas.history import Attempt as Attempt
    from jumar_schemas.history import Diff as Diff
    from jumar_schemas.history import Entry as Entry
    from jumar_schemas.history import Exchange as Exchange
    from jumar_schemas.history import FileChange as FileChange
    from jumar_schemas.history import Filter as Filter
    from jumar_schemas.history import IsolatedWork as IsolatedWork
    from jumar_schemas.history import Logs as Logs
    from jumar_schemas.history import Page as Page
    from jumar_schemas.history import ProgramRecord as ProgramRecord
    from jumar_schemas.history import Pruned as Pruned
    from jumar_schemas.history import PrunedWork as PrunedWork
    from jumar_schemas.history import PruneReport as PruneReport
    from jumar_schemas.history import Remains as Remains
    from jumar_schemas.history import Row as Row
    from jumar_schemas.history import Runtime as Runtime
    from jumar_schemas.history import ServiceLog as ServiceLog
    from jumar_schemas.history import Spared as Spared
    from jumar_schemas.history import Spending as Spending
    from jumar_schemas.history import Transcript as Transcript
    from jumar_schemas.history import Uncommitted as Uncommitted
    from jumar_schemas.history import Visit as Visit
    from jumar_schemas.overview import DeliveryCounts as DeliveryCounts
    from jumar_schemas.overview import Overview as Overview
    from jumar_schemas.ports import Answer as Answer
    from jumar_schemas.ports import Bridge as Bridge
    from jumar_schemas.questions import Alternative as Alternative
    from jumar_schemas.questions import Briefing as Briefing
    from jumar_schemas.questions import Clarification as Clarification
    from jumar_schemas.reports import Error as Error
    from jumar_schemas.reports import Pause as Pause
    from jumar_schemas.reports import Pending as Pending
    from jumar_schemas.reports import Publication as Publication
    from jumar_schemas.reports import Report as Report
    from jumar_schemas.reports import Request as Request
    from jumar_schemas.reports import Status as Status
    from jumar_schemas.reports import Summary as Summary
    from jumar_schemas.reports import Usage as Usage
    from jumar_schemas.snapshot import Snapshot as Snapshot
    from jumar_schemas.usage import UsageReport as UsageReport
    from jumar_schemas.usage import UsageRow as UsageRow

_MODULES = {
    "Activation": "jumar_schemas.activation",
    "AgentUse": "jumar_schemas.history",
    "Alternative": "jumar_schemas.questions",
    "Answer": "jumar_schemas.ports",
    "ArtifactVersion": "jumar_schemas.history",
    "Attempt": "jumar_schemas.history",
    "Bridge": "jumar_schemas.ports",
    "Briefing": "jumar_schemas.questions",
    "Call": "jumar_schemas.calls",
    "Clarification": "jumar_schemas.questions",
    "Config": "jumar.config.values",
    "DeliveryCounts": "jumar_schemas.overview",
    "Diff": "jumar_schemas.history",
    "Entry": "jumar_schemas.history",
    "Error": "jumar_schemas.reports",
    "Event": "jumar_schemas.events",
    "Exchange": "jumar_schemas.history",
    "FileChange": "jumar_schemas.history",
    "Filter": "jumar_schemas.history",
    "HostAgent": "jumar_schemas.agents",
    "HostTool": "jumar_schemas.agents",
    "HostTurn": "jumar_schemas.agents",
    "IsolatedWork": "jumar_schemas.history",
    "Logs": "jumar_schemas.history",
    "Model": "jumar_schemas.calls",
    "Overview": "jumar_schemas.overview",
    "Page": "jumar_schemas.history",
    "Pause": "jumar_schemas.reports",
    "Pending": "jumar_schemas.reports",
    "ProgramRecord": "jumar_schemas.history",
    "PruneReport": "jumar_schemas.history",
    "Pruned": "jumar_schemas.history",
    "PrunedWork": "jumar_schemas.history",
    "Publication": "jumar_schemas.reports",
    "Refused": "jumar_schemas.errors",
    "Remains": "jumar_schemas.history",
    "Report": "jumar_schemas.reports",
    "Request": "jumar_schemas.reports",
    "Row": "jumar_schemas.history",
    "Runner": "jumar.runner",
    "Runtime": "jumar_schemas.history",
    "ServiceLog": "jumar_schemas.history",
    "Snapshot": "jumar_schemas.snapshot",
    "Spared": "jumar_schemas.history",
    "Spending": "jumar_schemas.history",
    "Status": "jumar_schemas.reports",
    "StoredEvent": "jumar_schemas.events",
    "Summary": "jumar_schemas.reports",
    "System": "jumar.system.public",
    "Transcript": "jumar_schemas.history",
    "Uncommitted": "jumar_schemas.history",
    "Usage": "jumar_schemas.reports",
    "UsageReport": "jumar_schemas.usage",
    "UsageRow": "jumar_schemas.usage",
    "Version": "jumar_schemas.facts",
    "Visit": "jumar_schemas.history",
    "load_workflow": "jumar.package.loader",
    "open": "jumar.factory.wiring",
    "parse_workflow": "jumar.package.loader",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'jumar' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return list(_MODULES)
