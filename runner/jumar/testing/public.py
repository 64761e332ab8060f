"""A package's cases, for a test runner such as pytest."""

import os
from collections.abc import Callable, Mapping

from jumar.package import cases as package
from jumar.package.loader import load_workflow
from jumar.testing.cases import run_case
from jumar_schemas.snapshot import Snapshot


class WorkflowCase:
    """One of a package's `tests/*.yaml`. Get it from `load_cases`."""

    def __init__(self, workflow: Snapshot, case: package.Case) -> None:
        self.name = case.name
        self._workflow = workflow
        self._case = case

    def __str__(self) -> str:
        return self.name

    def run(self, *, functions: Mapping[str, Callable[..., object]] | None = None) -> None:
        """Run it as `jumar test` does, and raise `AssertionError` unless it ends as it expects.

        A `call` step that has no reply in the case calls its function. It makes its own event loop, on virtual time,
        so call it from a test that is not async. In a case with `crash`, another process drives the Delivery and is
        killed, but the functions still run in this one.
        """
        __tracebackhide__ = True
        if problems := run_case(self._workflow, self._case, functions or {}).problems:
            raise AssertionError("\n".join([f"{self._case.file}:", *problems]))


def load_cases(package_path: str | os.PathLike[str], /) -> list[WorkflowCase]:
    """In the order of their names. Raises `Refused` if the package or a case is wrong, or if there is no case."""
    workflow = load_workflow(package_path)
    return [WorkflowCase(workflow, case) for case in package.load_some_cases(package_path)]
