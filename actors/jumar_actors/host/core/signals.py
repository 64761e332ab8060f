"""The ways in which a visit leaves its straight path."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from jumar_actors.language.templates import TemplateError
from jumar_schemas.reports import Error, Pending
from jumar_schemas.snapshot import StepEvent


class Setback(Exception):
    """An attempt or a visit cannot commit. `then` is the event to raise, unless it is to be tried again."""

    def __init__(
        self, then: StepEvent | Literal["retry", "restart"], code: str, why: str, retry_after: float | None = None
    ) -> None:
        super().__init__(why)
        self.then = then
        self.error = Error(code, why)
        self.retry_after = retry_after
        """Given when a service failed: back off, and for at least this long."""


class Suspended(Exception):
    """The visit needs a person. It is run again from its start once one of these is answered."""

    def __init__(self, *pending: Pending) -> None:
        super().__init__()
        self.pending = pending


@contextmanager
def rendering(what: str) -> Iterator[None]:
    """A text that cannot be rendered fails its step, and is no crash."""
    try:
        yield
    except TemplateError as error:
        raise Setback("failure", "template_error", f"{what} could not be rendered: {error}") from None
