"""A home and a Delivery at a glance, as the page shows them."""

from datetime import datetime
from typing import Any

from jumar_schemas.base import Public
from jumar_schemas.history import IsolatedWork, Row, Visit
from jumar_schemas.reports import Status


class DeliveryCounts(Public, frozen=True):
    statuses: dict[Status, int]
    asking: int
    """Those that are running, and have an open request."""
    workflows: list[str]
    repos: list[str]
    """These two are what a `Filter` can choose from in the whole home."""


class Overview(Public, frozen=True, kw_only=True):
    row: Row
    description: str | None
    inputs: dict[str, Any]
    agents: tuple[tuple[str, str, str, str], ...]
    """Each Role and route, with its Provider and model."""
    engine: str
    snapshot: str
    base: str | None
    """None with no repository."""
    forked_from: str | None
    forked_at: str | None
    """The step."""
    failed_step: str | None
    """The step to fork from, after an end that is no success."""
    needs_host_code: bool
    """Only the program that admitted it can run it, or a fork of it."""
    has_artifacts: bool
    has_services: bool
    visits: tuple[Visit, ...]
    sleeps: dict[str, datetime]
    """When each `sleep` that has not ended is due, by the key of its visit."""
    isolated: tuple[IsolatedWork, ...]
    drawing: dict[str, Any]
    """Its graph with the path taken, as JSON values: `groups`, `nodes` and `edges`."""
