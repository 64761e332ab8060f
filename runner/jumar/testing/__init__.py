"""Runs a package's cases, under pytest or from the command line."""

from jumar.testing.public import WorkflowCase, load_cases

__all__ = ["WorkflowCase", "load_cases"]
