"""The Interpreter's output: an activation whose closure was checked, indexed for execution."""

from collections.abc import Mapping

from jumar_schemas.activation import Agent, Manifest
from jumar_schemas.base import Frozen
from jumar_schemas.snapshot import AgentStep, Role, Route, Step, Workflow


class Graph(Frozen, frozen=True):
    index: int
    workflow: Workflow
    steps: Mapping[str, Step]
    roles: Mapping[str, Role]
    routes: Mapping[tuple[str, str], Route]
    edges: Mapping[str, frozenset[str]]
    """Every target that each step, branches aside, may go to."""
    keeping: tuple[AgentStep, ...]
    """The steps that go on in an earlier session."""
    counted_per: Mapping[str, tuple[str, ...]]
    """By step: those whose `max_visits` start anew each time that it is entered."""
    with_plain_prompts: frozenset[str]
    """The agents' steps whose prompts and route use no value."""


class Plan(Frozen, frozen=True):
    manifest: Manifest
    graphs: tuple[Graph, ...]
    agents: Mapping[tuple[str, str], Agent]
    """By Role and route."""
