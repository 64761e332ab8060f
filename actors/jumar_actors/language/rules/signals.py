"""The exceptions by which a visit stops without a result."""

from jumar_actors.language.templates import TemplateError
from jumar_schemas.facts import Then
from jumar_schemas.reports import Error, Pending


class AttemptFailed(Exception):
    """An attempt or a visit cannot commit. `then` is the event to raise, unless it is to be tried again."""

    def __init__(self, then: Then, code: str, why: str, backs_off: bool = False) -> None:
        super().__init__(why)
        self.then = then
        self.error = Error(code, why)
        self.backs_off = backs_off
        """An agent's program failed, so the next attempt should not follow at once."""


class Suspended(Exception):
    """The visit needs a person. It is run again from its start once one of these is answered, or at the next resume."""

    def __init__(self, *pending: Pending, error: Error | None = None) -> None:
        super().__init__()
        self.pending = pending
        self.error = error
        """What a person must fix. The Delivery is then interrupted, once its other branches end or wait."""


class rendering:
    """A text that cannot be rendered fails its step. It is not a bug in Jumar."""

    __slots__ = ("_what",)

    def __init__(self, what: str) -> None:
        self._what = what

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if isinstance(error, TemplateError):
            raise AttemptFailed("failure", "template_error", f"{self._what} could not be rendered: {error}") from None
